package mailbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/link"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/room"
	"moot/seeddir"
)

const (
	// grace is how long a command waits for news that may be on its way, such
	// as an approval given a moment ago on another node.
	grace = 2 * time.Second
	// orderTimeout is how long a command waits for a host.
	orderTimeout = 20 * time.Second
	maxHops      = 1000
)

// Find returns the room that a name, HOST/name or an id stands for. A room that
// this node has left is found only if no other has the name.
func (s *Service) Find(tx *store.Tx, typed string) (attestation.RoomID, error) {
	if c, found, err := charters.Get(tx, attestation.RoomID(typed)); found || err != nil {
		return c.ID, err
	}
	all, err := charters.List(tx, "")
	if err != nil {
		return "", err
	}
	host, name, qualified := strings.Cut(typed, "/")
	if !qualified {
		name = typed
	}
	names := s.namer(tx)
	named := slices.DeleteFunc(all, func(c charter) bool { return string(c.Name) != name || qualified && names.node(c.Host) != host })
	current, err := s.current(tx, named)
	if len(current) > 0 {
		named = current
	}
	switch {
	case err != nil:
		return "", err
	case len(named) == 0:
		return "", ErrUnknownRoom.Because("this node is in no room %.80q", typed)
	case len(named) > 1:
		return "", ErrAmbiguousRoom.Then("name it as %s/%s or %s/%[2]s, or by its id", names.node(named[0].Host), name, names.node(named[1].Host))
	}
	return named[0].ID, nil
}

// current leaves out the rooms that this node has left.
func (s *Service) current(tx *store.Tx, all []charter) ([]charter, error) {
	var in []charter
	for _, c := range all {
		last, err := head(tx, c.ID)
		if err != nil {
			return nil, err
		}
		if !c.Closed && (c.Host == s.self || c.Waiting || c.reads(s.self) || last < c.Wanted) {
			in = append(in, c)
		}
	}
	return in, nil
}

// Room returns a room as this node knows it.
func (s *Service) Room(tx *store.Tx, id attestation.RoomID) (Room, error) {
	c, err := load(tx, id)
	if err != nil {
		return Room{}, err
	}
	return s.view(s.namer(tx), c)
}

// Member resolves a typed name to someone who is in the room.
func (s *Service) Member(tx *store.Tx, id attestation.RoomID, typed string) (Member, error) {
	c, err := load(tx, id)
	if err != nil {
		return Member{}, err
	}
	r := s.namer(tx).roster(c)
	who, err := r.member(typed)
	if err != nil {
		return Member{}, err
	}
	return r[c.index(who)].view(), nil
}

// Present returns the participants who are in the room, by their nodes.
func (s *Service) Present(tx *store.Tx, id attestation.RoomID) (map[attestation.NodeID][]attestation.ParticipantID, error) {
	c, err := load(tx, id)
	present := map[attestation.NodeID][]attestation.ParticipantID{}
	for _, held := range c.Seats {
		if node := held.Address.node(); !held.Invited && !c.Closed {
			present[node] = append(present[node], held.Profile.Participant)
		}
	}
	return present, err
}

func (l listing) view() Member {
	return Member{
		Name: l.name, Display: l.Profile.Display, Tags: l.Profile.Tags, Agent: l.Address.isAgent(),
		Enabled: !l.Profile.Disabled && !l.Invited, Invited: l.Invited, Node: l.Address.node(), Participant: l.Profile.Participant,
	}
}

// Rooms returns the rooms that this node hosts or has a member in, by name.
func (s *Service) Rooms(tx *store.Tx) ([]Room, error) {
	all, err := charters.List(tx, "")
	if err == nil {
		all, err = s.current(tx, all)
	}
	rooms, names := make([]Room, len(all)), s.namer(tx)
	for i := 0; err == nil && i < len(all); i++ {
		rooms[i], err = s.view(names, all[i])
	}
	slices.SortFunc(rooms, func(a, b Room) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host)) })
	return rooms, err
}

func (s *Service) view(names namer, c charter) (Room, error) {
	r := Room{
		Name: string(c.Name), ID: c.ID, Host: names.node(c.Host), Waiting: c.Waiting,
		Members: []string{}, Roster: []Member{}, Hops: c.Terms.Hops, Responder: names.name(c.Terms.Responder),
	}
	for _, l := range names.roster(c) {
		if !l.Invited {
			r.Members = append(r.Members, l.name)
		}
		r.Roster = append(r.Roster, l.view())
	}
	s.mu.Lock()
	r.Trouble = s.troubles[c.ID]
	s.mu.Unlock()
	live, err := s.o.Rooms.View(names.tx, c.ID)
	if err != nil && !errors.Is(err, room.ErrUnknown) {
		return r, err
	}
	r.Epoch, r.Relay = live.Epoch, string(live.Relay)
	r.Last, err = head(names.tx, c.ID)
	return r, err
}

func (s *Service) show(id attestation.RoomID) (Room, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (Room, error) { return s.Room(tx, id) })
}

func checkHops(hops *int) error {
	if hops != nil && (*hops < 0 || *hops > maxHops) {
		return ErrSettings.Because("%d is no hop limit", *hops)
	}
	return nil
}

// Create opens a room here, or asks another node's owner to host it.
func (s *Service) Create(ctx context.Context, n NewRoom) (Room, error) {
	if !roomNamePattern.MatchString(n.Name) {
		return Room{}, ErrName.Because("%.80q cannot be a room's name", n.Name)
	}
	if err := checkHops(n.Hops); err != nil {
		return Room{}, err
	}
	host := seeddir.Member{Node: s.self, Owner: s.o.Identity.Owner.Participant()}
	if n.On != "" {
		var err error
		if host, err = s.named(ctx, n.On); err != nil {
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
	return s.show(o.Room)
}

// createHere also adds the responder, which can only be one of our own agents.
func (s *Service) createHere(ctx context.Context, o order, responder string) error {
	err := s.o.DB.Update(func(tx *store.Tx) error {
		if err := s.obey(tx, s.self, o); err != nil || responder == "" {
			return err
		}
		return s.Seat(tx, o.Room, strings.TrimPrefix(responder, s.namer(tx).node(s.self)+"/"), true)
	})
	if err == nil {
		_, _ = s.o.Rooms.Activate(ctx, o.Room) // it needs no relay until another node joins, and then finds one
	}
	return err
}

func (s *Service) createOn(ctx context.Context, host attestation.NodeID, o order) error {
	c := charter{ID: o.Room, Name: o.Name, Host: host, Creator: s.self, Terms: terms{Hops: *o.Hops}, Waiting: true}
	err := s.o.DB.Update(func(tx *store.Tx) error {
		if err := checkUnused(tx, c); err != nil {
			return err
		}
		return charters.Put(tx, c.ID, c)
	})
	if err != nil {
		return err
	}
	switch _, err := s.call(ctx, host, o); {
	case refusal.Final(err):
		return errors.Join(err, s.o.DB.Update(func(tx *store.Tx) error { return charters.Delete(tx, c.ID) }))
	case err != nil:
		return s.o.DB.Update(func(tx *store.Tx) error { return s.submit(tx, host, o) })
	}
	return nil
}

// named looks a member of the federation up, who may have joined a moment ago.
func (s *Service) named(ctx context.Context, name string) (seeddir.Member, error) {
	find := func(tx *store.Tx) (seeddir.Member, error) { return s.o.Directory.Named(tx, name) }
	member, err := store.Read(s.o.DB, find)
	if refusal.Final(err) {
		s.o.Directory.Refresh(ctx)
		return store.Read(s.o.DB, find)
	}
	return member, err
}

// ready returns a room that takes orders, and its roster.
func (s *Service) ready(ctx context.Context, id attestation.RoomID) (c charter, r roster, err error) {
	err = s.patiently(ctx, func() error {
		return s.o.DB.View(func(tx *store.Tx) (err error) {
			if c, err = load(tx, id); err != nil {
				return err
			}
			r = s.namer(tx).roster(c)
			return cmp.Or(c.checkOpen(), s.checkArrived(tx, c))
		})
	})
	return c, r, err
}

// checkArrived refuses while the ledger has not come as far as this node's joining.
func (s *Service) checkArrived(tx *store.Tx, c charter) error {
	last, err := head(tx, c.ID)
	if err == nil && last < c.Wanted {
		return ErrBehind
	}
	return err
}

// patiently tries again, for a moment, what an approval on its way would let through.
func (s *Service) patiently(ctx context.Context, try func() error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	_ = s.o.DB.Hub.Until(ctx, func() (bool, error) { // the last try's error says more than a timeout
		err = try()
		return !errors.Is(err, ErrWaiting) && !errors.Is(err, ErrInvited) && !errors.Is(err, ErrBehind), nil
	}, RoomTopic)
	return err
}

func (s *Service) call(ctx context.Context, host attestation.NodeID, o order) (obeyed, error) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	return link.Call(ctx, s.o.Link, host, orderRoute, o)
}

// command gives the host an order, and returns the room as that left it.
func (s *Service) command(ctx context.Context, c charter, o order) (Room, error) {
	o.Room = c.ID
	done, err := s.call(ctx, c.Host, o)
	if err != nil {
		return Room{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	// The order stands, even if this copy is slow to show it.
	_ = s.catchUp(ctx, c.ID)
	_ = s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		view, _ := s.o.Rooms.View(tx, c.ID)
		return view.Epoch >= done.Epoch, nil
	}, room.Topic(c.ID))
	return s.show(c.ID)
}

// Add puts a person or an agent in a room. Another node's agent is only
// invited. A bare name is one of this node's agents, or a person.
func (s *Service) Add(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	c, _, err := s.ready(ctx, id)
	if err := cmp.Or(err, s.checkUnkept(id)); err != nil {
		return Room{}, err
	}
	who, err := s.candidate(ctx, c, strings.TrimPrefix(member, "@"))
	if err != nil {
		return Room{}, err
	}
	o := order{Op: opAdd, Member: who}
	if err := c.permits(s.self, o); err != nil {
		return Room{}, err
	}
	if !who.isAgent() {
		return s.command(ctx, c, o)
	}
	if who.node() != s.self {
		asking, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		if _, err := link.Call(asking, s.o.Link, who.node(), agentRoute, agentQuery{who}); refusal.Final(err) {
			return Room{}, ErrUnknownName.Because("%.80s is not an agent that can join a room", member).Then("ask its owner for the name that `moot agent list` shows")
		}
		return s.command(ctx, c, o)
	}
	if o.Profile, err = store.Write(s.o.DB, func(tx *store.Tx) (profile, error) { return s.allow(tx, id, who) }); err != nil {
		return Room{}, err
	}
	r, err := s.command(ctx, c, o)
	if refusal.Final(err) && !c.has(who) {
		err = errors.Join(err, s.o.DB.Update(func(tx *store.Tx) error { return consents.Delete(tx, seatKey(id, who)) }))
	}
	return r, err
}

// allow records the owner's consent for an agent, which settles any invitation.
func (s *Service) allow(tx *store.Tx, id attestation.RoomID, who address) (profile, error) {
	p, err := s.profileOf(tx, who.agent())
	if err != nil {
		return p, err
	}
	key := seatKey(id, who)
	last, err := head(tx, id)
	return p, errors.Join(err, s.o.Inbox.Withdraw(tx, KindAgent, key), invitations.Delete(tx, key), consents.Put(tx, key, consent{id, who, last, p}))
}

func (s *Service) candidate(ctx context.Context, c charter, typed string) (address, error) {
	if owner, name, full := strings.Cut(typed, "/"); full {
		member, err := s.named(ctx, owner)
		who := addressOf(member.Node, name)
		if err == nil && (name == "" || !addressPattern.MatchString(string(who))) {
			err = ErrUnknownName.Because("%.80q cannot be an agent's name", name).Then("name it as OWNER/AGENT")
		}
		return who, err
	}
	_, noAgent := store.Read(s.o.DB, func(tx *store.Tx) (profile, error) { return s.profileOf(tx, typed) })
	if noAgent != nil {
		member, err := s.named(ctx, typed)
		if refusal.Final(err) {
			err = ErrUnknownName.Because("%.80q is neither a member of the federation nor an agent of yours that can join a room", typed).
				Then("see `moot member list` and `moot agent list`; name another's agent as OWNER/AGENT")
		}
		return addressOf(member.Node, ""), err
	}
	// A person has no other name than this, so only one who is in already gives way.
	person, err := store.Read(s.o.DB, func(tx *store.Tx) (seeddir.Member, error) { return s.o.Directory.Named(tx, typed) })
	if err == nil && !c.has(addressOf(person.Node, "")) {
		return "", ErrAmbiguousName.Because("%s is both a person and an agent of yours", typed).
			Then("add the agent as OWNER/%s; to add the person, give the agent another name", typed)
	}
	return addressOf(s.self, typed), nil
}

// Remove takes a member out, or withdraws its invitation. This node's own
// agents get no more mail at once, even while the host is away.
func (s *Service) Remove(ctx context.Context, id attestation.RoomID, member string) (Room, error) {
	c, r, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	l, err := r.find(member)
	if err != nil {
		return Room{}, err
	}
	after, err := s.command(ctx, c, order{Op: opRemove, Member: l.Address})
	if err == nil || l.Address.node() != s.self {
		return after, err
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.withdraw(tx, c, l.Address) }); err != nil {
		return Room{}, err
	}
	return s.show(id)
}

// Configure sets a room's hop limit or default responder.
func (s *Service) Configure(ctx context.Context, id attestation.RoomID, settings Settings) (Room, error) {
	c, r, err := s.ready(ctx, id)
	o := order{Op: opConfigure, Hops: settings.Hops, Responder: settings.Responder != nil}
	if err == nil && o.Responder && *settings.Responder != "" {
		o.Member, err = r.member(*settings.Responder)
	}
	if err := cmp.Or(err, checkHops(settings.Hops)); err != nil {
		return Room{}, err
	}
	return s.command(ctx, c, o)
}

// Move starts a new epoch, on another relay if there is one.
func (s *Service) Move(ctx context.Context, id attestation.RoomID) (Room, error) {
	c, _, err := s.ready(ctx, id)
	if err != nil {
		return Room{}, err
	}
	return s.command(ctx, c, order{Op: opMove})
}
