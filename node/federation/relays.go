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
		"without this relay no member could reach a keeper again", "add another with `moot relay add URL` first")
)

const (
	// MaxMemberRelays is enough standbys for rounds to go on while the keepers are away.
	MaxMemberRelays       = 3
	advertisementLifetime = 7 * 24 * time.Hour
)

// removedRelays is where store format 1 kept an announcement's Removed. The next one takes them over.
var removedRelays = store.NewTable[attestation.NodeID, bool]("federation-removed-relay")

// advertise publishes where the hosted relay is, or that there is none any more.
func (f *Federation) advertise(tx *store.Tx) error {
	if _, err := f.Directory.Member(tx, f.self); err != nil || f.Recovering() {
		return refusal.UnlessFinal(err)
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

// announce keeps the announcement in step with the advertisements and the keepers.
func (f *Federation) announce(tx *store.Tx) error {
	tx.Urgent() // the node starts with it
	if keeper, err := f.keeps(tx); !keeper || f.Recovering() {
		return err
	}
	return f.reannounce(tx, nil)
}

// repeatAfter keeps two keepers that see advertisements differently from answering each other without end.
const repeatAfter = time.Minute

// reannounce applies the owner's edit, if any, to the announcement, redoes the
// hosted relays in it, and publishes the result if it differs.
func (f *Federation) reannounce(tx *store.Tx, edit func(*seeddir.Announcement) error) error {
	// After a long sleep the keeper's own advertisement has run out. Members who
	// heard of a list without its relay might have no way left to hear the next.
	if err := f.advertise(tx); err != nil {
		return err
	}
	signed, errLast := f.Directory.Announcement(tx)
	custody, errCustody := f.Directory.Custody(tx, f.Directory.AnnouncementRef())
	settling, errSettling := f.Directory.Settling(tx)
	keepers, err := f.Directory.Keepers(tx)
	last, now := signed.Value, f.opts.Now()
	next := seeddir.Announcement{Issuer: f.owner, For: keepers.Naming(f.owner), Issued: now, Relays: slices.Clone(last.Relays), Removed: slices.Clone(last.Removed)}
	if err = cmp.Or(errLast, errCustody, errSettling, err, takeRemoved(tx, &next)); err == nil && edit != nil {
		err = edit(&next)
	}
	if err == nil {
		next.Removed = next.Removed[max(0, len(next.Removed)-seeddir.MaxRemoved):]
		next.Relays, err = f.withHosted(tx, keepers, next.Relays, next.Removed)
	}
	same := func(a *seeddir.Announcement) bool {
		return slices.Equal(a.Relays, next.Relays) && slices.Equal(a.Removed, next.Removed)
	}
	switch own := f.announced.Load(); {
	case err != nil || same(&last) && !custody.Orphan:
		return err
	case custody.Orphan && (edit != nil || settling != ""):
		next.Sequence = seeddir.NextVersion(0, now)
	case custody.Orphan:
		next.Sequence = 1 // its list may be old or a thief's, so any other keeper's comes first
	case edit != nil || len(keepers.Present) == 1:
		next.Sequence = seeddir.NextVersion(last.Sequence, now)
	case own != nil && same(own) && now.Sub(own.Issued).Abs() < repeatAfter:
		return nil
	default:
		next.Sequence = last.Sequence + 1 // so a keeper that has slept undoes no other's edit
		tx.OnCommit(func() { f.announced.Store(&next) })
	}
	if signed, err = attestation.Sign(f.opts.Identity.Owner, next); err == nil {
		_, err = f.Directory.Publish(tx, seeddir.Pack(signed))
	}
	return err
}

func takeRemoved(tx *store.Tx, next *seeddir.Announcement) error {
	known := len(next.Removed)
	err := removedRelays.Scan(tx, store.Range[attestation.NodeID]{}, func(node attestation.NodeID, _ bool) (bool, error) {
		next.Removed = append(next.Removed, node)
		return true, nil
	})
	for _, node := range next.Removed[known:] {
		err = errors.Join(err, removedRelays.Delete(tx, node))
	}
	return err
}

// withHosted returns the standalone relays, the keepers' and a few members'.
// Those that were announced keep their places, so that rooms need not move. The
// result does not depend on which keeper asks.
func (f *Federation) withHosted(tx *store.Tx, keepers attestation.Keepers, earlier []seeddir.Announced, removed []attestation.NodeID) ([]seeddir.Announced, error) {
	relays := slices.DeleteFunc(slices.Clone(earlier), func(r seeddir.Announced) bool { return r.Priority != seeddir.Standalone })
	limit, loopback := seeddir.MaxRelays, false
	founder := func(node attestation.NodeID) bool {
		return slices.Contains(keepers.Present, attestation.Keeper{Node: node, Owner: keepers.Federation})
	}
	unwithdrawn := func(a seeddir.Advertisement) bool { return a.Expires.After(a.Advertised) }
	stands := unwithdrawn // a keeper that has slept must not take the others' for gone
	consider := func(advertisement attestation.Signed[seeddir.Advertisement]) (more bool, err error) {
		a := advertisement.Value
		url, ok := a.Relay()
		if !ok || slices.Contains(removed, a.Node) || len(relays) >= limit || !stands(a) || slices.ContainsFunc(relays, hasKey(a.Node)) ||
			!founder(a.Node) && !dialable(url, loopback) {
			return len(relays) < limit, nil
		}
		r := seeddir.Announced{URL: url, Priority: seeddir.MemberHosted, Advertisement: advertisement.Digest()}
		if keepers.HasNode(a.Node) {
			r.Priority = seeddir.KeeperHosted
		}
		if i := slices.IndexFunc(earlier, func(e seeddir.Announced) bool { return e.URL == url }); i >= 0 {
			r.Advertisement = earlier[i].Advertisement // a renewed one is no news
		}
		relays = append(relays, r)
		return len(relays) < limit, nil
	}
	considerNode := func(node attestation.NodeID) error {
		advertisement, found, err := f.Directory.Advertisement(tx, node)
		if found {
			_, err = consider(advertisement)
		}
		return err
	}
	for range 2 { // first without loopback, to see whether there is anything else
		for _, k := range keepers.Present {
			if err := considerNode(k.Node); err != nil {
				return nil, err
			}
		}
		loopback = !slices.ContainsFunc(relays, func(r seeddir.Announced) bool { return !r.URL.Loopback() })
	}
	limit, stands = min(limit, len(relays)+MaxMemberRelays), func(a seeddir.Advertisement) bool { return a.Live(f.opts.Now()) }
	for _, r := range earlier {
		if err := considerNode(r.URL.Node()); err != nil {
			return nil, err
		}
	}
	err := f.Directory.Hosts(tx, loopback, consider)
	if len(relays) == 0 {
		// The last relays stay until they are withdrawn: their hosts need one to renew.
		stands = unwithdrawn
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
	if err := f.db.View(func(tx *store.Tx) error { return f.checkKeeper(tx, "relay add") }); err != nil {
		return err
	}
	if err := f.probe(ctx, url); err != nil {
		return err
	}
	if err := f.changeRelays(ctx, "relay add", func(_ *store.Tx, next *seeddir.Announcement) error {
		if slices.ContainsFunc(next.Relays, func(r seeddir.Announced) bool { return r.URL == url && r.Priority == seeddir.Standalone }) {
			return nil
		}
		relays := slices.DeleteFunc(next.Relays, hasKey(url.Node()))
		if len(relays) == seeddir.MaxRelays && relays[len(relays)-1].Priority != seeddir.MemberHosted {
			return ErrRelayLimit
		}
		next.Relays = append(relays, seeddir.Announced{URL: url, Priority: seeddir.Standalone, Advertisement: attestation.DigestOf(url)})
		next.Removed = slices.DeleteFunc(next.Removed, func(node attestation.NodeID) bool { return node == url.Node() })
		return nil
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
	pool := f.trialPool(f.credential, nil, hub)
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
	return f.changeRelays(ctx, "relay remove", func(tx *store.Tx, next *seeddir.Announcement) error {
		if !slices.ContainsFunc(next.Relays, hasKey(url.Node())) {
			return ErrUnknownRelay
		}
		if len(next.Relays) == 1 && f.checkAlone(tx) != nil {
			return ErrLastRelay
		}
		next.Relays, next.Removed = slices.DeleteFunc(next.Relays, hasKey(url.Node())), append(next.Removed, url.Node())
		return nil
	})
}

// changeRelays tells the reachable members before it returns. Otherwise a
// relay added and another removed in quick succession could strand them.
func (f *Federation) changeRelays(ctx context.Context, command string, edit func(*store.Tx, *seeddir.Announcement) error) error {
	f.Directory.Refresh(ctx) // another keeper may have changed them
	var announcement attestation.Signed[seeddir.Announcement]
	if err := f.asKeeper(command, func(tx *store.Tx) error {
		err := f.reannounce(tx, func(next *seeddir.Announcement) error { return edit(tx, next) })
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
