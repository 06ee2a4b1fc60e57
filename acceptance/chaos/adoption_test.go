//go:build hardening

package chaos_test

import (
	"math"
	"slices"
	"time"

	"moot/acceptance/cluster/clustertest"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

// adoptionTime is how long a host's return is put off for an adopter, which may itself be down.
const adoptionTime = 5 * time.Second

// aimAtHost returns the kill of a room's host, upon which another node adopts the room, or nil
// if that cannot be done now. The host returns some steps later.
func (f *nemesis) aimAtHost() (strike func()) {
	first := f.random.IntN(9)
	for i := first; i < first+9; i++ {
		name, room := names[i%3], names[i/3%3]
		if !f.fit(name) || f.disputed(room) {
			continue
		}
		n := f.owner(name)
		before := clustertest.Call(f.t, n.Node, api.GetRoom.At(room), none)
		host := f.victim(before.Host)
		if before.Host == name || host.dead {
			continue
		}
		return func() {
			f.kill(host)
			tried := f.adopt(n, adoption{op: op{name, f.now(), never}, Room: room, From: before.Last, Until: math.MaxUint64, Settled: never})
			f.later(pick(f.random, []int{0, 1, 1, 2, 4}), func() {
				select {
				case <-tried:
				case <-time.After(adoptionTime):
				}
				f.revive(host)
			})
		}
	}
	return nil
}

// disputed reports whether a room's last adoption has yet to be settled.
func (w *world) disputed(room string) (open bool) {
	w.record(func(h *history) {
		open = slices.ContainsFunc(h.Adoptions, func(a adoption) bool { return a.Room == room && a.Settled == never })
	})
	return open
}

// adopt starts an adoption, and watches until it is settled. The channel is closed when the command has ended.
func (w *world) adopt(n owner, a adoption) <-chan struct{} {
	var at int
	w.record(func(h *history) { at, h.Adoptions = len(h.Adoptions), append(h.Adoptions, a) })
	tried := make(chan struct{})
	w.traffic.Go(func() {
		a.End = w.try(n, true, func() error {
			room, err := api.Call(n.ctx, n.Client, api.AdoptRoom.At(a.Room), none)
			if err == nil && room.Host == n.Name {
				a.Until = room.Last
			}
			return err
		}, mailbox.ErrHostAnswers, mailbox.ErrAdopted).End
		close(tried)
		if w.await(func() bool { return w.united(a.Room) }) {
			a.Settled = w.now()
		}
		w.record(func(h *history) { h.Adoptions[at] = a })
	})
	return tried
}

// united reports whether all nodes follow one host of a room, in one term.
func (w *world) united(room string) bool {
	var channels []string
	for _, name := range names {
		n := w.owner(name)
		shown, err := api.Call(n.ctx, n.Client, api.GetRoom.At(room), none)
		if err != nil || shown.Channel == "" {
			return false
		}
		channels = append(channels, string(shown.Channel))
	}
	return len(slices.Compact(channels)) == 1
}
