//go:build hardening && linux

package limits_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/link"
	"moot/node/api"
	"moot/node/permit/approval"
)

// Eve heeds no hint. She keeps 96 requests going, until the root has refused
// each kind and bob has had a whole round from it.
func TestAFloodingMemberStarvesNobody(t *testing.T) {
	w := newWorld(t)
	bob := w.node(t, "bob")
	testkit.Must(t, w.root.Admit(testkit.Context(t), bob))
	on(w.root).Must(t, "agent", "add", "sage", "--runtime", "command", "--command", testkit.PassProbe+"echo The tide turns twice a day.")
	on(w.root).Must(t, "offer", "publish", "--agent", "sage", "--topic", "general")
	round := func(when string) {
		began := time.Now()
		on(bob).Must(t, "ask", "When does the tide turn?", "--with", "sage", "--yes", "--bid-window", testkit.Patience.String())
		t.Logf("a round %s took %s", when, time.Since(began).Round(time.Millisecond))
	}
	round("before the flood")

	eve, costly := w.member(t, "eve"), dense(shape.MaxBytes)
	ctx, stop := context.WithCancel(testkit.Context(t))
	var flood sync.WaitGroup
	defer flood.Wait()
	defer stop()
	var refused refusal.Tally
	for _, request := range []func() error{
		func() error { return eve.post(ctx, "corpus/query", false, costly) },
		func() error { return eve.post(ctx, "mail/order", true, junkFacts()) },
		func() error {
			room := attestation.NewRoomID(w.identity.Owner.Participant())
			return eve.post(ctx, "mail/command", false, fmt.Sprintf(`{"room":%q,"op":"create","name":"spam","hops":8}`, room))
		},
	} {
		for range 32 {
			flood.Go(func() {
				for ctx.Err() == nil {
					if err := request(); err != nil && !errors.Is(err, context.Canceled) {
						refused.Add(refusal.Link, err)
					}
				}
			})
		}
	}
	testkit.Eventually(t, "the flood to meet the limits", func() bool {
		counts := refused.Counts()
		return testkit.Counted(counts, link.ErrRate) > 0 && testkit.Counted(counts, approval.ErrFull) > 0 && testkit.Counted(counts, shape.ErrShape) > 0
	})
	round("in the flood")
	on(bob).Must(t, "offer", "list")
	on(bob).Must(t, "room", "create", "wanted", "--on", "root")
	testkit.Eventually(t, "bob's request in the inbox", func() bool {
		return len(clustertest.Call(t, w.root, api.GetInbox, api.None{}).Items) == approval.MaxPerPeer+1
	})
	t.Logf("eve was refused %v", refused.Counts())
	if log, err := os.ReadFile(w.root.Home.Log()); err != nil || strings.Count(string(log), "\n") > 200 {
		t.Errorf("the root logged %d bytes: %v", len(log), err)
	}
}

// junkFacts is a full batch in which each fact is refused for good, and so costs
// a receipt and a transaction of its own.
func junkFacts() string {
	var facts []string
	for range 64 {
		facts = append(facts, fmt.Sprintf(`{"fact":"mail/order","key":%q,"body":"{}"}`, attestation.DigestOf(attestation.Nonce())))
	}
	return `{"facts":[` + strings.Join(facts, ",") + `]}`
}
