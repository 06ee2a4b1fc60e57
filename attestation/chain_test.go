package attestation_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
)

// A history is a chain that a test extends. Each person has one key, as owner and as node.
type history struct {
	t *testing.T
	attestation.Signed[attestation.Chain]
}

func founded(t *testing.T, founder *attestation.Key) history {
	t.Helper()
	root, err := attestation.SignRoot(founder, attestation.NewKey().Nym(), 1, []attestation.Source{attestation.Endorse(founder.Node())}, noon)
	testkit.Must(t, err)
	chain, err := attestation.NewChain(root)
	testkit.Must(t, err)
	return history{t, chain}
}

func (h history) then(kind attestation.ChangeKind, who *attestation.Key, signers ...*attestation.Key) history {
	h.t.Helper()
	draft, err := h.Value.Draft(attestation.Change{Kind: kind, Node: who.Node(), Owner: who.Participant()})
	testkit.Must(h.t, err)
	var signatures []attestation.RootSignature
	for _, key := range signers {
		signature, err := draft.Sign(key)
		testkit.Must(h.t, err)
		signatures = append(signatures, signature)
	}
	chain, err := draft.Append(signatures...)
	testkit.Must(h.t, err)
	return history{h.t, chain}
}

const add, remove = attestation.AddKeeper, attestation.RemoveKeeper

func people() (ana, bo, cy, dee *attestation.Key) {
	return attestation.NewKey(), attestation.NewKey(), attestation.NewKey(), attestation.NewKey()
}

func TestAChangeTakesTheThresholdOfTheVersionBeforeIt(t *testing.T) {
	ana, bo, cy, dee := people()
	two := founded(t, ana).then(add, bo, ana)
	three := two.then(add, cy, bo)
	after := three.then(remove, ana, bo, cy)
	spliced, err := attestation.NewChain(append(slices.Clone(two.then(add, dee, ana).Value.Roots), after.Value.Head())...)
	testkit.Must(t, err)
	for name, c := range map[string]struct {
		history
		want error
	}{
		"either of two":        {three, nil},
		"two of three":         {after, nil},
		"one of three":         {three.then(add, dee, ana), attestation.ErrChain},
		"one of three, twice":  {three.then(add, dee, ana, ana), attestation.ErrChain},
		"with the candidate's": {three.then(add, dee, ana, dee), attestation.ErrChain},
		"a removed keeper":     {after.then(add, dee, ana), attestation.ErrChain},
		"after another":        {history{t, spliced}, attestation.ErrChain},
	} {
		if err := c.Verify(); !errors.Is(err, c.want) {
			t.Errorf("%s: %v, want %v", name, err, c.want)
		}
	}
	keepers := after.Value.Keepers()
	if keepers.Federation != ana.Participant() || len(keepers.Curators) > 0 || !errors.Is(keepers.Check("note", ana.Participant(), ana.Participant()), attestation.ErrFormerKeeper) {
		t.Errorf("without the founder: %+v", keepers)
	}
	if err := keepers.Check("note", bo.Participant(), bo.Participant()); !errors.Is(err, attestation.ErrStranger) {
		t.Errorf("what a keeper signed for a federation of its own: %v", err)
	}
}

func TestARemovedOrLoneKeeperCannotBeginTheHistoryAnew(t *testing.T) {
	ana, bo, cy, _ := people()
	one := founded(t, ana)
	two := one.then(add, bo, ana)
	three := two.then(add, cy, ana, bo)
	// The thief tries many accomplices, since one rule is the lower digest.
	for range 12 {
		thief := attestation.NewKey()
		forged := []history{one, founded(t, ana).then(add, thief, ana), one.then(add, thief, ana), two.then(add, thief, ana), two.then(remove, bo, ana), two.then(remove, bo, ana).then(add, thief, ana).then(add, cy, ana)}
		for _, held := range []history{three, three.then(remove, ana, bo, cy), two.then(remove, ana, bo)} {
			for i, offered := range forged {
				if testkit.Must(t, offered.Verify()); held.Value.Yields(offered.Value) {
					t.Fatalf("a chain of %d gave way to forgery %d", len(held.Value.Roots), i)
				}
			}
		}
	}
}

func TestOfTwoRivalsExactlyOneGivesWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		keys := []*attestation.Key{attestation.NewKey()}
		base := founded(t, keys[0])
		for range 1 + random.IntN(3) {
			next := attestation.NewKey()
			base, keys = base.then(add, next, keys...), append(keys, next)
		}
		signers := func(among []*attestation.Key) []*attestation.Key {
			among = slices.Clone(among)
			random.Shuffle(len(among), func(i, j int) { among[i], among[j] = among[j], among[i] })
			return among[:attestation.Threshold(len(keys))]
		}
		a, b := base.then(add, attestation.NewKey(), signers(keys)...), base.then(add, attestation.NewKey(), signers(keys)...)
		if random.IntN(2) == 0 {
			b = base.then(remove, keys[0], signers(keys[1:])...)
		}
		if a.Value.Yields(b.Value) == b.Value.Yields(a.Value) {
			t.Fatalf("with %d keepers, both or neither give way:\n%s\n%s", len(keys), a.Raw(), b.Raw())
		}
	}
}

func TestTheLongestChainFitsItsLimit(t *testing.T) {
	keys := []*attestation.Key{attestation.NewKey()}
	h := founded(t, keys[0])
	for i := range attestation.MaxChanges {
		switch next := attestation.NewKey(); {
		case i < attestation.MaxDirectories-attestation.MaxKeepers:
			h = h.then(attestation.AddDirectory, next, keys...)
		case len(keys) < attestation.MaxKeepers:
			h, keys = h.then(add, next, keys...), append(keys, next)
		default:
			h, keys = h.then(remove, keys[0], keys...), keys[1:]
		}
	}
	if testkit.Must(t, h.Verify()); len(h.Raw()) > attestation.MaxChainBytes {
		t.Errorf("it takes %d bytes", len(h.Raw()))
	}
	if _, err := h.Value.Draft(attestation.Change{Kind: remove, Node: keys[0].Node(), Owner: keys[0].Participant()}); !errors.Is(err, attestation.ErrChange) {
		t.Errorf("one change more: %v", err)
	}
}
