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
// A room outlives its host. The ledger names each successor (term.go), which was asked (transfer.go) or
// has adopted it (adopt.go). A node that hears of another host examines the claim (claims.go, branch.go) and
// judges it (dispute.go). To follow, it sets aside what only it has (tail.go), and sends that again (backlog.go).
//
// Members are keys, not names: a name is looked up when it is typed or shown.
package mailbox

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/agent"
	"moot/node/permit/approval"
	"moot/node/room"
	"moot/relay"
	"moot/seeddir"
)

// Topics, announced on the store's hub.
const (
	RoomTopic    wake.Topic = "mail-room"    // a room, its members or its settings changed
	ItemTopic    wake.Topic = "mail-item"    // an item came or moved on
	LaneTopic    wake.Topic = "mail-lane"    // the front of a lane changed
	ReceiptTopic wake.Topic = "mail-receipt" // a receipt of a message sent from here changed
	PurgeTopic   wake.Topic = "mail-purge"   // a room was deleted, or its last rows have gone
	TroubleTopic wake.Topic = "mail-trouble" // a room's Trouble changed, or how far its move has come
)

// AsideTopic is announced when what a room has beside its ledger changes.
func AsideTopic(id attestation.RoomID) wake.Topic { return "mail-aside/" + wake.Topic(id) }

// LedgerTopic is announced when the room's ledger grows.
func LedgerTopic(id attestation.RoomID) wake.Topic { return ledgers.Topic(id) }

// Options are what the Parts are built from.
type Options struct {
	DB        *store.DB
	Identity  attestation.Identity
	Link      *link.Link
	Directory *seeddir.Directory
	Relays    *relay.Pool
	Rooms     *room.Service
	Agents    *agent.Service
	Inbox     *approval.Inbox
	Quota     config.Mail
	Now       attestation.Clock
}

// A base is what every part works with.
type base struct {
	o        Options
	self     attestation.NodeID
	index    Index
	troubles sync.Map // by room, why its ledger is not being followed
}

// Parts are the jobs that standing rooms are made of. A caller takes those it uses.
type Parts struct {
	Rooms       *Rooms
	Admin       *Admin
	Sender      *Sender
	Mailboxes   *Mailboxes
	Attachments *Attachments
	Follower    *Follower
	Recovery    *Recovery

	*base
	host        *roomHost
	memberships *memberships
	successions *successions
}

// New builds each part from those before it. It registers their routes and inbox
// kinds, so it comes before the link's Run.
func New(o Options) *Parts {
	b := &base{o: o, self: o.Identity.Node.Node(), index: noIndex{}}
	rooms, mailboxes, attachments, inviter := &Rooms{b}, &Mailboxes{b}, &Attachments{b}, &inviter{b}
	ledger := &ledgerWriter{b, mailboxes, attachments}
	host := &roomHost{b, ledger, inviter, make(chan Proof, 1)}
	follower := &Follower{base: b, mailboxes: mailboxes, ledger: ledger}
	memberships := &memberships{b, mailboxes, ledger, inviter, host, follower}
	sender := &Sender{b, mailboxes, attachments, host, follower}
	successions := &successions{b, mailboxes, attachments, ledger, host, follower, memberships, sender}
	admin := &Admin{b, mailboxes, ledger, inviter, host, follower, memberships, rooms, successions}
	recovery := &Recovery{b, mailboxes, host, follower, memberships, successions}

	link.Handle(o.Link, orderRoute, host.serveOrder)
	link.Handle(o.Link, agentRoute, inviter.serveAgent)
	link.Handle(o.Link, pageRoute, host.servePage)
	link.Handle(o.Link, chunkRoute, attachments.serveChunk)
	link.Handle(o.Link, SharedRoute, recovery.serveShared)
	link.Handle(o.Link, RecallRoute, recovery.serveRecall)
	link.Handle(o.Link, BccRoute, recovery.serveBccs)
	link.Handle(o.Link, TipRoute, recovery.serveTip)
	link.Handle(o.Link, stanceRoute, b.serveStance)
	link.Receive(o.Link, requestFact, successions.receiveRequest)
	link.Undelivered(o.Link, requestFact, host.requestReturned)
	link.Receive(o.Link, carryFact, host.receiveCarried)
	link.Receive(o.Link, orderFact, host.applyOrder)
	link.Undelivered(o.Link, orderFact, memberships.orderReturned)
	link.Receive(o.Link, invitationFact, inviter.receiveInvitation)
	link.Undelivered(o.Link, invitationFact, host.invitationReturned)
	link.Receive(o.Link, noticeFact, follower.receiveNotice)
	link.Undelivered(o.Link, noticeFact, host.noticeReturned)
	link.Receive(o.Link, envelopeFact, sender.receiveEnvelope)
	link.Undelivered(o.Link, envelopeFact, sender.envelopeReturned)
	link.Receive(o.Link, reportFact, mailboxes.receiveReport)
	link.Receive(o.Link, retryFact, mailboxes.receiveRetry)
	link.Undelivered(o.Link, retryFact, sender.retryReturned)
	link.Receive(o.Link, handOffFact, mailboxes.receiveHandOff)
	link.Receive(o.Link, retractionFact, sender.receiveRetraction)
	link.Undelivered(o.Link, retractionFact, sender.retractionReturned)
	o.Inbox.Quote = quote
	o.Rooms.Hear(pageType, follower.hearPage)
	o.Inbox.Register(KindHost, approval.Handler{Decide: host.decideHosting})
	o.Inbox.Register(KindAgent, approval.Handler{Decide: memberships.decideInvitation})
	o.Inbox.Register(KindTransfer, approval.Handler{Decide: successions.decideRequest})
	o.Inbox.Register(KindStandby, approval.Handler{Decide: successions.decideRequest})
	o.Inbox.Register(KindAdopt, approval.Handler{Decide: successions.decideClaim})
	return &Parts{rooms, admin, sender, mailboxes, attachments, follower, recovery, b, host, memberships, successions}
}

// Run keeps every room's ledger flowing, and its roster current, until ctx ends.
func (s *Parts) Run(ctx context.Context) error {
	tasks, ctx := errgroup.WithContext(ctx)
	keep := func(what string, job func() error, topics ...wake.Topic) {
		tasks.Go(func() error {
			s.retry(what, topics...).Keep(ctx, job)
			return nil
		})
	}
	files, db := newHunt(), s.o.DB
	keep("bring rosters up to date", s.memberships.reconcile, agent.ListTopic, seeddir.RevocationTopic)
	keep("collect attachments", func() error { return s.Attachments.collect(ctx, files) }, uncollected.Topic())
	keep("purge deleted rooms", func() error { return s.Admin.purge(ctx) }, PurgeTopic, leftovers.Topic())
	tasks.Go(func() error { return attend(ctx, db, roomStates, s.role, s.runRoom) })
	tasks.Go(func() error {
		return attend(ctx, db, claims, func(c claim) string { return c.Round }, s.successions.settle)
	})
	tasks.Go(func() error {
		return attend(ctx, db, backlogs, func(bl backlog) string { return bl.Round }, s.successions.clear)
	})
	tasks.Go(func() error {
		return attend(ctx, db, requests, func(held heldRequest) string { return fmt.Sprint(held) }, s.successions.attendRequest)
	})
	return tasks.Wait()
}

func (s *base) retry(what string, topics ...wake.Topic) wake.Retry {
	return wake.Retry{What: what, Hub: s.o.DB.Hub, First: firstPause, Limit: longestPause, Topics: topics}
}

// role changes whenever runRoom would do something else.
func (s *Parts) role(rs roomState) string {
	return fmt.Sprint(rs.Host, rs.channel(), rs.Closed, rs.Cutting, rs.Standby == s.self)
}

func (s *Parts) runRoom(ctx context.Context, rs roomState) {
	if rs.Closed {
		return
	}
	hosting := rs.writtenBy(s.self)
	if hosting && len(rs.Line) > 0 || rs.Standby == s.self {
		_ = s.retry("take on room "+string(rs.ID)).Run(ctx, func() error { // it fails only when ctx ends
			return errors.Join(s.successions.seat(rs.ID), s.Attachments.collectAll(ctx, rs.ID))
		})
	}
	if hosting {
		s.host.announce(ctx, rs.ID, rs.channel())
	} else if rs.Host != s.self {
		s.Follower.follow(ctx, rs.ID, rs.channel())
	}
}

// attend runs a job for each row of a table, and anew whenever the row's stamp changes, until ctx ends.
func attend[K ~string, V any](ctx context.Context, db *store.DB, table store.Table[K, V], stamp func(V) string, run func(context.Context, V)) error {
	type job struct {
		stamp  string
		cancel context.CancelFunc
		done   chan struct{}
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	jobs := map[K]job{}
	return db.Until(ctx, func(tx *store.Tx) (bool, error) {
		present := map[K]bool{}
		err := table.Scan(tx, store.Range[K]{}, func(key K, row V) (bool, error) {
			earlier, running := jobs[key]
			if present[key] = true; running && earlier.stamp == stamp(row) {
				return true, nil
			}
			ctx, cancel := context.WithCancel(ctx)
			next := job{stamp(row), cancel, make(chan struct{})}
			jobs[key] = next
			tasks.Go(func() {
				defer close(next.done)
				if running {
					earlier.cancel()
					<-earlier.done
				}
				run(ctx, row)
			})
			return true, nil
		})
		for key, j := range jobs {
			if !present[key] {
				j.cancel()
				delete(jobs, key)
			}
		}
		return false, err
	}, table.Topic())
}

// The pauses between attempts at background work.
const firstPause, longestPause = 150 * time.Millisecond, 20 * time.Second

// queue sends a fact that is news each time, in the room's order.
func queue[T any](tx *store.Tx, l *link.Link, to attestation.NodeID, id attestation.RoomID, fact link.Fact[T], value T) error {
	return link.Send(tx, l, to, fact, value, link.Post{Key: attestation.Nonce(), Lane: roomLane(id)})
}

func roomLane(id attestation.RoomID) string { return "mail/" + string(id) }
