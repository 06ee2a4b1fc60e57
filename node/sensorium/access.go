package sensorium

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/node/sensorium/workbench"
)

const (
	// DefaultGrant is how long a grant lasts unless its owner says otherwise.
	DefaultGrant = time.Hour
	// MaxGrant is the longest that one can.
	MaxGrant = 24 * time.Hour
	// patience is how long a request waits for facts of a room that are on their way.
	patience = 2 * time.Second
)

// A grantee is one participant, on one node, in one room's channel. So a grant ends when the room gets another host.
type grantee struct {
	room attestation.RoomID
	node attestation.NodeID
	who  attestation.ParticipantID
}

// A grant lets a grantee see a terminal until, but not at, expires.
type grant struct {
	member  string
	control bool
	expires time.Time
	stretch uint64 // see Controlled

	scrollback bool
	since      workbench.Mark // where its scrollback starts

	looks  int       // held now
	linger time.Time // it counts as watching until then
}

// A standing is the facts that decide who is in a room.
type standing struct {
	id   attestation.RoomID // a standing room keeps it, whereas its channel is another under each host
	view room.Projection
	// present is a standing room's roster. There a node has one seat for all of
	// its members; in a round's room, where this is nil, each has its own.
	present map[attestation.NodeID][]attestation.ParticipantID
	host    attestation.NodeID // the authority's node, which needs no seat
	revoked map[attestation.NodeID]bool
}

// holds reports whether a participant is in the room with a right.
func (r standing) holds(node attestation.NodeID, who attestation.ParticipantID, right attestation.Grant) bool {
	switch {
	case !r.view.Open(), r.revoked[node], r.present != nil && !slices.Contains(r.present[node], who):
		return false
	case node == r.host:
		return true
	}
	for _, seat := range r.view.Members {
		if seat.Node == node && (r.present != nil || seat.Participant == who) {
			return slices.Contains(seat.Grants, right)
		}
	}
	return false
}

// attends reports whether a node still learns who comes and goes.
func (r standing) attends(node attestation.NodeID) bool {
	_, departed := r.view.Departed[node]
	return r.view.Open() && !departed && !r.revoked[node] && (node == r.host || r.present == nil || len(r.present[node]) > 0)
}

// admits is the rule for seeing a terminal of the node owner.
func (r standing) admits(owner attestation.NodeID, to grantee, expires, now time.Time) bool {
	return now.Before(expires) && r.attends(owner) && r.holds(to.node, to.who, attestation.GrantObserve)
}

// standing gathers the facts of a room, for judging these nodes.
func (s *Service) standing(tx *store.Tx, id attestation.RoomID, nodes ...attestation.NodeID) (r standing, err error) {
	if r.view, err = s.o.Rooms.View(tx, id); errors.Is(err, room.ErrUnknown) {
		return standing{}, nil
	} else if err != nil {
		return r, err
	}
	if r.host, err = s.o.Rooms.Host(tx, id); err != nil {
		return r, err
	}
	if r.id, err = mailbox.RoomOf(tx, id); err != nil {
		return r, err
	}
	if r.present, err = s.o.Standing.Present(tx, r.id); errors.Is(err, mailbox.ErrUnknownRoom) {
		r.present = nil
	} else if err != nil {
		return r, err
	}
	r.revoked = map[attestation.NodeID]bool{}
	for _, node := range append(nodes, s.self) {
		if r.revoked[node], err = s.o.Directory.Revoked(tx, node); err != nil {
			return r, err
		}
	}
	return r, nil
}

// Grant lets a member of the terminal's standing room see it. It replaces the
// terms of a grant that the member holds.
func (s *Service) Grant(ctx context.Context, name string, n NewGrant) (Terminal, error) {
	t, err := s.find(name)
	switch {
	case err != nil:
		return Terminal{}, err
	case t.room == "":
		return Terminal{}, ErrNoRoom
	case n.ForMS < 0 || n.ForMS > MaxGrant.Milliseconds():
		return Terminal{}, ErrTerms
	}
	var member mailbox.Member
	var channel attestation.RoomID
	seated := func(tx *store.Tx) (bool, error) {
		if member, err = s.o.Standing.Member(tx, t.room, n.Member); err != nil {
			return false, nil
		}
		if channel, err = mailbox.ChannelOf(tx, t.room); err != nil {
			return false, nil
		}
		r, err := s.standing(tx, channel, member.Node)
		return r.holds(member.Node, member.Participant, attestation.GrantObserve), err
	}
	// The member may have been added a moment ago, on another node. If the wait
	// is in vain, err or the check below says why.
	waiting, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _ = s.o.DB.Until(waiting, seated, mailbox.RoomTopic, room.AnyTopic); err != nil {
		return Terminal{}, err
	}
	if isAgent := strings.Contains(member.Name, "/"); isAgent && n.Control {
		return Terminal{}, ErrAgentControl
	} else if isAgent && n.Scrollback {
		return Terminal{}, ErrTerms.Because("an agent reads only the screen").Then("grant it without scrollback")
	}
	expires := s.o.Now().Add(cmp.Or(time.Duration(n.ForMS)*time.Millisecond, DefaultGrant))
	return t.change(func(t *terminal) error {
		return t.grant(grantee{channel, member.Node, member.Participant}, grant{member: member.Name, control: n.Control, scrollback: n.Scrollback, expires: expires})
	})
}

// GrantSeat lets a seat of a round's room see the terminal, for at most 24
// hours. The seat must be committed, unless it is on the authority's node.
func (s *Service) GrantSeat(name string, id attestation.RoomID, seat room.Occupant, until time.Time) (Terminal, error) {
	if most := s.o.Now().Add(MaxGrant); until.After(most) {
		until = most
	}
	return s.change(name, func(t *terminal) error {
		return t.grant(grantee{id, seat.Node, seat.Participant}, grant{member: seat.Name, expires: until})
	})
}

func (t *terminal) grant(to grantee, terms grant) error {
	r, err := store.Read(t.s.o.DB, func(tx *store.Tx) (standing, error) { return t.s.standing(tx, to.room, to.node) })
	if err != nil {
		return err
	}
	if !r.admits(t.s.self, to, terms.expires, t.s.o.Now()) {
		return ErrNotMember.Because("%s and this node are not both in the room", terms.member)
	}
	if t.feeds[to.room] == nil {
		if !t.s.feeds.TryAcquire(1) {
			return ErrTooMany
		}
		t.feeds[to.room] = newFeed(to.room, t.s.self)
		t.feeds[to.room].standing = r
	}
	g := cmp.Or(t.grants[to], &grant{})
	if !g.control {
		t.interrupt(g)
	}
	t.grantScrollback(g, terms.scrollback)
	g.member, g.control, g.expires = terms.member, terms.control, terms.expires
	t.grants[to] = g
	return nil
}

// Revoke ends a member's grants, in every room. When it returns, the member is
// refused every look, and has no key to anything that is sealed from now on.
func (s *Service) Revoke(_ context.Context, name, member string) (Terminal, error) {
	return s.change(name, func(t *terminal) error {
		var names []string
		for _, g := range t.grants {
			names = append(names, g.member)
		}
		full, err := resolve(names, member)
		if err == nil {
			maps.DeleteFunc(t.grants, func(_ grantee, g *grant) bool { return g.member == full })
		}
		return err
	})
}

// resolve finds a typed name among the viewers'. A full name wins over an agent's short one.
func resolve(names []string, typed string) (string, error) {
	typed = strings.TrimPrefix(strings.TrimSpace(typed), "@")
	var short []string
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		if strings.EqualFold(name, typed) {
			return name, nil
		} else if strings.EqualFold(path.Base(name), typed) {
			short = append(short, name)
		}
	}
	switch len(short) {
	case 0:
		return "", ErrNoGrant.Because("%.80q holds no grant for this terminal", typed)
	case 1:
		return short[0], nil
	}
	return "", ErrAmbiguous.Because("%.80q could be %s or %s", typed, short[0], short[1])
}

// granted returns the participant's grant in a room. With none named, it prefers
// the longest, so that a watcher does not end with a round if it need not.
func (t *terminal) granted(want grantee) (to grantee, best *grant) {
	for held, g := range t.grants {
		fits := held.node == want.node && held.who == want.who && (want.room == "" || held.room == want.room)
		if fits && (best == nil || cmp.Or(g.expires.Compare(best.expires), cmp.Compare(held.room, to.room)) > 0) {
			to, best = held, g
		}
	}
	return to, best
}

// Viewing reports whether someone may see any of this node's terminals.
func (s *Service) Viewing(who attestation.ParticipantID) bool {
	return slices.ContainsFunc(s.List(), func(t Terminal) bool {
		return slices.ContainsFunc(t.Viewers, func(v Viewer) bool { return v.Participant == who })
	})
}
