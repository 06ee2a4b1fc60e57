//go:build hardening

package chaos_test

import (
	"context"
	"slices"
	"time"

	"moot/acceptance/cluster"
	"moot/attestation"
	"moot/catalog"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/permit/approval"
)

// An owner works with a node until its home is lost. Nothing is repeated on the
// restored one, which has forgotten the keys that make a repeat harmless.
type owner struct {
	*cluster.Node
	ctx    context.Context
	end    context.CancelFunc
	funded chan struct{} // closed once its agents may spend
}

func (o owner) isFunded() bool {
	select {
	case <-o.funded:
		return true
	default:
		return false
	}
}

func (w *world) beginLife(n *cluster.Node) owner {
	o := owner{Node: n, funded: make(chan struct{})}
	o.ctx, o.end = context.WithCancel(w.ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.owners[n.Name] = o
	return o
}

func (w *world) owner(name string) owner {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.owners[name]
}

func (w *world) anyOwner() owner { return w.owner(pick(w.random, names)) }

// await returns once something holds, or the run has given up.
func (w *world) await(holds func() bool) bool {
	for w.ctx.Err() == nil {
		if holds() {
			return true
		}
		time.Sleep(retryPause)
	}
	return false
}

// attend approves whatever comes to an inbox.
func (w *world) attend(name string) {
	for ; w.ctx.Err() == nil; time.Sleep(retryPause) {
		n := w.owner(name)
		inbox, _ := api.Call(n.ctx, n.Client, api.GetInbox, none) // the node may be down
		for _, item := range inbox.Items {
			if w.try(n, false, func() error {
				_, err := api.Call(n.ctx, n.Client, api.Approve.At(string(item.ID)), none)
				return err
			}, approval.ErrUnknown, attestation.ErrChange).acked() {
				w.record(func(h *history) { h.Approvals = append(h.Approvals, item.Kind) })
			}
		}
	}
}

// A chore is what a keeper does. Keepers that act without hearing of each other may undo each
// other's work, so a chore begins only when the last one is shown by all whom it concerns.
type chore struct {
	by        string
	do        func(owner) error
	overtaken []error
	concerned []string
	shows     func(owner) bool
	done      func(*history, op)
}

func (w *world) assign(c chore) {
	last, this := w.lastChore, make(chan struct{})
	w.lastChore = this
	w.traffic.Go(func() {
		defer close(this)
		if last != nil {
			<-last
		}
		o := op{Node: c.by, Start: w.now(), End: never}
		for ; w.ctx.Err() == nil && !o.acked(); time.Sleep(retryPause) {
			// It is done again only after a restore, which may have taken it from the one node that had it.
			n, restores := w.owner(c.by), w.restores()
			w.try(n, true, func() error { return c.do(n) }, c.overtaken...)
			w.await(func() bool {
				if !slices.ContainsFunc(c.concerned, func(name string) bool { return !c.shows(w.owner(name)) }) {
					o.End = w.now()
				}
				return o.acked() || n.ctx.Err() != nil || w.restores() != restores
			})
		}
		w.record(func(h *history) { c.done(h, o) })
	})
}

func (w *world) restores() (count int) {
	w.record(func(h *history) { count = len(h.Restores) })
	return count
}

// changeKeepers adds or removes one. It leans to three, since only those need approvals.
func (w *world) changeKeepers() {
	if w.changes++; w.changes > attestation.MaxChanges {
		return
	}
	before, by := w.keepers, pick(w.random, w.keepers)
	adds := len(before) == 1 || len(before) == 2 && (w.changes == 2 || w.random.IntN(3) > 0)
	name := pick(w.random, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return slices.Contains(before, name) == adds }))
	after, concerned := without(before, name), before
	if adds {
		after = slices.Sorted(slices.Values(append(after, name)))
		concerned = after
	}
	w.keepers = after
	w.assign(chore{
		by: by, concerned: concerned, overtaken: []error{attestation.ErrChange, federation.ErrNotRoot},
		do: func(n owner) (err error) {
			if adds {
				_, err = api.Call(n.ctx, n.Client, api.AddKeeper, api.MemberName{Name: name})
			} else {
				_, err = api.Call(n.ctx, n.Client, api.RemoveKeeper.At(name), none)
			}
			return err
		},
		shows: func(n owner) bool {
			keeping, _ := api.Call(n.ctx, n.Client, api.ListKeepers, none) // the node may be down
			return slices.Equal(keeping.Keepers, after)
		},
		done: func(h *history, o op) { h.KeeperChanges = append(h.KeeperChanges, keeperChange{o, adds, after}) },
	})
}

func (w *world) addTopic(m mark) {
	term := catalog.Term("topic" + m)
	w.assign(chore{
		by: pick(w.random, w.keepers), concerned: names, overtaken: []error{catalog.ErrTopicExists},
		do: func(n owner) error {
			_, err := api.Call(n.ctx, n.Client, api.AddTopic, catalog.NewTopic{Term: term})
			return err
		},
		shows: func(n owner) bool {
			list, _ := api.Call(n.ctx, n.Client, api.ListTopics, none) // the node may be down
			for _, t := range list.Topics {
				if t.Term == term {
					return true
				}
			}
			return false
		},
		done: func(h *history, o op) { h.Topics = append(h.Topics, topic{o, string(term)}) },
	})
}
