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
//	serveTool          ◀─ reads ───────────   if the round has a repository
//	Draft, Accept, Publish
//	Settle             ── receipt ────────▶   countersign
//	Satisfy            ── end ────────────▶
//
// Each capitalised step is a method, an API call and one commit. A driver per
// open round asks the pure Next which step is due and calls the same method, so
// resuming after a restart is no special case. To save round trips, it sends the
// invite, role and overlay together, and neither side waits for Ready.
package round

import (
	"context"
	"errors"
	"log/slog"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/internal/store"
	"moot/link"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/node/round/patch"
	"moot/node/sensorium"
)

// Options are what a Service is built from.
type Options struct {
	DB         *store.DB
	Identity   attestation.Identity
	Federation *federation.Federation
	Rooms      *room.Service
	Agents     *agent.Service
	Permit     agent.Permit
	Patches    *patch.Service
	Bridge     agent.Bridge
	Home       home.Home
	Inbox      *approval.Inbox
	Terminals  *sensorium.Service
	Mailbox    *mailbox.Parts
	Ask        config.Ask
	Provider   config.Provider
	Now        attestation.Clock
	Log        *slog.Logger
}

// common is what both sides of a round work with.
type common struct {
	o       Options
	db      *store.DB
	link    *link.Link
	self    attestation.NodeID
	memory  *memory
	drivers drivers
}

// A Service is both sides of this node's rounds, and does what concerns both.
type Service struct {
	*common
	Requester *Requester
	Provider  *Provider
}

// New builds the service and registers its handlers.
func New(o Options) *Service {
	c := &common{o: o, db: o.DB, link: o.Federation.Link, self: o.Identity.Node.Node(), memory: newMemory(o.DB.Hub)}
	s := &Service{
		common:    c,
		Requester: &Requester{c, finder{self: c.self, federation: o.Federation, agents: o.Agents}},
		Provider:  &Provider{c, bidder{c, &promises{open: map[engagementKey]promise{}}}},
	}
	s.listen()
	s.Requester.listen()
	s.Provider.listen()
	return s
}

// Start resumes what was open. Call it before the link and the rooms run, so
// that nothing arrives for a round that has no driver yet. The drivers stop
// when ctx ends; Wait waits for them.
func (s *Service) Start(ctx context.Context) error {
	s.drivers.start(ctx)
	if err := errors.Join(s.buildIndex(ctx), s.Requester.dropTrials(ctx)); err != nil {
		return err
	}
	// Store format 1 has no item for a draft whose revision failed.
	if err := openRounds.Purge(ctx, s.db, "", func(tx *store.Tx, id corpus.QueryID, _ bool) (bool, error) {
		r, err := loadRound(tx, id)
		if err != nil || r.State() != corpus.StateDraft || r.Chairing.Failure == nil {
			return false, err
		}
		return false, s.Requester.replaceQuestion(tx, approval.Item{}, s.Requester.question(r))
	}); err != nil {
		return err
	}
	return s.db.View(func(tx *store.Tx) error {
		return errors.Join(
			openRounds.Scan(tx, store.Range[corpus.QueryID]{}, func(id corpus.QueryID, _ bool) (bool, error) {
				s.Requester.driveRound(id)
				return true, nil
			}),
			openEngagements.Scan(tx, store.Range[engagementKey]{}, func(key engagementKey, requester attestation.NodeID) (bool, error) {
				s.Provider.driveEngagement(key, requester)
				return true, nil
			}))
	})
}

// Wait returns once the context given to Start has ended and every driver with it.
func (s *Service) Wait() { s.drivers.wait() }
