package mailbox

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/permit/approval"
	"moot/node/room"
)

// A page of Log ends at whichever of these it reaches first.
const (
	logEntries = 1000
	logBytes   = 8 << 20
)

// Rooms reads rooms, their members and their ledgers.
type Rooms struct{ *base }

// Find returns the room that a name, HOST/name or an id stands for. A room that
// this node has left is found only if no other has the name, and so is one by an earlier host's.
func (s *Rooms) Find(tx *store.Tx, typed string) (attestation.RoomID, error) {
	if rs, found, err := roomStates.Get(tx, attestation.RoomID(typed)); found || err != nil {
		return rs.ID, err
	}
	host, name, qualified := strings.Cut(typed, "/")
	if !qualified {
		name = typed
	}
	names := s.namer(tx)
	named, left, err := s.sortOut(tx, func(rs roomState) bool { return string(rs.Name) == name && (!qualified || names.node(rs.Host) == host) })
	if len(named) == 0 {
		named = left
	}
	if len(named) == 0 && qualified && err == nil {
		named, left, err = s.sortOut(tx, func(rs roomState) bool {
			return string(rs.Name) == name && slices.ContainsFunc(rs.hosts(), func(node attestation.NodeID) bool { return names.node(node) == host })
		})
		if len(named) == 0 {
			named = left
		}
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

// sortOut tells the rooms that this node is in from those that it has left.
func (s *Rooms) sortOut(tx *store.Tx, wanted func(roomState) bool) (in, left []roomState, err error) {
	err = roomStates.Scan(tx, store.Range[attestation.RoomID]{}, func(_ attestation.RoomID, rs roomState) (bool, error) {
		if !wanted(rs) {
			return true, nil
		}
		last, err := head(tx, rs.ID)
		if !rs.Closed && (rs.Host == s.self || rs.Waiting || rs.reads(s.self) || last < rs.Wanted) {
			in = append(in, rs)
		} else {
			left = append(left, rs)
		}
		return true, err
	})
	return in, left, err
}

// Former returns the rooms that this node is out of but still has a copy of.
func (s *Rooms) Former(tx *store.Tx) ([]Room, error) {
	_, left, err := s.sortOut(tx, always)
	if err != nil {
		return nil, err
	}
	return s.views(tx, left)
}

// Room returns a room as this node knows it.
func (s *Rooms) Room(tx *store.Tx, id attestation.RoomID) (Room, error) {
	rs, err := load(tx, id)
	if err != nil {
		return Room{}, err
	}
	return s.view(s.namer(tx), rs)
}

// Member resolves a typed name to someone who is in the room.
func (s *Rooms) Member(tx *store.Tx, id attestation.RoomID, typed string) (Member, error) {
	rs, err := load(tx, id)
	if err != nil {
		return Member{}, err
	}
	r := s.namer(tx).roster(rs)
	who, err := r.member(typed)
	if err != nil {
		return Member{}, err
	}
	return r[rs.index(who)].view(), nil
}

// Present returns the participants who are in the room, by their nodes.
func (s *Rooms) Present(tx *store.Tx, id attestation.RoomID) (map[attestation.NodeID][]attestation.ParticipantID, error) {
	rs, err := load(tx, id)
	present := map[attestation.NodeID][]attestation.ParticipantID{}
	for _, held := range rs.Members {
		if node := held.Address.node(); !held.Invited && !rs.Closed {
			present[node] = append(present[node], held.Profile.Participant)
		}
	}
	return present, err
}

func (l namedMember) view() Member {
	return Member{
		Name: l.name, Display: l.Profile.Display, Tags: l.Profile.Tags, Agent: l.Address.isAgent(),
		Enabled: !l.Profile.Disabled && !l.Invited, Invited: l.Invited, Node: l.Address.node(), Participant: l.Profile.Participant,
	}
}

// Rooms returns the rooms that this node hosts or has a member in, by name.
func (s *Rooms) Rooms(tx *store.Tx) ([]Room, error) {
	all, _, err := s.sortOut(tx, always)
	if err != nil {
		return nil, err
	}
	return s.views(tx, all)
}

func (s *Rooms) views(tx *store.Tx, all []roomState) (_ []Room, err error) {
	rooms, names := make([]Room, len(all)), s.namer(tx)
	for i := 0; err == nil && i < len(all); i++ {
		rooms[i], err = s.view(names, all[i])
	}
	slices.SortFunc(rooms, func(a, b Room) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Host, b.Host)) })
	return rooms, err
}

func (s *Rooms) view(names namer, rs roomState) (Room, error) {
	r := Room{
		Name: string(rs.Name), ID: rs.ID, Host: names.node(rs.Host), Waiting: rs.Waiting, Origin: names.originOfRoster(rs),
		Members: []string{}, Roster: []Member{}, Hops: rs.Terms.Hops, Responder: names.name(rs.Terms.Responder),
	}
	for _, l := range names.roster(rs) {
		if rs.Closed {
			break
		}
		if !l.Invited {
			r.Members = append(r.Members, l.name)
		}
		r.Roster = append(r.Roster, l.view())
	}
	unread, _, err := s.o.Inbox.Counts(names.tx)
	if err != nil {
		return r, err
	}
	r.Trouble, r.Unread, r.Manages = s.troubleOf(rs.ID).words, unread[approval.Place(rs.ID)], rs.managedBy(s.self)
	asked, err := s.describeMove(names, rs, &r)
	if err != nil {
		return r, err
	}
	if r.Notice, r.ReadOnly = s.advise(names.tx, rs, r); asked {
		r.Notice = r.MovingTo + " has taken the room over. Whether this node follows waits in `moot inbox`."
	}
	r.Channel = rs.channel()
	live, err := s.o.Rooms.View(names.tx, r.Channel)
	if err != nil && !errors.Is(err, room.ErrUnknown) {
		return r, err
	}
	r.Epoch, r.Relay = live.Epoch, string(live.Relay)
	r.Last, err = head(names.tx, rs.ID)
	return r, err
}

// advise says what stands in the way of a room's talk, and whether that is for good.
func (s *Rooms) advise(tx *store.Tx, rs roomState, r Room) (notice string, readOnly bool) {
	switch standing := s.checkStanding(tx, rs); {
	case errors.Is(standing, attestation.ErrRevoked):
		return "This node is no longer a member of the federation: it was revoked, or has left. Nothing that you write can reach the room.", true
	case rs.Orphaned && r.Adoptable:
		why := r.Host + " is no longer in the federation"
		if gone, _ := s.isGone(tx, rs.Host); !gone {
			why = "it has gone on without this node, and " + r.Host + " is not hosting it"
		}
		return "The room is closed: " + why + ". Your copy stays readable. To host it here, run `moot room adopt " + r.Name + "`.", true
	case rs.Closed:
		return "The room is closed: " + r.Host + " has deleted it, or is no longer in the federation. Your copy stays readable.", true
	case rs.Waiting:
		return r.Host + " has yet to approve hosting this room, in their inbox.", false
	case rs.splitFrom(rs.Host):
		return "Nothing more can be written here: " + ErrDiverged.Message + ".", true
	case rs.Host != s.self && !rs.reads(s.self) && checkArrived(tx, rs) == nil:
		return "You are out of this room. Your copy stays readable.", true
	case rs.Host == s.self && !rs.writtenBy(s.self):
		return "The room is passing to this node. If that does not end, run `moot room adopt " + r.Name + "`.", false
	case r.Trouble != "":
		return "This node cannot catch up with the host, " + r.Host + ": " + text.Line(r.Trouble, maxReason) + ". What you send is queued until the host has it. If it is lost for good, run `moot room adopt " + r.Name + "`.", false
	}
	return "", false
}

func (s *Rooms) show(id attestation.RoomID) (Room, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (Room, error) { return s.Room(tx, id) })
}

// Log returns a page of the ledger. An empty page is its end. Last counts only messages.
func (s *Rooms) Log(tx *store.Tx, id attestation.RoomID, q store.Window) (Page, error) {
	rs, last, err := loadWithHead(tx, id)
	if err != nil {
		return Page{}, err
	}
	if rs.Cutting {
		last = rs.cutAt()
	}
	if q.Before > 0 {
		last = min(last, q.Before-1)
	}
	after := q.After
	if q.Last > 0 {
		after = max(last, q.After)
		for messages := 0; messages < q.Last && after > q.After; after-- {
			r, _, err := ledgers.At(tx, id, store.Cursor(after))
			if err != nil {
				return Page{}, err
			}
			if r.Event == nil {
				messages++
			}
		}
	}
	records, err := read(tx, id, after, last, logEntries, logBytes)
	page, names := Page{Entries: []Entry{}, Next: after, Cuts: rs.Cuts}, s.namer(tx)
	for _, r := range records {
		page.Next++
		page.Entries = append(page.Entries, names.entry(id, page.Next, r))
	}
	return page, err
}

// FullName returns the name that no other member can share with a local agent.
func (s *Rooms) FullName(tx *store.Tx, agent string) string {
	return s.namer(tx).name(addressOf(s.self, agent))
}
