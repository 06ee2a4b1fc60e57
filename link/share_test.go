package link

import (
	"errors"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/link/carrier"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func TestBodiesAreJudgedByTheirHeads(t *testing.T) {
	s, whole := newShares(), carrier.Head{Size: shape.MaxBytes}
	want := func(from attestation.NodeID, head carrier.Head, want error) {
		t.Helper()
		if _, err := s.enter(from, attestation.Credential{}, head, noon); !errors.Is(err, want) {
			t.Fatalf("%s with %d bytes: got %v, want %v", from, head.Size, err, want)
		}
	}
	want("eve", carrier.Head{Size: shape.MaxBytes + 1}, shape.ErrTooLarge)
	want("eve", carrier.Head{Size: -1}, shape.ErrTooLarge)
	for range maxHeld / shape.MaxBytes {
		want("eve", whole, nil)
	}
	want("eve", whole, ErrRate)
	want("ana", whole, nil)
	s.leave("eve", whole)
	want("eve", whole, nil)
}

func TestMeter(t *testing.T) {
	db, meter := testkit.Store(t), NewMeter("test-meter", 24, 10)
	undone := errors.New("undone")
	for i, step := range []struct {
		peer     attestation.NodeID
		units    int
		at, wait time.Duration
		end      error
	}{
		{"eve", 10, 0, 0, undone}, // and so costs nothing
		{"eve", 9, 0, 0, nil},
		{"eve", 3, 0, 2 * time.Hour, nil},
		{"ana", 10, 0, 0, nil},
		{"eve", 3, 2 * time.Hour, 0, nil},
		{"eve", 10, 1000 * time.Hour, 0, nil}, // idleness saves up one burst, no more
		{"eve", 1, 1000 * time.Hour, time.Hour, nil},
		{"eve", 1, 0, 0, nil}, // a clock that is set back locks nobody out
	} {
		var wait time.Duration
		err := db.Update(func(tx *store.Tx) (err error) {
			wait, err = meter.Spend(tx, step.peer, step.units, noon.Add(step.at))
			return errors.Join(err, step.end)
		})
		if wait != step.wait || !errors.Is(err, step.end) {
			t.Fatalf("step %d: told to wait %s, with %v; want %s", i, wait, err, step.wait)
		}
	}
}

func TestAHintIsNoLockout(t *testing.T) {
	for sent, want := range map[int64]time.Duration{-5: 0, 0: 0, 1: 100 * time.Millisecond, 1500: 1500 * time.Millisecond, 1 << 62: refusal.MaxHint} {
		hinted := *ErrBusy
		hinted.RetryAfterMS = sent
		if got := refusal.Hint(peerRefusal(int(refusal.Limited), &hinted)); got != want {
			t.Errorf("a hint of %d ms became %s, want %s", sent, got, want)
		}
	}
}

// SpendRequests leaves a peer so many requests of its burst.
func (l *Link) SpendRequests(peer attestation.NodeID, left int) {
	l.shares.requests.Take(peer, requestBurst-left, l.opts.Now())
}

// SpendFacts leaves a peer so many facts of its burst.
func (l *Link) SpendFacts(peer attestation.NodeID, left int) error {
	return l.opts.DB.Update(func(tx *store.Tx) error {
		_, err := factMeter.Spend(tx, peer, factBurst-left, l.opts.Now())
		return err
	})
}
