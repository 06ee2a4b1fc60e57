package mailbox

import (
	"errors"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
)

func TestOnlyItsOwnSealMakesAHostRecoverAndOnlyOnce(t *testing.T) {
	s, id := alone(t)
	bob := attestation.NewKey()
	held, err := store.Read(s.o.DB, func(tx *store.Tx) (tip, error) {
		rs, last, err := loadWithHead(tx, id)
		testkit.Must(t, err)
		return s.tipAt(tx, rs, last)
	})
	testkit.Must(t, err)
	next := func(sealer *attestation.Key) tip {
		st := stub{Name: "team", Seq: held.Record.Seq + 1, Prior: held.Record.Seal, Content: attestation.DigestOf("lost")}
		st.Seal = sealer.SignBytes(st.sealed(id))
		return tip{Record: &st}
	}
	show := func(what string, shown tip, want error) {
		t.Helper()
		_, err := s.host.checkTip(bob.Node(), id, shown)
		if proved := len(s.host.proofs) > 0; !errors.Is(err, want) || proved != errors.Is(want, ErrHostBehind) {
			t.Fatalf("%s: got %v, and a proof: %v", what, err, proved)
		}
	}
	renumbered, lost := *held.Record, next(s.o.Identity.Node)
	renumbered.Seq++
	show("what the host has", held, nil)
	show("that under a later number", tip{Record: &renumbered}, nil)
	show("a member's own seal", next(bob), nil)
	show("a record that the host lost", lost, ErrHostBehind)

	testkit.Must(t, errors.Join(s.o.DB.Update((<-s.Recovery.Proofs()).Accept), s.Recovery.Resume()))
	show("the same after the recovery", lost, ErrDiverged)
	testkit.Must(t, s.o.DB.Update(func(tx *store.Tx) error {
		return errors.Join(roomStates.Delete(tx, id), deleted.Put(tx, id, deletion{}), eras.Delete(tx, thisEra))
	}))
	show("a record of a deleted room", lost, nil)
}
