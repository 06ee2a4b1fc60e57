package round

import (
	"context"
	"errors"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/room"
	"moot/node/sensorium"
)

// ErrTerminal refuses a round whose terminal cannot be shown as it was asked for.
var ErrTerminal = refusal.New(refusal.Round, refusal.Conflict, "terminal-changed",
	"the terminal was shared anew, or its impact class changed, after the question was asked", "ask again")

// terminal returns the current publication of one of this node's terminals.
func (s *Requester) terminal(name string) (*corpus.Terminal, error) {
	t, err := s.o.Terminals.Get(name)
	switch {
	case err != nil:
		return nil, err
	case t.Exit != nil:
		return nil, ErrTerminal.Because("the program in terminal %s has ended", name).Then("share it anew with `moot term share`")
	}
	return &corpus.Terminal{Name: t.Name, Interface: string(t.Interface), Generation: string(t.Generation), Impact: string(t.Impact)}, nil
}

// GrantTerminal lets the panel and the chair see the round's terminal. The
// grants end with the round's room, and the panel's at the deadline if that
// comes first: a round may rest at its draft long after the panel's work is done.
//
// The fact is committed before the grants are given. They live in memory with
// the terminal, so a crash in between leaves nothing to grant.
func (s *Requester) GrantTerminal(ctx context.Context, id corpus.QueryID) error {
	r, err := s.round(id)
	if err != nil || !r.OwesGrants() {
		return err
	}
	return s.drivers.alone(ctx, string(id), "terminal", func(context.Context) error {
		var begun *corpus.Round
		err := s.update(id, func(_ *store.Tx, r *corpus.Round) error {
			if !r.OwesGrants() {
				return nil
			}
			begun = r
			return r.GrantTerminal()
		})
		if err != nil || begun == nil {
			return err
		}
		failure := s.grantSeats(begun)
		if failure == nil {
			return nil
		}
		// This closes the room, and so ends what was granted.
		return errors.Join(failure, s.update(id, func(_ *store.Tx, r *corpus.Round) error {
			r.Fail(refusal.From(refusal.Round, failure))
			return nil
		}))
	})
}

func (s *Requester) grantSeats(r *corpus.Round) error {
	want := r.Terms.Terminal
	if now, err := s.terminal(want.Name); err != nil {
		return err
	} else if *now != *want {
		return ErrTerminal
	}
	grant := func(seat room.Occupant, until time.Time) error {
		granted, err := s.o.Terminals.GrantSeat(want.Name, r.Policy.Room, seat, until)
		if err == nil && string(granted.Interface) != want.Interface { // changed since the check above
			return ErrTerminal
		}
		return err
	}
	chair := room.Occupant{Participant: attestation.ParticipantID(r.Policy.Chair), Node: s.self, Name: s.o.Federation.Name() + "/" + r.Terms.Chair}
	for _, seat := range r.Panel {
		if seat.Out != nil || seat.Participant == chair.Participant {
			continue
		}
		// One who has left the room meanwhile is dropped by the driver, and the round goes on.
		err := grant(room.Occupant{Participant: seat.Participant, Node: seat.Node, Name: seat.Name()}, r.Query.Deadline)
		if err != nil && !errors.Is(err, sensorium.ErrNotMember) {
			return err
		}
	}
	return grant(chair, r.Query.Expires())
}

// observation returns what a binding fixes of a requester's terminal, if there is one.
func observation(t *corpus.Terminal, owner attestation.NodeID, ownerName string) *agent.Observation {
	if t == nil {
		return nil
	}
	return new(agent.Observing(agent.Publication{
		Source: ownerName + "/" + t.Name, Owner: owner, Interface: t.Interface, Generation: t.Generation, Impact: inquirium.Impact(t.Impact),
	}))
}

func panelistObservation(e *corpus.Engagement) *agent.Observation {
	return observation(e.Terminal, e.Query.Node, e.Requester)
}

func (s *Requester) chairObservation(r *corpus.Round) *agent.Observation {
	return observation(r.Terms.Terminal, s.self, s.o.Federation.Name())
}

// look asks that a call be shown what its binding observes, if anything.
func (s *common) look(o *agent.Observation, as attestation.ParticipantID, in attestation.RoomID) *agent.Look {
	if o == nil {
		return nil
	}
	return &agent.Look{Observation: *o, As: as, Room: in, Read: func(ctx context.Context) (agent.View, error) {
		return s.ReadTerminal(ctx, sensorium.Look{Terminal: o.Source, As: as, Room: in})
	}}
}

// ReadTerminal returns a terminal's current screen, for an agent's host to judge.
func (s *common) ReadTerminal(ctx context.Context, look sensorium.Look) (agent.View, error) {
	sight, err := s.o.Terminals.Read(ctx, look)
	if errors.Is(err, sensorium.ErrContext) || errors.Is(err, sensorium.ErrContextStale) || errors.Is(err, sensorium.ErrGeneration) {
		return agent.View{}, agent.ErrContext
	} else if err != nil {
		return agent.View{}, err
	}
	origin := agent.FromNode(sight.Owner, s.self)
	for _, typist := range sight.Typists {
		origin = origin.With(agent.FromNode(typist, s.self))
	}
	return agent.View{
		Publication: agent.Publication{
			Source: sight.Terminal, Owner: sight.Owner, Interface: string(sight.Interface),
			Generation: string(sight.Generation), Impact: inquirium.Impact(sight.Impact),
		},
		Room: sight.Room, Viewer: look.As, Tier: agent.Tier(sight.Tier), Summary: sight.Summary, Origin: origin,
		Captured: sight.Captured, Digest: sight.Digest, Text: strings.TrimRight(strings.Join(sight.Rows, "\n"), "\n"),
	}, nil
}
