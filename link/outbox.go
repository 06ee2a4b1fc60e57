package link

import (
	"context"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/relay"
)

// maxAcks keeps one commit of acknowledgements within the store's limit.
const maxAcks = 1024

// An outbox mirrors the stored entries, without their bodies, as lanes. Each
// lane that holds anything has one sender.
type outbox struct {
	link  *Link
	db    *store.DB
	acked wake.Signal

	// Guarded by the store's write lock.
	staging *store.Tx
	staged  []entry

	mu    sync.Mutex
	peers map[attestation.NodeID]*backlog
	acks  []entry // delivered, but still in the store
}

type backlog struct {
	depth int
	lanes map[string]*lane
}

type lane struct {
	to       attestation.NodeID
	name     string
	retry    wake.Signal // cuts any backoff short
	appeared wake.Signal // cuts it short if the peer had not answered

	// Guarded by outbox.mu. Only the sender takes entries out, or sets the cause.
	queue    []entry
	soonest  time.Time // no entry expires earlier
	cause    *refusal.Refusal
	draining bool
	abort    context.CancelFunc // ends the attempt that is under way
}

func loadOutbox(l *Link) (*outbox, error) {
	o := &outbox{link: l, db: l.opts.DB, acked: wake.NewSignal(), peers: map[attestation.NodeID]*backlog{}}
	stored, err := store.Read(o.db, func(tx *store.Tx) ([]entry, error) { return entries.List(tx, "") })
	o.enqueue(stored)
	return o, err
}

// run starts the senders of lanes from before Run, and then does the work
// that all lanes share.
func (o *outbox) run(ctx context.Context) {
	relays, cancel := o.db.Hub.Subscribe(relay.Topic)
	defer cancel()
	o.eachLane(o.startSender)
	o.link.spawn(func(ctx context.Context) {
		wake.Retry{
			What: "remove delivered facts from the outbox", Hub: o.db.Hub, First: store.Recheck, Limit: store.Recheck, Signal: o.acked,
		}.Keep(ctx, o.commitAcks)
	})
	for wake.Await(ctx, relays) {
		o.eachLane(func(ln *lane) { ln.appeared.Raise() })
	}
}

func (o *outbox) eachLane(visit func(*lane)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.peers {
		for _, ln := range b.lanes {
			visit(ln)
		}
	}
}

func (o *outbox) wake(peer attestation.NodeID, visit func(*lane)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if b := o.peers[peer]; b != nil {
		for _, ln := range b.lanes {
			visit(ln)
		}
	}
}

func (o *outbox) enqueue(committed []entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, e := range committed {
		o.add(e)
	}
}

func (o *outbox) add(e entry) {
	b := o.peers[e.To]
	if b == nil {
		b = &backlog{lanes: map[string]*lane{}}
		o.peers[e.To] = b
	}
	ln := b.lanes[e.Lane]
	if ln == nil {
		ln = &lane{to: e.To, name: e.Lane, retry: wake.NewSignal(), appeared: wake.NewSignal(), soonest: e.Expires}
		b.lanes[e.Lane] = ln
	}
	b.depth++
	ln.queue = append(ln.queue, e)
	if e.Expires.Before(ln.soonest) {
		ln.soonest = e.Expires
	}
	ln.retry.Raise()
	o.startSender(ln)
}

func (o *outbox) startSender(ln *lane) {
	if !ln.draining {
		ln.draining = o.link.spawn(func(ctx context.Context) { o.drain(ctx, ln) })
	}
}

func (o *outbox) depth(peer attestation.NodeID) int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if b := o.peers[peer]; b != nil {
		return b.depth
	}
	return 0
}

// front returns the lane's next batch. It retires an empty lane.
func (o *outbox) front(ln *lane) []entry {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(ln.queue) == 0 {
		b := o.peers[ln.to]
		if delete(b.lanes, ln.name); len(b.lanes) == 0 {
			delete(o.peers, ln.to)
		}
		return nil
	}
	// The attempt that follows answers every wake-up so far.
	ln.retry.Lower()
	ln.appeared.Lower()
	if ln.cause != nil && Unanswered(ln.cause) {
		return slices.Clone(ln.queue[:1]) // or each fact for an absent peer would have a whole batch read again
	}
	n, size := 1, ln.queue[0].Size
	for ; n < min(len(ln.queue), maxBatch) && size+ln.queue[n].Size <= shape.MaxBytes; n++ {
		size += ln.queue[n].Size
	}
	return slices.Clone(ln.queue[:n])
}

// expired returns the lane's entries whose time has run out.
func (o *outbox) expired(ln *lane, now time.Time) (expired []entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if now.Before(ln.soonest) {
		return nil
	}
	ln.soonest = now.Add(MaxLifetime)
	for _, e := range ln.queue {
		if !now.Before(e.Expires) {
			expired = append(expired, e)
		}
		if e.Expires.Before(ln.soonest) {
			ln.soonest = e.Expires
		}
	}
	return expired
}

// dequeue takes an entry out of its lane; a delivered one leaves the store later.
func (o *outbox) dequeue(ln *lane, e entry, delivered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if i := slices.IndexFunc(ln.queue, func(q entry) bool { return q.Row == e.Row }); i == 0 {
		ln.queue = ln.queue[1:]
	} else {
		ln.queue = slices.Delete(ln.queue, i, i+1)
	}
	o.peers[ln.to].depth--
	if delivered {
		ln.cause = nil
		o.acks = append(o.acks, e)
		o.acked.Raise()
	}
}

// commitAcks removes delivered entries from the store, all lanes' in one sync.
// No sender waits for it: an entry that a crash leaves behind is sent again,
// and the peer's receipt makes that a no-op.
func (o *outbox) commitAcks() (failed error) {
	o.mu.Lock()
	acks := o.acks
	o.acks = nil
	o.mu.Unlock()
	for chunk := range slices.Chunk(acks, maxAcks) {
		err := o.db.Update(func(tx *store.Tx) error {
			for _, e := range chunk {
				if err := remove(tx, e); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			failed = err
			o.mu.Lock()
			o.acks = append(o.acks, chunk...)
			o.mu.Unlock()
		}
	}
	return failed
}
