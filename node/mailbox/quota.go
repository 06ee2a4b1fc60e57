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

// spend adds to a peer's usage, or refuses and writes nothing.
func (s *Service) spend(tx *store.Tx, peer attestation.NodeID, more usage) error {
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

func (s *Service) charge(tx *store.Tx, peer attestation.NodeID, bytes int) error {
	return s.spend(tx, peer, usage{Bytes: int64(bytes)})
}

func (s *Service) chargeRoom(tx *store.Tx, peer attestation.NodeID) error {
	return s.spend(tx, peer, usage{Rooms: 1})
}
