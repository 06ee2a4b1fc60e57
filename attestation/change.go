package attestation

import (
	"slices"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
)

// ErrChange refuses a change that leads to no valid root.
var ErrChange = refusal.New(refusal.Federation, refusal.Conflict, "bad-keeper-change",
	"the keepers cannot be changed so", "see `moot keeper list`")

// A ChangeKind is what a new version of the root does.
type ChangeKind string

// The changes.
const (
	AddKeeper    ChangeKind = "add"
	RemoveKeeper ChangeKind = "remove"
	AddDirectory ChangeKind = "directory"
)

// A Change is all that sets a version of the root apart from the one before it.
type Change struct {
	Kind   ChangeKind    `json:"kind" enum:"add,remove,directory"`
	Node   NodeID        `json:"node"`
	Owner  ParticipantID `json:"owner"`
	Retire []NodeID      `json:"retire,omitzero" maxItems:"8"` // directories that are no members any more
}

// A Draft is a version of the root that has yet to be signed. It has no date, so
// keepers who want the same change sign the same bytes.
type Draft struct {
	chain Chain
	raw   []byte
}

// Draft returns the version that a change leads to.
func (c Chain) Draft(change Change) (Draft, error) {
	last, keepers := c.Head().Value, c.Keepers()
	next, curators := slices.Clone(keepers.Present), last.EndorsementRefs
	others := slices.DeleteFunc(slices.Clone(last.Directories), func(s Source) bool {
		return keepers.HasNode(s.Node) || s.Node == change.Node || slices.Contains(change.Retire, s.Node)
	})
	switch named := (Keeper{change.Owner, change.Node}); {
	case len(c.Roots) > MaxChanges:
		return Draft{}, ErrChange.Because("the root has had its limit of %d changes", MaxChanges).Then("keep these keepers, or found a new federation")
	case change.Kind == RemoveKeeper && !slices.Contains(next, named):
		return Draft{}, ErrChange.Because("that member is no keeper")
	case change.Kind == RemoveKeeper && len(next) == 1:
		return Draft{}, ErrChange.Because("the last keeper cannot be removed").Then("first add another with `moot keeper add NAME`")
	case change.Kind == RemoveKeeper:
		if next = slices.DeleteFunc(next, func(k Keeper) bool { return k == named }); change.Owner == keepers.Federation {
			curators = nil // the founder's pseudonym
		}
	case keepers.HasNode(change.Node) || keepers.HasOwner(change.Owner):
		return Draft{}, ErrChange.Because("that member is a keeper already")
	case change.Kind == AddDirectory:
		others = append(others, Endorse(change.Node))
	case len(next) == MaxKeepers:
		return Draft{}, ErrChange.Because("a federation has at most %d keepers", MaxKeepers).Then("first remove one with `moot keeper remove NAME`")
	default:
		next = append(next, named)
	}
	if len(next)+len(others) > MaxDirectories {
		return Draft{}, ErrChange.Because("a federation has at most %d directories, its keepers included", MaxDirectories).Then("choose a member that serves it already")
	}
	raw, err := json.Marshal(heldBy(next, others, curators, c.Head()))
	return Draft{c, raw}, err
}

// heldBy returns the version after last. The format has a threshold only for an
// organisation, so the federation's key stands as one. The keepers' nodes are its
// first directories, in the order of their keys.
func heldBy(keepers []Keeper, others []Source, curators []string, last Signed[Root]) Root {
	const policy = "keepers"
	rule := CustodyRule{Purpose: "federation-root", Mode: "threshold", MinSigners: Threshold(len(keepers))}
	var directories []Source
	for _, k := range keepers {
		rule.Participants, directories = append(rule.Participants, k.Owner), append(directories, Endorse(k.Node))
	}
	org := orgOf(last.Value.Federation)
	return Root{
		Schema: rootSchema, Federation: last.Value.Federation, Version: last.Value.Version + 1, Policy: string(RootDigest(last)),
		Authorities: []Authority{{ID: org, Kind: "org", CustodyMode: rule.Mode, CustodyPolicy: policy}},
		Custody:     []CustodyPolicy{{Ref: policy, Org: org, Rules: []CustodyRule{rule}}},
		Directories: append(directories, others...), EndorsementRefs: curators,
	}
}

// Digest names the version, as RootDigest will.
func (d Draft) Digest() Digest { return RootDigest(Signed[Root]{raw: d.raw}) }

// Sign returns one keeper's signature.
func (d Draft) Sign(key *Key) (RootSignature, error) { return signRoot(key, d.raw) }

// Check refuses a signature that is not a present keeper's of this version.
func (d Draft) Check(s RootSignature) error {
	message, err := rootMessage(d.raw)
	if err != nil {
		return err
	}
	if !d.chain.Keepers().HasOwner(participantOfKey(s.Key)) {
		return ErrChain.Because("the change is signed by someone who is no keeper")
	}
	return VerifyBytes(s.Key, message, s.Value)
}

// Append returns the chain with this version at its end. It judges nothing; Verify does.
func (d Draft) Append(signatures ...RootSignature) (Signed[Chain], error) {
	root, err := withSignatures(d.raw, signatures)
	if err != nil {
		return Signed[Chain]{}, err
	}
	return NewChain(append(slices.Clone(d.chain.Roots), root)...)
}

// Countersign adds a signature to the latest version.
func (c Chain) Countersign(key *Key) (Signed[Chain], error) {
	head := Draft{c.Before(), c.Head().Raw()}
	signature, err := head.Sign(key)
	if err != nil {
		return Signed[Chain]{}, err
	}
	return head.Append(append(slices.Clone(c.Head().Value.Signatures), signature)...)
}
