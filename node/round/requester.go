package round

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/room"
	"moot/relay"
)

// A Selection is the requester's word on a panel.
type Selection struct {
	Consent []corpus.BidID `json:"consent,omitzero" maxItems:"64" doc:"Counter-bids that may be selected at their own price."`
	Confirm bool           `json:"confirm,omitzero" doc:"The attachments and the screen may go to the panel."`
}

// Select seats the best bids.
func (s *Requester) Select(id corpus.QueryID, selection Selection) error {
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error {
		r.Confirmed = r.Confirmed || selection.Confirm
		return r.Select(selection.Consent, s.o.Now())
	})
}

// selectOrAsk seats the panel, or asks the owner first if attachments or a screen would go to it.
func (s *Requester) selectOrAsk(id corpus.QueryID) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		now := s.o.Now()
		err := r.Select(nil, now)
		if !errors.Is(err, corpus.ErrUnconfirmed) {
			return err
		}
		chosen, _ := r.Choose(nil, now) // as Select has just done
		if r.Confirmed, err = consented(tx, r, chosen); r.Confirmed {
			return r.Select(nil, now)
		}
		r.Confirming = true
		return err
	})
}

// OpenRoom opens the round's room.
func (s *Requester) OpenRoom(id corpus.QueryID) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		if r.Policy.Room != "" {
			return nil
		}
		self, err := s.o.Federation.Directory.Member(tx, s.self)
		if err != nil {
			return err
		}
		chair, err := s.o.Agents.Get(tx, agent.Name(r.Terms.Chair))
		if err != nil {
			return err
		}
		if err := r.OpenRoom(attestation.NewRoomID(self.Owner), chair.Participant, self.Passport.Value.ID, s.o.Now()); err != nil {
			return err
		}
		return s.o.Rooms.Open(tx, room.Spec{
			ID: r.Policy.Room, MaxMembers: corpus.MaxRoomMembers,
			Access: r.Policy.Access, Expires: r.Policy.Expires,
		})
	})
}

// Activate puts the room on a relay. A panel that is all on this node needs none.
func (s *Requester) Activate(ctx context.Context, id corpus.QueryID) error {
	r, err := s.round(id)
	if err != nil || r.Activated {
		return err
	}
	if err := r.CanActivate(); err != nil {
		return err
	}
	if s.needsRelay(r) {
		if _, err := s.o.Rooms.Activate(ctx, r.Policy.Room); err != nil {
			return err
		}
	}
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error {
		r.Activated = true
		return nil
	})
}

func (s *Requester) needsRelay(r *corpus.Round) bool {
	return slices.ContainsFunc(r.Panel, func(seat corpus.Seat) bool { return seat.Node != s.self })
}

// Invite grants each panelist its seat and sends it the signed invite.
func (s *Requester) Invite(id corpus.QueryID) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error { return s.invite(tx, r, "") })
}

// summon is Activate, Invite and the first call in one commit, so that they reach
// a panelist together. The room finds its relay while they travel.
func (s *Requester) summon(ctx context.Context, r *corpus.Round) (err error) {
	var likely relay.URL
	if s.needsRelay(r) {
		if likely, err = s.o.Rooms.Prepare(ctx, r.Policy.Room); err != nil {
			return err
		}
	}
	return s.update(r.Query.ID, func(tx *store.Tx, r *corpus.Round) error {
		r.Activated = true
		if err := s.invite(tx, r, likely); err != nil || r.OwesGrants() || len(s.unsupplied(r)) > 0 || !s.o.Now().Before(r.Due(corpus.PhaseAnswer)) {
			return err
		}
		return s.callPanel(tx, r)
	})
}

func (s *Requester) invite(tx *store.Tx, r *corpus.Round, likely relay.URL) error {
	if r.Activated && !r.Panel[0].Invite.IsZero() {
		return nil
	}
	if err := r.CanInvite(); err != nil {
		return err
	}
	id := r.Policy.Room
	for _, seat := range r.Panel {
		err := s.o.Rooms.Grant(tx, id, room.Occupant{Participant: seat.Participant, Node: seat.Node, Name: seat.Name(), Grants: corpus.PanelGrants})
		if err != nil {
			return err
		}
	}
	view, err := s.o.Rooms.View(tx, id)
	if err != nil {
		return err
	}
	facts, err := s.o.Rooms.Facts(tx, id, 0, maxInvitationFacts)
	if err != nil {
		return err
	}
	for i := range r.Panel {
		seat := &r.Panel[i]
		attested, err := s.o.Rooms.Attest(tx, id, seat.Participant)
		if err != nil {
			return err
		}
		if seat.Invite, err = r.NewInvite(s.o.Identity.Node, seat, attested, string(cmp.Or(view.Relay, likely, "local")), s.o.Now()); err != nil {
			return err
		}
		m := invitation{Invite: seat.Invite, Panel: r.Participants(), Terminal: r.Terms.Terminal}
		if seat.Node != s.self {
			m.Facts = facts
		}
		if err := post(tx, s.link, seat.Node, r.Query, inviteFact, m); err != nil {
			return err
		}
	}
	return nil
}

// roomOf returns the projection of a round's room, which is empty until it opens and once it is pruned.
func (s *Requester) roomOf(tx *store.Tx, r *corpus.Round) (room.Projection, error) {
	if r.Policy.Room == "" {
		return room.Projection{}, nil
	}
	view, err := s.o.Rooms.View(tx, r.Policy.Room)
	if r.Closed() && errors.Is(err, room.ErrUnknown) {
		return room.Projection{}, nil
	}
	return view, err
}

func isReady(view room.Projection, participant attestation.ParticipantID) bool {
	member, ok := view.Members[participant]
	return ok && member.Ready
}

// A RoleProposal proposes a role to a panelist.
type RoleProposal struct {
	Participant attestation.ParticipantID `json:"participant"`
	Role        corpus.Role               `json:"role"`
}

// ProposeRole sends a ready panelist a role to accept or decline.
func (s *Requester) ProposeRole(id corpus.QueryID, p RoleProposal) (assignment corpus.Assignment, err error) {
	err = s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		view, err := s.roomOf(tx, r)
		if err != nil {
			return err
		}
		seat, err := r.ProposeRole(p.Participant, p.Role, isReady(view, p.Participant), s.o.Now())
		if err != nil {
			return err
		}
		if assignment = seat.Assignment; assignment.Status != corpus.Proposed {
			return nil
		}
		return post(tx, s.link, seat.Node, r.Query, roleFact, assignment)
	})
	return assignment, err
}

// An OverlayProposal calls a panelist for one turn.
type OverlayProposal struct {
	Assignment corpus.AssignmentID `json:"assignment_id"`
	Phase      corpus.PhaseName    `json:"phase,omitzero" maxLength:"32" doc:"One of the round's phases for panelists. The default is answer; a critique is shown the panel's answers."`
	Kind       corpus.OverlayKind  `json:"kind"`
	Text       string              `json:"text" minLength:"1" maxLength:"8192"`
}

// ProposeOverlay sends a panelist the guidance for its next turn. Once its side
// accepts, the agent works on that turn.
func (s *Requester) ProposeOverlay(id corpus.QueryID, p OverlayProposal) (overlay corpus.Overlay, err error) {
	err = s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		turn, err := r.ProposeOverlay(p.Assignment, cmp.Or(p.Phase, corpus.PhaseAnswer), p.Kind, p.Text, s.o.Now())
		if err != nil {
			return err
		}
		if overlay = turn.Overlay; overlay.Status != corpus.Proposed {
			return nil
		}
		return post(tx, s.link, r.Seat(turn.Speaker()).Node, r.Query, callFact, calling{Call: turn.Call})
	})
	return overlay, err
}

// callPanel is ProposeRole and ProposeOverlay at once, for all whom the method wants to hear now.
func (s *Requester) callPanel(tx *store.Tx, r *corpus.Round) error {
	phase, uncalled, _ := r.Upcoming(s.o.Now())
	for _, seat := range uncalled {
		turn, err := r.CallOn(seat, phase, s.o.Now())
		if err != nil {
			return err
		}
		m := calling{Call: turn.Call}
		if seat.Assignment.Status == corpus.Proposed {
			m.Role = &seat.Assignment
		}
		if err := post(tx, s.link, seat.Node, r.Query, callFact, m); err != nil {
			return err
		}
	}
	return nil
}

// hear records a turn. Returning nil acknowledges it to its speaker.
func (s *Requester) hear(heard room.Heard, speech corpus.Speech) error {
	attestation.VerifyAhead(&speech)
	return s.update(speech.Turn.Query, func(tx *store.Tx, r *corpus.Round) error {
		if err := r.Admit(heard.Node, heard.From, speech, s.o.Now()); err != nil {
			return err
		}
		if err := s.memory.put(r.Query.ID, []byte(speech.Turn.Content)); err != nil {
			return err
		}
		return s.keepPassports(tx, r, heard.Node)
	})
}

// Remark adds the requester's words to an open round. A chair, if one is named, takes
// the round over, and to name it confirms the member who lends its model.
func (s *Requester) Remark(id corpus.QueryID, text, chair string) error {
	return s.update(id, func(tx *store.Tx, r *corpus.Round) error {
		self, err := s.o.Federation.Directory.Member(tx, s.self)
		if err != nil {
			return err
		}
		if err := r.Remark(self.Name, text, chair); err != nil {
			return err
		}
		return s.checkChair(tx, r, chair != "")
	})
}

// Cancel ends a round that has no answer. Its panel stops working.
func (s *Requester) Cancel(id corpus.QueryID) error {
	return s.update(id, func(_ *store.Tx, r *corpus.Round) error { return r.Cancel() })
}
