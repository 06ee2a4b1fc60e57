package mailbox

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/room"
)

// ErrHostBehind puts off a member whose copy of a room is ahead of the host's.
var ErrHostBehind = refusal.New(refusal.Mail, refusal.Unavailable, "host-behind",
	"the room's host lacks entries that this node has, as when its home was copied back", "wait: the host recovers them by itself")

// A tip is how a member's copy of a room ends. A host that signed it and does not
// have it runs on an old copy of its home.
type tip struct {
	Record *stub              `json:"record,omitzero"`
	Facts  *room.Tip          `json:"facts,omitzero"`
	Term   string             `json:"term,omitzero" maxLength:"86"`
	Host   attestation.NodeID `json:"host,omitzero"` // to an earlier host: who has the room now
}

type tipRequest struct {
	Room attestation.RoomID `json:"room"`
}

// A Proof shows that this node's store is out of date: a member has something
// that this node signed, and lacks.
type Proof struct {
	Witness attestation.NodeID
	Room    string

	era int64
}

// eras holds when this node last recovered, in Unix milliseconds. Each seal
// covers it. What was signed in an earlier era and is missing was given up then,
// so nobody can force one recovery after another by showing it.
var eras = store.NewTable[string, int64]("mail-era")

const (
	thisEra = "this"
	// provenEra is that of the last proof. The next era is later, whatever the clock says.
	provenEra = "proven"
)

// Accept notes that a recovery begins on the strength of a proof.
func (p Proof) Accept(tx *store.Tx) error { return eras.Put(tx, provenEra, p.era) }

func beginEra(tx *store.Tx, now time.Time) error {
	past, err := eras.List(tx, "")
	if err != nil {
		return err
	}
	return eras.Put(tx, thisEra, slices.Max(append(past, now.UnixMilli()))+1)
}

// tipAt returns the tip of this node's copy, whose ledger ends at last.
func (s *base) tipAt(tx *store.Tx, rs roomState, last uint64) (t tip, err error) {
	if last == 0 {
		return t, nil
	}
	prior, _, errPrior := ledgers.At(tx, rs.ID, store.Cursor(last-1))
	r, _, errLast := ledgers.At(tx, rs.ID, store.Cursor(last))
	st, errStub := stubAfter(rs, last-1, prior.Seal, r)
	t.Record, t.Term = &st, rs.term().Seal
	t.Facts, err = s.o.Rooms.Tip(tx, rs.channel())
	return t, errors.Join(errPrior, errLast, errStub, err)
}

// A difference is how a member's tip stands to what its host has.
type difference struct {
	proof  *Proof
	ledger bool // the member has a record that this node sealed, and has not
	facts  bool
}

func (s *roomHost) compare(tx *store.Tx, from attestation.NodeID, id attestation.RoomID, t tip) (d difference, err error) {
	rs, known, errRoom := roomStates.Get(tx, id)
	era, _, errEra := eras.Get(tx, thisEra)
	_, gone, errGone := deleted.Get(tx, id)
	if err := errors.Join(errRoom, errEra, errGone); err != nil || t.Record == nil || gone || rs.Closed {
		return d, err
	}
	shown := *t.Record
	own, _, err := ledgers.At(tx, id, store.Cursor(shown.Seq))
	if err != nil {
		return d, err
	}
	// A member in another term is on its way to another host's ledger, or should be.
	same := rs.writtenBy(s.self) && t.Term == rs.term().Seal
	if own.Seal != shown.Seal && attestation.VerifyBytes(s.self, shown.sealed(id), shown.Seal) == nil {
		if d.ledger = same || !known; shown.Era >= era {
			d.proof = &Proof{from, string(shown.Name), shown.Era}
		}
		return d, nil
	}
	// Only a standing room keeps its facts, so only there does a missing one prove anything.
	if t.Facts == nil || !same || !rs.reads(from) {
		return d, nil
	}
	agrees, lost, err := s.o.Rooms.Compare(tx, rs.channel(), *t.Facts)
	if d.facts = !agrees; !lost.IsZero() && lost.UnixMilli() >= era {
		d.proof = &Proof{from, string(rs.Name), lost.UnixMilli()}
	}
	return d, err
}

// checkTip refuses a member whose ledger cannot go on with this node's, and
// reports whether it must fetch the room's facts anew.
func (s *roomHost) checkTip(from attestation.NodeID, id attestation.RoomID, t tip) (rejoin bool, _ error) {
	d, err := store.Read(s.o.DB, func(tx *store.Tx) (difference, error) { return s.compare(tx, from, id, t) })
	switch {
	case err != nil:
		return false, err
	case d.proof != nil:
		select {
		case s.proofs <- *d.proof:
		default: // one is enough
		}
		return false, ErrHostBehind
	case d.ledger:
		if err := s.o.DB.Update(func(tx *store.Tx) error { return s.splitOff(tx, id, from) }); err != nil {
			return false, err
		}
		return false, ErrDiverged
	}
	return d.facts, nil
}

// checkSeen keeps what a member sends from taking a number that it has seen used.
// Its word holds up nobody else, and its follower brings the proof.
func checkSeen(tx *store.Tx, rs roomState, from attestation.NodeID, seen uint64) error {
	if rs.splitFrom(from) {
		return ErrDiverged
	}
	last, err := head(tx, rs.ID)
	if err == nil && seen > last && rs.reads(from) {
		return ErrHostBehind
	}
	return err
}

// Proofs yields what members show unasked.
func (s *Recovery) Proofs() <-chan Proof { return s.host.proofs }

func (s *Recovery) serveTip(_ context.Context, from attestation.NodeID, req tipRequest) (tip, error) {
	return store.Read(s.o.DB, func(tx *store.Tx) (tip, error) {
		rs, _, err := roomStates.Get(tx, req.Room)
		if err != nil || !slices.Contains(rs.hosts(), from) {
			return tip{}, err
		}
		for _, t := range slices.Backward(rs.Line) {
			if t.Before == from && rs.Host != from {
				seq := t.Seq // its last record
				if !t.Handed {
					seq--
				}
				end, err := s.tipAt(tx, rs, seq)
				return tip{Record: end.Record, Term: t.Seal, Host: rs.Host}, err
			}
		}
		last, err := head(tx, rs.ID)
		if err != nil {
			return tip{}, err
		}
		return s.tipAt(tx, rs, last)
	})
}

// Guests returns the other nodes that are in the host's rooms, each with those rooms.
func Guests(tx *store.Tx, host attestation.NodeID) (map[attestation.NodeID][]attestation.RoomID, error) {
	all, err := roomStates.List(tx, "")
	guests := map[attestation.NodeID][]attestation.RoomID{}
	for _, rs := range all {
		for _, held := range rs.Members {
			if node := held.Address.node(); rs.Host == host && node != host && !held.Invited && !slices.Contains(guests[node], rs.ID) {
				guests[node] = append(guests[node], rs.ID)
			}
		}
	}
	return guests, err
}

// Question asks a guest how its copies of rooms end. It returns nil if this node has all that.
func (s *Recovery) Question(ctx context.Context, guest attestation.NodeID, rooms []attestation.RoomID) (*Proof, error) {
	for _, id := range rooms {
		t, err := link.Call(ctx, s.o.Link, guest, TipRoute, tipRequest{id})
		if err != nil {
			return nil, err
		}
		d, err := store.Read(s.o.DB, func(tx *store.Tx) (difference, error) { return s.host.compare(tx, guest, id, t) })
		if err != nil || d.proof != nil {
			return d.proof, err
		}
		if t.Host != "" {
			if err := s.suspect(id, t.Host); err != nil {
				return nil, err
			}
			s.successions.examineNow(ctx, id, t.Host)
		}
	}
	return nil, nil
}
