package room

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/relay"
)

// A Spec is the terms on which a room is opened.
type Spec struct {
	ID         attestation.RoomID    // from attestation.NewRoomID, with Identity.Owner
	MaxMembers int                   // 16 if zero
	Access     []attestation.Subject // who may be granted a seat; anyone if empty
	Expires    time.Time             // never if zero
}

func (spec Spec) policy(now time.Time) (Policy, error) {
	raw, err := json.Marshal(Policy{
		Version: 1, ID: PolicyID("room-policy:" + strings.TrimPrefix(string(spec.ID), "room:")),
		Closed: len(spec.Access) > 0, Access: spec.Access, Exposure: Private,
		Profile: "direct-live-allowed", Linked: "allowed", Live: "allowed", Retention: "non-retained",
		MaxBytes: maxMessageBytes, Created: now, Expires: spec.Expires.UTC(),
		Extensions: policyExtensions{MaxMembers: cmp.Or(spec.MaxMembers, 16)},
	})
	if err != nil {
		return Policy{}, shape.ErrSyntax.Because("the room's policy cannot be written as JSON: %v", err)
	}
	return shape.Decode[Policy](raw)
}

func (p Policy) sameTerms(q Policy) bool {
	return p.Extensions == q.Extensions && p.Expires.Equal(q.Expires) && slices.Equal(p.Access, q.Access)
}

// Open opens a room whose authority is this node's owner.
func (s *Service) Open(tx *store.Tx, spec Spec) error {
	if !s.leads(spec.ID) {
		return ErrNotAuthority.Because("the room's id does not hold this node's owner's key")
	}
	now := s.opts.Now()
	policy, err := spec.policy(now)
	if err != nil {
		return err
	}
	switch held, found, err := ledgers.Get(tx, spec.ID); {
	case err != nil:
		return err
	case found && held.Policy.sameTerms(policy):
		return nil
	case found:
		return ErrExists
	case !policy.Expires.IsZero() && !now.Before(policy.Expires):
		return ErrClosed.Because("the room would expire before it opens").Then("give it a later expiry")
	}
	return s.state(tx, ledger{Host: s.self, Policy: policy}, s.opts.Identity.Owner, Opening{
		Version: 1, Room: spec.ID, Opener: s.owner.Subject(), Authority: s.owner.Subject(),
		Policy: policy.ID, Created: now, Expires: policy.Expires,
	}, "")
}

// own loads a room that this node is the authority of.
func (s *Service) own(tx *store.Tx, room attestation.RoomID) (ledger, error) {
	if !s.leads(room) {
		return ledger{}, ErrNotAuthority
	}
	return load(tx, room)
}

// ownOpen is own for steps that need the room in use.
func (s *Service) ownOpen(tx *store.Tx, room attestation.RoomID) (ledger, error) {
	held, err := s.own(tx, room)
	if err != nil {
		return held, err
	}
	return held, s.present(held.View).checkOpen()
}

// Grant gives a participant a seat, or replaces the grants of the one it has.
func (s *Service) Grant(tx *store.Tx, room attestation.RoomID, seat Occupant) error {
	held, err := s.ownOpen(tx, room)
	if err != nil {
		return err
	}
	if _, err := attestation.PublicKey(seat.Participant); err != nil {
		return err
	}
	seat.Grants = slices.Compact(slices.Sorted(slices.Values(seat.Grants)))
	member, seated := held.View.Members[seat.Participant]
	if seated && member.Node == seat.Node && member.Name == seat.Name && slices.Equal(member.Grants, seat.Grants) {
		return nil
	}
	if !seated {
		if err := held.Policy.admit(seat.Participant, len(held.View.Members)); err != nil {
			return err
		}
	}
	if seat.Node != s.self {
		if _, err := s.opts.Directory.Member(tx, seat.Node); err != nil {
			return err
		}
	}
	grant := held.View.membership(OpGrant, seat.Participant, held.View.next(), s.opts.Now())
	grant.Grants, grant.Extensions = seat.Grants, seatExtensions{Node: seat.Node, Name: seat.Name}
	return s.state(tx, held, s.opts.Identity.Owner, grant, "")
}

// Revoke takes a participant's seat away. If that was its node's last, the
// node cannot open what the authority seals once tx has committed.
func (s *Service) Revoke(tx *store.Tx, room attestation.RoomID, who attestation.ParticipantID) error {
	held, err := s.own(tx, room)
	if err != nil {
		return err
	}
	if who == s.owner {
		return ErrIrremovable
	}
	if _, seated := held.View.Members[who]; !seated || !held.View.Open() {
		return nil
	}
	return s.state(tx, held, s.opts.Identity.Owner, held.View.membership(OpRevoke, who, held.View.next(), s.opts.Now()), "")
}

// Close ends a room for good. One that is past its expiry ends as expired.
func (s *Service) Close(tx *store.Tx, room attestation.RoomID) error {
	held, err := s.own(tx, room)
	if err != nil || !held.View.Open() {
		return err
	}
	kind := EventClosed
	if !s.present(held.View).Open() {
		kind = EventExpired
	}
	return s.state(tx, held, s.opts.Identity.Owner, held.View.event(kind, held.View.next(), s.opts.Now()), "")
}

// Attest states, for a minute, that a participant
// has a seat. It writes nothing, so tx may be a View.
func (s *Service) Attest(tx *store.Tx, room attestation.RoomID, who attestation.ParticipantID) (attestation.Signed[attestation.Membership], error) {
	held, err := s.ownOpen(tx, room)
	if err != nil {
		return attestation.Signed[attestation.Membership]{}, err
	}
	return s.attest(held.View, who)
}

func (s *Service) attest(view Projection, who attestation.ParticipantID) (attestation.Signed[attestation.Membership], error) {
	member, seated := view.Members[who]
	if who == s.owner {
		member.Node = s.self
		member.Grants = []attestation.Grant{attestation.GrantModerate, attestation.GrantObserve, attestation.GrantSpeak}
	} else if !seated {
		return attestation.Signed[attestation.Membership]{}, ErrNoSeat
	}
	now := s.opts.Now()
	return attestation.Sign(s.opts.Identity.Owner, attestation.Membership{
		Version: 1, Room: view.Room, Subject: who.Subject(), Member: true, Grants: member.Grants,
		HighWater: view.HighWater, Sources: []string{string(view.Head)},
		Attested: now, Expires: now.Add(attestationLifetime), Signer: string(s.owner),
		Extensions: attestation.MembershipSeat{Node: member.Node},
	})
}

// Activate gives the room its first relay epoch, and returns the current
// endpoint once this node is on that relay. With no relay to be had it returns
// ErrNoRelay, which leaves the room working for the seats on this node; the
// room then takes a relay by itself once a member on another node has joined.
func (s *Service) Activate(ctx context.Context, room attestation.RoomID) (Endpoint, error) {
	return s.order(ctx, room, false)
}

// Prepare is Activate without the wait, for a room whose members are yet to be
// invited. It returns the relay that the room is on, or most likely will be.
func (s *Service) Prepare(ctx context.Context, room attestation.RoomID) (relay.URL, error) {
	l, err := s.leader(ctx, room)
	if err != nil {
		return "", err
	}
	if _, c := l.snapshot(); c != nil {
		return c.url, nil
	}
	candidates := l.candidates()
	if len(candidates) == 0 {
		return "", ErrNoRelay
	}
	l.expected.Store(true)
	l.poke.Raise()
	return candidates[0].URL, nil
}

// Move starts a new epoch, on another relay if one is connected.
func (s *Service) Move(ctx context.Context, room attestation.RoomID) (Endpoint, error) {
	return s.order(ctx, room, true)
}

// leader returns the session of a room whose authority is this node.
func (s *Service) leader(ctx context.Context, room attestation.RoomID) (*leader, error) {
	if !s.leads(room) {
		return nil, ErrNotAuthority
	}
	r, err := s.attend(ctx, room)
	if err != nil {
		return nil, err
	}
	return r.(*leader), nil
}

func (s *Service) order(ctx context.Context, room attestation.RoomID, move bool) (Endpoint, error) {
	l, err := s.leader(ctx, room)
	if err != nil {
		return Endpoint{}, err
	}
	done := make(chan error, 1)
	for orders := l.orders; ; orders = nil {
		select {
		case orders <- func() { done <- l.obey(move) }:
		case err := <-done:
			view, _ := l.snapshot()
			return view.Endpoint, err
		case <-l.ctx.Done():
			return Endpoint{}, context.Cause(l.ctx)
		case <-ctx.Done():
			return Endpoint{}, ctx.Err()
		}
	}
}

func (p Projection) membership(op Op, who attestation.ParticipantID, seq uint64, now time.Time) Membership {
	return Membership{Version: 1, Room: p.Room, Subject: who.Subject(), Op: op, Authority: p.Authority, Seq: seq, Created: now}
}

func (p Projection) event(kind EventKind, seq uint64, now time.Time) Event {
	return Event{Version: 1, Room: p.Room, Kind: kind, Authority: p.Authority, Seq: seq, Created: now}
}
