package room

import (
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// A page of facts leaves room in one reply for a page of messages.
const (
	pageFacts     = 256
	pageFactBytes = 256 << 10
)

// A ledger is a room's stored state. View is the fold of its stream in facts,
// kept so that reading a room costs the same however old it is.
type ledger struct {
	View   Projection         `json:"view"`
	Host   attestation.NodeID `json:"host"`            // the authority's node
	Policy Policy             `json:"policy,omitzero"` // on the authority only
}

var (
	ledgers = store.NewTable[attestation.RoomID, ledger]("room")
	// Fact n of a room is at cursor n+1 of its stream.
	facts = store.NewLog[attestation.RoomID, attestation.Signed[Record]]("room-fact")
	// attended lists the rooms that need a session, so that start-up reads no others.
	attended = store.NewTable[attestation.RoomID, struct{}]("room-attended")
)

func load(tx *store.Tx, room attestation.RoomID) (ledger, error) {
	held, found, err := ledgers.Get(tx, room)
	if err == nil && !found {
		err = ErrUnknown
	}
	return held, err
}

// View returns the room as this node knows it now.
func (s *Service) View(tx *store.Tx, room attestation.RoomID) (Projection, error) {
	held, err := load(tx, room)
	return s.present(held.View), err
}

// Host returns the node of the room's authority.
func (s *Service) Host(tx *store.Tx, room attestation.RoomID) (attestation.NodeID, error) {
	held, err := load(tx, room)
	return held.Host, err
}

// Attended returns the open rooms that this node is the authority of or has a seat in.
func (s *Service) Attended(tx *store.Tx) (views []Projection, err error) {
	err = attended.Scan(tx, store.Range[attestation.RoomID]{}, func(room attestation.RoomID, _ struct{}) (bool, error) {
		view, err := s.View(tx, room)
		if view.Open() {
			views = append(views, view)
		}
		return true, err
	})
	return views, err
}

// present applies expiry. The authority's clock decides it; a member waits for
// its word, or until no allowed difference of clocks can explain the delay.
func (s *Service) present(view Projection) Projection {
	var skew time.Duration
	if !s.leads(view.Room) {
		skew = attestation.Skew
	}
	return view.At(s.opts.Now(), skew)
}

// Facts returns up to limit of the room's signed facts, in order, starting
// with the one numbered from.
func (s *Service) Facts(tx *store.Tx, room attestation.RoomID, from uint64, limit int) ([]attestation.Signed[Record], error) {
	if _, err := load(tx, room); err != nil || limit <= 0 {
		return nil, err
	}
	entries, err := facts.After(tx, room, store.Cursor(from), limit)
	records := make([]attestation.Signed[Record], len(entries))
	for i, entry := range entries {
		records[i] = entry.Value
	}
	return records, err
}

// page returns the facts from next on that node may read, or a first part of them.
func (s *Service) page(view Projection, node attestation.NodeID, next uint64) (update, error) {
	u := update{Room: view.Room}
	visible := view.visible(node)
	if next >= visible {
		return u, nil
	}
	records, err := store.Read(s.opts.DB, func(tx *store.Tx) (_ []attestation.Signed[Record], err error) {
		if u.Prior, err = idBefore(tx, view.Room, next); err != nil {
			return nil, err
		}
		return s.Facts(tx, view.Room, next, int(min(visible-next, pageFacts)))
	})
	size := 0
	for _, record := range records {
		if size += len(record.Raw()); size > pageFactBytes {
			break
		}
		u.Facts = append(u.Facts, record)
	}
	u.More = next+uint64(len(u.Facts)) < visible
	return u, err
}

// extend appends a fact to the room's stream, or refuses it and writes nothing.
func (held *ledger) extend(tx *store.Tx, fact Fact) (err error) {
	if held.View, err = held.View.Apply(fact); err != nil {
		return err
	}
	_, err = facts.Append(tx, held.View.Room, fact.record)
	return err
}

// save stores a ledger, and has the room's session follow it on commit.
func (s *Service) save(tx *store.Tx, held ledger) error {
	room := held.View.Room
	_, reads := held.View.readers()[s.self]
	attend := held.View.Open() && (reads || s.leads(room))
	if err := ledgers.Put(tx, room, held); err != nil {
		return err
	}
	tx.OnCommit(func() { s.adopt(held, attend) })
	if attend {
		return attended.Put(tx, room, struct{}{})
	}
	return attended.Delete(tx, room)
}

// Forget ends this node's session in a room and deletes all that it has stored
// of it, telling nobody. It is for rooms whose history is worth nothing.
func (s *Service) Forget(tx *store.Tx, room attestation.RoomID) error {
	held, found, err := ledgers.Get(tx, room)
	if !found {
		return err
	}
	held.View.State = Closed
	return errors.Join(s.save(tx, held), facts.Remove(tx, room), ledgers.Delete(tx, room))
}

// state signs the next fact of a room that this node is the authority of.
func (s *Service) state(tx *store.Tx, held ledger, key *attestation.Key, content Content, parent RecordID) error {
	record, err := envelop(key, content, parent)
	if err != nil {
		return err
	}
	fact, err := ReadFact(content.header().room, record)
	if err != nil {
		return err
	}
	if err := held.extend(tx, fact); err != nil {
		return err
	}
	return s.save(tx, held)
}

func readFacts(room attestation.RoomID, records []attestation.Signed[Record]) ([]Fact, error) {
	read := make([]Fact, len(records))
	for i, record := range records {
		var err error
		if read[i], err = ReadFact(room, record); err != nil {
			return nil, err
		}
	}
	return read, nil
}

// absorb stores, in one commit, facts that came in order from the room's host.
// It keeps those that precede a refused one.
func (s *Service) absorb(room attestation.RoomID, host attestation.NodeID, received []Fact) error {
	if len(received) == 0 {
		return nil
	}
	var refused error
	err := s.opts.DB.Update(func(tx *store.Tx) error {
		held, found, err := ledgers.Get(tx, room)
		if err != nil {
			return err
		}
		// Or a reply that was on its way would bring a forgotten room back.
		if !found && !s.isJoining(room) {
			return ErrUnknown
		}
		held.Host = host
		before := held.View
		if err := s.charge(tx, host, before, received); err != nil {
			return err
		}
		for _, fact := range received {
			if refused = held.absorb(tx, fact); refused != nil {
				break
			}
		}
		switch {
		case refused != nil && !refusal.Final(refused):
			return refused
		case errors.Is(refused, ErrForked):
			held.View.State = PendingConflict
		}
		if held.View.Head == before.Head && held.View.State == before.State {
			return nil
		}
		return s.save(tx, held)
	})
	if err != nil {
		return err
	}
	return refused
}

// What one host can make this node store of all its rooms' facts, in KiB.
const factKiBPerDay, factKiBBurst = 64 << 10, 256 << 10

var factMeter = link.NewMeter("room-meter", factKiBPerDay, factKiBBurst)

// charge bills a host for the facts that view lacks. Those that end a seat or
// the room are free: each needs an earlier one that was not.
func (s *Service) charge(tx *store.Tx, host attestation.NodeID, view Projection, received []Fact) error {
	size := 0
	for _, fact := range received {
		if fact.Seq() >= view.next() && !ends(fact.Content) {
			size += len(fact.record.Raw())
		}
	}
	if size == 0 || host == s.self {
		return nil
	}
	wait, err := factMeter.Spend(tx, host, (size+1023)>>10, s.opts.Now())
	if wait > 0 {
		return link.ErrBusy.Because("a node takes %d MiB of room facts a day from one host", factKiBPerDay>>10).After(wait)
	}
	return err
}

func (held *ledger) absorb(tx *store.Tx, fact Fact) error {
	if fact.Seq() >= held.View.next() {
		return held.extend(tx, fact)
	}
	stored, _, err := facts.At(tx, held.View.Room, store.Cursor(fact.Seq()+1))
	if err == nil && stored.Value.ID != fact.ID {
		return ErrForked.Because("the room has two different facts numbered %d", fact.Seq())
	}
	return err
}
