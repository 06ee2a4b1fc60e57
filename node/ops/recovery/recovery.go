// Package recovery brings a node that was restored from a backup up to date
// before it acts again.
//
// Every fact has one writer, and a restored writer has forgotten its last ones.
// If it carried on, it would admit those it has revoked, and sign new facts
// under numbers that its peers have seen. So it stays closed, with no room
// running, while it asks its peers:
//
//	void     rounds and hand-overs that were open in the backup, and the day's budgets
//	listen   to each member's directory: revocations, members, offers, relays
//	recall   from each member that is still one: its rooms' facts and ledgers
//	resume   once verdict allows it, or the owner says so; then take back the Bccs
//
// All that comes back is signed, so a peer can withhold but not invent.
//
// A home that was copied back by hand bears no mark. Its node recovers in the same
// way once a member shows it something that it signed and lacks (copy.go).
package recovery

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/link"
	"moot/node/agent"
	"moot/node/federation"
	"moot/node/mail/mailbox"
	"moot/node/room"
	"moot/node/round"
	"moot/relay"
	"moot/seeddir"
)

// Routes are the requests of a recovering node that another answers even while
// it recovers itself.
var Routes = []string{string(mailbox.SharedRoute), string(mailbox.RecallRoute), string(mailbox.BccRoute), string(mailbox.TipRoute), string(room.RecallRoute)}

// Topic is announced when the Status changes.
const Topic wake.Topic = "recovery"

// progress is how far the recovery has got. It outlives a restart.
type progress struct {
	Taken  time.Time `json:"taken"` // the backup
	Voided bool      `json:"voided,omitzero"`
	Found  *Finding  `json:"found,omitzero"`
}

// heard is what one peer has given back.
type heard struct {
	Directory bool `json:"directory,omitzero"`
	Rooms     bool `json:"rooms,omitzero"`
	Bccs      bool `json:"bccs,omitzero"`
}

var (
	// underway has its one row until every member has been heard, which may be
	// long after the owner chose to go on.
	underway = store.NewTable[string, progress](string(Topic))
	answers  = store.NewTable[attestation.NodeID, heard]("recovery-peer")
)

const only = "restore"

// Mark has the node that starts on a restored store recover first.
func Mark(ctx context.Context, db *store.DB, taken time.Time) error {
	return mark(ctx, db, progress{Taken: taken})
}

// mark closes the node last, since only a recovery that is under way opens it again.
func mark(ctx context.Context, db *store.DB, p progress) error {
	if err := errors.Join(forgetAnswers(ctx, db), db.Update(func(tx *store.Tx) error { return underway.Put(tx, only, p) })); err != nil {
		return err
	}
	return federation.MarkRestored(ctx, db)
}

func forgetAnswers(ctx context.Context, db *store.DB) error {
	return answers.Purge(ctx, db, "", func(*store.Tx, attestation.NodeID, heard) (bool, error) { return true, nil })
}

// Options are what a Service is built from.
type Options struct {
	DB         *store.DB
	Home       home.Home
	Stamp      Stamp // as the node found it
	Federation *federation.Federation
	Agents     *agent.Service
	Rounds     *round.Service
	Mailbox    *mailbox.Recovery
	Log        *slog.Logger
}

// A Service recovers a restored node, and one that turns out to be out of date.
type Service struct {
	o       Options
	tried   chan struct{} // closed once each peer has been asked
	ordered atomic.Bool   // by the owner, to go on without those who are away
	orders  wake.Signal   // raised with it

	failures sync.Map // attestation.NodeID → error: why its last answer did not come
	agreed   sync.Map // the guests that have nothing which a copied home lacks
}

// New returns the service.
func New(o Options) *Service {
	return &Service{o: o, tried: make(chan struct{}), orders: wake.NewSignal()}
}

// Void ends what was open in the backup, once. Call it before any part runs.
func (s *Service) Void(ctx context.Context) error {
	p, found, err := underway.Read(s.o.DB, only)
	if !found || p.Voided {
		return err
	}
	if err := errors.Join(s.o.Rounds.Void(ctx), s.o.Mailbox.Doubt(ctx)); err != nil {
		return err
	}
	p.Voided = true
	return s.o.DB.Update(func(tx *store.Tx) error {
		tx.Urgent()
		return errors.Join(s.o.Agents.HoldBudgets(tx), underway.Put(tx, only, p))
	})
}

// After returns a part of the node that starts only once it is not recovering.
func (s *Service) After(part func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if err := s.o.Federation.AwaitRecovery(ctx); err != nil {
			return err
		}
		return part(ctx)
	}
}

// firstTry is how long a start waits for a recovery that may need only a moment.
const firstTry = 3 * time.Second

// Ready returns once each peer has been asked, or that has taken a while.
func (s *Service) Ready(ctx context.Context) {
	if !s.o.Federation.Recovering() {
		return
	}
	select {
	case <-s.tried:
	case <-time.After(firstTry):
	case <-ctx.Done():
	}
}

// Finish asks every peer once more, and goes on without those that do not answer.
func (s *Service) Finish(ctx context.Context) error {
	s.ordered.Store(true)
	s.orders.Raise()
	return s.o.Federation.AwaitRecovery(ctx)
}

// A peer that did not answer is asked again when anything stirs, or else after
// a pause that grows between these bounds.
const (
	minPause = 250 * time.Millisecond
	maxPause = 30 * time.Second
)

func (s *Service) retry(what string) wake.Retry {
	return wake.Retry{
		What: what, Hub: s.o.DB.Hub, First: minPause, Limit: maxPause, Signal: s.orders, Pace: rate.NewLimiter(2, 8),
		Topics: []wake.Topic{link.Topic, relay.Topic, federation.KnockTopic, seeddir.MemberTopic, seeddir.RevocationTopic},
	}
}

// ErrRestart asks for the node's parts to be built and started anew: they ran on
// a store that is out of date, and that is now marked for recovery.
var ErrRestart = errors.New("the home is out of date")

// Run recovers the node if it must, and watches for a proof that it must, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	if s.o.Federation.Unsure() {
		if err := s.checkCopy(ctx); err != nil {
			return err
		}
	}
	s.restamp()
	defer s.restamp()
	var proof mailbox.Proof
	group, working := errgroup.WithContext(ctx)
	group.Go(func() error { return s.catchUp(working) })
	group.Go(func() error {
		select {
		case proof = <-s.o.Mailbox.Proofs():
			return ErrRestart
		case <-working.Done():
			return nil
		}
	})
	if err := group.Wait(); !errors.Is(err, ErrRestart) {
		return err
	}
	return cmp.Or(s.accept(ctx, proof), ErrRestart)
}

// catchUp returns when every member has been heard.
func (s *Service) catchUp(ctx context.Context) error {
	tried := sync.OnceFunc(func() { close(s.tried) })
	defer tried()
	if _, found, err := underway.Read(s.o.DB, only); !found {
		return err
	}
	if err := s.o.Federation.Ready(ctx); err != nil {
		return err
	}
	err := s.retry("recover from the backup").Run(ctx, func() error {
		defer tried()
		complete, err := s.try(ctx, s.ordered.Load())
		if err == nil && !complete {
			return link.ErrUnreachable.Because("some members have not answered")
		}
		return err
	})
	if err != nil {
		return nil // ctx has ended
	}
	return errors.Join(forgetAnswers(ctx, s.o.DB), s.o.DB.Insist(ctx, func(tx *store.Tx) error { return underway.Delete(tx, only) }))
}

// try asks those who have not answered, and resumes if it may. It reports
// whether nobody is left to ask.
func (s *Service) try(ctx context.Context, ordered bool) (complete bool, err error) {
	f := s.o.Federation
	r, err := s.ask(ctx, question{replies.unlistened, f.Directory.Sync, func(h *heard) { h.Directory = true }, time.Minute})
	if err != nil {
		return false, err
	}
	// Once rooms run it is too late for their facts, but never for a revocation.
	if !f.Recovering() {
		return s.recallBccs(ctx)
	}
	// Rooms wait for the directories, so that a revoked member has no say in them.
	if len(r.unlistened()) > 0 && !ordered {
		return false, nil
	}
	for _, of := range []func(replies) []peer{replies.unrecalled, replies.outdated} {
		if r, err = s.ask(ctx, question{of, s.o.Mailbox.Recall, func(h *heard) { h.Rooms = true }, time.Hour}); err != nil {
			return false, err
		}
	}
	if r.verdict() != "" && !ordered {
		return false, nil
	}
	if err := s.resume(r); err != nil {
		return false, err
	}
	return s.recallBccs(ctx)
}

// recallBccs holds nothing up, since a Bcc takes no number in a ledger.
func (s *Service) recallBccs(ctx context.Context) (complete bool, _ error) {
	r, err := s.ask(ctx, question{replies.withBccs, s.o.Mailbox.RecallBccs, func(h *heard) { h.Bccs = true }, time.Minute})
	return len(r.unlistened())+len(r.withBccs()) == 0, err
}

const concurrentPeers = 16

// A question is one of the three that peers are asked.
type question struct {
	of   func(replies) []peer
	call func(context.Context, attestation.NodeID) error
	note func(*heard)
	// patience ends one try with a peer that answers, but could page for ever.
	// What it has given by then is kept.
	patience time.Duration
}

// ask calls the peers side by side, and returns the replies after that.
func (s *Service) ask(ctx context.Context, q question) (replies, error) {
	r, err := store.Read(s.o.DB, s.replies)
	if err != nil {
		return r, err
	}
	var calls errgroup.Group
	calls.SetLimit(concurrentPeers)
	for _, p := range q.of(r) {
		calls.Go(func() error {
			defer s.o.DB.Hub.Announce(Topic)
			ctx, cancel := context.WithTimeout(ctx, q.patience)
			defer cancel()
			if err := q.call(ctx, p.node); err != nil {
				s.failures.Store(p.node, err)
				return nil
			}
			s.failures.Delete(p.node)
			q.note(&p.heard)
			return s.o.DB.Update(func(tx *store.Tx) error { return answers.Put(tx, p.node, p.heard) })
		})
	}
	if err := errors.Join(calls.Wait(), ctx.Err()); err != nil {
		return r, err
	}
	return store.Read(s.o.DB, s.replies)
}

func (s *Service) resume(r replies) error {
	if err := s.o.Mailbox.Resume(); err != nil {
		return err
	}
	f := s.o.Federation
	return s.o.DB.Update(func(tx *store.Tx) error {
		err := f.Catalog.Restored(tx, func(offered catalog.Terms) (bool, error) {
			a, err := s.o.Agents.Get(tx, agent.Name(offered.Agent))
			if errors.Is(err, agent.ErrUnknown) {
				return false, nil
			}
			return a.Participant == offered.Participant, err
		})
		if err != nil && !refusal.Final(err) { // a node that was revoked can publish nothing
			return err
		}
		tx.OnCommit(func() { s.o.Log.Info("recovered", "peers", len(r.peers), "unheard", len(r.unrecalled())) })
		tx.Announce(Topic)
		return f.Recovered(tx)
	})
}
