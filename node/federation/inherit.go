package federation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/seeddir"
)

// keepRecords does what falls to a keeper when the root changes, or members or topics clash.
func (f *Federation) keepRecords(ctx context.Context) error {
	if f.AwaitRecovery(ctx) != nil {
		return nil // ctx has ended
	}
	keep := func(what string, job func() error, topics ...wake.Topic) {
		wake.Retry{What: what, Hub: f.db.Hub, First: store.Recheck, Limit: time.Minute, Topics: topics}.Keep(ctx, job)
	}
	var beside sync.WaitGroup
	beside.Go(func() {
		keep("give each member a name of its own", f.renameNamesakes, seeddir.RootTopic, seeddir.MemberTopic)
	})
	beside.Go(func() {
		keep("keep the topics that were added here", func() error { return refusal.UnlessFinal(f.db.Update(f.Catalog.KeepAdded)) }, catalog.TaxonomyTopic)
	})
	keep("follow a change of keepers", func() error {
		return errors.Join(f.db.Update(f.reviewChange), f.inherit(ctx))
	}, seeddir.RootTopic, seeddir.HandoverTopic)
	beside.Wait()
	return nil
}

// inherit signs anew what this keeper has vouched for. It begins before the removal
// is complete, so that members have their next passports when the old ones end.
// It passes over a record that has been overtaken, or whose member has left.
func (f *Federation) inherit(ctx context.Context) error {
	var nodes []attestation.NodeID
	var bans []attestation.Revocation
	var removal attestation.Digest
	if err := f.db.View(func(tx *store.Tx) (err error) {
		if keeper, err := f.keeps(tx); !keeper {
			return err
		}
		if removal, err = f.Directory.Settling(tx); err == nil {
			nodes, bans, err = f.Directory.Inheritance(tx)
		}
		return err
	}); err != nil {
		return err
	}
	var err error
	for _, ban := range bans {
		err = cmp.Or(err, f.db.Update(func(tx *store.Tx) error {
			revocation, err := f.signBan(tx, ban.Node, ban.Passport)
			if err == nil {
				_, err = f.Directory.Publish(tx, seeddir.Pack(revocation))
			}
			return refusal.UnlessFinal(err)
		}))
	}
	for _, node := range nodes {
		err = cmp.Or(err, f.db.Update(func(tx *store.Tx) error { return refusal.UnlessFinal(f.inheritPassport(tx, node)) }))
	}
	if err != nil || removal == "" {
		return err
	}
	return f.Directory.Settle(ctx, removal)
}

func (f *Federation) inheritPassport(tx *store.Tx, node attestation.NodeID) error {
	inherited, errInherited := f.Directory.InheritsPassport(tx, node)
	held, _, err := f.Directory.Passport(tx, node, attestation.CapabilityMember)
	if err := cmp.Or(errInherited, err); err != nil || !inherited {
		return err
	}
	return f.reissue(tx, held.Value)
}

// reissue signs a passport anew for the same days. Its serial is only one higher,
// so that a keeper that was asleep cannot undo a renewal.
func (f *Federation) reissue(tx *store.Tx, p attestation.Passport) error {
	p.Scope.Serial = min(p.Scope.Serial, seeddir.NextVersion(0, f.opts.Now().Add(attestation.PassportLifetime))) + 1
	return f.signPassports(tx, p)
}

// renameNamesakes gives a member whose name another had first one that every keeper would.
func (f *Federation) renameNamesakes() error {
	losers, err := store.Read(f.db, func(tx *store.Tx) ([]seeddir.Member, error) {
		chain, err := f.Directory.Chain(tx)
		if keeper, _ := f.keeps(tx); !keeper || len(chain.Value.Roots) == 1 {
			return nil, err
		}
		return f.Directory.Namesakes(tx)
	})
	for _, loser := range losers {
		err = errors.Join(err, f.db.Update(func(tx *store.Tx) error {
			held, _, errHeld := f.Directory.Passport(tx, loser.Node, attestation.CapabilityMember)
			custody, err := f.Directory.Custody(tx, f.Directory.PassportRef(loser.Node, attestation.CapabilityMember))
			p := held.Value
			if err := cmp.Or(errHeld, err); err != nil || custody.Orphan || p.Scope.Name != loser.Name {
				return err
			}
			key, _ := attestation.PublicKey(p.Node) // a passport's shape has been checked
			p.Scope.Asked, p.Scope.Name = p.Scope.Name, fmt.Sprintf("%.25s-%.3x", p.Scope.Name, []byte(key))
			tx.OnCommit(func() { f.opts.Log.Warn("two members had one name", "name", p.Scope.Asked, "later", p.Scope.Name) })
			return refusal.UnlessFinal(f.reissue(tx, p))
		}))
	}
	return err
}
