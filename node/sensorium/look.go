package sensorium

import (
	"context"
	"fmt"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
	"moot/node/room/seal"
	"moot/node/sensorium/record"
)

const (
	// holdFor is how long a look is held when nothing happens. Its renewal is how
	// each side learns that the other is still there.
	holdFor = 10 * time.Second
	// lingerFor keeps a viewer in the owner's sight after a read, and between looks.
	lingerFor = 2 * time.Second
	maxLooks  = 16
)

const lookRoute link.Route[lookRequest, lookReply] = "terminal-look"

type lookRequest struct {
	Name  string                    `json:"name" maxLength:"64"`
	As    attestation.ParticipantID `json:"as"`
	Room  attestation.RoomID        `json:"room,omitzero"`
	Known position                  `json:"known,omitzero"` // of Room, for the owner to catch up with
	Watch bool                      `json:"watch,omitzero"` // hand over the key
	After string                    `json:"after,omitzero" maxLength:"256"`

	Scrollback bool `json:"scrollback,omitzero"` // send it, or refuse
}

// A lookReply has no update and no key while the terminal is paused.
type lookReply struct {
	Room       attestation.RoomID   `json:"room,omitzero"` // none for an owner who looks at their own
	Descriptor record.Descriptor    `json:"descriptor"`
	Status     record.Status        `json:"status"`
	Ended      bool                 `json:"ended,omitzero"`
	Update     *update              `json:"update,omitzero"`
	Typists    []attestation.NodeID `json:"typists,omitzero"` // only for the owner's own node
	Audience   uint32               `json:"audience,omitzero"`
	Key        *seal.Key            `json:"key,omitzero"`
	Revision   string               `json:"revision" maxLength:"256"` // for After: hold the look while this stands

	// Each viewer has its own scrollback, so it never goes by the feed, whose key they share.
	Scrollback bool     `json:"scrollback,omitzero"` // it is granted
	Scrolled   []string `json:"scrolled,omitzero" maxItems:"1000"`

	standing attestation.RoomID // on the viewer's node: the room whose channel Room is
}

func (s *Service) serveLook(ctx context.Context, from attestation.NodeID, req lookRequest) (lookReply, error) {
	t, err := s.find(req.Name)
	if err != nil {
		return lookReply{}, ErrNotFound
	}
	reply, err := t.answer(from, req)
	switch {
	case err != nil:
		return reply, err
	case req.After == reply.Revision:
		err = t.hold(ctx, from, req)
	case req.Known != position{}:
		s.catchUp(ctx, reply.Room, req.Known)
	default:
		return reply, nil
	}
	if err != nil {
		return lookReply{}, err
	}
	return t.answer(from, req)
}

// catchUp waits a moment for facts of a room that a viewer has and this node has not.
func (s *Service) catchUp(ctx context.Context, id attestation.RoomID, known position) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	_ = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) { // the viewer judges what it gets
		view, err := s.o.Rooms.View(tx, id)
		return !picture{}.at(view).behind(known), err
	}, room.Topic(id))
}

// admit checks a viewer as of now. The owner needs no grant, and has no feed.
func (t *terminal) admit(from attestation.NodeID, req lookRequest) (*grant, *feed, error) {
	if err := t.settle(); err != nil {
		return nil, nil, err
	}
	if from == t.s.self && req.As == t.s.owner && !t.stopped {
		return &grant{scrollback: t.scrollback}, nil, nil
	}
	to, g := t.granted(grantee{req.Room, from, req.As})
	if g == nil {
		return nil, nil, ErrNotFound
	}
	return g, t.feeds[to.room], nil
}

func (t *terminal) answer(from attestation.NodeID, req lookRequest) (lookReply, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	g, f, err := t.admit(from, req)
	if err != nil {
		return lookReply{}, err
	}
	if req.Scrollback && !g.scrollback {
		return lookReply{}, ErrNoScrollback
	}
	reply := lookReply{Descriptor: t.descriptor, Status: t.status(t.carries(from, f)), Ended: t.exit() != nil, Scrollback: g.scrollback}
	var view room.Projection
	if f != nil {
		view, reply.Room = f.standing.view, f.keys.Room
	}
	if !t.paused {
		t.capture()
		reply.Update = new(t.update(view))
		if req.Scrollback {
			reply.Scrolled = t.source.Scrollback(g.since)
		}
	}
	if from == t.s.self {
		reply.Typists = slices.Clone(t.typists)
	} else if req.Watch {
		if key, ok := f.keys.Hand(from); ok {
			reply.Audience, reply.Key = f.keys.Number, &key
		}
	}
	reply.Revision = t.revision(from, g, f)
	g.linger = t.s.o.Now().Add(lingerFor)
	t.nudged.Raise() // for the owner to be shown
	return reply, nil
}

// carries reports whether changes can reach a viewer's node.
func (t *terminal) carries(to attestation.NodeID, f *feed) bool {
	return to == t.s.self || t.s.o.Rooms.Status(f.keys.Room).Live
}

// revision changes with whatever a viewer cannot learn from the relay. For one
// on this node, which has no need of a relay, that includes the screen.
func (t *terminal) revision(to attestation.NodeID, g *grant, f *feed) string {
	revision := fmt.Sprint(t.descriptor.Interface, t.paused, t.exit() != nil, t.carries(to, f), g.scrollback)
	if to == t.s.self {
		return fmt.Sprint(revision, t.picture.sequence)
	}
	return fmt.Sprint(revision, f.keys.Current())
}

// hold counts a viewer as watching until its revision has passed.
func (t *terminal) hold(ctx context.Context, from attestation.NodeID, req lookRequest) error {
	t.mu.Lock()
	g, f, err := t.admit(from, req)
	if err == nil && g.looks >= maxLooks {
		err = ErrOverloaded
	}
	if err != nil {
		t.mu.Unlock()
		return err
	}
	g.looks++
	if from != t.s.self {
		f.sent = position{} // it may have missed a frame between two looks
		t.nudged.Raise()
	}
	t.mu.Unlock()
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if g.looks--; ctx.Err() != nil {
			t.nudged.Raise()
		} else {
			g.linger = t.s.o.Now().Add(lingerFor)
		}
	}()

	topic := outlineTopic
	if from == t.s.self {
		topic = screenTopic
	}
	changed, cancel := t.local.Subscribe(outlineTopic, topic)
	defer cancel()
	moved, cancel := t.s.o.DB.Hub.Subscribe(room.Topic(req.Room))
	defer cancel()
	timeout := time.After(holdFor)
	for t.stands(from, req) {
		select {
		case <-changed:
		case <-moved:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *terminal) stands(from attestation.NodeID, req lookRequest) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	g, f, err := t.admit(from, req)
	if err == nil && from == t.s.self && !t.paused {
		t.capture()
	}
	return err == nil && t.revision(from, g, f) == req.After
}
