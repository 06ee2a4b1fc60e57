//go:build hardening

package chaos_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func setting(t *testing.T, name, usual string) int {
	t.Helper()
	n, err := strconv.Atoi(cmp.Or(os.Getenv(name), usual))
	if err != nil || n < 1 {
		t.Fatalf("%s must be a number above 0", name)
	}
	return n
}

// The two layouts share MOOT_CHAOS_KILLS. Kills during a start come on top.
func TestNothingAcknowledgedIsLostUnderKillsAndPartitions(t *testing.T) {
	kills, seed := setting(t, "MOOT_CHAOS_KILLS", "12"), setting(t, "MOOT_CHAOS_SEED", "1")
	t.Logf("MOOT_CHAOS_KILLS=%d MOOT_CHAOS_SEED=%d", kills, seed)
	for i, layout := range []struct {
		name  string
		start func(*world)
	}{{"behind-nats", (*world).behindNATs}, {"listening", (*world).listening}} {
		t.Run(layout.name, func(t *testing.T) {
			t.Parallel()
			w := &world{
				t: t, ctx: t.Context(), cluster: clustertest.New(t),
				random: rand.New(rand.NewPCG(uint64(seed), uint64(i))), stirred: make(chan struct{}, 1),
			}
			t.Cleanup(w.traffic.Wait)
			layout.start(w)
			f := newNemesis(w)
			began := time.Now()
			f.rage((kills + i) / 2)
			healed := time.Now()
			h := f.settle()
			t.Logf("%.0f s of faults, and %.0f s to settle", healed.Sub(began).Seconds(), time.Since(healed).Seconds())
			f.checkLogs()
			f.report(h)
		})
	}
}

// settle lets the healed nodes finish their work, and returns a history that
// has passed the check or failed the test.
func (f *nemesis) settle() (h history) {
	f.traffic.Wait()
	// A room that had halted on some node would not follow this move there.
	for _, host := range f.nodes {
		testkit.Eventually(f.t, "a last move of room "+host.Name, func() bool { return f.move(host.Name) })
	}
	root := f.nodes[0]
	testkit.Eventually(f.t, "the root to reach the others", func() bool {
		return !slices.ContainsFunc(f.nodes[1:], func(n *cluster.Node) bool {
			_, err := api.Call(f.ctx, root.Client, api.Ping.At(n.Name), none)
			return err != nil
		})
	})
	f.ask(root, question{Mark: f.mark(), Calm: true})
	// Work that has yet to arrive looks like loss, so only what stays wrong counts.
	var violations []string
	dwindle(f.backlog)
	dwindle(func() int {
		h = f.gather()
		violations = check(h)
		return len(violations)
	})
	if len(violations) > 0 {
		f.t.Errorf("%d violations:\n%s", len(violations), strings.Join(violations, "\n"))
	}
	return h
}

// dwindle waits for a count to reach zero, for as long as it keeps falling. It
// leaves it to the checker to say what is amiss.
func dwindle(count func() int) {
	least, since := count(), time.Now()
	for pause := retryPause; least > 0 && time.Since(since) < testkit.Patience; pause = min(2*pause, 2*time.Second) {
		time.Sleep(pause)
		if n := count(); n < least {
			least, since = n, time.Now()
		}
	}
}

// alarming finds a crash that a restart would hide, an error that no fault
// explains, and a room that halted.
var alarming = regexp.MustCompile(`(?m)^(panic:|fatal error:|.*"level":"ERROR"|.*level=ERROR|.*two different facts).*`)

func (w *world) checkLogs() {
	for _, p := range w.cluster.Processes() {
		log, err := os.ReadFile(p.Home.Log())
		testkit.Must(w.t, err)
		for _, line := range alarming.FindAll(log, 5) {
			w.t.Errorf("%s logged: %s", p.Name, line)
		}
	}
}

// report says how much the run has shown, and keeps its history under -artifacts.
func (f *nemesis) report(h history) {
	var acked, uncertain, answered int
	for _, m := range h.Messages {
		if m.acked() {
			acked++
		}
	}
	for _, n := range h.Nodes {
		for _, receipts := range n.Receipts {
			if slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State == mailbox.Failed }) {
				uncertain++
			}
		}
		for _, r := range n.Rounds {
			if r.State == corpus.StateSatisfied {
				answered++
			}
		}
	}
	f.t.Logf("%d kills, %d more during a start, %d partitions", f.kills, f.killsAtStart, f.partitions)
	f.t.Logf("%d messages (%d acknowledged, %d uncertain), %d rounds (%d answered), %d directory facts, %d moves, %d model calls",
		len(h.Messages), acked, uncertain, len(h.Questions), answered, len(h.Topics)+len(h.Repricings), len(h.Moves), len(h.Calls))
	saved, err := json.Marshal(h)
	testkit.Must(f.t, err)
	testkit.Must(f.t, os.WriteFile(filepath.Join(f.t.ArtifactDir(), "history.json"), saved, 0o600))
}
