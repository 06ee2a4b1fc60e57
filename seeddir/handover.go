package seeddir

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// When a keeper is removed, no record of its enters any more, whatever its date.
// Those that a copy holds already are orphans:
//
//	vouch    a keeper that signs the removal marks how far its own copy goes
//	inherit  it signs anew the orphans up to there, which takes their slots everywhere
//	settle   the keeper that published the removal has then none left, and says so in its feed
//	         whoever has read such a feed to its end drops its own, and says so in turn
//
// So earlier members and bans stay, and what a thief told a sleeping node goes.
// Until then an orphan passport admits nobody, and an orphan ban holds.

// A handover is where one copy stands in that.
type handover struct {
	Leaving  attestation.ParticipantID `json:"leaving,omitzero"`
	Vouched  store.Cursor              `json:"vouched,omitzero"`
	BackedUp store.Cursor              `json:"backed_up,omitzero"` // how far the copy went in the backup that it came from
	Enacted  attestation.Digest        `json:"enacted,omitzero"`   // the last removal that this node published
	Settled  attestation.Digest        `json:"settled,omitzero"`
	Dropped  bool                      `json:"dropped,omitzero"`  // an orphan, since it last settled
	Readings uint64                    `json:"readings,omitzero"` // rises when every feed is to be read from its start
}

var handovers = store.NewTable[logID, handover](string(HandoverTopic))

func handoverOf(tx *store.Tx) (handover, error) {
	r, errCopy := current(tx)
	h, _, err := handovers.Get(tx, r.Log)
	return h, cmp.Or(errCopy, err)
}

func changeHandover(tx *store.Tx, change func(*handover)) error {
	r, errCopy := current(tx)
	h, err := handoverOf(tx)
	change(&h)
	return cmp.Or(errCopy, err, handovers.Put(tx, r.Log, h))
}

// Vouch has this keeper inherit all that the copy now holds of one that is to be removed.
func Vouch(tx *store.Tx, leaving attestation.ParticipantID) error {
	r, errCopy := current(tx)
	last, err := entries.Head(tx, r.Log)
	return cmp.Or(errCopy, err, changeHandover(tx, func(h *handover) { h.Leaving, h.Vouched = leaving, last }))
}

// askedAround bounds the members whose copies AskAround reads.
const askedAround = 16

// AskAround reads the copies of some members that answer promptly, the latest heard
// from first. They may hold what a keeper that is lost told no other keeper.
func (d *Directory) AskAround(ctx context.Context) {
	members, _ := store.Read(d.db, d.Members) // what follows reports a store that has failed
	_, directories, _ := d.followed()
	var nodes []attestation.NodeID
	for _, m := range members {
		if m.Node != d.Self() && !slices.Contains(directories, m.Node) {
			nodes = append(nodes, m.Node)
		}
	}
	slices.SortFunc(nodes, func(a, b attestation.NodeID) int { return d.link.Peer(b).Seen.Compare(d.link.Peer(a).Seen) })
	d.each(ctx, nodes[:min(len(nodes), askedAround)], d.Sync)
}

// End returns how far this node's feed goes.
func End(tx *store.Tx) (Bookmark, error) {
	r, errCopy := current(tx)
	name, errName := r.feedName(tx)
	last, err := entries.Head(tx, r.Log)
	return Bookmark{Log: name, After: last}, cmp.Or(errCopy, errName, err)
}

// HasRead reports whether this copy has read a directory's feed that far.
func HasRead(tx *store.Tx, directory attestation.NodeID, end Bookmark) (bool, error) {
	r, errCopy := current(tx)
	h, errHandover := handoverOf(tx)
	marks, _, err := bookmarks.Get(tx, r.Log)
	at := marks[directory]
	return at.Log == end.Log && at.After >= end.After && at.Reading == h.Readings, cmp.Or(errCopy, errHandover, err)
}

// Enacted notes that this node has published a removal.
func Enacted(tx *store.Tx, removal attestation.Digest) error {
	return changeHandover(tx, func(h *handover) { h.Enacted = removal })
}

// TakeUpRemoval has a keeper that has recovered settle the last removal, if it signed that and nobody
// has. It may have published it in the time that its backup lacks, and then no other keeper will.
func (d *Directory) TakeUpRemoval(tx *store.Tx, owner attestation.ParticipantID) error {
	chain, errChain := d.Chain(tx)
	keepers, errKeepers := d.Keepers(tx)
	settled, err := d.Settled(tx)
	signed := slices.ContainsFunc(chain.Value.Roots, func(root attestation.Signed[attestation.Root]) bool {
		return root.Value.SignedBy(owner) && attestation.RootDigest(root) == keepers.Removal
	})
	if err := cmp.Or(errChain, errKeepers, err); err != nil || settled || !signed || !keepers.HasOwner(owner) {
		return err
	}
	return changeHandover(tx, func(h *handover) { h.Enacted, h.Vouched = keepers.Removal, max(h.Vouched, h.BackedUp) })
}

// Settling returns the last removal, if it is this node's to settle and has yet to be.
func (d *Directory) Settling(tx *store.Tx) (attestation.Digest, error) {
	keepers, errKeepers := d.Keepers(tx)
	h, err := handoverOf(tx)
	if h.Enacted != keepers.Removal || h.Settled == keepers.Removal {
		return "", cmp.Or(errKeepers, err)
	}
	return h.Enacted, cmp.Or(errKeepers, err)
}

// Settle ends a removal that this node has published, once it has inherited all that it vouched for.
func (d *Directory) Settle(ctx context.Context, removal attestation.Digest) error {
	return d.settle(ctx, removal, func(attestation.Keepers, handover) bool { return true })
}

// Settled reports whether the copy holds all that was inherited from removed keepers.
func (d *Directory) Settled(tx *store.Tx) (bool, error) {
	keepers, errKeepers := d.Keepers(tx)
	h, err := handoverOf(tx)
	return keepers.Removal == "" || h.Settled == keepers.Removal, cmp.Or(errKeepers, err)
}

// A Custody says how a keeper's record stands.
type Custody struct {
	Orphan    bool // its signer has been removed
	Inherited bool // this node is to sign it anew
}

// Custody says how the record in a slot stands.
func (d *Directory) Custody(tx *store.Tx, ref Ref) (Custody, error) {
	log, held, found, err := slotAt(tx, ref)
	if !found {
		return Custody{}, err
	}
	e, _, errEntry := entries.At(tx, log, held.Cursor)
	keepers, errKeepers := d.Keepers(tx)
	h, err := handoverOf(tx)
	signer := d.kinds[held.Schema].keeperOf(e.Record)
	orphan := signer != "" && !keepers.Counts(signer)
	return Custody{orphan, held.Cursor <= h.Vouched && (orphan || signer != "" && signer == string(h.Leaving))}, cmp.Or(errEntry, errKeepers, err)
}

// Inheritance returns the nodes whose passports this node is to sign anew, and the bans.
func (d *Directory) Inheritance(tx *store.Tx) (nodes []attestation.NodeID, bans []attestation.Revocation, _ error) {
	if h, err := handoverOf(tx); h.Vouched == 0 {
		return nil, nil, err
	}
	errPassports := d.passports.Find(tx, "node ", func(p attestation.Signed[attestation.Passport]) (bool, error) {
		inherited, err := d.InheritsPassport(tx, p.Value.Node)
		if inherited {
			nodes = append(nodes, p.Value.Node)
		}
		return true, err
	})
	errBans := d.revocations.Find(tx, "", func(r ban) (bool, error) {
		c, err := d.Custody(tx, d.revocations.Ref(r.Value.Node, banKey))
		if c.Inherited && c.Orphan && r.Value.SignedBy == "issuer" {
			bans = append(bans, r.Value)
		}
		return true, err
	})
	return nodes, bans, errors.Join(errPassports, errBans)
}

// InheritsPassport reports whether this node is to sign a member's passports anew.
func (d *Directory) InheritsPassport(tx *store.Tx, node attestation.NodeID) (bool, error) {
	member, errMember := d.Custody(tx, d.PassportRef(node, attestation.CapabilityMember))
	provider, err := d.Custody(tx, d.PassportRef(node, attestation.CapabilityProvider))
	return member.Inherited || !member.Orphan && provider.Inherited, errors.Join(errMember, err)
}

// settleAfter is for a copy that has read a settled keeper's feed to its end.
func (d *Directory) settleAfter(ctx context.Context, keeper attestation.NodeID, removal attestation.Digest, read mark) error {
	return d.settle(ctx, removal, func(keepers attestation.Keepers, h handover) bool {
		return keepers.HasNode(keeper) && h.Readings == read.Reading
	})
}

// settle drops the orphans that nobody has signed anew, for as long as may holds.
func (d *Directory) settle(ctx context.Context, removal attestation.Digest, may func(attestation.Keepers, handover) bool) error {
	due := func(tx *store.Tx) (bool, error) {
		keepers, errKeepers := d.Keepers(tx)
		h, err := handoverOf(tx)
		return keepers.Removal == removal && h.Settled != removal && may(keepers, h), cmp.Or(errKeepers, err)
	}
	var orphans []Ref
	if err := d.db.View(func(tx *store.Tx) error {
		r, _ := current(tx) // due reports its failure
		if is, err := due(tx); !is || err != nil {
			return err
		}
		return slots.Scan(tx, store.Range[string]{Prefix: r.Log.key("node:")}, func(_ string, s slot) (bool, error) {
			if s.Schema != d.passports.schema && s.Schema != d.revocations.schema {
				return true, nil
			}
			c, err := d.Custody(tx, s.Ref)
			if c.Orphan && !c.Inherited {
				orphans = append(orphans, s.Ref)
			}
			return true, cmp.Or(err, ctx.Err())
		})
	}); err != nil {
		return err
	}
	for _, ref := range orphans {
		if err := d.db.Update(func(tx *store.Tx) error {
			if is, err := due(tx); !is || err != nil {
				return err
			}
			return d.dropOrphan(tx, ref)
		}); err != nil {
			return err
		}
	}
	return d.db.Update(func(tx *store.Tx) error {
		if is, err := due(tx); !is || err != nil {
			return err
		}
		return changeHandover(tx, func(h *handover) {
			if h.Settled = removal; h.Dropped {
				h.Dropped = false
				h.Readings++ // a false ban has kept its member's records out
			}
		})
	})
}

func (d *Directory) dropOrphan(tx *store.Tx, ref Ref) error {
	c, errCustody := d.Custody(tx, ref)
	log, held, _, err := slotAt(tx, ref)
	if err := cmp.Or(errCustody, err); err != nil || !c.Orphan {
		return err
	}
	if err := changeHandover(tx, func(h *handover) { h.Dropped = true }); err != nil {
		return err
	}
	d.log.Warn("dropped a record that only a removed keeper vouched for", "record", ref)
	if node := ref.node(); ref == d.PassportRef(node, attestation.CapabilityMember) {
		tx.Announce(RevocationTopic)
		return d.clear(tx, log, Claim{Node: node})
	}
	return d.drop(tx, log, held)
}
