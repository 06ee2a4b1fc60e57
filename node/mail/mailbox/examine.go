package mailbox

import (
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/attachment"
)

// Examine returns a letter that knows what agents will get of its attachments. A
// large file takes its time, so this comes before the write lock is taken.
func (s *Sender) Examine(id attestation.RoomID, l Letter) (Letter, error) {
	if err := checkLetter(l); err != nil {
		return l, err
	}
	if l.As == "" && strings.Contains(l.Text, "\n@@ -") {
		l.pasted = []attachment.Report{attachment.ExamineWords("message", l.Text)}
	}
	for _, a := range l.Attachments {
		b, content, err := s.attachments.stored(blobKey(id, a.Digest))
		if err != nil {
			return l, err
		}
		if !b.Stored || b.Size != a.Size {
			return l, ErrUnknownAttachment.Because("%.80q was not uploaded to the room, or has another size", a.Name)
		}
		l.examined = append(l.examined, attachment.Examine(a.Name, content))
	}
	return l, nil
}

// checkLeaving refuses a secret that would reach another node, in an attachment or in
// a diff that a person gave as the text. An attachment that stays here for now is kept from those who join the room later.
func (s *Attachments) checkLeaving(tx *store.Tx, rs roomState, l Letter, r routing) error {
	if len(l.examined) != len(l.Attachments) {
		return errors.New("the letter's attachments were not examined")
	}
	if len(l.examined)+len(l.pasted) == 0 {
		return nil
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
			others = append(others, s.namer(tx).name(addressOf(who.node(), "")))
		} else if who.isAgent() && (!l.ForAgents || slices.Contains(r.to, who)) { // in a team, only its addressee reads it
			others = append(others, s.o.Agents.LentModel(tx, agent.Name(who.agent())))
		}
	}
	others = slices.DeleteFunc(others, func(name string) bool { return name == "" })
	slices.Sort(others)
	to := text.Line(strings.Join(slices.Compact(others), ", "), 200)
	if err := attachment.CheckSecrets(slices.Concat(l.pasted, l.examined), l.AllowSecrets, to); err != nil && len(others) > 0 {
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
