//go:build simulation

package sim

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"
	_ "unsafe" // for go:linkname
)

var (
	seeds = flag.Uint64("seeds", 30, "how many seeds to run")
	first = flag.Uint64("first", 1, "the first seed")
	show  = flag.Bool("history", false, "print each seed's history")
)

// simulation is the state of the pinned runtime; see run/pins.go.
//
//go:linkname simulation runtime.simulation
var simulation struct{ seed, draws uint64 }

func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(1)
	// A collection reorders goroutines, so there is one only between seeds, or
	// when a seed has run away.
	debug.SetGCPercent(-1)
	debug.SetMemoryLimit(2 << 30)
	// A panic's traceback then names the command that replays it.
	check(os.Setenv("GODEBUG", "tracebacklabels=1"))
	os.Exit(m.Run())
}

func replay(seed uint64) string { return fmt.Sprintf("make simulate SEED=%d", seed) }

// inBubble runs fn in virtual time, with all randomness drawn from seed.
func inBubble(t *testing.T, seed uint64, fn func(*testing.T)) {
	runtime.GC()
	cryptotest.SetGlobalRandom(t, seed)
	hung := time.AfterFunc(5*time.Minute, func() { panic("time stands still; replay with: " + replay(seed)) })
	defer hung.Stop()
	pprof.Do(context.Background(), pprof.Labels("replay", replay(seed)), func(context.Context) {
		synctest.Test(t, func(t *testing.T) {
			simulation.seed, simulation.draws = rand.NewPCG(seed, 1).Uint64(), 0
			fn(t)
			if simulation.draws == 0 {
				t.Fatal("the Go runtime is not pinned; use `make simulate`")
			}
		})
	})
}

// A scenario is what the owners do in a seed, and where they start.
type scenario struct {
	from *template
	play func(*world)
}

// scenarios returns those that the seeds take in turn. The first seeds show each kind, and the dear ones are few.
func scenarios(t *testing.T) []scenario {
	from := makeTemplates(t)
	rounds, mail, restore := scenario{from.offers, (*world).playRounds}, scenario{from.room, (*world).playMail}, scenario{from.room, (*world).playRestore}
	succession, removal := scenario{from.room, (*world).playSuccession}, scenario{from.threeKeepers, (*world).playRemoval}
	return []scenario{
		mail, rounds, removal, succession, restore, {from.twoKeepers, (*world).playRivals}, mail, rounds, mail, rounds,
		mail, rounds, removal, succession, restore, {from.largerRoom, (*world).playSuccession}, mail, rounds, mail, rounds,
	}
}

func simulate(t *testing.T, seed uint64, all []scenario) (h history) {
	s := all[seed%uint64(len(all))]
	inBubble(t, seed, func(t *testing.T) {
		w := newWorld(t, seed, s.from)
		// The bubble begins at midnight, as the templates' did. Some seeds run into the next.
		time.Sleep(pick(w, time.Hour, time.Hour, 24*time.Hour-busy/2))
		if w.keeping() && w.oneIn(4) {
			time.Sleep(pick(w, pastDue, pastExpiry))
		}
		if w.oneIn(2) {
			for _, name := range w.nodes {
				w.machines[name].skew = w.between(-55*time.Second, 55*time.Second).Truncate(time.Millisecond)
				w.history = append(w.history, event{node: name, kind: fault, subject: "skew", value: w.machines[name].skew.String()})
			}
		}
		w.start()
		defer w.stop()
		s.play(w)
		w.suffer()
		if w.settle() && w.keeping() && w.oneIn(6) {
			w.skipAhead()
			w.settle()
		}
		w.recordEnd()
		w.record("", drew, "", "", int64(simulation.draws))
		h = slices.Clip(w.history)
	})
	return h
}

// enough is how many seeds must between them reach every milestone.
const enough = 300

func TestSeeds(t *testing.T) {
	all := scenarios(t)
	reached := make([]int, len(milestones))
	var events int
	var simulated time.Duration
	for seed := *first; seed < *first+*seeds; seed++ {
		h := simulate(t, seed, all)
		if *show {
			fmt.Print(h)
		}
		for _, invariant := range invariants {
			if err := invariant.check(h); err != nil {
				t.Errorf("seed %d violates %q: %v; replay with: %s", seed, invariant.name, err, replay(seed))
			}
		}
		for i, m := range milestones {
			if m.reached(h) {
				reached[i]++
			}
		}
		events, simulated = events+len(h), simulated+h[len(h)-1].at
	}
	t.Logf("%d seeds from %d: %d events in %s of virtual time", *seeds, *first, events, simulated.Round(time.Second))
	for i, m := range milestones {
		if *seeds >= enough {
			t.Logf("%6d seeds in which %s", reached[i], m.name)
			if reached[i] == 0 {
				t.Errorf("there is no seed in which %s", m.name)
			}
		}
	}
}

// The second run has a process of its own, and no seeds before it.
func TestASeedReplaysExactly(t *testing.T) {
	all := scenarios(t)
	count := min(max(6, *seeds/100), *seeds, 100)
	for seed := *first + count - 1; seed+1 > *first; seed-- {
		here := simulate(t, seed, all).String()
		there, _ := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestSeeds$", "-history", "-seeds=1", fmt.Sprint("-first=", seed)).Output() // a violation is for TestSeeds to report
		lines := strings.Split(string(there), "\n")
		for i, line := range strings.Split(strings.TrimSuffix(here, "\n"), "\n") {
			if i >= len(lines) || lines[i] != line {
				t.Fatalf("seed %d parts ways with itself at event %d:\n%s\n%s", seed, i, line, lines[min(i, len(lines)-1)])
			}
		}
	}
}
