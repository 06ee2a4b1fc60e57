package recovery

import (
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/mail/mailbox"
)

// stamps holds when the home's lock file last changed. No copy of a file keeps
// that time, so a store that remembers another has been copied. A snapshot of a
// whole disk does keep it.
var stamps = store.NewTable[string, time.Time]("recovery-stamp")

const lastStamp = "last"

// A Stamp is what a home shows of its past before its node starts.
type Stamp struct {
	Time time.Time // when its node last started or stopped; zero if that is unknown
	// Suspect is set for a copy that hosts rooms with other nodes in them. It is
	// no proof of anything: the copy may be the latest.
	Suspect bool
}

// ReadStamp examines the home of the node self.
func ReadStamp(db *store.DB, h home.Home, self attestation.NodeID) (Stamp, error) {
	return store.Read(db, func(tx *store.Tx) (Stamp, error) {
		last, found, err := stamps.Get(tx, lastStamp)
		if changed, unknown := h.Touched(); !found || unknown != nil || changed.Equal(last) {
			return Stamp{Time: last}, err
		}
		guests, err := mailbox.Guests(tx, self)
		return Stamp{last, len(guests) > 0}, err
	})
}

// restamp makes every earlier copy of the home differ from it. A crash on the
// way leaves no stamp rather than a wrong one.
func (s *Service) restamp() {
	if _, err := s.o.Home.Touched(); err != nil {
		return // the home is gone, or the node is embedded
	}
	err := s.o.DB.Update(func(tx *store.Tx) error { return stamps.Delete(tx, lastStamp) })
	var changed time.Time
	if err == nil {
		changed, err = s.o.Home.Touch()
	}
	if err == nil {
		err = s.o.DB.Update(func(tx *store.Tx) error { return stamps.Put(tx, lastStamp, changed) })
	}
	if err != nil {
		s.o.Log.Debug("cannot stamp the home", "err", err)
	}
}
