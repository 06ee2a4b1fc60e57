package mailbox

import (
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/attachment"
)

// examine says what agents will get of a letter's attachments.
func examine(tx *store.Tx, id attestation.RoomID, list []Attachment) (reports []attachment.Report, _ error) {
	if err := checkAttachments(list); err != nil {
		return nil, err
	}
	for _, a := range list {
		key := blobKey(id, a.Digest)
		b, _, err := blobs.Get(tx, key)
		if err != nil {
			return nil, err
		}
		if !b.Stored || b.Size != a.Size {
			return nil, ErrUnknownAttachment.Because("%.80q was not uploaded to the room, or has another size", a.Name)
		}
		content, err := b.content(tx, key)
		if err != nil {
			return nil, err
		}
		reports = append(reports, attachment.Examine(a.Name, content))
	}
	return reports, nil
}

// checkLeaving refuses a secret that would reach another node, in an attachment or in
// a diff that a person gave as the text. An attachment that stays here for now is kept from those who join the room later.
func (s *Attachments) checkLeaving(tx *store.Tx, rs roomState, l Letter, r routing) (err error) {
	var pasted []attachment.Report
	if l.As == "" && strings.Contains(l.Text, "\n@@ -") {
		pasted = append(pasted, attachment.ExamineWords("message", l.Text))
	} else if len(l.Attachments) == 0 {
		return nil
	}
	if l.examined == nil {
		if l.examined, err = examine(tx, rs.ID, l.Attachments); err != nil {
			return err
		}
	}
	if l.ForAgents {
		if err := attachment.CheckReadable(l.examined); err != nil {
			return err
		}
	}
	readers := r.bcc
	if !r.private {
		readers = []address{addressOf(rs.Host, "")}
		for _, membership := range rs.Members {
			readers = append(readers, membership.Address)
		}
	}
	var others []string
	for _, who := range readers {
		if who.node() != s.self {
			others = append(others, newNamer(tx, s.directory).name(addressOf(who.node(), "")))
		}
	}
	slices.Sort(others)
	to := text.Line(strings.Join(slices.Compact(others), ", "), 200)
	if err := attachment.CheckSecrets(append(pasted, l.examined...), l.AllowSecrets, to); err != nil && len(others) > 0 {
		return err
	}
	for i, report := range l.examined {
		key := blobKey(rs.ID, report.Digest)
		b, _, err := blobs.Get(tx, key)
		if err != nil {
			return err
		}
		if !b.Stored {
			return ErrUnknownAttachment // pruned since it was examined
		}
		// What has gone out before is not taken back.
		b.Secret = (b.Secret || !b.Public && len(b.Readers) == 0) && attachment.CheckSecrets(l.examined[i:i+1], l.AllowSecrets, to) != nil
		if err := blobs.Put(tx, key, b); err != nil {
			return err
		}
	}
	return nil
}
