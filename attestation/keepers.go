package attestation

import (
	"slices"

	"moot/internal/refusal"
)

// MaxKeepers bounds a federation's keepers.
const MaxKeepers = 5

// Refusals of what names this federation, but was not signed by a present keeper.
var (
	ErrFormerKeeper = refusal.New(refusal.Federation, refusal.Denied, "keeper-removed",
		"it was signed by a keeper that has since been removed", "ask a present keeper for a ticket")
	ErrUnknownKeeper = refusal.New(refusal.Federation, refusal.Unavailable, "keeper-unknown",
		"it was signed by someone who is not known here as a keeper", "if the keepers have just changed, try again in a moment")
)

// A Keeper is a member whose owner's key admits, renews and revokes members.
type Keeper struct {
	Owner ParticipantID
	Node  NodeID
}

// Keepers is what a chain of root records adds up to: who speaks for the federation now.
type Keepers struct {
	Federation ParticipantID
	Present    []Keeper
	Former     []ParticipantID
	Curators   []string // pseudonyms that may issue the taxonomy, beside the keepers' own keys
	Removal    Digest   // the last version that removed a keeper, if any did
}

// Founded returns the keepers of a federation of which only the id is known.
func Founded(federation ParticipantID) Keepers {
	return Keepers{Federation: federation, Present: []Keeper{{Owner: federation}}}
}

// Threshold returns how many of so many keepers must sign a change. Of two, either
// suffices, or losing one would lose the federation.
func Threshold(keepers int) int {
	if keepers < 3 {
		return 1
	}
	return keepers/2 + 1
}

// Threshold returns how many of the present keepers must sign a change.
func (k Keepers) Threshold() int { return Threshold(len(k.Present)) }

// HasOwner reports whether a key is a present keeper's.
func (k Keepers) HasOwner(owner ParticipantID) bool {
	return slices.ContainsFunc(k.Present, func(p Keeper) bool { return p.Owner == owner })
}

// HasNode reports whether a node is a present keeper.
func (k Keepers) HasNode(node NodeID) bool {
	return slices.ContainsFunc(k.Present, func(p Keeper) bool { return p.Node == node })
}

// Counts reports whether a signer, as a record names it, speaks for the federation now.
func (k Keepers) Counts(signer string) bool {
	return slices.Contains(k.Curators, signer) || k.HasOwner(participantOfKey(Bare(signer)))
}

// Check refuses what was signed for another federation, or by no present keeper.
// No date matters: whoever holds a key can write any.
func (k Keepers) Check(what string, federation, signer ParticipantID) error {
	switch {
	case federation != k.Federation:
		return ErrStranger.Because("the %s was issued by another federation", what)
	case k.HasOwner(signer):
		return nil
	case slices.Contains(k.Former, signer):
		return ErrFormerKeeper.Because("the %s was issued by a keeper that has since been removed", what)
	}
	return ErrUnknownKeeper.Because("the %s was issued by someone who is not known here as a keeper", what)
}

// Naming returns what a record of this signer must say of its federation. A key also
// names the federation that it founded, so every other keeper says which it signs for.
func (k Keepers) Naming(signer ParticipantID) ParticipantID {
	if signer == k.Federation {
		return ""
	}
	return k.Federation
}

func participantOfKey(bare string) ParticipantID {
	return ParticipantID("participant:" + didKey + bare)
}
