package mailbox

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/room"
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

// Former returns, as HOST/name, the rooms that this node is out of but still has a copy of.
func (s *Service) Former(tx *store.Tx) ([]string, error) {
	all, err := charters.List(tx, "")
	if err != nil {
		return nil, err
	}
	in, err := s.current(tx, all)
	var former []string
	for _, c := range all {
		if !slices.ContainsFunc(in, func(other charter) bool { return other.ID == c.ID }) {
			former = append(former, s.namer(tx).node(c.Host)+"/"+string(c.Name))
		}
	}
	return former, err
}
