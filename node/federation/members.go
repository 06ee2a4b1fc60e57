package federation

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/relay"
	"moot/seeddir"
)

// ErrSelf refuses to revoke or replace the root.
var ErrSelf = refusal.New(refusal.Federation, refusal.Conflict, "root-itself",
	"the root cannot be revoked or replaced", "name another member; see `moot member list`")

const relayConfirmWait = 2 * time.Second

// other returns a member that is not this node.
func (f *Federation) other(tx *store.Tx, name string) (seeddir.Member, error) {
	member, err := f.Directory.Named(tx, name)
	if err == nil && member.Node == f.self {
		err = ErrSelf
	}
	return member, err
}

func (f *Federation) revocationOf(passport attestation.Passport, signedBy string) attestation.Revocation {
	return attestation.Revocation{
		Schema: "capability-passport-revocation.v1", ID: "passport-revocation:" + attestation.Nonce(), Passport: passport.ID,
		Node: passport.Node, Capability: attestation.CapabilityMember, Revoked: f.opts.Now(), SignedBy: signedBy,
	}
}

// ban revokes a node's key for good. It returns zero if that was done before.
func (f *Federation) ban(tx *store.Tx, node attestation.NodeID) (none attestation.Signed[attestation.Revocation], err error) {
	passport, found, err := f.Directory.Passport(tx, node, attestation.CapabilityMember)
	if !found {
		return none, err
	}
	r := f.revocationOf(passport.Value, "issuer")
	r.Issuer = passport.Value.Issuer
	revocation, err := attestation.Sign(f.opts.Identity.Owner, r)
	if err != nil {
		return none, err
	}
	if err := f.Directory.Putting(seeddir.Pack(revocation))(tx); err != nil {
		return none, err
	}
	if f.Recovering() {
		return revocation, nil // readers skip its relay
	}
	// Its relay goes too, even if it was added by hand.
	return revocation, f.reannounce(tx, func(relays []seeddir.Announced) ([]seeddir.Announced, error) {
		return slices.DeleteFunc(relays, hasKey(node)), nil
	})
}

// Revoked is the result of Revoke. Those who have not confirmed hear of it when they are back.
type Revoked struct {
	Name              string             `json:"name"`
	Node              attestation.NodeID `json:"node"`
	Unconfirmed       []string           `json:"unconfirmed"` // members, by name
	UnconfirmedRelays []relay.URL        `json:"unconfirmed_relays"`
}

// Revoke bans a member's key, and tells every member and relay that answers.
func (f *Federation) Revoke(ctx context.Context, name string) (Revoked, error) {
	var revocation attestation.Signed[attestation.Revocation]
	if err := f.asRoot("member revoke", func(tx *store.Tx) error {
		member, err := f.other(tx, name)
		if err == nil {
			revocation, err = f.ban(tx, member.Node)
		}
		return err
	}); errors.Is(err, store.ErrFull) {
		return Revoked{}, store.ErrFull.Because("the node's disk is full: %.64s is shut out, but the ban is not stored yet", name).
			Then("free space before the node stops, and it stores the ban by itself; after a restart, check `moot member list`")
	} else if err != nil {
		return Revoked{}, err
	}
	result := Revoked{Name: name, Node: revocation.Value.Node}
	f.opts.Log.Info("member revoked", "name", name, "node", result.Node)
	f.Relays.Revoke(revocation)
	f.Link.Drop(result.Node)
	if err := f.align(); err != nil {
		return result, err
	}
	var relays sync.WaitGroup
	relays.Go(func() { result.UnconfirmedRelays = f.silentRelays(ctx) })
	answers, err := f.tell(ctx, seeddir.Pack(revocation))
	relays.Wait()
	for _, a := range answers {
		if a.err != nil {
			result.Unconfirmed = append(result.Unconfirmed, a.member.Name)
		}
	}
	return result, err
}

// silentRelays returns those that do not answer a ping. A relay reads in
// order, so one that answers has dealt with all that we sent before.
func (f *Federation) silentRelays(ctx context.Context) []relay.URL {
	ctx, cancel := context.WithTimeout(ctx, relayConfirmWait)
	defer cancel()
	statuses := f.Relays.Status()
	urls := make([]relay.URL, len(statuses))
	var probes sync.WaitGroup
	for i, s := range statuses {
		probes.Go(func() {
			if conn := f.Relays.Conn(s.URL); conn == nil || conn.Probe(ctx) != nil {
				urls[i] = s.URL
			}
		})
	}
	probes.Wait()
	return slices.DeleteFunc(urls, func(url relay.URL) bool { return url == "" })
}

type answer struct {
	member seeddir.Member
	err    error // nil if it holds the record, or a later one
}

// tell hands a record to every other member now, ahead of the feed.
func (f *Federation) tell(ctx context.Context, record seeddir.Record) ([]answer, error) {
	members, err := store.Read(f.db, f.Directory.Members)
	if err != nil {
		return nil, err
	}
	members = slices.DeleteFunc(members, func(m seeddir.Member) bool { return m.Node == f.self })
	nodes, answers := make([]attestation.NodeID, len(members)), make([]answer, len(members))
	for i, m := range members {
		nodes[i], answers[i].member = m.Node, m
	}
	for i, err := range f.Directory.Push(ctx, nodes, seeddir.Batch{Records: []seeddir.Record{record}}) {
		if !errors.Is(err, seeddir.ErrStale) {
			answers[i].err = err
		}
	}
	return answers, nil
}

// AddDirectory has a member serve the directory too. It holds a full copy already.
func (f *Federation) AddDirectory(ctx context.Context, name string) error {
	var root attestation.Signed[seeddir.Root]
	if err := f.asRoot("directory add", func(tx *store.Tx) error {
		member, err := f.Directory.Named(tx, name)
		if err != nil {
			return err
		}
		if root, err = f.Directory.Root(tx); err != nil {
			return err
		}
		sources, err := f.Directory.Sources(tx)
		if err != nil || slices.ContainsFunc(sources, func(s seeddir.Source) bool { return s.Node == member.Node }) {
			return err
		}
		if err = f.publishRoot(tx, root.Value.Version, append(sources, seeddir.Endorse(member.Node))); err == nil {
			root, err = f.Directory.Root(tx)
		}
		return err
	}); err != nil {
		return err
	}
	_, err := f.tell(ctx, seeddir.Pack(root))
	return err
}
