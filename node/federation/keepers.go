package federation

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/seeddir"
)

// ErrNotRoot refuses on a member what only a keeper does.
var ErrNotRoot = refusal.New(refusal.Federation, refusal.Denied, "not-root",
	"only a keeper of the federation does that", "run the command on one that `moot keeper list` names")

// ProposalTopic is announced when a change of keepers is proposed, signed or ends.
const ProposalTopic wake.Topic = "federation-proposal"

// Keeping says who the keepers are.
type Keeping struct {
	Keepers   []string  `json:"keepers"`
	Threshold int       `json:"threshold" doc:"How many of them a change of keepers takes."`
	Pending   []Pending `json:"pending" doc:"Changes that wait for approval. Only keepers hear of them."`
	Conflicts []string  `json:"conflicts" doc:"What keepers did without hearing of each other, and how it was settled."`
}

// Pending is a change that too few keepers have signed.
type Pending struct {
	Kind     attestation.ChangeKind `json:"change" enum:"add,remove,directory"`
	Name     string                 `json:"name"`
	Summary  string                 `json:"summary"`
	Approved []string               `json:"approved"`
	Waiting  []string               `json:"waiting"`
}

// Keeping reports on the keepers. It contacts nobody.
func (f *Federation) Keeping() (Keeping, error) {
	return store.Read(f.db, func(tx *store.Tx) (Keeping, error) {
		chain, errChain := f.Directory.Chain(tx)
		keepers, errKeepers := f.Directory.Keepers(tx)
		open, errOpen := proposals.List(tx, "")
		conflicts, err := f.conflicts(tx)
		if err := cmp.Or(errChain, errKeepers, errOpen, err); err != nil {
			return Keeping{}, err
		}
		head := attestation.RootDigest(chain.Value.Head())
		k := Keeping{Keepers: f.names(tx, keepers.Present), Threshold: keepers.Threshold(), Conflicts: conflicts}
		for _, p := range open {
			if p.After != head {
				continue
			}
			approved := slices.DeleteFunc(slices.Clone(keepers.Present), func(k attestation.Keeper) bool { return !p.signedBy(k.Owner) })
			waiting := slices.DeleteFunc(slices.Clone(keepers.Present), func(k attestation.Keeper) bool { return p.signedBy(k.Owner) })
			k.Pending = append(k.Pending, Pending{p.Change.Kind, f.nameOf(tx, p.Change.Node), f.describe(tx, p.Change), f.names(tx, approved), f.names(tx, waiting)})
		}
		return k, nil
	})
}

func (f *Federation) conflicts(tx *store.Tx) (sentences []string, _ error) {
	rival, lost, errRival := f.Directory.Rival(tx)
	if lost {
		var signers, keepers []string
		for _, owner := range rival.Signers {
			member, _ := f.Directory.Owner(tx, owner) // it may have been revoked
			signers = append(signers, cmp.Or(member.Name, "a former keeper"))
		}
		for _, node := range rival.Keepers {
			keepers = append(keepers, f.nameOf(tx, node))
		}
		sentences = append(sentences, fmt.Sprintf("Two versions of the root had one number. The one by %s, with the keepers %s, was refused.",
			strings.Join(signers, ", "), strings.Join(keepers, ", ")))
	}
	members, err := f.Directory.Members(tx)
	for _, m := range members {
		if asked := m.Passport.Value.Scope.Asked; seeddir.CheckName(asked) == nil {
			sentences = append(sentences, fmt.Sprintf("Two members were given the name %s. The later one is now %s.", asked, m.Name))
		}
	}
	return sentences, cmp.Or(errRival, err)
}

// nameOf also names a keeper that has left, which must still be removed.
func (f *Federation) nameOf(tx *store.Tx, node attestation.NodeID) string {
	passport, _, _ := f.Directory.Passport(tx, node, attestation.CapabilityMember) // without it, the key will do
	return cmp.Or(passport.Value.Scope.Name, string(node))
}

func (f *Federation) names(tx *store.Tx, keepers []attestation.Keeper) (names []string) {
	for _, k := range keepers {
		names = append(names, f.nameOf(tx, k.Node))
	}
	slices.Sort(names)
	return names
}

func (f *Federation) namesOf(tx *store.Tx, keepers attestation.Keepers) string {
	return strings.Join(f.names(tx, keepers.Present), ", ")
}

// IsKeeper reports whether this node is one of the federation's keepers.
func (f *Federation) IsKeeper() bool {
	keeper, _ := store.Read(f.db, f.keeps) // a store that fails shows in what is done next
	return keeper
}

func (f *Federation) keeps(tx *store.Tx) (bool, error) {
	keepers, err := f.Directory.Keepers(tx)
	return keepers.HasOwner(f.owner), err
}

// asKeeper runs a change that only a keeper may make.
func (f *Federation) asKeeper(command string, change func(*store.Tx) error) error {
	return f.db.Update(func(tx *store.Tx) error {
		if err := f.checkKeeper(tx, command); err != nil {
			return err
		}
		return change(tx)
	})
}

func (f *Federation) checkKeeper(tx *store.Tx, command string) error {
	keepers, err := f.Directory.Keepers(tx)
	switch {
	case err != nil || keepers.HasOwner(f.owner):
		return err
	case slices.Contains(keepers.Former, f.owner):
		return ErrNotRoot.Because("this node was removed as a keeper, and only a keeper can run `moot %s`", command)
	}
	return ErrNotRoot.Because("only a keeper of the federation can run `moot %s`", command).Then("run it on %s", strings.Join(f.names(tx, keepers.Present), " or "))
}

// shownChain is what relays are told of the root. It changes with the passport, in align.
func (f *Federation) shownChain() seeddir.Chain { return *f.chain.Load() }

// learnChain takes a relay's root records, if they are later than ours.
func (f *Federation) learnChain(chain seeddir.Chain) {
	if err := refusal.UnlessFinal(f.db.Update(f.Directory.Putting(seeddir.PackChain(chain)))); err != nil {
		f.opts.Log.Warn("a relay's root records were not stored", "err", err)
	}
}
