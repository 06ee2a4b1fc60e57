package mailbox

import (
	"moot/attestation"
	"moot/internal/store"
)

// usage is what a peer has made this node hold. Our own members have no quota.
type usage struct {
	Rooms int   `json:"rooms,omitzero"`
	Open  int   `json:"open,omitzero"`
	Bytes int64 `json:"bytes,omitzero"`
}

var usages = store.NewTable[attestation.NodeID, usage]("mail-usage")

// spend limits what each peer can make this node hold: it adds to a peer's usage, or refuses and writes nothing.
func (s *base) spend(tx *store.Tx, peer attestation.NodeID, more usage) error {
	if peer == s.self {
		return nil
	}
	u, _, err := usages.Get(tx, peer)
	if err != nil {
		return err
	}
	u = usage{u.Rooms + more.Rooms, u.Open + more.Open, u.Bytes + more.Bytes}
	switch q, name := s.o.Quota, s.namer(tx).node; {
	case more.Rooms > 0 && u.Rooms > q.PeerRooms:
		return ErrQuota.Because("%s is in %d rooms of %s, which is its limit", name(s.self), q.PeerRooms, name(peer))
	case more.Open > 0 && u.Open > q.PeerOpenItems:
		return ErrQuota.Because("the agents of %s have %d open messages from %s, which is their limit", name(s.self), q.PeerOpenItems, name(peer))
	case more.Bytes > 0 && u.Bytes > int64(q.PeerMiB)<<20:
		return ErrQuota.Because("%s stores at most %d MiB of mail from %s", name(s.self), q.PeerMiB, name(peer))
	}
	return usages.Put(tx, peer, u)
}

// A charge is the part of a peer's usage that goes with one room.
type charge struct {
	Peer attestation.NodeID `json:"peer"`
	usage
}

var charges = store.NewTable[string, charge]("mail-charge")

// charge is spend for what lasts as long as a room.
func (s *base) charge(tx *store.Tx, id attestation.RoomID, peer attestation.NodeID, more usage) error {
	if err := s.spend(tx, peer, more); err != nil || peer == s.self {
		return err
	}
	key := string(id) + " " + string(peer)
	c, _, err := charges.Get(tx, key)
	if err != nil {
		return err
	}
	return charges.Put(tx, key, charge{peer, usage{Rooms: c.Rooms + more.Rooms, Bytes: c.Bytes + more.Bytes}})
}

func (s *base) refund(tx *store.Tx, c charge) error {
	return s.spend(tx, c.Peer, usage{Rooms: -c.Rooms, Bytes: -c.Bytes})
}

func ofBytes(n int) usage { return usage{Bytes: int64(n)} }
