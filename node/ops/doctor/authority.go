package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/node/round"
)

// A Node is the parts that the domains of this package read.
type Node struct {
	DB         *store.DB
	Federation *federation.Federation
	Rooms      *room.Service
	Standing   *mailbox.Rooms
	Agents     *agent.Service
	Rounds     *round.Service
	Now        attestation.Clock
}

// renewalMargin is well past the point at which a passport renews by itself.
const renewalMargin = 7 * 24 * time.Hour

var (
	errRenewal       = cause(refusal.Federation, "renewal-overdue", "bring a keeper online; the passport then renews by itself")
	errConflict      = cause(refusal.Federation, "keepers-conflict", "it is settled; if no keeper meant this, look through `moot keeper list` and `moot member list`")
	errDirectoryAway = cause(refusal.Directory, "directory-away", "rounds go on from this node's copy, but new offers and revocations wait until a directory is back")
	errUnendorsed    = cause(refusal.Directory, "unendorsed-directory", "have a keeper endorse one with `moot directory add NAME`")
)

type authorityFacts struct {
	federation.Status
	now       time.Time
	revoked   bool // by this node's copy of the directory
	disowned  bool
	conflicts []string
}

// Authority examines the node's right to take part, and its sources of trust.
func (n Node) Authority() Domain {
	return Examine(func(ctx context.Context, _ Request) (f authorityFacts, err error) {
		n.Federation.Directory.Refresh(ctx)
		if f.Status, err = n.Federation.Status(); err != nil {
			return f, err
		}
		keeping, err := n.Federation.Keeping()
		if err != nil {
			return f, err
		}
		f.now, f.disowned, f.conflicts = n.Now(), n.Federation.Disowned(), keeping.Conflicts
		f.revoked, err = store.Read(n.DB, func(tx *store.Tx) (bool, error) { return n.Federation.Directory.Revoked(tx, f.Node) })
		return f, err
	}, authorityChecks)
}

var authorityChecks = []Check[authorityFacts]{
	{"passport", refusal.Federation, checkPassport},
	{"keepers", refusal.Federation, checkKeepers},
	{"directory", refusal.Directory, checkDirectories},
}

func checkPassport(f authorityFacts) []Finding {
	// A revoked node is cut off, so a relay's refusal may be all that it hears.
	banned := func(r federation.RelayStatus) bool {
		return r.Error != nil && errors.Is(r.Error, attestation.ErrRevoked)
	}
	until := f.PassportExpires.Format(time.DateOnly)
	switch left := f.PassportExpires.Sub(f.now); {
	case f.revoked || slices.ContainsFunc(f.Relays, banned):
		return one(Fail, attestation.ErrRevoked.Because("a keeper has revoked this node").
			Then("its key is banned for good: ask a keeper for a ticket, and join from a new --home"))
	case f.disowned:
		return one(Fail, federation.ErrOrphan)
	case left < -attestation.Skew:
		return one(Fail, federation.ErrLapsed.Because("this node's passport ran out on %s", until).
			Then("check this machine's clock, and %s", errRenewal.Next))
	case left < renewalMargin:
		return one(Note, errRenewal.Because("this node's passport ends on %s and has not been renewed", until))
	}
	return fine("%s is a member until %s", f.Name, until)
}

func checkKeepers(f authorityFacts) (all []Finding) {
	for _, conflict := range f.conflicts {
		all = append(all, found(Note, errConflict.Because("%s", conflict)))
	}
	return all
}

func checkDirectories(f authorityFacts) (all []Finding) {
	if !slices.ContainsFunc(f.Directories, func(d federation.DirectoryStatus) bool { return d.Trust == attestation.Endorsed }) {
		return one(Fail, errUnendorsed.Because("the federation's root endorses no directory, so no offer can be found"))
	}
	for _, d := range f.Directories {
		if d.Error != nil {
			all = append(all, found(Note, errDirectoryAway.Because("the directory on %s does not answer: %s", d.Name, d.Error.Message)))
		}
	}
	return all
}
