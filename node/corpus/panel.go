package corpus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
)

// PanelGrants are a panelist's rights in the round's room.
var PanelGrants = []attestation.Grant{attestation.GrantAnswer, attestation.GrantObserve, attestation.GrantSpeak}

// An Outcome is what became of a panelist.
type Outcome string

// The outcomes. All but the first two take the panelist out of the round.
const (
	OutcomeWorking     Outcome = "working"
	OutcomeAnswered    Outcome = "answered"
	OutcomeSpare       Outcome = "spare"       // the vote was decided without it
	OutcomeLate        Outcome = "late"        // the others had answered long before
	OutcomeAway        Outcome = "away"        // its node could not be reached
	OutcomeSilent      Outcome = "silent"      // its turn did not come in time
	OutcomeDeclined    Outcome = "declined"    // its policy or its owner said no
	OutcomeFailed      Outcome = "failed"      // its agent or its node refused
	OutcomeInterrupted Outcome = "interrupted" // its node stopped during the call
	OutcomeLost        Outcome = "lost"        // its turn's text did not survive a restart
)

// An Absence is why a panelist gave no further turn.
type Absence struct {
	Outcome Outcome `json:"outcome" enum:"spare,late,away,silent,declined,failed,interrupted,lost"`
	Reason  string  `json:"reason" minLength:"1" maxLength:"512"`
	// Layer and Code are those of the refusal behind it, if there was one.
	Layer refusal.Layer `json:"layer,omitzero" maxLength:"64"`
	Code  refusal.Code  `json:"code,omitzero" maxLength:"64"`
}

func (a Absence) String() string { return string(a.Outcome) + ": " + a.Reason }

// A Seat is one selected bid and what followed from it.
type Seat struct {
	Speaker
	Bid        attestation.Signed[Bid]    `json:"bid"`
	Invite     attestation.Signed[Invite] `json:"invite,omitzero"`
	Assignment Assignment                 `json:"assignment,omitzero"`
	Former     []Assignment               `json:"former,omitzero"` // before the chair proposed another
	Out        *Absence                   `json:"out,omitzero"`
	Deal       Deal                       `json:"deal,omitzero"`
}

// Seat returns the panelist with that key, or nil.
func (r *Round) Seat(participant attestation.ParticipantID) *Seat {
	return find(r.Panel, func(s *Seat) bool { return s.Participant == participant })
}

// SeatFrom returns the panelist that a node speaks for.
func (r *Round) SeatFrom(node attestation.NodeID, participant attestation.ParticipantID) (*Seat, error) {
	if seat := r.Seat(participant); seat != nil && seat.Node == node {
		return seat, nil
	}
	return nil, ErrBinding.Because("the sender has no such agent on the panel")
}

func find[T any](items []T, is func(*T) bool) *T {
	for i := range items {
		if is(&items[i]) {
			return &items[i]
		}
	}
	return nil
}

// Participants returns the panel's keys, in seat order.
func (r *Round) Participants() []attestation.ParticipantID {
	keys := make([]attestation.ParticipantID, len(r.Panel))
	for i, seat := range r.Panel {
		keys[i] = seat.Participant
	}
	return keys
}

// OpenRoom fixes the room's policy. passport is the requester's, which vouches for the chair.
func (r *Round) OpenRoom(id attestation.RoomID, chair attestation.ParticipantID, passport attestation.PassportID, now time.Time) error {
	if r.Policy.Room != "" {
		return nil
	}
	if err := r.changeable(); err != nil {
		return err
	}
	if r.Selected.IsZero() {
		return early("open the room", "select a panel")
	}
	var access []attestation.Subject
	for _, member := range append([]attestation.ParticipantID{r.Query.Requester, chair}, r.Participants()...) {
		if !slices.Contains(access, member.Subject()) {
			access = append(access, member.Subject())
		}
	}
	r.Policy = RoomPolicy{
		Version: 1, Query: r.Query.ID, Room: id, Exposure: "private-to-swarm", Acceptance: "chair-signed",
		ChairMode: "requester-appointed", Chair: string(chair), ChairAgent: "agent:" + r.Terms.Chair,
		Credentials: "capability-passport:" + strings.TrimPrefix(string(passport), "passport:capability:"),
		Quorum:      max(1, r.Terms.Quorum), TieBreak: "chair", Revocation: "requester-only", Access: access,
		// Tokens are limited by each agent's own budget, so the room allows the most that the format can say.
		Budget:  RoomBudget{TimeMS: max(1, r.Query.Deadline.Sub(r.Query.Created).Milliseconds()), Steps: MaxTurns * len(r.Panel), Tokens: 10_000_000},
		Created: now, Expires: r.Query.Expires(),
	}
	return nil
}

// CanActivate refuses to put the room on a relay before it exists.
func (r *Round) CanActivate() error {
	if r.Policy.Room == "" {
		return early("activate the relay", "open the room")
	}
	return r.changeable()
}

// CanInvite refuses to invite before the room is live.
func (r *Round) CanInvite() error {
	if !r.Activated {
		return early("invite the panel", "activate the room's relay")
	}
	return r.changeable()
}

// NewInvite signs the invite to a seat.
func (r *Round) NewInvite(key *attestation.Key, seat *Seat, attested attestation.Signed[attestation.Membership], endpoint string, now time.Time) (attestation.Signed[Invite], error) {
	invite := Invite{
		Version: 1, Query: r.Query.ID, Room: r.Policy.Room, Subject: seat.Participant.Subject(),
		Transport: Transport{Kind: "wss-pubsub", Ref: "room-live:wss-pubsub", Endpoint: endpoint},
		Policy:    r.Policy, Attestation: attested, Access: r.Policy.Access, Grants: PanelGrants,
		Recipient: seat.Node, Inviter: r.Query.Node, Issued: now, Expires: r.Query.Deadline,
	}
	var err error
	if invite.PolicyDigest, err = r.Policy.DeriveDigest(); err == nil {
		invite.ID, err = invite.DeriveID()
	}
	if err != nil {
		return attestation.Signed[Invite]{}, err
	}
	return attestation.Sign(key, invite)
}

// ProposeRole proposes a role to a panelist who is ready in the room.
func (r *Round) ProposeRole(participant attestation.ParticipantID, role Role, ready bool, now time.Time) (*Seat, error) {
	seat := r.Seat(participant)
	switch {
	case r.Selected.IsZero():
		return nil, early("assign a role", "select a panel")
	case seat == nil:
		return nil, ErrBinding.Because("that participant is not on the panel").Then("use a participant from the round's panel")
	case seat.Assignment.Role == role:
		return seat, nil
	case seat.Assignment.ID != "":
		return nil, ErrConflict.Because("%s already has the role %s", seat.Name(), seat.Assignment.Role)
	case seat.Invite.IsZero() || !ready:
		return nil, early("assign a role", "invite "+seat.Name()+" and wait until it is ready")
	}
	return seat, r.assign(seat, role, string(r.Query.Requester), now)
}

func (r *Round) assign(seat *Seat, role Role, by string, now time.Time) (err error) {
	if err := r.stillIn(seat); err != nil {
		return err
	}
	key := "role:" + string(seat.Participant)
	if seat.Assignment.ID != "" {
		seat.Former, key = append(seat.Former, seat.Assignment), fmt.Sprintf("%s:%d", key, len(seat.Former)+2)
	}
	seat.Assignment = Assignment{
		Version: 1, Query: r.Query.ID, Room: r.Policy.Room, Participant: seat.Participant.Subject(), Role: role,
		Status: Proposed, Revision: 1, ProposedBy: by, Proposed: now, Expires: r.Query.Deadline, Key: key,
	}
	seat.Assignment.ID, err = seat.Assignment.DeriveID()
	return err
}

func (r *Round) stillIn(seat *Seat) error {
	if seat.Out != nil {
		return ErrClosed.Because("%s is out of the round (%s)", seat.Name(), seat.Out).Then("go on with the other panelists")
	}
	return r.changeable()
}

// RoleDecided records the decision that a panelist's node sent.
func (r *Round) RoleDecided(from attestation.NodeID, decided Assignment) error {
	seat, err := r.SeatFrom(from, attestation.ParticipantID(decided.Participant.Ref()))
	if err != nil {
		return err
	}
	id, err := decided.DeriveID()
	// A turn travels by the room, and may overtake the decision on its role by a whole phase.
	proposed := cmp.Or(find(seat.Former, func(a *Assignment) bool { return a.ID == id }), &seat.Assignment)
	switch {
	case err != nil:
		return err
	case id != proposed.ID || id != decided.ID || decided.Status == Proposed || decided.Revision != 2:
		return ErrBinding.Because("that is no decision on the role that was proposed")
	case proposed.Status == decided.Status:
		return nil
	case proposed.Status != Proposed:
		return ErrConflict.Because("the role was already %s", proposed.Status)
	}
	if *proposed = decided; decided.Status == Declined {
		r.Drop(seat, Absence{Outcome: OutcomeDeclined, Reason: "it does not take the role " + string(decided.Role)})
	}
	return nil
}

// Drop takes a panelist out of the round. What it has said stands.
func (r *Round) Drop(seat *Seat, why Absence) {
	if seat.Out == nil && r.changeable() == nil {
		seat.Out = &why
		if r.Terms.Trial && r.Spoken(seat) == 0 { // whose quorum is everyone who can answer
			r.Terms.Quorum--
		}
	}
}

// Outcome returns what has become of a panelist so far.
func (r *Round) Outcome(seat *Seat) Outcome {
	switch spoken := r.Spoken(seat); {
	case seat.Out != nil:
		return seat.Out.Outcome
	case spoken > 0 && r.Pending(seat) == nil:
		return OutcomeAnswered
	case r.Closed():
		return OutcomeSilent
	}
	return OutcomeWorking
}
