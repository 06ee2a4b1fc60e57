package federation

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/relay"
	"moot/seeddir"
)

// Refusals of changes to the relays.
var (
	ErrRelayLimit = refusal.New(refusal.Federation, refusal.Conflict, "too-many-relays",
		"the federation has its limit of 16 relays", "remove one with `moot relay remove URL`")
	ErrUnknownRelay = refusal.New(refusal.Federation, refusal.NotFound, "unknown-relay",
		"the federation has no such relay", "see `moot relay list`")
	ErrLastRelay = refusal.New(refusal.Federation, refusal.Conflict, "last-relay",
		"without this relay no member could reach the root again", "add another with `moot relay add URL` first")
)

const (
	// MaxMemberRelays is enough standbys for rounds to go on while the root is away.
	MaxMemberRelays       = 3
	advertisementLifetime = 7 * 24 * time.Hour
)

// removedRelays keeps a hosted relay from being announced again by itself.
var removedRelays = store.NewTable[attestation.NodeID, bool]("federation-removed-relay")

// advertise publishes where the hosted relay is, or that there is none any more.
func (f *Federation) advertise(tx *store.Tx) error {
	if revoked, err := f.Directory.Revoked(tx, f.self); revoked || err != nil || f.Recovering() {
		return err
	}
	signed, _, err := f.Directory.Advertisement(tx, f.self)
	if err != nil {
		return err
	}
	last, now := signed.Value, f.opts.Now()
	url, _ := last.Relay()
	expires := now
	switch standing := last.Expires.After(last.Advertised); {
	case f.host == nil && !standing:
		return nil
	case f.host == nil:
	case standing && url == f.host.url && !seeddir.Due(last.Advertised, last.Expires, now):
		return nil
	default:
		url, expires = f.host.url, now.Add(advertisementLifetime)
	}
	federation, err := f.Directory.Federation(tx)
	if err != nil {
		return err
	}
	key := f.opts.Identity.Node
	signed, err = attestation.Sign(key, seeddir.Advertisement{
		Version: 1, ID: "adv:" + attestation.Nonce(), Node: f.self, Sequence: seeddir.NextVersion(last.Sequence, now),
		Advertised: now, Expires: expires, KeyAlg: attestation.AlgEd25519, Key: key.String(), Federation: string(federation),
		Endpoints: []seeddir.Endpoint{{URL: string(url), Transport: "wss", Role: "relay"}}, Transports: []string{"wss"},
	})
	if err == nil {
		_, err = f.Directory.Publish(tx, seeddir.Pack(signed))
	}
	return err
}

// announce keeps the root's announcement in step with the advertisements.
func (f *Federation) announce(tx *store.Tx) error {
	tx.Urgent() // the node starts with it
	if root, err := f.rooted(tx); !root || f.Recovering() {
		return err
	}
	return f.reannounce(tx, func(relays []seeddir.Announced) ([]seeddir.Announced, error) { return relays, nil })
}

// reannounce edits the announced relays, redoes the hosted ones among them,
// and publishes the result if it differs.
func (f *Federation) reannounce(tx *store.Tx, edit func([]seeddir.Announced) ([]seeddir.Announced, error)) error {
	// After a long sleep the root's own advertisement has run out. Members who
	// heard of a list without its relay might have no way left to hear the next.
	if err := f.advertise(tx); err != nil {
		return err
	}
	last, err := f.Directory.Announcement(tx)
	if err != nil {
		return err
	}
	relays, err := edit(slices.Clone(last.Value.Relays))
	if err == nil {
		relays, err = f.withHosted(tx, relays)
	}
	if err != nil || slices.Equal(relays, last.Value.Relays) {
		return err
	}
	now, owner := f.opts.Now(), f.opts.Identity.Owner
	next, err := attestation.Sign(owner, seeddir.Announcement{
		Federation: owner.Participant(), Sequence: seeddir.NextVersion(last.Value.Sequence, now), Issued: now, Relays: relays,
	})
	if err == nil {
		_, err = f.Directory.Publish(tx, seeddir.Pack(next))
	}
	return err
}

// withHosted returns the standalone relays, the root's own and a few members'.
// Those that were announced keep their places, so that rooms need not move.
func (f *Federation) withHosted(tx *store.Tx, earlier []seeddir.Announced) ([]seeddir.Announced, error) {
	relays := slices.DeleteFunc(slices.Clone(earlier), func(r seeddir.Announced) bool { return r.Priority != seeddir.Standalone })
	limit, loopback := seeddir.MaxRelays, true
	stands := func(a seeddir.Advertisement) bool { return a.Live(f.opts.Now()) }
	consider := func(advertisement attestation.Signed[seeddir.Advertisement]) (more bool, err error) {
		a := advertisement.Value
		url, ok := a.Relay()
		removed, _, err := removedRelays.Get(tx, a.Node)
		if !ok || removed || len(relays) >= limit || !stands(a) || slices.ContainsFunc(relays, hasKey(a.Node)) {
			return len(relays) < limit, err
		}
		r := seeddir.Announced{URL: url, Priority: seeddir.MemberHosted, Advertisement: advertisement.Digest()}
		if a.Node == f.self {
			r.Priority = seeddir.RootHosted
		} else if !dialable(url, loopback) {
			return true, err
		}
		if i := slices.IndexFunc(earlier, func(e seeddir.Announced) bool { return e.URL == url }); i >= 0 {
			r = earlier[i] // a renewed advertisement is no news
		}
		relays = append(relays, r)
		return len(relays) < limit, err
	}
	considerNode := func(node attestation.NodeID) error {
		advertisement, found, err := f.Directory.Advertisement(tx, node)
		if found {
			_, err = consider(advertisement)
		}
		return err
	}
	if err := considerNode(f.self); err != nil {
		return nil, err
	}
	limit = min(limit, len(relays)+MaxMemberRelays)
	loopback = !slices.ContainsFunc(relays, func(r seeddir.Announced) bool { return !r.URL.Loopback() })
	for _, r := range earlier {
		if err := considerNode(r.URL.Node()); err != nil {
			return nil, err
		}
	}
	err := f.Directory.Hosts(tx, loopback, consider)
	if len(relays) == 0 {
		// The last relays stay until they are withdrawn: their hosts need one to renew.
		stands = func(a seeddir.Advertisement) bool { return a.Expires.After(a.Advertised) }
		for _, r := range earlier {
			err = errors.Join(err, considerNode(r.URL.Node()))
		}
	}
	return relays, err
}

// dialable reports whether a member may have every other dial url. Addresses
// that mean "this machine" or "this network segment" differ from node to node.
func dialable(url relay.URL, loopback bool) bool {
	if url.Loopback() {
		return loopback
	}
	ip, err := netip.ParseAddr(url.Hostname())
	return err != nil || ip.Unmap().IsGlobalUnicast()
}

func hasKey(node attestation.NodeID) func(seeddir.Announced) bool {
	return func(r seeddir.Announced) bool { return r.URL.Node() == node }
}

// AddRelay announces a standalone relay, once it has proved its key and has
// admitted this node. A relay with the same key is replaced.
func (f *Federation) AddRelay(ctx context.Context, text string) error {
	url, err := relay.ParseURL(text)
	if err != nil {
		return err
	}
	if err := f.db.View(func(tx *store.Tx) error { return f.checkRoot(tx, "relay add") }); err != nil {
		return err
	}
	if err := f.probe(ctx, url); err != nil {
		return err
	}
	if err := f.changeRelays(ctx, "relay add", func(tx *store.Tx, relays []seeddir.Announced) ([]seeddir.Announced, error) {
		if slices.ContainsFunc(relays, func(r seeddir.Announced) bool { return r.URL == url && r.Priority == seeddir.Standalone }) {
			return relays, nil
		}
		relays = slices.DeleteFunc(relays, hasKey(url.Node()))
		if len(relays) == seeddir.MaxRelays && relays[len(relays)-1].Priority != seeddir.MemberHosted {
			return nil, ErrRelayLimit
		}
		added := seeddir.Announced{URL: url, Priority: seeddir.Standalone, Advertisement: attestation.DigestOf(url)}
		return append(relays, added), removedRelays.Delete(tx, url.Node())
	}); err != nil {
		return err
	}
	return f.Ready(ctx)
}

func (f *Federation) probe(ctx context.Context, url relay.URL) error {
	if conn := f.Relays.Conn(url); conn != nil && conn.URL() == url {
		return nil
	}
	hub := new(wake.Hub)
	pool := f.trialPool(f.credential, hub)
	defer pool.Close()
	pool.Set([]relay.URL{url})
	err := reach(ctx, pool, hub, func() error { return nil })
	if errors.Is(err, attestation.ErrStranger) {
		return attestation.ErrStranger.Because("the relay serves another federation").
			Then("start it with `moot relay serve --federation %s`", f.ID())
	}
	return err
}

// RemoveRelay stops announcing a relay. A hosted one stays out until AddRelay names it.
func (f *Federation) RemoveRelay(ctx context.Context, text string) error {
	url, err := relay.ParseURL(text)
	if err != nil {
		return err
	}
	return f.changeRelays(ctx, "relay remove", func(tx *store.Tx, relays []seeddir.Announced) ([]seeddir.Announced, error) {
		if !slices.ContainsFunc(relays, hasKey(url.Node())) {
			return nil, ErrUnknownRelay
		}
		if len(relays) == 1 && f.checkAlone(tx) != nil {
			return nil, ErrLastRelay
		}
		return slices.DeleteFunc(relays, hasKey(url.Node())), removedRelays.Put(tx, url.Node(), true)
	})
}

// changeRelays tells the reachable members before it returns. Otherwise a
// relay added and another removed in quick succession could strand them.
func (f *Federation) changeRelays(ctx context.Context, command string, edit func(*store.Tx, []seeddir.Announced) ([]seeddir.Announced, error)) error {
	var announcement attestation.Signed[seeddir.Announcement]
	if err := f.asRoot(command, func(tx *store.Tx) error {
		err := f.reannounce(tx, func(relays []seeddir.Announced) ([]seeddir.Announced, error) { return edit(tx, relays) })
		if err == nil {
			announcement, err = f.Directory.Announcement(tx)
		}
		return err
	}); err != nil {
		return err
	}
	_, err := f.tell(ctx, seeddir.Pack(announcement))
	return cmp.Or(f.align(), err)
}
