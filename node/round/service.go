// Package round runs rounds, on the requester's side and on the provider's. It
// composes corpus (the facts), room (the live channel) and agent (the work).
//
//	requester                                 provider
//	Create, Dispatch   ── query ──────────▶   bid
//	Select, OpenRoom, Activate
//	Invite             ── invite ─────────▶   Join, Ready
//	GrantTerminal, if the round shows one
//	ProposeRole        ── assignment ─────▶   DecideRole
//	ProposeOverlay     ── call for a turn ▶   DecideOverlay, think
//	hear               ◀─ turn (by relay) ─   Speak
//	Draft, Accept, Publish
//	Settle             ── receipt ────────▶   countersign
//	Satisfy            ── end ────────────▶
//
// Each capitalised step is a method, an API call and one commit. A driver per
// open round asks the pure Next which step is due and calls the same method, so
// resuming after a restart is no special case.
package round

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"strings"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/node/sensorium"
)

// An engagementKey is "QUERY/PARTICIPANT".
type engagementKey string

func keyOf(query corpus.QueryID, participant attestation.ParticipantID) engagementKey {
	return engagementKey(string(query) + "/" + string(participant))
}

func (k engagementKey) query() corpus.QueryID {
	query, _, _ := strings.Cut(string(k), "/")
	return corpus.QueryID(query)
}

var (
	rounds      = store.NewTable[corpus.QueryID, *corpus.Round]("round")
	openRounds  = store.NewTable[corpus.QueryID, bool]("round-open")
	engagements = store.NewTable[engagementKey, *corpus.Engagement]("engagement")
	// openEngagements holds the requester of each engagement under way.
	openEngagements = store.NewTable[engagementKey, attestation.NodeID]("engagement-open")
	invites         = store.NewTable[corpus.InviteID, engagementKey]("engagement-invite")
	bundles         = store.NewTable[corpus.QueryID, string]("round-bundle")
)

// Options are what a Service is built from.
type Options struct {
	DB         *store.DB
	Identity   attestation.Identity
	Federation *federation.Federation
	Rooms      *room.Service
	Agents     *agent.Service
	Permit     agent.Permit
	Inbox      *approval.Inbox
	Terminals  *sensorium.Service
	Ask        config.Ask
	Provider   config.Provider
	Now        attestation.Clock
	Log        *slog.Logger
}

// A Service runs this node's rounds.
type Service struct {
	o       Options
	db      *store.DB
	link    *link.Link
	self    attestation.NodeID
	shelves *shelves
	drivers drivers
}

// New builds the service and registers its handlers.
func New(o Options) *Service {
	s := &Service{o: o, db: o.DB, link: o.Federation.Link, self: o.Identity.Node.Node(), shelves: newShelves(o.DB.Hub)}
	s.listen()
	s.registerApprovals()
	return s
}

// Start resumes what was open. Call it before the link and the rooms run, so
// that nothing arrives for a round that has no driver yet. The drivers stop
// when ctx ends; Wait waits for them.
func (s *Service) Start(ctx context.Context) error {
	s.drivers.start(ctx)
	return s.db.View(func(tx *store.Tx) error {
		return errors.Join(
			openRounds.Scan(tx, store.Range[corpus.QueryID]{}, func(id corpus.QueryID, _ bool) (bool, error) {
				s.driveRound(id)
				return true, nil
			}),
			openEngagements.Scan(tx, store.Range[engagementKey]{}, func(key engagementKey, requester attestation.NodeID) (bool, error) {
				s.driveEngagement(key, requester)
				return true, nil
			}))
	})
}

// Wait returns once the context given to Start has ended and every driver with it.
func (s *Service) Wait() { s.drivers.wait() }

func loadRound(tx *store.Tx, id corpus.QueryID) (*corpus.Round, error) {
	r, found, err := rounds.Get(tx, id)
	if err == nil && !found {
		err = corpus.ErrUnknown.Because("there is no round %.80q on this node", string(id))
	}
	return r, err
}

func (s *Service) round(id corpus.QueryID) (*corpus.Round, error) {
	return store.Read(s.db, func(tx *store.Tx) (*corpus.Round, error) { return loadRound(tx, id) })
}

func prefixOf(typed string) corpus.QueryID {
	return corpus.QueryID("query:" + strings.TrimPrefix(strings.TrimSpace(typed), "query:"))
}

// Find returns the round whose id is, or starts with, what a person typed.
func (s *Service) Find(typed string) (corpus.QueryID, error) {
	prefix := prefixOf(typed)
	var found []corpus.QueryID
	err := s.db.View(func(tx *store.Tx) error {
		return rounds.Scan(tx, store.Range[corpus.QueryID]{Prefix: prefix}, func(id corpus.QueryID, _ *corpus.Round) (bool, error) {
			found = append(found, id)
			return len(found) < 2, nil
		})
	})
	if err = cmp.Or(err, checkFound(typed, found)); err != nil {
		return "", err
	}
	return found[0], nil
}

// change applies a transition to a round, with all that follows from it.
func (s *Service) change(tx *store.Tx, id corpus.QueryID, transition func(*corpus.Round) error) error {
	r, err := loadRound(tx, id)
	if err != nil {
		return err
	}
	asked, wasClosed := s.question(r), r.Closed()
	if err := transition(r); err != nil {
		return err
	}
	if err := s.replaceQuestion(tx, asked, s.question(r)); err != nil {
		return err
	}
	for _, seat := range r.Panel {
		if !wasClosed && !seat.Invite.IsZero() && (seat.Out != nil || r.Closed()) {
			if err := post(tx, s, seat.Node, r.Query, endFact, ending{id, seat.Participant, seat.Out}); err != nil {
				return err
			}
		}
	}
	if r.Closed() && !wasClosed {
		if err := s.closeRound(tx, r); err != nil {
			return err
		}
	}
	return rounds.Put(tx, id, r)
}

// update is change in a transaction of its own.
func (s *Service) update(id corpus.QueryID, transition func(*store.Tx, *corpus.Round) error) error {
	return s.db.Update(func(tx *store.Tx) error {
		return s.change(tx, id, func(r *corpus.Round) error { return transition(tx, r) })
	})
}

func (s *Service) closeRound(tx *store.Tx, r *corpus.Round) error {
	if r.Policy.Room != "" {
		if err := errors.Join(s.o.Rooms.Close(tx, r.Policy.Room), closedRounds.Add(tx, s.pruneAt(r.Query), r.Query.ID)); err != nil {
			return err
		}
	}
	if r.Chairing.Attempts > 0 {
		if err := s.o.Agents.Release(tx, chairBinding(r)); err != nil {
			return err
		}
	}
	tx.OnCommit(func() { s.drivers.stop(string(r.Query.ID)) })
	return openRounds.Delete(tx, r.Query.ID)
}

func loadEngagement(tx *store.Tx, key engagementKey) (*corpus.Engagement, error) {
	e, found, err := engagements.Get(tx, key)
	if err == nil && !found {
		err = corpus.ErrUnknown.Because("this node made no such bid").Then("ask again")
	}
	return e, err
}

func (s *Service) engagement(key engagementKey) (*corpus.Engagement, error) {
	return store.Read(s.db, func(tx *store.Tx) (*corpus.Engagement, error) { return loadEngagement(tx, key) })
}

// engage applies a transition to an engagement.
func engage(tx *store.Tx, key engagementKey, transition func(*corpus.Engagement) error) error {
	e, err := loadEngagement(tx, key)
	if err != nil {
		return err
	}
	if err := transition(e); err != nil {
		return err
	}
	return engagements.Put(tx, key, e)
}

// updateEngagement is engage in a transaction of its own.
func (s *Service) updateEngagement(key engagementKey, transition func(*store.Tx, *corpus.Engagement) error) error {
	return s.db.Update(func(tx *store.Tx) error {
		return engage(tx, key, func(e *corpus.Engagement) error { return transition(tx, e) })
	})
}
