package seeddir

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// Refusals of names.
var (
	ErrUnknown = refusal.New(refusal.Directory, refusal.NotFound, "unknown-member",
		"the federation has no such member", "see `moot member list`")
	ErrName = refusal.New(refusal.Directory, refusal.Invalid, "bad-name",
		"the name is not valid", "use up to 32 lower-case letters, digits and hyphens, starting with a letter or digit")
)

var namePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// CheckName refuses what cannot be a member's name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return ErrName.Because("%.40q cannot name a member", name)
	}
	return nil
}

// A Member is a node that a keeper has admitted. Its passports may have
// lapsed. Provider is zero while we know the member only by what it showed us.
type Member struct {
	Name     string                                   `json:"name"`
	Node     attestation.NodeID                       `json:"node"`
	Owner    attestation.ParticipantID                `json:"owner"`
	Passport attestation.Signed[attestation.Passport] `json:"passport"`
	Provider attestation.Signed[attestation.Passport] `json:"provider,omitzero"`
}

// A Membership names one stay in a federation, from join to leave. It is the
// end of its passports' ids, which renewals keep: so revoking one id covers
// every renewal, and a node that left can be admitted anew.
type Membership string

// MembershipOf returns the membership that a passport belongs to.
func MembershipOf(id attestation.PassportID) Membership {
	return Membership(id[strings.LastIndexByte(string(id), ':')+1:])
}

// Passport returns the id of the membership's passport for a capability.
func (m Membership) Passport(capability attestation.Capability) attestation.PassportID {
	return attestation.PassportID("passport:capability:" + string(capability) + ":" + string(m))
}

// PassportRef names the slot of a member's passport, for a Claim's Needs.
func (d *Directory) PassportRef(node attestation.NodeID, capability attestation.Capability) Ref {
	return d.passports.Ref(node, string(capability))
}

// Passport returns a node's latest passport, if any, revoked or not.
func (d *Directory) Passport(tx *store.Tx, node attestation.NodeID, capability attestation.Capability) (attestation.Signed[attestation.Passport], bool, error) {
	return d.passports.Get(tx, node, string(capability))
}

func (d *Directory) judgePassport(tx *store.Tx, passport attestation.Signed[attestation.Passport]) (Claim, error) {
	p := passport.Value
	federation, err := d.Federation(tx)
	if err != nil {
		return Claim{}, err
	}
	if p.Federation() != federation {
		return Claim{}, attestation.ErrStranger.Because("the passport was issued by another federation")
	}
	if p.Expires == nil || p.Scope.Owner == "" || CheckName(p.Scope.Name) != nil {
		return Claim{}, attestation.ErrStranger.Because("the passport lacks an expiry, an owner or a name")
	}
	claim := Claim{Node: p.Node, Key: string(p.Capability), Version: p.Scope.Serial}
	held, _, errHeld := d.Passport(tx, p.Node, attestation.CapabilityMember)
	if claim.Wins, err = d.outranks(tx, p); cmp.Or(errHeld, err) != nil {
		return Claim{}, cmp.Or(errHeld, err)
	}
	same := MembershipOf(held.Value.ID) == MembershipOf(p.ID)
	if p.Capability != attestation.CapabilityMember {
		if !same {
			return Claim{}, attestation.ErrStranger.Because("the passport is not of the node's present membership")
		}
		claim.Needs = []Ref{d.PassportRef(p.Node, attestation.CapabilityMember)}
		return claim, d.checkStanding(tx, p.Node)
	}
	claim.Index = []string{"name " + p.Scope.Name, "owner " + string(p.Scope.Owner), "node " + string(p.Node)}
	claim.Clears = !same && !held.IsZero()
	return claim, d.checkBan(tx, p.Node)
}

// outranks puts a keeper's own word on itself above any other's, so that no
// single keeper can shut another out. It refuses a passport that would replace it.
func (d *Directory) outranks(tx *store.Tx, p attestation.Passport) (bool, error) {
	keepers, err := d.Keepers(tx)
	if err != nil || !keepers.HasNode(p.Node) {
		return false, err
	}
	held, _, err := d.Passport(tx, p.Node, p.Capability)
	own := func(p attestation.Passport) bool {
		return slices.Contains(keepers.Present, attestation.Keeper{Owner: p.Issuer, Node: p.Node})
	}
	if err == nil && own(held.Value) && !own(p) {
		err = ErrStale.Because("the directory holds the keeper's own passport")
	}
	return own(p) && !own(held.Value), err
}

// Recognize records a member passport that a peer showed, if it is news to
// this copy, and refuses one whose membership is over. The caller has checked
// that a present keeper signed it for that peer.
func (d *Directory) Recognize(shown attestation.Signed[attestation.Passport]) error {
	p := shown.Value
	news, err := store.Read(d.db, func(tx *store.Tx) (bool, error) {
		held, found, err := d.Passport(tx, p.Node, attestation.CapabilityMember)
		if err != nil || !found || held.Value.Scope.Serial < p.Scope.Serial {
			return true, err
		}
		if keepers, err := d.Keepers(tx); err != nil || !keepers.HasOwner(held.Value.Issuer) || keepers.HasNode(p.Node) && held.Value.Issuer != p.Issuer {
			return true, err
		}
		if held.Value.ID != p.ID {
			return false, errLeft
		}
		return false, d.checkStanding(tx, p.Node)
	})
	if err != nil || !news {
		return err
	}
	put := d.Putting(Pack(shown))
	return d.db.Update(func(tx *store.Tx) error {
		if err := put(tx); err != nil && !errors.Is(err, ErrStale) {
			return err
		}
		return d.checkStanding(tx, p.Node)
	})
}

// Member returns the member with a node key. It refuses the unknown and the revoked.
func (d *Directory) Member(tx *store.Tx, node attestation.NodeID) (Member, error) {
	if err := d.checkStanding(tx, node); err != nil {
		return Member{}, err
	}
	passport, found, err := d.Passport(tx, node, attestation.CapabilityMember)
	if err != nil {
		return Member{}, err
	}
	if !found {
		return Member{}, ErrUnknown.Because("%.80s is not a member of this federation", node)
	}
	return d.memberOf(tx, passport)
}

func (d *Directory) memberOf(tx *store.Tx, passport attestation.Signed[attestation.Passport]) (Member, error) {
	p := passport.Value
	provider, _, err := d.Passport(tx, p.Node, attestation.CapabilityProvider)
	return Member{p.Scope.Name, p.Node, p.Scope.Owner, passport, provider}, err
}

// Named returns the member with a name.
func (d *Directory) Named(tx *store.Tx, name string) (Member, error) {
	return d.first(tx, "name "+name+" ", ErrUnknown.Because("no member is named %.40q", name))
}

// Owner returns the member whose owner has a key.
func (d *Directory) Owner(tx *store.Tx, owner attestation.ParticipantID) (Member, error) {
	return d.first(tx, "owner "+string(owner)+" ", ErrUnknown.Because("no member is owned by %.80s", owner))
}

// first picks among members that share a name, until a keeper has renamed the others.
func (d *Directory) first(tx *store.Tx, prefix string, unknown error) (Member, error) {
	members, err := d.members(tx, prefix)
	if err != nil {
		return Member{}, err
	}
	if len(members) == 0 {
		return Member{}, unknown
	}
	return slices.MinFunc(members, byClaim), nil
}

// Members returns every member, by name.
func (d *Directory) Members(tx *store.Tx) ([]Member, error) { return d.members(tx, "name ") }

func (d *Directory) members(tx *store.Tx, prefix string) ([]Member, error) {
	var members []Member
	err := d.passports.Find(tx, prefix, func(passport attestation.Signed[attestation.Passport]) (bool, error) {
		if revoked, err := d.Revoked(tx, passport.Value.Node); err != nil || revoked {
			return true, err
		}
		m, err := d.memberOf(tx, passport)
		members = append(members, m)
		return true, err
	})
	return members, err
}
