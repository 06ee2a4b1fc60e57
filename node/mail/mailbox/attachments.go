package mailbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/attachment"
)

// chunkBytes, in base64, fits a reply and a transaction.
const chunkBytes = 512 << 10

// orphanAfter is how long an upload waits for the message that cites it.
const orphanAfter = 24 * time.Hour

var (
	chunkRoute = link.Route[chunkRequest, chunk]("mail/chunk")

	blobs  = store.NewTable[string, blob]("mail-blob")
	chunks = store.NewTable[string, []byte]("mail-chunk")
	// uncollected holds what a host or its standby has yet to fetch, so as to serve it while the sender is away.
	uncollected = store.NewTable[string, chunkRequest]("mail-uncollected")
	// citations says which messages have a blob, so that it goes with the last to be retracted.
	citations = store.NewTable[string, MessageID]("mail-citation")
	uploads   = store.NewAgenda[string]("mail-upload")
)

// A blob is what this node knows of an attachment in one room.
type blob struct {
	Size    int                  `json:"size"`
	Stored  bool                 `json:"stored,omitzero"` // all its chunks are here
	Sender  attestation.NodeID   `json:"sender,omitzero"`
	Public  bool                 `json:"public,omitzero"`  // it is in a message for the ledger
	Readers []attestation.NodeID `json:"readers,omitzero"` // got it by Bcc
	Secret  bool                 `json:"secret,omitzero"`  // it holds one that was not allowed to leave this node
	Written time.Time            `json:"written,omitzero"` // when its chunks were last begun; the first time is charged
}

type chunkRequest struct {
	Room   attestation.RoomID `json:"room"`
	Digest attestation.Digest `json:"digest"`
	Index  int                `json:"index" minimum:"0"`
}

type chunk struct {
	Data []byte `json:"data"`
}

func blobKey(id attestation.RoomID, digest attestation.Digest) string {
	return string(id) + " " + string(digest)
}

func chunkKey(blob string, index int) string { return fmt.Sprintf("%s %d", blob, index) }

var errAttachmentsTooLarge = ErrTooLarge.Because("the attachments are larger than %d MiB", MaxAttachmentBytes>>20).Then("send less")

func checkAttachments(list []Attachment) error {
	left := MaxAttachmentBytes
	for _, a := range list {
		if a.Size < 0 || a.Size > left {
			return errAttachmentsTooLarge
		}
		left -= a.Size
	}
	return nil
}

// stored returns a blob and, if all of that is here, its content.
func (s *Attachments) stored(key string) (b blob, content []byte, err error) {
	err = s.o.DB.View(func(tx *store.Tx) (err error) {
		b, _, err = blobs.Get(tx, key)
		for i := 0; err == nil && b.Stored && i*chunkBytes < b.Size; i++ {
			var data []byte
			data, _, err = chunks.Get(tx, chunkKey(key, i))
			content = append(content, data...)
		}
		return err
	})
	return b, content, err
}

// Attachments stores the files that messages cite, and moves them between nodes.
type Attachments struct{ *base }

// share notes who has a message's attachments and who may fetch them.
func (s *Attachments) share(tx *store.Tx, rs roomState, m message, bcc []address) error {
	for _, a := range m.Attachments {
		key := blobKey(rs.ID, a.Digest)
		b, _, err := blobs.Get(tx, key)
		// The first word in the ledger stands, so that nobody can spoil a file by citing it.
		if !b.Stored && !b.Public {
			b.Size, b.Sender = a.Size, m.From.node()
		}
		b.Public = b.Public || !m.Private
		for _, who := range bcc {
			if !slices.Contains(b.Readers, who.node()) {
				b.Readers = append(b.Readers, who.node())
			}
		}
		if (rs.Host == s.self || rs.Standby == s.self) && !m.Private && !b.Stored {
			err = errors.Join(err, uncollected.Put(tx, key, chunkRequest{Room: rs.ID, Digest: a.Digest}))
		}
		if err := errors.Join(err, blobs.Put(tx, key, b), citations.Put(tx, key+" "+string(m.id()), m.id())); err != nil {
			return err
		}
	}
	return nil
}

// unshare removes a message's attachments, apart from those that another message has too.
func (s *Attachments) unshare(tx *store.Tx, m message) (err error) {
	for _, a := range m.Attachments {
		key := blobKey(m.Room, a.Digest)
		errDelete := citations.Delete(tx, key+" "+string(m.id()))
		others, errList := citations.List(tx, key+" ")
		if err = errors.Join(err, errDelete, errList); len(others) == 0 {
			err = errors.Join(err, dropChunks(tx, key), blobs.Delete(tx, key), uncollected.Delete(tx, key))
		} else {
			err = errors.Join(err, narrow(tx, key, others))
		}
	}
	return err
}

// narrow leaves a blob to those who got the messages that still have it.
func narrow(tx *store.Tx, key string, messages []MessageID) error {
	b, _, err := blobs.Get(tx, key)
	var readers []attestation.NodeID
	for _, id := range messages {
		m, found, errFind := findMessage(tx, id)
		d, _, errSent := dispatches.Get(tx, id)
		p, _, errBlind := blinds.At(tx, d.Room, d.Blind)
		if err := errors.Join(err, errFind, errSent, errBlind); err != nil || found && !m.Value.Private {
			return err
		} else if !found { // a Bcc of store format 1, whose sender kept no copy
			readers = append(readers, b.Readers...)
		}
		for _, who := range p.Bcc {
			readers = append(readers, who.node())
		}
	}
	slices.Sort(readers)
	b.Public, b.Readers = false, slices.Compact(readers)
	return errors.Join(blobs.Put(tx, key, b), uncollected.Delete(tx, key))
}

// Upload stores content for a message to come. Nobody can fetch it before then.
func (s *Attachments) Upload(id attestation.RoomID, content []byte) (Attachment, error) {
	a := Attachment{Name: "attachment", Digest: attestation.DigestOf(content), Size: len(content)}
	if a.Size > MaxAttachmentBytes {
		return a, errAttachmentsTooLarge
	}
	return a, s.keepBlob(id, a.Digest, s.self, content)
}

// keepBlob marks the blob last, so that a crash leaves no half of one to be read.
func (s *Attachments) keepBlob(id attestation.RoomID, digest attestation.Digest, payer attestation.NodeID, content []byte) error {
	key := blobKey(id, digest)
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		b, wanted, err := blobs.Get(tx, key)
		if err == nil && !wanted && payer != s.self {
			return ErrUnknownAttachment // retracted while it was fetched
		}
		if err == nil && b.Written.IsZero() {
			err = cmp.Or(checkNotDeleted(tx, id), s.charge(tx, id, payer, ofBytes(len(content))))
		}
		if err != nil {
			return err
		}
		b.Written = s.o.Now()
		return errors.Join(blobs.Put(tx, key, b), uploads.Add(tx, b.Written.Add(orphanAfter), key))
	}); err != nil {
		return err
	}
	for i, data := range slices.Collect(slices.Chunk(content, chunkBytes)) {
		if err := s.o.DB.Update(func(tx *store.Tx) error { return chunks.Put(tx, chunkKey(key, i), data) }); err != nil {
			return err
		}
	}
	return s.o.DB.Update(func(tx *store.Tx) error {
		b, wanted, err := blobs.Get(tx, key)
		if err == nil && !wanted {
			return dropChunks(tx, key)
		}
		b.Size, b.Stored = len(content), true
		return errors.Join(err, blobs.Put(tx, key, b))
	})
}

// Prune deletes the uploads that no message has cited in time.
func (s *Attachments) Prune(ctx context.Context) error {
	now := s.o.Now()
	return uploads.Prune(ctx, s.o.DB, now, func(tx *store.Tx, key string) error {
		b, _, err := blobs.Get(tx, key)
		if err != nil || b.Public || len(b.Readers) > 0 || now.Sub(b.Written) < orphanAfter {
			return err
		}
		if cited, err := citations.List(tx, key+" "); err != nil || len(cited) > 0 {
			return err
		}
		return errors.Join(dropChunks(tx, key), blobs.Delete(tx, key))
	})
}

// dropChunks does not go by the blob's size, which a write cut short never set.
func dropChunks(tx *store.Tx, key string) (err error) {
	for i := 0; err == nil && i*chunkBytes < MaxAttachmentBytes; i++ {
		err = chunks.Delete(tx, chunkKey(key, i))
	}
	return err
}

// Attachment returns an attachment of a message that this node has, fetching it
// from the host, the sender or another member if need be.
func (s *Attachments) Attachment(ctx context.Context, id attestation.RoomID, digest attestation.Digest) ([]byte, error) {
	content, err := s.obtain(ctx, id, digest, newHunt())
	if content != nil && errors.Is(err, store.ErrFull) {
		err = nil // as past a quota
	}
	return content, err
}

// sources returns whom to ask for a blob, in order.
func (s *Attachments) sources(tx *store.Tx, rs roomState, b blob) (nodes []attestation.NodeID, _ error) {
	all := []attestation.NodeID{b.Sender}
	if b.Public {
		all = append([]attestation.NodeID{rs.Host, b.Sender, rs.Standby}, rs.nodes()...)
	}
	for _, node := range all {
		if node == "" || node == s.self || slices.Contains(nodes, node) {
			continue
		}
		if revoked, err := s.o.Directory.Revoked(tx, node); err != nil {
			return nil, err
		} else if !revoked {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

func (s *Attachments) obtain(ctx context.Context, id attestation.RoomID, digest attestation.Digest, h *hunt) ([]byte, error) {
	key := blobKey(id, digest)
	b, content, errStored := s.stored(key)
	sources, err := store.Read(s.o.DB, func(tx *store.Tx) ([]attestation.NodeID, error) {
		rs, err := load(tx, id)
		if err != nil || b.Stored {
			return nil, err
		}
		return s.sources(tx, rs, b)
	})
	if err := cmp.Or(err, errStored); err != nil || b.Stored {
		return content, err
	}
	var cause error // the sender's word, or else the first
	for _, source := range sources {
		content, err := h.try(key, source, func() ([]byte, error) {
			return s.fetch(ctx, source, chunkRequest{Room: id, Digest: digest}, b.Size)
		})
		if err == nil {
			if err = s.keepBlob(id, digest, b.Sender, content); errors.Is(err, ErrQuota) {
				err = nil // it can be read all the same, and is fetched each time
			}
			return content, err
		}
		if cause == nil || source == b.Sender {
			cause = err
		}
	}
	return nil, cmp.Or(cause, error(ErrUnknownAttachment))
}

func (s *Attachments) fetch(ctx context.Context, source attestation.NodeID, req chunkRequest, size int) ([]byte, error) {
	var content []byte
	for ; req.Index*chunkBytes < size; req.Index++ {
		part, err := link.Call(ctx, s.o.Link, source, chunkRoute, req)
		if err != nil {
			return nil, err
		}
		content = append(content, part.Data...)
	}
	if len(content) != size || attestation.DigestOf(content) != req.Digest {
		return nil, ErrRecord.Because("the attachment does not match its digest").Then("ask its sender to send it again")
	}
	return content, nil
}

func (s *Attachments) serveChunk(_ context.Context, from attestation.NodeID, req chunkRequest) (chunk, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (chunk, error) {
		key := blobKey(req.Room, req.Digest)
		rs, _, errRoom := roomStates.Get(tx, req.Room)
		b, _, errBlob := blobs.Get(tx, key)
		member := rs.reads(from) || from == rs.Host
		if err := errors.Join(errRoom, errBlob); err != nil {
			return chunk{}, err
		}
		if !member || !b.Stored || !b.Public && !slices.Contains(b.Readers, from) {
			return chunk{}, ErrUnknownAttachment
		}
		if b.Secret {
			return chunk{}, attachment.ErrSecret.Because("the attachment seems to hold a secret, and was sent before other members could read the room").
				Then("its sender can send it again with --allow-secret")
		}
		data, _, err := chunks.Get(tx, chunkKey(key, req.Index))
		return chunk{data}, err
	})
}
