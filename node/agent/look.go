package agent

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// readWait is how long a call waits for a screen before it goes on without.
const readWait = 15 * time.Second

// A Look asks that a call be shown a terminal's screen as it is when the call
// begins. If the source or the binding's limits refuse the screen, the agent is
// told so in its place. A look that the binding does not cover, or a screen with
// a bad operational context, fails the call and leaves the step unused.
//
// The call has a session of its own, which ends with it: a harness would else
// carry the screen into later calls, and keep it in its files.
type Look struct {
	Observation
	As   attestation.ParticipantID
	Room attestation.RoomID
	// Read gets the current view from the source, which checks membership, grant
	// and publication.
	Read func(context.Context) (View, error)
}

// Seen is all that a trace keeps of a look.
type Seen struct {
	Publication
	Digest attestation.Digest `json:"digest,omitzero" doc:"Of the screen. Absent if it was refused."`
}

// allows refuses a look that a binding did not fix.
func (b binding) allows(look Look) error {
	switch {
	case look.As != b.Participant || look.Room != b.Room:
		return ErrNotItsBinding
	case b.Observation == nil || !b.Observation.covers(look.Observation):
		return ErrObservation
	}
	return nil
}

// look returns the screen for a call, whose origin it joins, or the notice that there is none.
func (r *run) look(ctx context.Context, look Look) (inquirium.Material, error) {
	s, b := r.s, r.terms.seat
	if err := b.allows(look); err != nil {
		return inquirium.Material{}, err
	}
	reading, cancel := context.WithTimeout(ctx, readWait)
	defer cancel()
	view, refused := look.Read(reading)
	if ctx.Err() != nil {
		return inquirium.Material{}, r.interruption(ctx)
	}
	if refused == nil {
		refused = look.admit(view, s.now())
	}
	event := Event{Kind: EventObserved, Binding: b.ID, Peer: b.Peer, Step: r.terms.step, Seen: &Seen{view.Publication, view.Digest}}
	shown := view.material()
	if refused == nil {
		r.Origin = r.Origin.With(view.Origin)
	} else {
		why := refusal.From(refusal.Agent, refused)
		if why.Kind == refusal.Internal { // its text is not for a reply that goes to peers
			why = why.Because("the terminal could not be read")
		}
		event.Kind, event.Code, event.Seen = EventUnseen, why.Code, &Seen{Publication: look.Publication}
		shown = inquirium.Material{Kind: inquirium.NoScreen, Label: look.Source, Impact: look.Impact, Content: []byte(why.Message)}
	}
	err := s.db.Update(func(tx *store.Tx) error { return s.traceLiving(tx, b.Agent, b.Participant, event) })
	if errors.Is(refused, ErrContext) {
		return inquirium.Material{}, refused
	}
	return shown, err
}

// Glance admits a view that an agent asked for itself, in a standing room, and
// traces it. The agent's session in that room ends with the turn in progress, so
// that the screen does; the next one is told the room's history afresh.
func (s *Service) Glance(tx *store.Tx, name Name, view View) (inquirium.Material, error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return inquirium.Material{}, err
	}
	look := Look{Observation: Observing(view.Publication), As: agent.Participant, Room: view.Room}
	if err := look.admit(view, s.now()); err != nil {
		return inquirium.Material{}, err
	}
	return view.material(), errors.Join(
		sessions.Delete(tx, mailConversation(agent, view.Room).key()),
		s.trace(tx, name, Event{Kind: EventObserved, Seen: &Seen{view.Publication, view.Digest}}))
}

// withoutDetail drops a runtime's own complaint, which may quote a screen or a repository.
func withoutDetail(failure error) error {
	if f, ok := errors.AsType[*inquirium.Failure](failure); ok && f.Detail != "" {
		bare := *f
		bare.Detail = "the detail is withheld, since it may quote a terminal or a repository; `moot agent test` makes a call without one"
		return &bare
	}
	return failure
}
