// Package federation makes a node a member: it owns the node's place in one
// federation and assembles what that takes, from the hosted relay up to the catalog.
//
// A fresh node founds a federation of one and is its keeper. To join another:
//
//	keeper:  Invite ─▶ ticket ─ ─ (by hand) ─ ─▶ Join
//	joiner:  pass ─▶ relay ─▶ keeper: secret and application
//	keeper:  root records, passports, relay announcement ─▶ joiner, which syncs the rest
//
// The directory is the only state. Commands write records to it, and loops
// bring the carrier in line with what it holds: which relays to dial, which
// passport to show, whom to shut out.
package federation

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/relay"
	"moot/seeddir"
)

// Options configures a Federation.
type Options struct {
	DB       *store.DB
	Identity attestation.Identity
	// Name is the node's name in a federation that it founds, and the one it asks for in another.
	Name string
	// Listen is the HOST:PORT of the hosted relay and the UDP socket; "" for outbound only.
	Listen string
	// PublicURL is where others reach the hosted relay, if not at Listen.
	PublicURL string
	Version   string
	Now       attestation.Clock
	Log       *slog.Logger
	Inbox     Inbox
	// Network replaces the machine's, for a node that does not listen.
	Network Network
	// RecallRoutes are served to members even while the node recovers.
	RecallRoutes []string
	// Unsure starts the node closed, as if it were recovering, until Decide.
	Unsure bool
}

// A Network is how a node reaches peers and relays. The zero value is HTTP/3
// and WebSockets over the machine's sockets.
type Network struct {
	Carrier   func() link.Carrier // a new one for each link
	DialRelay func(context.Context, relay.URL) (net.Conn, error)
}

func (n Network) carrier() link.Carrier {
	if n.Carrier == nil {
		return nil
	}
	return n.Carrier()
}

// A Federation is a node's membership. Its exported fields stay the same across Join and Leave.
type Federation struct {
	Link      *link.Link
	Relays    *relay.Pool
	Directory *seeddir.Directory
	Catalog   *catalog.Catalog

	opts  Options
	db    *store.DB
	self  attestation.NodeID
	owner attestation.ParticipantID
	host  *host // nil unless the node listens

	started  chan struct{} // closed once Run has begun to dial
	moving   sync.Mutex    // held by a Join or a Leave
	passport atomic.Pointer[attestation.Signed[attestation.Passport]]
	chain    atomic.Pointer[seeddir.Chain]
	keptUp   atomic.Int64 // the clock at the last upkeep, in Unix seconds
	stirred  wake.Signal  // the clock has moved far since, or the passport or the keepers have changed

	disowned  atomic.Pointer[attestation.Signed[attestation.Passport]] // the passport that a keeper refused with ErrOrphan
	announced atomic.Pointer[seeddir.Announcement]                     // the last that this keeper made by itself

	wasRestored atomic.Bool
	recovering  atomic.Bool
	unsure      atomic.Bool

	aligning sync.Mutex
	ticketed []relay.URL // from a ticket, dialled while the announced ones may be out of date
}

// New founds a federation of one on first use, and binds the node's sockets.
// Run releases them, even if its context has already ended.
func New(o Options) (_ *Federation, err error) {
	if err := seeddir.CheckName(o.Name); err != nil {
		return nil, err
	}
	if o.Now == nil {
		o.Now = attestation.SystemClock
	}
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	f := &Federation{
		opts: o, db: o.DB, self: o.Identity.Node.Node(), owner: o.Identity.Owner.Participant(),
		started: make(chan struct{}), stirred: wake.NewSignal(),
	}
	linkOptions := link.Options{
		Key: o.Identity.Node, DB: o.DB, Version: o.Version, Now: o.Now, Log: o.Log,
		DialUDP: true, Credential: f.credential, Admit: f.admit, Member: f.isMember, Hold: f.AwaitRecovery, Carrier: o.Network.carrier(),
	}
	if o.Listen != "" {
		if f.host, err = bind(o.Listen, o.PublicURL, f.self); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				f.host.release()
			}
		}()
		linkOptions.UDP, linkOptions.Addresses = f.host.udp, []string{f.host.publicUDP()}
	}
	f.Relays = relay.NewPool(relay.PoolOptions{
		Key: o.Identity.Node, Credential: f.credential, Now: o.Now, Log: o.Log, Hub: o.DB.Hub, Hosted: f.Address(),
		Dial: o.Network.DialRelay, Chain: f.shownChain, Learn: f.learnChain,
	})
	linkOptions.Relays = f.Relays
	if f.Link, err = link.New(linkOptions); err != nil {
		return nil, err
	}
	f.Directory = seeddir.New(seeddir.Options{DB: o.DB, Link: f.Link, Now: o.Now, Log: o.Log})
	f.Catalog = catalog.New(catalog.Options{DB: o.DB, Directory: f.Directory, Identity: o.Identity, Now: o.Now})
	link.Handle(f.Link, joinRoute, f.serveJoin)
	link.Handle(f.Link, renewRoute, f.serveRenewal)
	link.Receive(f.Link, proposalFact, f.receiveProposal)

	passport, err := store.Write(o.DB, f.open)
	if err != nil {
		return nil, err
	}
	chain, err := store.Read(o.DB, f.Directory.Chain)
	if err != nil {
		return nil, err
	}
	f.chain.Store(&chain)
	f.passport.Store(&passport)
	if f.host != nil {
		f.host.relay, err = relay.NewServer(relay.ServerOptions{
			Key: o.Identity.Node, Federation: f.ID(), Now: o.Now, Log: o.Log, Store: relayStore{f},
		})
	}
	return f, err
}

// open readies the directory for this start, and returns the node's passport.
// A keeper that slept renews its own here, before any relay sees it.
func (f *Federation) open(tx *store.Tx) (none attestation.Signed[attestation.Passport], err error) {
	tx.Urgent()
	if err := f.loadRestored(tx); err != nil {
		return none, err
	}
	f.unsure.Store(f.opts.Unsure && !f.recovering.Load())
	keeper, err := f.keeps(tx)
	if errors.Is(err, seeddir.ErrNoCopy) {
		err = f.found(tx)
	} else if keeper {
		err = f.renewOwn(tx)
	}
	if err == nil {
		err = f.advertise(tx)
	}
	if err == nil {
		err = f.announce(tx)
	}
	if err != nil {
		return none, err
	}
	passport, err := f.ownPassport(tx)
	return passport, cmp.Or(err, keepOwn(tx, passport))
}

// Run serves until ctx ends. Register handlers on Link first.
func (f *Federation) Run(ctx context.Context) error {
	defer f.Relays.Close()
	group, ctx := errgroup.WithContext(ctx)
	if f.host != nil {
		group.Go(func() error { return f.host.relay.Run(ctx, f.host.tcp) })
	}
	group.Go(func() error { return f.Link.Run(ctx) })
	group.Go(func() error {
		err := f.align()
		close(f.started)
		if err != nil {
			return err
		}
		group.Go(func() error { return f.Directory.Run(ctx) })
		group.Go(func() error { return f.keepAligned(ctx) })
		group.Go(func() error { return f.enforceRevocations(ctx) })
		group.Go(func() error { return f.keepRecords(ctx) })
		f.keepUp(ctx)
		return nil
	})
	return group.Wait()
}

// How long Ready waits for a first relay, and then for the rest.
const (
	firstRelayWait = 5 * time.Second
	otherRelayWait = time.Second
)

// Ready returns once each relay has connected or failed, or has had long
// enough. A node without a relay is still ready: it serves its owner.
func (f *Federation) Ready(ctx context.Context) error {
	select {
	case <-f.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	wait := func(patience time.Duration, enough func() bool) {
		ctx, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		_ = f.db.Hub.Until(ctx, func() (bool, error) { return settled(f.Relays.Status()) || enough(), nil }, relay.Topic) // or time is up
	}
	wait(firstRelayWait, func() bool { return len(f.Relays.Conns()) > 0 })
	wait(otherRelayWait, func() bool { return len(f.Relays.Conns()) == 0 })
	return ctx.Err()
}

// Address returns the HOST:PORT that the node listens on, or "".
func (f *Federation) Address() string {
	if f.host == nil {
		return ""
	}
	return f.host.tcp.Addr().String()
}

// ID returns the federation's id, which is its founder's participant key.
func (f *Federation) ID() attestation.ParticipantID { return f.passport.Load().Value.Federation() }

// Name returns the node's name in the federation.
func (f *Federation) Name() string { return f.passport.Load().Value.Scope.Name }
