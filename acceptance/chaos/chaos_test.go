//go:build hardening

package chaos_test

import (
	"cmp"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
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
			w := newWorld(t, rand.New(rand.NewPCG(uint64(seed), uint64(i))))
			layout.start(w)
			f := newNemesis(w, rand.New(rand.NewPCG(uint64(seed), uint64(i)+2)))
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
	// Work that was held up may be done one piece after another, so it has twice the time.
	overdue := time.AfterFunc(2*testkit.Patience, f.giveUp)
	if f.traffic.Wait(); overdue.Stop() {
		f.workCalmly()
	} else {
		f.t.Error("the owners' work did not end once the faults had")
	}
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

// workCalmly does what no fault can be blamed for any more.
func (w *world) workCalmly() {
	// A room that had halted on some node would not follow this move there.
	for _, name := range names {
		testkit.Eventually(w.t, "a last move of room "+name, func() bool { return w.move(w.owner(name)) })
	}
	founder := w.owner(names[0])
	for _, name := range names[1:] {
		testkit.Eventually(w.t, "the founder to reach "+name, func() bool {
			_, err := api.Call(founder.ctx, founder.Client, api.Ping.At(name), none)
			return err == nil
		})
	}
	for _, method := range methods {
		w.ask(founder, question{Mark: w.mark(), Method: method, Calm: true})
	}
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

// longRun is the number of kills in one layout from which every kind of event must have happened.
const longRun = 150

// report says how much the run has shown, and keeps its history under -artifacts.
func (f *nemesis) report(h history) {
	f.t.Logf("%d kills, %d more during a start, %d partitions", f.kills, f.killsAtStart, f.partitions)
	for _, line := range tally(h) {
		f.t.Log(line)
	}
	if missed := missing(h); f.kills >= longRun && len(missed) > 0 {
		f.t.Errorf("the run had no %s", strings.Join(missed, ", and no "))
	}
	saved, err := json.Marshal(h)
	testkit.Must(f.t, err)
	testkit.Must(f.t, os.WriteFile(filepath.Join(f.t.ArtifactDir(), "history.json"), saved, 0o600))
}
