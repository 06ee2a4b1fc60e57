// Package mailbox keeps standing rooms: their members, their ledger, and what
// became of each message for each addressee.
//
// A room lives on one node, its host, which numbers the ledger. Every node in
// the room, the host included, folds the same records in the same way, and makes
// items only for its own members:
//
//	sender ── message, by outbox ──▶ host ── page, over the relay or by cursor ──▶ members
//	sender ◀──────────── receipt, by outbox ────────────────────────────────── addressee
//	sender ───────────── Bcc copy, by outbox ────────────────────────────────▶ addressee
//
// Members are keys, not names: a name is looked up when it is typed or shown.
package mailbox

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/agent"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/seeddir"
)

// Topics, announced on the store's hub.
const (
	RoomTopic    wake.Topic = "mail-room"    // a room, its members or its settings changed
	ItemTopic    wake.Topic = "mail-item"    // an item came or moved on
	ReceiptTopic wake.Topic = "mail-receipt" // a receipt of a message sent from here changed
	PurgeTopic   wake.Topic = "mail-purge"   // a room was deleted, or its last rows have gone
	TroubleTopic wake.Topic = "mail-trouble" // a room's Trouble changed
)

// LedgerTopic is announced when the room's ledger grows.
func LedgerTopic(id attestation.RoomID) wake.Topic { return ledgers.Topic(id) }

// Options are what a Service is built from.
type Options struct {
	DB        *store.DB
	Identity  attestation.Identity
	Link      *link.Link
	Directory *seeddir.Directory
	Rooms     *room.Service
	Agents    *agent.Service
	Inbox     *approval.Inbox
	Quota     config.Mail
	Now       attestation.Clock
	Log       *slog.Logger
}

// A Service keeps this node's standing rooms and its members' mailboxes.
type Service struct {
	o       Options
	self    attestation.NodeID
	steward Steward
	nudge   wake.Hub // announces a room's id when its host is known to be ahead

	mu       sync.Mutex
	troubles map[attestation.RoomID]string // why a ledger is not being followed
}

// New registers the service's routes and inbox kinds, so it comes before the link's Run.
func New(o Options) *Service {
	s := &Service{o: o, self: o.Identity.Node.Node(), steward: unkept{}, troubles: map[attestation.RoomID]string{}}
	link.Handle(o.Link, orderRoute, s.serveOrder)
	link.Handle(o.Link, agentRoute, s.serveAgent)
	link.Handle(o.Link, pageRoute, s.servePage)
	link.Handle(o.Link, chunkRoute, s.serveChunk)
	link.Handle(o.Link, SharedRoute, s.serveShared)
	link.Handle(o.Link, RecallRoute, s.serveRecall)
	link.Receive(o.Link, orderFact, s.obey)
	link.Undelivered(o.Link, orderFact, s.orderReturned)
	link.Receive(o.Link, invitationFact, s.receiveInvitation)
	link.Undelivered(o.Link, invitationFact, s.invitationReturned)
	link.Receive(o.Link, noticeFact, s.receiveNotice)
	link.Undelivered(o.Link, noticeFact, s.noticeReturned)
	link.Receive(o.Link, parcelFact, s.receiveParcel)
	link.Undelivered(o.Link, parcelFact, s.parcelReturned)
	link.Receive(o.Link, reportFact, s.receiveReport)
	link.Receive(o.Link, retryFact, s.receiveRetry)
	link.Undelivered(o.Link, retryFact, s.retryReturned)
	o.Rooms.Hear(pageType, s.hearPage)
	o.Inbox.Register(KindHost, approval.Handler{Decide: s.decideHosting})
	o.Inbox.Register(KindAgent, approval.Handler{Decide: s.decideInvitation})
	return s
}

// Run keeps every room's ledger flowing, and its roster current, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	tasks.Go(func() {
		s.keep(ctx, "bring rosters up to date", s.tend, agent.ListTopic, seeddir.RevocationTopic)
	})
	tasks.Go(func() {
		s.keep(ctx, "collect attachments", func() error { return s.collect(ctx) }, uncollected.Topic())
	})
	tasks.Go(func() {
		s.keep(ctx, "purge deleted rooms", func() error { return s.purge(ctx) }, PurgeTopic)
	})
	attended := map[attestation.RoomID]context.CancelFunc{}
	return s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		all, err := charters.List(tx, "")
		open := map[attestation.RoomID]bool{}
		for _, c := range all {
			if open[c.ID] = !c.Closed; c.Closed || attended[c.ID] != nil {
				continue
			}
			attend := s.follow
			if c.Host == s.self {
				attend = s.herald
			}
			ctx, cancel := context.WithCancel(ctx)
			attended[c.ID] = cancel
			tasks.Go(func() { attend(ctx, c.ID) })
		}
		for id, cancel := range attended {
			if !open[id] {
				cancel()
				delete(attended, id)
			}
		}
		return false, err
	}, RoomTopic)
}

// keep runs a job now and after each announcement of the topics, and again
// later whenever it fails.
func (s *Service) keep(ctx context.Context, what string, job func() error, topics ...wake.Topic) {
	changed, cancel := s.o.DB.Hub.Subscribe(topics...)
	defer cancel()
	var wait backoff
	for ctx.Err() == nil {
		err := job()
		if err != nil && ctx.Err() == nil {
			s.o.Log.Debug("mail: cannot "+what+" yet", "err", err)
		}
		select {
		case <-changed:
		case <-wait.after(err):
		case <-ctx.Done():
		}
	}
}

// A backoff is a wait that doubles from one failure to the next.
type backoff time.Duration

// after returns when to try again, which after a success is never.
func (b *backoff) after(err error) <-chan time.Time {
	if err == nil {
		*b = 0
		return nil
	}
	wait := min(max(100*time.Millisecond, 2*time.Duration(*b)), 15*time.Second)
	*b = backoff(wait)
	return time.After(wait + rand.N(wait/2))
}

// queue sends a fact that is news each time, in the room's order.
func queue[T any](tx *store.Tx, s *Service, to attestation.NodeID, id attestation.RoomID, fact link.Fact[T], value T) error {
	return link.Send(tx, s.o.Link, to, fact, value, link.Post{Key: attestation.Nonce(), Lane: "mail/" + string(id)})
}
