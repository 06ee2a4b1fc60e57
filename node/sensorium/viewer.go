package sensorium

import (
	"context"
	"errors"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/seeddir"
)

const (
	// lookTimeout is how long an owner's node may take, beyond holding a look.
	lookTimeout = 10 * time.Second
	// retryAfter is how soon a watcher asks again if nothing tells it to.
	retryAfter = time.Second
)

// A Look says who looks at which terminal.
type Look struct {
	Terminal string // OWNER/NAME
	As       attestation.ParticipantID
	Room     attestation.RoomID // whose grant to use; any, if empty

	Scrollback bool // for a Read: with the lines that have left the screen
}

// A viewer is one Read or Watch.
type viewer struct {
	s       *Service
	owner   seeddir.Member
	request lookRequest
	last    seen
}

func (s *Service) viewer(ctx context.Context, look Look) (*viewer, error) {
	owner, name, _ := strings.Cut(look.Terminal, "/")
	if owner == "" || !namePattern.MatchString(name) {
		return nil, ErrAddress.Because("%.80q is not of the form OWNER/NAME", look.Terminal)
	}
	member, err := s.o.Directory.Find(ctx, owner)
	if err == nil && look.Room != "" {
		look.Room, err = store.Read(s.o.DB, func(tx *store.Tx) (attestation.RoomID, error) { return mailbox.ChannelOf(tx, look.Room) })
	}
	return &viewer{s: s, owner: member, request: lookRequest{Name: name, As: look.As, Room: look.Room, Scrollback: look.Scrollback}}, err
}

// Read returns the screen as the owner's node has it now, or is refused.
func (s *Service) Read(ctx context.Context, look Look) (Sight, error) {
	v, err := s.viewer(ctx, look)
	if err != nil {
		return Sight{}, err
	}
	reply, err := v.ask(ctx, v.request)
	if err != nil {
		return Sight{}, err
	}
	known := v.known(reply.Room)
	sight, err := v.see(reply, reply.Update, known)
	if !errors.Is(err, ErrStale) {
		return sight, err
	}
	// A room's facts reach its members one by one, and we had them first.
	v.request.Room, v.request.Known = reply.Room, known
	if reply, err = v.ask(ctx, v.request); err != nil {
		return Sight{}, err
	}
	return v.see(reply, reply.Update, known)
}

func (v *viewer) ask(ctx context.Context, request lookRequest) (lookReply, error) {
	limit := lookTimeout
	if request.After != "" {
		limit += holdFor
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := link.Call(ctx, v.s.o.Link, v.owner.Node, lookRoute, request)
	if v.remote() {
		reply.Typists = nil // a peer could name anyone
	}
	if err == nil && request.Room != "" && reply.Room != request.Room && v.remote() {
		err = ErrSchema.Because("the owner's node answered for another room")
	}
	if err == nil {
		reply.standing, err = store.Read(v.s.o.DB, func(tx *store.Tx) (attestation.RoomID, error) { return mailbox.RoomOf(tx, reply.Room) })
	}
	return reply, err
}

func (v *viewer) remote() bool { return v.owner.Node != v.s.self }

// known is how far this node has followed a room; nowhere, if it has yet to join.
func (v *viewer) known(id attestation.RoomID) position {
	view, _ := store.Read(v.s.o.DB, func(tx *store.Tx) (room.Projection, error) { return v.s.o.Rooms.View(tx, id) })
	return picture{}.at(view)
}

// see checks an update against the owner's last reply, what came before it,
// and what this node knows of the room.
func (v *viewer) see(reply lookReply, u *update, known position) (Sight, error) {
	if err := checkPublication(reply.Descriptor, reply.Status); err != nil {
		return Sight{}, err
	}
	if u == nil {
		return Sight{}, ErrSchema
	}
	sight, err := sightOf(reply.Descriptor, u.Result)
	if err != nil {
		return Sight{}, err
	}
	next := seen{sight.Generation, u.At, sight.Digest}
	if err := checkOrder(v.last, next, known); err != nil {
		return Sight{}, err
	}
	v.last, sight.Typists, sight.Scrollback = next, reply.Typists, reply.Scrollback
	if v.request.Scrollback {
		sight.Scrolled = cleanLines(reply.Scrolled)
	}
	sight.Terminal, sight.Owner, sight.Channel, sight.Ended = v.owner.Name+"/"+v.request.Name, v.owner.Node, reply.Room, reply.Ended
	sight.Room = reply.standing
	return sight, nil
}
