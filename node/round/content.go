package round

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/attachment"
	"moot/node/corpus"
)

// ErrContentLost reports an attachment or turn that is in no node's memory.
var ErrContentLost = refusal.New(refusal.Round, refusal.NotFound, "content-lost",
	"the content was held in memory only, and no node has it any more", "ask again")

const (
	chunkBytes = 512 << 10 // fits a record once it is base64
	// recoveryWait is how long lost content is looked for: among panelists who
	// may still be reconnecting, or from a client that uploads it again.
	recoveryWait = 10 * time.Second
)

type fetch struct {
	Query  corpus.QueryID     `json:"query"`
	Digest attestation.Digest `json:"digest"`
	Offset int                `json:"offset" minimum:"0"`
}

type chunk struct {
	Bytes []byte `json:"bytes"`
}

// Attach takes in an attachment that the round declared. One that is refused
// fails the round, which would otherwise run without it.
func (s *Requester) Attach(id corpus.QueryID, content []byte) error {
	r, err := s.round(id)
	if err != nil {
		return err
	}
	digest := attestation.DigestOf(content)
	declares := func(in corpus.Input) bool { return in.Digest == digest && in.Size == len(content) }
	if !slices.ContainsFunc(r.InputsOf(corpus.InputAttachment), declares) {
		return corpus.ErrBinding.Because("the round declared no attachment with this digest and size").Then("declare it when creating the query")
	}
	var reports []attachment.Report // made without the write lock
	for _, in := range r.Unexamined() {
		if in.Digest == digest {
			reports = append(reports, attachment.Examine(in.Label, content))
		}
	}
	var refused error
	err = s.update(id, func(_ *store.Tx, r *corpus.Round) error {
		if r.Closed() {
			return nil
		}
		for _, report := range reports {
			if refused = r.Attach(report); refused != nil {
				r.Fail(refusal.From(refusal.Round, refused))
				return nil
			}
		}
		return s.memory.put(id, content)
	})
	return cmp.Or(err, refused)
}

// held returns an input that the requester has at hand.
func (s *Requester) held(r *corpus.Round, digest attestation.Digest) ([]byte, bool) {
	if text, ok := r.Texts[digest]; ok {
		return []byte(text), true
	}
	for _, turn := range r.Turns {
		if turn.Text != "" && turn.Digest.Value.Content == digest {
			return []byte(turn.Text), true
		}
	}
	return s.memory.get(r.Query.ID, digest)
}

// unsupplied returns the attachments that are not in memory.
func (s *Requester) unsupplied(r *corpus.Round) []attestation.Digest {
	var digests []attestation.Digest
	for _, input := range r.InputsOf(corpus.InputAttachment) {
		if _, ok := s.held(r, input.Digest); !ok {
			digests = append(digests, input.Digest)
		}
	}
	return digests
}

// content returns one of the requester's inputs. After a restart it comes from
// whichever panelist still has it.
func (s *Requester) content(ctx context.Context, r *corpus.Round, input corpus.Input) (content []byte, err error) {
	var hopeful bool
	err = wake.Retry{
		Hub: s.db.Hub, First: 20 * time.Millisecond, Limit: time.Second, Topics: []wake.Topic{memoryTopic(r.Query.ID)},
		GiveUp: func(error, time.Duration) bool { return !hopeful || s.drivers.age() > recoveryWait },
	}.Run(ctx, func() (err error) {
		var ok bool
		if content, ok = s.held(r, input.Digest); ok {
			return nil
		}
		hopeful = input.Kind == corpus.InputAttachment
		for _, seat := range r.Panel {
			if seat.Node == s.self {
				continue
			}
			attempt, cancel := context.WithTimeout(ctx, recoveryWait)
			content, err = s.download(attempt, seat.Node, r.Query.ID, input)
			if cancel(); err == nil {
				return nil
			}
			hopeful = hopeful || !refusal.Final(err)
		}
		return ErrContentLost.Because("%s was held in memory only, and no node has it any more", input.Label)
	})
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return content, nil
}

// download fetches content from a peer and keeps it.
func (s *common) download(ctx context.Context, from attestation.NodeID, query corpus.QueryID, input corpus.Input) ([]byte, error) {
	var content []byte
	for len(content) < input.Size {
		got, err := link.Call(ctx, s.link, from, fetchRoute, fetch{query, input.Digest, len(content)})
		if err != nil {
			return nil, err
		}
		if len(got.Bytes) != min(chunkBytes, input.Size-len(content)) {
			break
		}
		content = append(content, got.Bytes...)
	}
	if attestation.DigestOf(content) != input.Digest {
		return nil, corpus.ErrInconsistent.Because("the content received does not match its digest")
	}
	return content, s.memory.put(query, content)
}

// serveContent hands a panelist what it was called to read, or hands the
// requester back what it has lost.
func (s *Service) serveContent(ctx context.Context, from attestation.NodeID, req fetch) (chunk, error) {
	content, err := s.contentFor(ctx, from, req)
	if err != nil {
		return chunk{}, err
	}
	content = content[min(req.Offset, len(content)):]
	return chunk{content[:min(chunkBytes, len(content))]}, nil
}

func (s *Service) contentFor(ctx context.Context, from attestation.NodeID, req fetch) ([]byte, error) {
	r, err := s.Requester.round(req.Query)
	if errors.Is(err, corpus.ErrUnknown) {
		mine, err := store.Read(s.db, func(tx *store.Tx) ([]*corpus.Engagement, error) {
			return engagements.List(tx, keyOf(req.Query, ""))
		})
		if err != nil {
			return nil, err
		}
		if content, ok := s.memory.get(req.Query, req.Digest); ok && len(mine) > 0 && mine[0].Query.Node == from {
			return content, nil
		}
		return nil, ErrContentLost
	}
	if err != nil {
		return nil, err
	}
	for _, turn := range r.Turns {
		seat := r.Seat(turn.Speaker())
		at := slices.IndexFunc(turn.Inputs, func(in corpus.Input) bool { return in.Digest == req.Digest })
		if at >= 0 && seat.Node == from && seat.Out == nil && !r.Closed() {
			return s.Requester.content(ctx, r, turn.Inputs[at])
		}
	}
	return nil, ErrContentLost.Because("the sender was not called to read that")
}
