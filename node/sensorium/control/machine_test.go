package control

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/sensorium/record"
)

var dawn = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func person(i int) caller { return caller{who: attestation.ParticipantID(fmt.Sprint("p", i))} }

// Random steps, with old claims and fences replayed among them.
func TestMachineProperties(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(12) {
		r := rand.New(rand.NewPCG(seed, 83))
		var m machine
		now, claims, fences := dawn, []claim{{id: "none"}}, []fence{{}}
		admitted, seated := map[fence]uint64{}, map[record.ClaimID]bool{}
		for step := range 300 {
			must := func(ok bool, rule string) {
				t.Helper()
				if !ok {
					t.Fatalf("seed %d, step %d: %s", seed, step, rule)
				}
			}
			before, queue, handoff := m, slices.Clone(m.queue), record.ClaimID("")
			f := fences[max(0, len(fences)-1-r.IntN(2)*r.IntN(4))]
			old := claims[max(0, len(claims)-1-r.IntN(8))]
			switch r.IntN(16) {
			case 0, 1, 2, 3, 4, 5:
				c := claim{id: record.ClaimID(fmt.Sprint(step)), by: person(r.IntN(30)), length: time.Duration(1+r.IntN(90)) * time.Second, handoff: r.IntN(2) == 0}
				var err error
				if m, err = m.claim(c, time.Duration(1+r.IntN(900))*time.Second, now); err == nil {
					claims = append(claims, c)
				}
			case 6:
				if old.length > 0 {
					m, _ = m.claim(old, time.Minute, now)
				}
			case 7:
				m = m.cancel(old.by, old.id, now)
			case 8:
				m, _ = m.renew(f, time.Hour, now)
				must(m.epoch == before.epoch && !m.holder.expires.Before(before.holder.expires), "a renewal keeps the epoch and never shortens")
			case 9:
				m, _ = m.release(f, "", now)
			case 10:
				handoff = old.id
				m, _ = m.release(f, handoff, now)
			case 11, 12, 13:
				sequence := max(admitted[f]+r.Uint64N(4), 1) - 1
				var err error
				m, err = m.advance(f, sequence, now)
				holds := before.held() && f == before.holder.fence() && now.Before(before.holder.expires)
				must((err == nil) == (holds && sequence > admitted[f]), "exactly the holder's rising sequence is admitted")
				if err == nil {
					admitted[f] = sequence
					seen["input"]++
				}
			case 14:
				now = now.Add(time.Duration(r.IntN(30_000)) * time.Millisecond)
				m = m.at(now)
				must(m.due().IsZero() || m.due().After(now), "nothing is left due")
			case 15:
				if r.IntN(8) == 0 {
					m = m.preempt(now)
					must(!m.held(), "nobody holds after the owner's keystroke")
					seen["preemption"]++
				}
			}
			must(slices.Equal(before.queue, queue), "a step leaves its input alone")
			must(len(m.queue) <= maxQueue && len(m.ended) <= maxEnded, "bounded")
			if len(m.queue) == maxQueue {
				seen["full queue"]++
			}
			callers := map[caller]bool{}
			for _, c := range m.live() {
				must(!callers[c.by], "one claim per caller")
				callers[c.by] = true
			}
			must(!m.held() || !m.holder.expires.After(now.Add(maxLease)), "a lease is bounded")
			if !m.held() || m.holder.fence() == before.holder.fence() {
				must(m.epoch == before.epoch, "only a tenure raises the epoch")
				continue
			}
			must(m.holder.epoch == before.epoch+1, "a tenure raises the epoch")
			must(!seated[m.holder.id], "a claim is seated once")
			must(!now.Before(m.owner), "nobody is seated while the owner types")
			seated[m.holder.id], fences = true, append(fences, m.holder.fence())
			place := slices.IndexFunc(queue, func(c claim) bool { return c.id == m.holder.id })
			if place > 0 && m.holder.id == handoff && m.holder.handoff {
				seen["handoff"]++
				continue
			}
			for _, ahead := range queue[:max(place, 0)] {
				_, position, _ := m.find(ahead.by, ahead.id)
				must(position == 0, "first come, first served")
			}
		}
	}
	for _, what := range []string{"input", "preemption", "handoff", "full queue"} {
		if seen[what] == 0 {
			t.Errorf("no run reached a %s", what)
		}
	}
}

func TestRenewalsEndAtTheTotalHold(t *testing.T) {
	m, err := machine{}.claim(claim{id: "a", by: person(1), length: maxLease}, time.Second, dawn)
	now := dawn
	for f := m.holder.fence(); err == nil && now.Before(dawn.Add(2*maxHold)); {
		now = now.Add(maxLease / 2)
		m, err = m.renew(f, maxLease, now)
	}
	if !errors.Is(err, ErrExpired) || !now.Equal(dawn.Add(maxHold)) {
		t.Fatalf("after %v: %v", now.Sub(dawn), err)
	}
}

func TestPreemptedClaimsDoNotComeBack(t *testing.T) {
	first := claim{id: "a", by: person(1), length: maxLease}
	m, err := machine{}.claim(first, time.Minute, dawn)
	testkit.Must(t, err)
	m, err = m.claim(claim{id: "b", by: person(2), length: maxLease}, time.Minute, dawn)
	testkit.Must(t, err)
	m = m.preempt(dawn).preempt(dawn.Add(ownerBar - 1))
	again := claim{id: "c", by: first.by, length: maxLease}
	if _, err := m.claim(again, time.Minute, dawn.Add(ownerBar)); !errors.Is(err, ErrPreempted) {
		t.Fatalf("a claim while the owner types on: %v", err)
	}
	later := dawn.Add(2 * ownerBar)
	if m, _ = m.claim(first, time.Minute, later); m.held() {
		t.Fatalf("%s holds without having asked again", m.holder.id)
	}
	if m, _ = m.claim(again, time.Minute, later); m.holder.id != "c" {
		t.Fatal("a new claim is not seated")
	}
}
