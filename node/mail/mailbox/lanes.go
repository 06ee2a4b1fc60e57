package mailbox

import (
	"cmp"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
)

// A Lane is the front of one agent's open mail in one room.
type Lane struct {
	Agent   string                    `json:"agent"`
	Holder  attestation.ParticipantID `json:"holder"`
	Room    attestation.RoomID        `json:"room"`
	Claimed []ItemID                  `json:"claimed,omitzero"`
	Next    ItemID                    `json:"next,omitzero"`   // the oldest pending item
	Cursor  uint64                    `json:"cursor,omitzero"` // of Next
}

var (
	// lanes has one row, for a scan would step over every row that was ever
	// deleted, until the store compacts them. For that reason too, pending is
	// only read from a lane's cursor on.
	lanes   = store.NewTable[string, []Lane](string(LaneTopic))
	pending = store.NewTable[string, ItemID]("mail-pending")
)

const lanesRow = "all"

func (l Lane) prefix() string { return string(l.Holder) + " " + string(l.Room) + " " }

func (l Lane) key(cursor uint64) string { return store.Numbered(l.prefix(), cursor) }

// pending returns up to limit of the lane's pending items, oldest first.
func (l Lane) pending(tx *store.Tx, limit int) (list []item, err error) {
	if l.Next == "" {
		return nil, nil
	}
	err = pending.Scan(tx, store.Range[string]{Prefix: l.prefix(), From: l.key(l.Cursor)}, func(_ string, id ItemID) (bool, error) {
		it, err := loadItem(tx, id)
		list = append(list, it)
		return len(list) != limit, err
	})
	return list, err
}

func (l Lane) claimed(tx *store.Tx) (list []item, err error) {
	list = make([]item, len(l.Claimed))
	for i := 0; err == nil && i < len(list); i++ {
		list[i], err = loadItem(tx, l.Claimed[i])
	}
	return list, err
}

// requeue brings an item's lane in line with the state that the item has just taken.
func requeue(tx *store.Tx, it item, was State) error {
	if was == it.State || !was.open() && !it.State.open() {
		return nil
	}
	all, _, err := lanes.Get(tx, lanesRow)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(all, func(l Lane) bool { return l.Holder == it.Holder && l.Room == it.Room })
	if i < 0 {
		i, all = len(all), append(all, Lane{Agent: it.Agent, Holder: it.Holder, Room: it.Room})
	}
	l, id := &all[i], it.id()
	if l.Claimed = slices.DeleteFunc(l.Claimed, func(other ItemID) bool { return other == id }); it.State == Claimed {
		l.Claimed = append(l.Claimed, id)
	}
	switch {
	case it.State == Pending:
		err = pending.Put(tx, l.key(it.Cursor), id)
		if l.Next == "" || it.Cursor < l.Cursor {
			l.Next, l.Cursor = id, it.Cursor
		} else if was != Claimed {
			return err // the front is as it was, so nobody need wake
		}
	case was == Pending:
		errDelete := pending.Delete(tx, l.key(it.Cursor))
		rest, errRest := l.pending(tx, 1)
		if err, l.Next, l.Cursor = errors.Join(errDelete, errRest), "", 0; len(rest) > 0 {
			l.Next, l.Cursor = rest[0].id(), rest[0].Cursor
		}
	}
	if l.Next == "" && len(l.Claimed) == 0 {
		all = slices.Delete(all, i, i+1)
	}
	if len(all) == 0 {
		return errors.Join(err, lanes.Delete(tx, lanesRow))
	}
	return errors.Join(err, lanes.Put(tx, lanesRow, all))
}

// Lanes returns the lanes that have open mail, apart from any that is about to be dropped.
// In a room that has lost its host, nothing is next until it has another.
func (s *Mailboxes) Lanes(tx *store.Tx) (live []Lane, _ error) {
	all, _, err := lanes.Get(tx, lanesRow)
	for _, l := range all {
		holder, errHolder := s.holderOf(tx, l.Agent)
		_, ending, errEnding := leftovers.Get(tx, memberKey(l.Room, addressOf(s.self, l.Agent)))
		rs, _, errRoom := roomStates.Get(tx, l.Room)
		if rs.Orphaned {
			l.Next, l.Cursor, ending = "", 0, ending || len(l.Claimed) == 0
		}
		if err = errors.Join(err, errHolder, errEnding, errRoom); l.Holder == holder && holder != "" && !ending {
			live = append(live, l)
		}
	}
	return live, err
}

// holderOf returns the key of the local agent that has a name now, if any has. A
// mailbox goes by that key, so an agent gets nothing of an earlier one of its name.
func (s *base) holderOf(tx *store.Tx, name string) (attestation.ParticipantID, error) {
	a, err := s.o.Agents.Get(tx, agent.Name(name))
	if errors.Is(err, agent.ErrUnknown) {
		err = nil
	}
	return a.Participant, err
}

// listOpen returns an agent's items that are in q's state, oldest first.
func (s *Mailboxes) listOpen(tx *store.Tx, agent string, q ItemQuery) (list []item, _ error) {
	all, err := s.Lanes(tx)
	for _, l := range all {
		var part []item
		switch {
		case err != nil || l.Agent != agent || q.Room != "" && l.Room != q.Room:
		case q.State == Claimed:
			part, err = l.claimed(tx)
		default:
			part, err = l.pending(tx, q.First)
		}
		list = append(list, part...)
	}
	slices.SortFunc(list, func(a, b item) int { return cmp.Compare(a.Cursor, b.Cursor) })
	return list[:min(len(list), cmp.Or(q.First, len(list)))], err
}

// Expected returns the local agents for which a message from this node has an
// open receipt. The message may still be on its way through the room's host.
func (s *Mailboxes) Expected(tx *store.Tx) (agents []string, _ error) {
	given, err := consents.List(tx, "")
	for _, g := range given {
		err = errors.Join(err, awaited.Scan(tx, store.Range[string]{Prefix: memberKey(g.Room, g.Agent)}, func(string, MessageID) (bool, error) {
			agents = append(agents, g.Agent.agent())
			return false, nil
		}))
	}
	return agents, err
}
