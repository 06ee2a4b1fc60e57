package link

import (
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// A Meter bounds how fast each peer can make this node store something. It is a
// token bucket kept in the store, because a charge must outlast a restart and
// be undone with the transaction that it paid for.
type Meter struct {
	full  store.Table[attestation.NodeID, time.Time] // when each bucket will be
	each  time.Duration
	burst time.Duration
}

// NewMeter declares a meter with a table of that name. A peer may spend burst
// units at once, and gets perDay back.
func NewMeter(name string, perDay, burst int) Meter {
	each := 24 * time.Hour / time.Duration(perDay)
	return Meter{store.NewTable[attestation.NodeID, time.Time](name), each, each * time.Duration(burst)}
}

// Spend charges a peer and returns 0, or writes nothing and returns how long it
// is until the peer can pay.
func (m Meter) Spend(tx *store.Tx, peer attestation.NodeID, units int, now time.Time) (wait time.Duration, _ error) {
	full, _, err := m.full.Get(tx, peer)
	if err != nil {
		return 0, err
	}
	owed := max(full.Sub(now), 0)
	if owed > m.burst+attestation.Skew {
		owed = 0 // our clock was set back, which is not the peer's doing
	}
	if owed += m.each * time.Duration(units); owed > m.burst {
		return owed - m.burst, nil
	}
	return 0, m.full.PutFor(tx, peer, now.Add(owed), m.burst)
}
