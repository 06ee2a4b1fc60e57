package seeddir

import (
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// A member has two slots for revocations. A keeper's bans the key for good.
// The member's own ends one membership, and goes when a keeper grants another.
const (
	banKey   = "ban"
	leaveKey = "leave"
)

// Each member passes a new revocation to the members that follow it in key
// order. Those pass it on in turn, so it gets round without a directory, at a
// cost that grows with the federation and not with its square.
const (
	forwardTo  = 8
	forwardFor = 24 * time.Hour
)

var errLeft = attestation.ErrRevoked.Because("the node has left the federation").Then("it can join again with a new ticket")

func (d *Directory) judgeRevocation(tx *store.Tx, revocation attestation.Signed[attestation.Revocation]) (Claim, error) {
	r := revocation.Value
	keepers, err := d.Keepers(tx)
	if err != nil {
		return Claim{}, err
	}
	if err := attestation.CheckRevocation(revocation, keepers); err != nil {
		return Claim{}, err
	}
	claim := Claim{Node: r.Node, Key: banKey, Version: 1, Index: []string{""}, Clears: true}
	if r.SignedBy == "issuer" {
		return claim, nil
	}
	// Anyone can make a key and revoke it, so only a known member's leave is kept.
	held, found, err := d.Passport(tx, r.Node, attestation.CapabilityMember)
	if err != nil {
		return Claim{}, err
	}
	if !found || held.Value.ID != r.Passport {
		return Claim{}, ErrUnknown.Because("the revocation is not of a present membership")
	}
	claim.Key, claim.Needs = leaveKey, []Ref{d.PassportRef(r.Node, attestation.CapabilityMember)}
	return claim, nil
}

func (d *Directory) refuseIf(tx *store.Tx, node attestation.NodeID, key string, refused error) error {
	held, err := d.revocations.Digest(tx, node, key)
	if held != "" {
		return refused
	}
	return err
}

func (d *Directory) checkBan(tx *store.Tx, node attestation.NodeID) error {
	if _, banned := d.unsaved.Load(node); banned {
		return attestation.ErrRevoked
	}
	return d.refuseIf(tx, node, banKey, attestation.ErrRevoked)
}

func (d *Directory) checkStanding(tx *store.Tx, node attestation.NodeID) error {
	if err := d.checkBan(tx, node); err != nil {
		return err
	}
	return d.refuseIf(tx, node, leaveKey, errLeft)
}

// Revoked reports whether a keeper has banned a node, or the node has left.
func (d *Directory) Revoked(tx *store.Tx, node attestation.NodeID) (bool, error) {
	err := d.checkStanding(tx, node)
	if errors.Is(err, attestation.ErrRevoked) {
		return true, nil
	}
	return false, err
}

// Revocations returns every revocation in force.
func (d *Directory) Revocations(tx *store.Tx) ([]attestation.Signed[attestation.Revocation], error) {
	all := d.unsavedBans()
	err := d.revocations.Find(tx, "", func(r attestation.Signed[attestation.Revocation]) (bool, error) {
		all = append(all, r)
		return true, nil
	})
	return all, err
}

// forward queues a new revocation for the directories and a few peers.
func (d *Directory) forward(tx *store.Tx, revocation attestation.Signed[attestation.Revocation]) error {
	r, err := current(tx)
	if err != nil || revocation.Value.Revoked.Before(r.Started.Add(-attestation.Skew)) {
		return err // history that a new member is catching up on
	}
	directories, _, err := d.others(tx)
	if err != nil {
		return err
	}
	peers, err := d.successors(tx)
	if err != nil {
		return err
	}
	peers = slices.DeleteFunc(peers, func(peer attestation.NodeID) bool { return slices.Contains(directories, peer) })
	news := Batch{[]Record{Pack(revocation)}}
	if err := d.post(tx, directories, news, publishFor); err != nil {
		return err
	}
	return d.post(tx, peers, news, forwardFor)
}

// successors returns the members that follow this node in key order, wrapping round.
func (d *Directory) successors(tx *store.Tx) ([]attestation.NodeID, error) {
	var nodes []attestation.NodeID
	self := d.link.Self()
	visit := func(passport attestation.Signed[attestation.Passport]) (bool, error) {
		node := passport.Value.Node
		revoked, err := d.Revoked(tx, node)
		if node != self && !revoked && len(nodes) < forwardTo && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
		return len(nodes) < forwardTo, err
	}
	if err := d.passports.findFrom(tx, "node ", "node "+string(self), visit); err != nil {
		return nil, err
	}
	err := d.passports.Find(tx, "node ", visit)
	return nodes, err
}
