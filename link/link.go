// Package link carries typed requests between nodes, which it addresses by key.
//
//	Call ─────────────────────┐                    ┌─► Handle
//	                          ├─► Carrier ─► Admit ┤
//	Send ─► outbox ─► sender ┘                    └─► Receive + receipt
//
// Call is for what may be lost: it ends in a reply or in one of four distinct
// failures. Send is for facts: the outbox entry commits with the fact and is
// retried, across restarts, until the peer has committed it, has refused it
// for good, or it expires. Follow is a Call whose reply comes piece by piece.
// All three reach the node itself without the network.
//
// The usual Carrier is HTTP/3 (package carrier) over packets whose path is
// chosen beneath QUIC (package mesh).
package link

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link/carrier"
	"moot/link/mesh"
	"moot/relay"
)

// Protocol is the version of the requests on the link. Both ends must agree.
const Protocol = 2

// Topic is announced on the store's hub when a peer appears or its path changes.
const Topic wake.Topic = "peer"

// The three ways in which a request gets no answer. Any other refusal that
// Call returns is the peer's own.
var (
	ErrUnreachable = carrier.ErrUnreachable
	ErrTimeout     = carrier.ErrTimeout
	ErrTransport   = carrier.ErrTransport
)

// Refusals of the link.
var (
	ErrVersion = refusal.New(refusal.Link, refusal.Conflict, "protocol-version",
		"the nodes speak different versions of the protocol", "upgrade moot on the older node")
	ErrNoRoute = refusal.New(refusal.Link, refusal.NotFound, "unknown-route",
		"the peer does not know this request", "compare versions with `moot status` and upgrade the older node")
	ErrBusy = refusal.New(refusal.Link, refusal.Limited, "busy",
		"the peer has too many requests from this node", "try again in a moment")
	ErrRate     = carrier.ErrRate // Call and Send wait it out
	ErrInternal = refusal.New(refusal.Link, refusal.Internal, "peer-failed",
		"the peer failed to handle the request", "try again; if it persists, ask its owner to read `moot logs`")
	ErrOnward = refusal.New(refusal.Link, refusal.Unavailable, "onward-failed",
		"the peer answered, but could not reach another node that it needed", "try again when that node is back")
	ErrConflict = refusal.New(refusal.Link, refusal.Conflict, "idempotency-conflict",
		"the idempotency key was already used for other content", "use a new key for new content")
	ErrExpired = refusal.New(refusal.Link, refusal.Conflict, "delivery-expired",
		"the peer did not take the message before it expired", "check the peer with `moot ping`, then send it again")
	ErrOutboxFull = refusal.New(refusal.Link, refusal.Limited, "outbox-full",
		"too many messages are waiting for this peer", "bring the peer back, or wait for them to expire")

	errUnshown = refusal.New(refusal.Link, refusal.Unauthenticated, "credential-not-shown",
		"the peer has not seen this credential", "send the request again with the whole credential")
)

// A Carrier takes one request to a peer and serves the peers' requests. It
// vouches for the key at the other end.
type Carrier interface {
	// Exchange fails with ErrUnreachable, ErrTimeout, ErrTransport or ctx's error.
	Exchange(ctx context.Context, to attestation.NodeID, head carrier.Head, body []byte) (carrier.Reply, error)
	// Serve returns once ctx has ended and every call of the handler has returned.
	Serve(ctx context.Context, handler carrier.Handler) error
	// Drop closes the connections with a peer.
	Drop(peer attestation.NodeID)
}

// Options configure a Link.
type Options struct {
	Key     *attestation.Key
	DB      *store.DB // without one there is no Send or Receive, as when joining
	Version string    // of the program, for the peers' status
	Now     attestation.Clock
	Log     *slog.Logger

	// Relays must announce on DB.Hub. The link takes over its packet callbacks.
	Relays *relay.Pool
	// UDP is a bound socket for direct paths, if the node listens. Run closes it.
	UDP net.PacketConn
	// DialUDP lets the link open sockets of its own for direct paths.
	DialUDP bool
	// Addresses are the HOST:PORT at which peers may find UDP, besides its own.
	Addresses []string
	// Carrier replaces HTTP/3, and with it the four fields above.
	Carrier Carrier

	// Hold, if set, keeps the outbox from sending until it returns.
	Hold func(context.Context) error

	// Credential is shown with our requests.
	Credential func() attestation.Credential
	// Admit is asked about every request and fact but our own, before its body
	// is read. Without it, every peer is refused.
	Admit func(peer attestation.NodeID, shown attestation.Credential, route string) error
	// Member says whether a peer that we called may be offered our addresses.
	// Without it, they go only to peers that ask and are admitted.
	Member func(peer attestation.NodeID) bool
}

// A Link is a node's end of all its peer connections.
type Link struct {
	opts    Options
	self    attestation.NodeID
	carrier Carrier
	mesh    *mesh.Conn // nil under an injected Carrier
	peers   *peerTable
	shares  *shares
	outbox  *outbox // nil without a DB

	// Written only before Run.
	calls       map[string]callHandler
	streams     map[string]streamHandler
	facts       map[string]factHandler
	undelivered map[string]undeliveredHandler

	mu    sync.Mutex
	life  context.Context // nil outside Run
	tasks sync.WaitGroup
}

// New prepares a link and loads its outbox. Nothing moves until Run.
func New(opts Options) (*Link, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	if opts.Now == nil {
		opts.Now = attestation.SystemClock
	}
	if opts.Member == nil {
		opts.Member = func(attestation.NodeID) bool { return false }
	}
	l := &Link{
		opts: opts, self: opts.Key.Node(), carrier: opts.Carrier, peers: &peerTable{known: map[attestation.NodeID]peer{}}, shares: newShares(),
		calls: map[string]callHandler{}, streams: map[string]streamHandler{}, facts: map[string]factHandler{}, undelivered: map[string]undeliveredHandler{},
	}
	var err error
	if opts.DB != nil {
		if l.outbox, err = loadOutbox(l); err != nil {
			return nil, err
		}
	}
	if l.carrier == nil {
		l.mesh = mesh.New(mesh.Options{
			Self: l.self, Relays: opts.Relays, UDP: opts.UDP, DialUDP: opts.DialUDP, Addresses: opts.Addresses,
			Log: opts.Log, Changed: l.announce, Present: l.appeared,
		})
		if l.carrier, err = carrier.New(opts.Key, l.mesh, opts.Log); err != nil {
			return nil, err
		}
		Handle(l, pathsRoute, l.answerIntroduction)
	}
	Handle(l, pingRoute, func(context.Context, attestation.NodeID, struct{}) (pingReply, error) {
		return pingReply{Time: l.opts.Now()}, nil
	})
	return l, nil
}

// Self returns this node's id.
func (l *Link) Self() attestation.NodeID { return l.self }

// Run serves peers and drains the outbox until ctx ends. Register every
// handler first. A link runs once.
func (l *Link) Run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	l.mu.Lock()
	l.life = ctx
	l.mu.Unlock()
	if l.outbox != nil {
		l.spawn(l.outbox.run)
	}
	err := l.carrier.Serve(ctx, l.serve)

	l.mu.Lock()
	l.life = nil
	l.mu.Unlock()
	stop()
	l.tasks.Wait()
	if l.outbox != nil {
		_ = l.outbox.commitAcks() // what stays is sent again
	}
	return err
}

// spawn runs task as a part of Run, and reports false outside Run.
func (l *Link) spawn(task func(context.Context)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	ctx := l.life
	if ctx == nil {
		return false
	}
	l.tasks.Go(func() { task(ctx) })
	return true
}

// Drop closes the connections with a peer. Only Admit keeps it from returning.
func (l *Link) Drop(peer attestation.NodeID) { l.carrier.Drop(peer) }

// appeared retries what waits only because the peer was away.
func (l *Link) appeared(peer attestation.NodeID) {
	if l.outbox != nil {
		l.outbox.wake(peer, func(ln *lane) { ln.appeared.Raise() })
	}
}

func (l *Link) announce(peer attestation.NodeID) {
	if l.opts.DB != nil {
		l.opts.DB.Hub.Announce(Topic + "/" + wake.Topic(peer))
	}
}
