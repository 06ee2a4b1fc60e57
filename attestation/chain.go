package attestation

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"

	"moot/internal/refusal"
)

// Bounds on a chain, which travels whole.
const (
	MaxChanges    = 64
	MaxChainBytes = 256 << 10
)

// ErrChain refuses root records that do not follow from the federation's first key.
var ErrChain = refusal.New(refusal.Federation, refusal.Denied, "bad-root-chain",
	"the root records do not follow from each other", "get them again from a keeper")

// A Chain is every version of a federation's root. The key that is the federation's
// id signs the first. Each later one names the one before it, and is signed by the
// threshold of that one's keepers.
type Chain struct {
	Roots []Signed[Root] `json:"roots" minItems:"1" maxItems:"65"`
}

// NewChain checks the shape of a chain, but no signature.
func NewChain(roots ...Signed[Root]) (Signed[Chain], error) {
	raw, err := json.Marshal(Chain{roots})
	if err != nil {
		return Signed[Chain]{}, err
	}
	return Parse[Chain](raw)
}

// Signing implements Record.
func (c Chain) Signing() Signing {
	return Signing{Schema: "moot-root-chain.v1", Signer: string(c.Federation()), Verify: func([]byte) error { return c.Check() }}
}

// Federation returns the id that the chain claims.
func (c Chain) Federation() ParticipantID {
	if len(c.Roots) == 0 {
		return ""
	}
	return ParticipantID(c.Roots[0].Value.Federation)
}

// Head returns the latest version.
func (c Chain) Head() Signed[Root] { return c.Roots[len(c.Roots)-1] }

// Before returns the chain as it was before its latest change.
func (c Chain) Before() Chain { return Chain{c.Roots[:max(1, len(c.Roots)-1)]} }

// Has reports whether the chain holds a version.
func (c Chain) Has(version Digest) bool {
	return slices.ContainsFunc(c.Roots, func(root Signed[Root]) bool { return RootDigest(root) == version })
}

// RootDigest names a version, whoever has signed it.
func RootDigest(root Signed[Root]) Digest {
	digest, _ := DigestJSON(root, "signatures") // a root that has no canonical form does not verify
	return digest
}

// Check verifies every version against the one before it.
func (c Chain) Check() error {
	if len(c.Roots) == 0 {
		return ErrChain.Because("there is no root record")
	}
	if err := CheckRoot(c.Roots[0], c.Federation()); err != nil {
		return err
	}
	for i := 1; i < len(c.Roots); i++ {
		if err := cmp.Or(follows(c.Roots[i-1], c.Roots[i].Value), c.Roots[i].Verify()); err != nil {
			return err
		}
	}
	return nil
}

func follows(last Signed[Root], next Root) error {
	before, after := last.Value.keepers(), next.keepers()
	owners, nodes := map[ParticipantID]bool{}, map[NodeID]bool{}
	for _, k := range after {
		owners[k.Owner], nodes[k.Node] = true, true
	}
	switch {
	case next.Federation != last.Value.Federation || next.Version != last.Value.Version+1 || next.Policy != string(RootDigest(last)):
		return ErrChain.Because("a root record does not name the one before it")
	case !next.heldByKeepers() || len(after) == 0 || len(after) > MaxKeepers || len(owners) != len(after) || len(nodes) != len(after) || nodes[""]:
		return ErrChain.Because("a root record does not list from one to %d distinct keepers", MaxKeepers)
	case next.Custody[0].Rules[0].MinSigners != Threshold(len(after)) || len(next.Directories) > MaxDirectories:
		return ErrChain.Because("a root record has the wrong threshold, or too many directories")
	case next.signersAmong(before) != len(next.Signatures):
		return ErrChain.Because("a root record is signed twice by one key, or by someone who was no keeper")
	case len(next.Signatures) < Threshold(len(before)):
		return ErrChain.Because("a root record is signed by %d of the %d keepers that a change takes", len(next.Signatures), Threshold(len(before)))
	}
	return nil
}

// signersAmong counts those of the keepers whose signatures the root has.
func (r Root) signersAmong(keepers []Keeper) (n int) {
	for _, k := range keepers {
		if r.SignedBy(k.Owner) {
			n++
		}
	}
	return n
}

// SignedBy reports whether the root has a signature under a key.
func (r Root) SignedBy(owner ParticipantID) bool {
	return slices.ContainsFunc(r.Signatures, func(s RootSignature) bool { return s.Key == Bare(owner) })
}

// Keepers returns who speaks for the federation, by a chain that has been checked.
func (c Chain) Keepers() Keepers {
	k := Keepers{Federation: c.Federation()}
	for _, root := range c.Roots {
		before := k.Present
		k.Present, k.Curators = root.Value.keepers(), root.Value.EndorsementRefs
		for _, was := range before {
			if !k.HasOwner(was.Owner) {
				k.Former, k.Removal = append(k.Former, was.Owner), RootDigest(root)
			}
		}
	}
	k.Former = slices.DeleteFunc(k.Former, k.HasOwner)
	return k
}

// Common returns how many versions two chains begin with alike. Where both have more, they are rivals.
func (c Chain) Common(other Chain) (n int) {
	for n < len(c.Roots) && n < len(other.Roots) && RootDigest(c.Roots[n]) == RootDigest(other.Roots[n]) {
		n++
	}
	return n
}

// Yields reports whether one who holds c takes another chain of that federation in its place.
//
// Only the latest version can give way to a rival. An earlier one is final, or a key
// that once sufficed, such as the founder's, could begin the history anew.
func (c Chain) Yields(to Chain) bool {
	switch n := c.Common(to); {
	case n == len(c.Roots) && n == len(to.Roots):
		return len(to.Head().Value.Signatures) > len(c.Head().Value.Signatures)
	case n == len(c.Roots):
		return true
	case len(c.Roots) == 1: // a founder that never had company may have signed several
		return len(to.Roots) > 1 || to.Head().Value.Version > c.Head().Value.Version
	case n == len(to.Roots) || n < len(c.Roots)-1:
		return false
	default:
		return c.losesTo(to, n)
	}
}

// losesTo settles two versions with one number. Every node that may choose chooses alike.
func (c Chain) losesTo(rival Chain, at int) bool {
	ours, theirs := c.Roots[at].Value, rival.Roots[at].Value
	// A signature counts for nothing with those who have seen its keeper removed.
	theirsKept, oursKept := theirs.signersAmong(ours.keepers()), ours.signersAmong(theirs.keepers())
	if theirsKept < Threshold(len(c.Roots[at-1].Value.keepers())) {
		return false
	}
	return cmp.Or(
		cmp.Compare(len(theirs.Signatures), len(ours.Signatures)),
		cmp.Compare(theirsKept, oursKept),
		cmp.Compare(len(rival.Roots), len(c.Roots)),
		cmp.Compare(RootDigest(c.Roots[at]), RootDigest(rival.Roots[at])),
	) > 0
}
