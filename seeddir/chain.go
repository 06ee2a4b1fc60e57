package seeddir

import (
	"cmp"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A Chain is the federation's root records. The first stands alone in the
// directory until there is a second, and from then on they travel together.
type Chain = attestation.Signed[attestation.Chain]

// PackChain returns a chain as the record that the directory carries of it.
func PackChain(chain Chain) Record {
	if len(chain.Value.Roots) == 1 {
		return Pack(chain.Value.Head())
	}
	return Pack(chain)
}

// A decodedChain spares every request the decoding.
type decodedChain struct {
	stored  attestation.Digest
	chain   Chain
	keepers attestation.Keepers
}

func (d *Directory) decodeChain(tx *store.Tx) (*decodedChain, error) {
	stored, err := d.chains.Digest(tx, "", "")
	changed := stored != ""
	if err == nil && !changed {
		stored, err = d.roots.Digest(tx, "", "")
	}
	if err != nil || stored == "" {
		return &decodedChain{}, cmp.Or[error](err, ErrNoCopy)
	}
	if last := d.decoded.Load(); last != nil && last.stored == stored {
		return last, nil
	}
	chain, _, err := d.chains.Get(tx, "", "")
	if !changed {
		first, _, errFirst := d.roots.Get(tx, "", "")
		chain, err = attestation.NewChain(first)
		err = cmp.Or(errFirst, err)
	}
	if err != nil {
		return &decodedChain{}, err
	}
	next := &decodedChain{stored, chain, chain.Value.Keepers()}
	d.decoded.Store(next)
	return next, nil
}

// Chain returns the federation's root records. The caller must not change them.
func (d *Directory) Chain(tx *store.Tx) (Chain, error) {
	decoded, err := d.decodeChain(tx)
	return decoded.chain, err
}

// Keepers returns who speaks for the federation. The caller must not change them.
func (d *Directory) Keepers(tx *store.Tx) (attestation.Keepers, error) {
	decoded, err := d.decodeChain(tx)
	return decoded.keepers, err
}

var errOlderRoot = ErrStale.Because("the directory holds a later version of the root")

func (d *Directory) judgeRoot(tx *store.Tx, root attestation.Signed[attestation.Root]) (Claim, error) {
	federation, errFederation := d.Federation(tx)
	later, errLater := d.chains.Digest(tx, "", "")
	if err := cmp.Or(errFederation, errLater, attestation.CheckRoot(root, federation)); err != nil || later != "" {
		return Claim{}, cmp.Or[error](err, errOlderRoot)
	}
	return Claim{Version: root.Value.Version}, nil
}

func (d *Directory) judgeChain(tx *store.Tx, offered Chain) (Claim, error) {
	federation, err := d.Federation(tx)
	if err != nil {
		return Claim{}, err
	}
	if offered.Value.Federation() != federation || len(offered.Value.Roots) == 1 {
		return Claim{}, attestation.ErrStranger.Because("the root records are another federation's, or only one")
	}
	held, err := d.Chain(tx)
	if errors.Is(err, ErrNoCopy) || err == nil && held.Digest() == offered.Digest() {
		return Claim{Wins: true}, nil
	} else if err != nil {
		return Claim{}, err
	}
	yields := held.Value.Yields(offered.Value)
	if err := d.noteRival(tx, held.Value, offered.Value, yields); err != nil || !yields {
		return Claim{}, cmp.Or[error](err, errOlderRoot)
	}
	return Claim{Wins: true}, nil
}

// storedChain has every feed read anew, since it may hold what a new keeper signed
// before this copy knew of it. No ban can stand on a keeper, and one that a removed
// keeper put on this node would keep it from finding out whether that still holds.
func (d *Directory) storedChain(tx *store.Tx, chain Chain) error {
	tx.Urgent()
	tx.Announce(RevocationTopic)
	keepers := chain.Value.Keepers()
	var spared []attestation.NodeID
	for _, k := range keepers.Present {
		spared = append(spared, k.Node)
	}
	own, _, err := d.revocations.Get(tx, d.Self(), banKey)
	if !keepers.HasOwner(own.Value.Issuer) {
		spared = append(spared, d.Self())
	}
	for _, node := range spared {
		log, held, found, errSlot := slotAt(tx, d.revocations.Ref(node, banKey))
		if err = errors.Join(err, errSlot); found {
			err = errors.Join(err, d.drop(tx, log, held))
		}
	}
	return errors.Join(err, changeHandover(tx, func(h *handover) { h.Readings++ }))
}

// A Rival is a version of the root that lost to another of the same number.
type Rival struct {
	Keepers []attestation.NodeID        `json:"keepers"`
	Signers []attestation.ParticipantID `json:"signers"`
	Beaten  attestation.Digest          `json:"beaten"` // the latest version at the time
}

var rivals = store.NewTable[logID, Rival]("directory-rival")

// noteRival remembers the loser of two chains, if they part. If that is the one held, and
// was made in good faith, this node vouches for what its keepers have signed meanwhile.
func (d *Directory) noteRival(tx *store.Tx, held, offered attestation.Chain, yields bool) error {
	at := held.Common(offered)
	if at == 0 || at == len(held.Roots) || at == len(offered.Roots) {
		return nil
	}
	winner, loser := held, offered
	if yields {
		winner, loser = offered, held
	}
	rival := Rival{Beaten: attestation.RootDigest(winner.Head())}
	for _, k := range loser.Keepers().Present {
		rival.Keepers = append(rival.Keepers, k.Node)
	}
	for _, k := range (attestation.Chain{Roots: loser.Roots[:at]}).Keepers().Present {
		if loser.Roots[at].Value.SignedBy(k.Owner) {
			rival.Signers = append(rival.Signers, k.Owner)
		}
	}
	r, err := current(tx)
	if kept := winner.Keepers(); yields && err == nil && kept.HasNode(d.Self()) && !slices.ContainsFunc(rival.Signers, func(signer attestation.ParticipantID) bool { return !kept.HasOwner(signer) }) && kept.Removal == held.Keepers().Removal {
		err = Vouch(tx, "")
	}
	return cmp.Or(err, rivals.Put(tx, r.Log, rival))
}

// Rival returns the last rival that lost, until the root changes again.
func (d *Directory) Rival(tx *store.Tx) (Rival, bool, error) {
	r, errCopy := current(tx)
	chain, errChain := d.Chain(tx)
	rival, found, err := rivals.Get(tx, r.Log)
	if err := cmp.Or(errCopy, errChain, err); err != nil || !found {
		return Rival{}, false, err
	}
	return rival, rival.Beaten == attestation.RootDigest(chain.Value.Head()), nil
}

// Sources returns the directories that the root lists, without those revoked since.
func (d *Directory) Sources(tx *store.Tx) ([]attestation.Source, error) {
	chain, err := d.Chain(tx)
	if err != nil {
		return nil, err
	}
	sources := slices.DeleteFunc(slices.Clone(chain.Value.Head().Value.Directories), func(source attestation.Source) bool {
		revoked, errRevoked := d.Revoked(tx, source.Node)
		err = errors.Join(err, errRevoked)
		return revoked || !source.Enabled
	})
	return sources, err
}
