//go:build hardening

package chaos_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"moot/acceptance/cluster"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
)

// A victim is a node or a relay.
type victim struct {
	*cluster.Process
	restart func(context.Context) error

	dead, frozen bool
	kills        int
}

// A nemesis makes the faults. The pauses in it are the random moments, and no
// outcome depends on their length.
type nemesis struct {
	*world
	random  *rand.Rand // apart from the traffic's, since its draws depend on who hosts a room
	victims []*victim  // the nodes first
	backups map[string]saved
	step    int
	repairs []repair

	adoptionDue, restoreDue         bool
	kills, killsAtStart, partitions int
}

type repair struct {
	step int
	do   func()
}

func newNemesis(w *world, random *rand.Rand) *nemesis {
	f := &nemesis{world: w, random: random, backups: map[string]saved{}}
	for _, n := range w.nodes {
		f.victims = append(f.victims, &victim{Process: n.Process, restart: n.Restart})
	}
	for _, r := range w.relays {
		f.victims = append(f.victims, &victim{Process: r.Process, restart: r.Restart})
	}
	return f
}

// rage alternates work and faults until it has made so many kills, and then repairs all.
func (f *nemesis) rage(kills int) {
	for ; f.kills < kills && !f.t.Failed(); f.step++ {
		if f.step%4 == 1 {
			f.partition()
		}
		strike := f.aim()
		f.reshuffle(f.step)
		f.burst()
		if f.step%4 == 0 {
			f.backUp()
		}
		f.awaitMoment()
		strike()
		f.repair(f.step)
		time.Sleep(f.upTo(time.Second))
	}
	for ; len(f.repairs) > 0; f.step++ {
		f.repair(f.step)
	}
}

func (f *nemesis) upTo(d time.Duration) time.Duration {
	return time.Duration(f.random.Int64N(int64(d)))
}

// awaitMoment returns amid the burst's work, however fast the machine is: a
// little after one of its acknowledgements or model calls.
func (f *nemesis) awaitMoment() {
	events, jitter, idle := f.random.IntN(14), f.upTo(20*time.Millisecond), time.After(400*time.Millisecond)
	defer time.Sleep(jitter)
	for range events {
		select {
		case <-f.stirred:
		case <-idle:
			return
		}
	}
}

func (f *nemesis) later(steps int, do func()) {
	f.repairs = append(f.repairs, repair{f.step + steps, do})
}

func (f *nemesis) repair(step int) {
	f.repairs = slices.DeleteFunc(f.repairs, func(r repair) bool {
		if r.step <= step {
			r.do()
		}
		return r.step <= step
	})
}

func (f *nemesis) living() []*victim {
	return slices.DeleteFunc(slices.Clone(f.victims), func(v *victim) bool { return v.dead })
}

// aim returns the step's kill. A restore or an adoption stays due until the nodes that it needs are up.
func (f *nemesis) aim() (strike func()) {
	f.restoreDue = f.restoreDue || f.step%11 == 3
	f.adoptionDue = f.adoptionDue || f.step%7 == 4
	if f.restoreDue {
		if strike = f.aimAtHome(); strike != nil {
			f.restoreDue = false
			return strike
		}
	}
	if f.adoptionDue {
		if strike = f.aimAtHost(); strike != nil {
			f.adoptionDue = false
			return strike
		}
	}
	return func() { // most victims stay dead for a moment, and some across the next kills
		v := pick(f.random, f.living())
		f.kill(v)
		f.later(pick(f.random, []int{0, 0, 0, 0, 0, 0, 1, 2}), func() { f.revive(v) })
	}
}

func (f *nemesis) kill(v *victim) {
	v.Kill()
	v.dead, v.frozen = true, false
	v.kills++
	f.kills++
}

// killAtStart kills a process while it opens its store or resumes its work.
func (f *nemesis) killAtStart(v *victim) {
	ctx, cancel := context.WithTimeout(f.ctx, f.upTo(150*time.Millisecond))
	defer cancel()
	if err := v.restart(ctx); err != nil && ctx.Err() == nil && !portTaken(err) {
		f.t.Fatalf("%s does not start after a kill: %v", v.Name, err)
	}
	<-ctx.Done()
	v.Kill()
	v.kills++
	f.killsAtStart++
}

// revive requires a process to start at the first try, also if its last start was cut short.
func (f *nemesis) revive(v *victim) {
	if f.random.IntN(5) == 0 {
		f.killAtStart(v)
	}
	testkit.Eventually(f.t, v.Name+"'s port", func() bool {
		err := v.restart(testkit.Context(f.t))
		if err != nil && !portTaken(err) {
			f.t.Fatalf("%s does not start after a kill: %v", v.Name, err)
		}
		return err == nil
	})
	v.dead = false
}

// portTaken reports that the kernel has lent a dead process's port to another socket.
func portTaken(err error) bool {
	r, ok := errors.AsType[*refusal.Refusal](err)
	return ok && r.Code == "port-busy"
}

// partition freezes a process, or parts a node from one relay or from all.
// Most heal soon, and some outlast the peer link's and the rooms' patience.
func (f *nemesis) partition() {
	f.partitions++
	steps := pick(f.random, []int{0, 1, 1, 2, 2, 3, 3, 5, 5, 8, 8, 25})
	if f.network == nil || f.random.IntN(3) == 0 {
		f.freeze(pick(f.random, f.living()), steps)
		return
	}
	node, relays, how := pick(f.random, f.nodes), f.relays, pick(f.random, []condition{cut, stalled})
	if f.random.IntN(2) == 0 {
		relays = []*cluster.Relay{pick(f.random, relays)}
	}
	for _, r := range relays {
		w := wire{node.Name, r.Name}
		f.network.set(w, how)
		f.later(steps, func() { f.network.set(w, whole) })
	}
}

func (f *nemesis) freeze(v *victim, steps int) {
	testkit.Must(f.t, v.Freeze())
	v.frozen = true
	f.later(steps, func() {
		if v.frozen {
			testkit.Must(f.t, v.Thaw())
			v.frozen = false
		}
	})
}

func (f *nemesis) victim(node string) *victim { return f.victims[slices.Index(names, node)] }

// fit reports whether a node answers its owner, and has recovered from its last restore.
func (f *nemesis) fit(node string) bool {
	return !f.victim(node).dead && !f.victim(node).frozen && f.owner(node).isFunded()
}
