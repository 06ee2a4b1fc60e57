package sensorium

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench"
)

// A terminal is a shared program on its owner's node.
type terminal struct {
	s        *Service
	name     string
	room     attestation.RoomID // its standing room, if it has one
	roomName string
	source   *workbench.Terminal
	nudged   wake.Signal // the pump has something to look at
	local    wake.Hub    // wakes the looks that are held
	cancel   context.CancelFunc
	done     chan struct{} // closed when the program has ended and the pump has returned

	// One lock covers checking, sealing and queueing a frame, so that none is
	// sealed for a viewer whose revocation has returned. Nothing under it waits
	// for a writer or a peer.
	mu         sync.Mutex
	descriptor record.Descriptor
	withdrawn  *Withdrawal
	paused     bool
	stopped    bool
	scrollback bool // someone holds a grant for it, as of the last settle
	recording  bool // and the source is adding to it
	holder     string
	stretches  uint64
	typists    []attestation.NodeID // all that have sent input, which the program may show at any later time
	grants     map[grantee]*grant
	feeds      map[attestation.RoomID]*feed // one for each room with a grant
	picture    picture                      // the last one taken
	announced  outline
}

// An outline is what can change of a terminal, other than its screen.
type outline struct {
	id                     InterfaceID
	paused, ended, stopped bool
	holder                 string
	viewers                []Viewer
}

func (o outline) equal(p outline) bool {
	return o.id == p.id && o.paused == p.paused && o.ended == p.ended && o.stopped == p.stopped &&
		o.holder == p.holder && slices.Equal(o.viewers, p.viewers)
}

func newTerminal(s *Service, name string, about record.Context) *terminal {
	return &terminal{
		s: s, name: name, nudged: wake.NewSignal(), done: make(chan struct{}),
		descriptor: describe(name, s.self, record.Ref("generation:"+attestation.Nonce()), about, s.o.Now()),
		grants:     map[grantee]*grant{}, feeds: map[attestation.RoomID]*feed{},
	}
}

// place puts a terminal that has not started yet in a standing room.
func (t *terminal) place(tx *store.Tx, typed string) (err error) {
	if t.room, err = t.s.o.Standing.Find(tx, typed); err != nil {
		return err
	}
	r, err := t.s.o.Standing.Room(tx, t.room)
	t.roomName = r.Name
	return err
}

// exit returns the program's status once it has one.
func (t *terminal) exit() *int {
	select {
	case <-t.source.Done():
		return new(t.source.Exit())
	default:
		return nil
	}
}

// change applies an edit, if there is one, and returns when it is in force.
func (t *terminal) change(edit func(*terminal) error) (Terminal, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stopped {
		return Terminal{}, ErrUnknown.Because("terminal %s has been stopped", t.name)
	}
	if edit != nil {
		defer t.nudged.Raise()
		if err := edit(t); err != nil {
			return Terminal{}, err
		}
	}
	err := t.settle()
	return t.view(), err
}

// settle ends the grants that the rooms' facts or the clock no longer allow,
// and brings keys in line with the rest. It precedes every use of a grant.
func (t *terminal) settle() error {
	defer t.settleScrollback() // also if the facts cannot be read: a pause must hold
	now := t.s.o.Now()
	for id, f := range t.feeds {
		var nodes []attestation.NodeID
		for to := range t.grants {
			if to.room == id {
				nodes = append(nodes, to.node)
			}
		}
		r, err := store.Read(t.s.o.DB, func(tx *store.Tx) (standing, error) { return t.s.standing(tx, id, nodes...) })
		if err != nil {
			return err
		}
		audience := map[grantee]bool{}
		for to, g := range t.grants {
			switch {
			case to.room != id:
			case !r.admits(t.s.self, to, g.expires, now):
				delete(t.grants, to)
			case !t.paused:
				audience[to] = true
			}
		}
		f.standing = r
		if !maps.Equal(audience, f.audience) {
			f.rekey(t.s.o.Rooms, audience)
		}
		if len(nodes) == 0 {
			delete(t.feeds, id)
			t.s.feeds.Release(1)
		}
	}
	latest := outline{InterfaceID(t.descriptor.Interface), t.paused, t.exit() != nil, t.stopped, t.holder, t.viewers()}
	if !latest.equal(t.announced) {
		t.announced = latest
		t.local.Announce(outlineTopic)
		t.s.o.DB.Hub.Announce(Topic(t.name))
	}
	return nil
}

// end takes the terminal out of everyone's sight, and then ends its program.
func (t *terminal) end() {
	t.mu.Lock()
	t.stopped, t.picture = true, picture{}
	clear(t.grants)
	for _, f := range t.feeds {
		f.rekey(t.s.o.Rooms, nil)
		t.s.feeds.Release(1)
	}
	clear(t.feeds)
	_ = t.settle() // without feeds it reads nothing, and only announces
	t.mu.Unlock()
	t.source.Close()
}

func (t *terminal) viewers() []Viewer {
	now, viewers := t.s.o.Now(), []Viewer{}
	for to, g := range t.grants {
		viewers = append(viewers, Viewer{
			Member: g.member, Participant: to.who, Node: to.node, Room: t.feeds[to.room].standing.id, Channel: to.room, Control: g.control, Scrollback: g.scrollback,
			Watching: !t.paused && (g.looks > 0 || now.Before(g.linger)), Expires: g.expires,
		})
	}
	slices.SortFunc(viewers, func(a, b Viewer) int { return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Room, b.Room)) })
	return viewers
}

func (t *terminal) view() Terminal {
	return Terminal{
		Name: t.name, Room: t.roomName, Interface: InterfaceID(t.descriptor.Interface), Generation: Generation(t.descriptor.Generation),
		Impact: Impact(t.descriptor.Context.Impact), Paused: t.paused, Exit: t.exit(), Viewers: t.viewers(), Holder: t.holder,
		Descriptor: t.descriptor, Status: t.status(true), Withdrawn: t.withdrawn, Isolated: t.source.Isolated(),
	}
}
