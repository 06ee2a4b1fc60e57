package mailbox

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/seeddir"
)

// Create opens a room here, or asks another node's owner to host it.
func (s *Admin) Create(ctx context.Context, n NewRoom) (Room, error) {
	if !roomNamePattern.MatchString(n.Name) {
		return Room{}, ErrName.Because("%.80q cannot be a room's name", n.Name)
	}
	if err := checkHops(n.Hops); err != nil {
		return Room{}, err
	}
	host := seeddir.Member{Node: s.self, Owner: s.o.Identity.Owner.Participant()}
	if n.On != "" {
		var err error
		if host, err = s.o.Directory.Find(ctx, n.On); err != nil {
			return Room{}, err
		}
	}
	o := order{Room: attestation.NewRoomID(host.Owner), Op: opCreate, Name: roomName(n.Name), Hops: cmp.Or(n.Hops, new(DefaultHops))}
	var responder string
	if n.Responder != nil {
		responder = *n.Responder
	}
	var err error
	switch {
	case host.Node == s.self:
		err = s.createHere(ctx, o, responder)
	case responder != "":
		err = ErrSettings.Because("the room has no agents until its host approves it").Then("create it without a responder, and set one later")
	default:
		err = s.createOn(ctx, host.Node, o)
	}
	if err != nil {
		return Room{}, err
	}
	return s.rooms.show(o.Room)
}

// createHere also adds the responder, which can only be one of our own agents.
func (s *Admin) createHere(ctx context.Context, o order, responder string) error {
	err := s.o.DB.Update(func(tx *store.Tx) error {
		if err := s.host.applyOrder(tx, s.self, o); err != nil || responder == "" {
			return err
		}
		return s.AddAgent(tx, o.Room, strings.TrimPrefix(responder, s.namer(tx).node(s.self)+"/"), true)
	})
	if err == nil {
		_, _ = s.o.Rooms.Activate(ctx, o.Room) // it needs no relay until another node joins, and then finds one
	}
	return err
}

func (s *Admin) createOn(ctx context.Context, host attestation.NodeID, o order) error {
	rs := roomState{ID: o.Room, Name: o.Name, Host: host, Creator: s.self, Terms: terms{Hops: *o.Hops}, Waiting: true}
	err := s.o.DB.Update(func(tx *store.Tx) error {
		if err := checkUnused(tx, rs); err != nil {
			return err
		}
		return roomStates.Put(tx, rs.ID, rs)
	})
	if err != nil {
		return err
	}
	switch _, err := s.call(ctx, host, o); {
	case refusal.Final(err):
		return errors.Join(err, s.o.DB.Update(func(tx *store.Tx) error { return roomStates.Delete(tx, rs.ID) }))
	case err != nil:
		return s.o.DB.Update(func(tx *store.Tx) error { return s.memberships.submit(tx, host, o) })
	}
	return nil
}

// CreateLocal opens a room on this node, with only its owner in it.
func (s *Admin) CreateLocal(tx *store.Tx, name string, hops int) (attestation.RoomID, error) {
	if !roomNamePattern.MatchString(name) {
		return "", ErrName.Because("%.80q cannot be a room's name", name)
	}
	id := attestation.NewRoomID(s.o.Identity.Owner.Participant())
	return id, s.host.applyOrder(tx, s.self, order{Room: id, Op: opCreate, Name: roomName(name), Hops: &hops})
}
