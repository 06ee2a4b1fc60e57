//go:build hardening

package chaos_test

import (
	"os"
	"path/filepath"
	"slices"

	"filippo.io/age"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/ops/backup"
	"moot/node/round"
)

// saved is a node's latest backup. It may be restored more than once.
type saved struct {
	path  string
	key   backup.Key
	begun tick
	kept  state
}

// backUp saves a node amid its work.
func (f *nemesis) backUp() {
	fit := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !f.fit(name) })
	if len(fit) == 0 {
		return
	}
	n := f.owner(pick(f.random, fit))
	identity, err := age.GenerateX25519Identity() // a passphrase would cost a second, and 256 MiB
	testkit.Must(f.t, err)
	s := saved{filepath.Join(f.t.TempDir(), "backup"), backup.Key{Lock: identity.Recipient(), Unlock: identity}, f.now(), f.survey(n.Node)}
	_, err = backup.Save(testkit.Context(f.t), n.Home, n.Client.Dump, s.path, s.key, attestation.SystemClock)
	testkit.Must(f.t, err)
	f.backups[n.Name] = s
}

// aimAtHome returns a kill that loses a node's home too, or nil if that cannot be done now. The others
// must be able to say what they hold, and the last restore must have ended.
func (f *nemesis) aimAtHome() (strike func()) {
	candidates := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return f.backups[name].path == "" || f.victim(name).dead || !f.owner(name).isFunded() ||
			slices.ContainsFunc(without(names, name), func(other string) bool { return !f.fit(other) })
	})
	if len(candidates) == 0 {
		return nil
	}
	n := f.owner(pick(f.random, candidates))
	return func() { f.restore(n) }
}

func (f *nemesis) restore(lost owner) {
	v, from := f.victim(lost.Name), f.backups[lost.Name]
	f.kill(v)
	lost.end()
	r := restore{op: op{lost.Name, 0, never}, Backup: from.begun, Kept: from.kept}
	for _, other := range without(names, lost.Name) {
		r.Others = append(r.Others, f.survey(f.owner(other).Node))
	}
	f.replaceHome(lost.Node, from)
	r.Start = f.now()
	n := f.beginLife(lost.Node)
	var at int
	f.record(func(h *history) { at, h.Restores = len(h.Restores), append(h.Restores, r) })
	f.later(0, func() { f.revive(v) })
	f.traffic.Go(func() {
		defer close(n.funded)
		renewal := f.try(n, true, func() error { // refused until the node has recovered
			_, err := api.Call(n.ctx, n.Client, api.RenewBudgets, agent.Renewal{Peers: true})
			return err
		})
		f.record(func(h *history) { h.Restores[at].End = renewal.End })
	})
}

// replaceHome keeps only the log, which is checked at the end.
func (w *world) replaceHome(n *cluster.Node, from saved) {
	entries, err := os.ReadDir(string(n.Home))
	testkit.Must(w.t, err)
	for _, e := range entries {
		if path := n.Home.Path(e.Name()); path != n.Home.Log() {
			testkit.Must(w.t, os.RemoveAll(path))
		}
	}
	file, err := os.Open(from.path)
	testkit.Must(w.t, err)
	defer file.Close()
	_, err = backup.Restore(testkit.Context(w.t), n.Home, file, from.key)
	testkit.Must(w.t, err)
}

// cancelIfForgotten cancels a round that awaits the turn of a node which was restored since the question.
func (w *world) cancelIfForgotten(n *cluster.Node, open round.Summary) {
	v := clustertest.Call(w.t, n, api.GetRound.At(string(open.Query)), none)
	var forgotten bool
	w.record(func(h *history) {
		forgotten = slices.ContainsFunc(v.Turns, func(t round.TurnView) bool {
			return t.Digest == "" && t.Standing != round.TurnMissed && slices.ContainsFunc(h.Restores, func(r restore) bool {
				return t.Speaker == workerOf(r.Node) && h.question(mark(v.Question)).Start < r.Start
			})
		})
	})
	if forgotten {
		_, _ = api.Call(w.t.Context(), n.Client, api.CancelRound.At(string(open.Query)), none) // it may have ended just now
	}
}
