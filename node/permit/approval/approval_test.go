package approval_test

import (
	"errors"
	"fmt"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/permit/approval"
)

func TestADecisionAppliesOnce(t *testing.T) {
	db, inbox, applied := testkit.Store(t), approval.New(attestation.SystemClock), 0
	inbox.Register("k", approval.Handler{Decide: func(*store.Tx, string, bool) error { applied++; return nil }})
	decide := func(subject string, approve bool) error {
		_, err := store.Write(db, func(tx *store.Tx) (approval.Decision, error) {
			return inbox.Decide(tx, approval.IDOf("k", subject), approve)
		})
		return err
	}
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		return errors.Join(
			inbox.File(tx, approval.Item{Kind: "k", Subject: "kept"}),
			inbox.File(tx, approval.Item{Kind: "k", Subject: "replaced"}),
			inbox.Withdraw(tx, "k", "replaced"))
	}))
	testkit.Must(t, decide("kept", true))
	testkit.Must(t, decide("kept", true))
	if err := decide("kept", false); !errors.Is(err, approval.ErrDecided) {
		t.Errorf("the opposite decision: %v", err)
	}
	if err := decide("replaced", true); !errors.Is(err, approval.ErrUnknown) {
		t.Errorf("a withdrawn item: %v", err)
	}
	if applied != 1 {
		t.Errorf("applied %d times", applied)
	}
}

func TestOnePeerCannotFillTheInbox(t *testing.T) {
	db, inbox := testkit.Store(t), approval.New(attestation.SystemClock)
	flooder, other := attestation.NewKey().Node(), attestation.NewKey().Node()
	testkit.Must(t, db.Update(func(tx *store.Tx) error {
		for i := range approval.MaxPerPeer {
			testkit.Must(t, inbox.File(tx, approval.Item{Kind: "k", Subject: fmt.Sprint(i), Peer: flooder}))
		}
		if err := inbox.File(tx, approval.Item{Kind: "k", Subject: "more", Peer: flooder}); !errors.Is(err, approval.ErrFull) {
			t.Errorf("past the quota: %v", err)
		}
		return inbox.File(tx, approval.Item{Kind: "k", Subject: "more", Peer: other})
	}))
}
