package round

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/attachment"
	"moot/node/corpus"
)

// ErrContentLost reports an attachment or turn that is in no node's memory.
var ErrContentLost = refusal.New(refusal.Round, refusal.NotFound, "content-lost",
	"the content was held in memory only, and no node has it any more", "ask again")

// recoveryWait is how long lost content is looked for: among panelists who
// may still be reconnecting, or from a client that uploads it again.
const recoveryWait = 10 * time.Second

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
func (s *Requester) content(ctx context.Context, r *corpus.Round, input corpus.Input) ([]byte, error) {
	if content, ok := s.held(r, input.Digest); ok {
		return content, nil
	} else if input.Kind == corpus.InputChange {
		return s.compareAgain(ctx, r, input.Digest)
	}
	err := s.drivers.alone(ctx, string(r.Query.ID), string(input.Digest), func(ctx context.Context) error { return s.getBack(ctx, r, input) })
	if content, ok := s.held(r, input.Digest); ok {
		return content, nil
	}
	return nil, cmp.Or(ctx.Err(), err, error(ErrContentLost))
}

// seekTurns gets back from the panel the turns that a restart took out of memory, so that
// a draft can be read against them. The round's view says which have not come.
func (s *Requester) seekTurns(ctx context.Context, id corpus.QueryID) {
	defer s.memory.markSought(id)
	r, err := s.round(id)
	if err != nil || !s.o.Now().Before(r.Query.Expires()) { // the driver reports an error
		return
	}
	later := wake.Retry{
		Hub: s.db.Hub, First: recoveryWait, Limit: 5 * time.Minute,
		GiveUp: func(error, time.Duration) bool { return !s.o.Now().Before(r.Query.Expires()) },
	}
	_ = later.Run(ctx, func() error { // a panelist's node may be back after the first look
		defer s.memory.markSought(id)
		var all errgroup.Group
		for _, turn := range r.Turns {
			if turn.Spoken() {
				all.Go(func() error {
					_, err := s.content(ctx, r, corpus.Input{Kind: corpus.InputTurn, Label: "a turn", Digest: turn.Digest.Value.Content, Size: turn.Size})
					return err
				})
			}
		}
		return all.Wait()
	})
}

func (s *Requester) getBack(ctx context.Context, r *corpus.Round, input corpus.Input) error {
	var hopeful bool
	err := wake.Retry{
		Hub: s.db.Hub, First: 20 * time.Millisecond, Limit: time.Second, Topics: []wake.Topic{memoryTopic(r.Query.ID)},
		GiveUp: func(error, time.Duration) bool { return !hopeful || s.drivers.age() > recoveryWait },
	}.Run(ctx, func() error {
		if _, ok := s.held(r, input.Digest); ok {
			return nil
		}
		hopeful = input.Kind == corpus.InputAttachment
		for _, seat := range r.Panel {
			if seat.Node == s.self {
				continue
			}
			err := s.download(ctx, seat.Node, r.Query.ID, []corpus.Input{input}, false)
			if err == nil {
				return nil
			}
			hopeful = hopeful || !refusal.Final(err)
		}
		return ErrContentLost.Because("%s was held in memory only, and no node has it any more", input.Label)
	})
	return cmp.Or(ctx.Err(), err)
}

// gather fetches the inputs that a panelist's node lacks. A turn may be lost.
func (s *Provider) gather(ctx context.Context, q corpus.Query, inputs []corpus.Input) error {
	done, err := s.memory.gatherAlone(ctx, q.ID)
	if err != nil {
		return err
	}
	defer done()
	var needed []corpus.Input
	downloads, ctx := errgroup.WithContext(ctx)
	for _, input := range inputs {
		if _, held := s.memory.get(q.ID, input.Digest); held {
			continue
		} else if input.Kind != corpus.InputTurn {
			needed = append(needed, input)
			continue
		}
		downloads.Go(func() error {
			if err := s.download(ctx, q.Node, q.ID, []corpus.Input{input}, true); !errors.Is(err, ErrContentLost) {
				return err
			}
			return nil
		})
	}
	downloads.Go(func() error { return s.download(ctx, q.Node, q.ID, needed, true) })
	return downloads.Wait()
}

// contents returns what a peer may fetch of a round: a panelist what it was called
// to read, and the requester what it has lost.
func (s *Service) contents(ctx context.Context, from attestation.NodeID, query corpus.QueryID) (func(attestation.Digest) ([]byte, error), error) {
	r, err := s.Requester.round(query)
	if errors.Is(err, corpus.ErrUnknown) {
		mine, err := store.Read(s.db, func(tx *store.Tx) ([]*corpus.Engagement, error) {
			return engagements.List(tx, keyOf(query, ""))
		})
		return func(digest attestation.Digest) ([]byte, error) {
			if content, ok := s.memory.get(query, digest); ok && len(mine) > 0 && mine[0].Query.Node == from {
				return content, nil
			}
			return nil, ErrContentLost
		}, err
	}
	return func(digest attestation.Digest) ([]byte, error) {
		for _, turn := range r.Turns {
			seat := r.Seat(turn.Speaker())
			at := slices.IndexFunc(turn.Inputs, func(in corpus.Input) bool { return in.Digest == digest })
			if at >= 0 && seat.Node == from && seat.Out == nil && !r.Closed() {
				return s.Requester.content(ctx, r, turn.Inputs[at])
			}
		}
		return nil, ErrContentLost.Because("the sender was not called to read that")
	}, err
}
