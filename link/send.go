package link

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
)

const (
	// MaxLifetime is the longest that a fact waits in the outbox.
	MaxLifetime = 30 * 24 * time.Hour
	// OutboxTopic is announced on the store's hub when the outbox changes.
	OutboxTopic wake.Topic = "link-outbox"

	maxDepth  = 1 << 16 // entries waiting for one peer
	maxLosses = 32      // kept for OutboxStatus
)

// Post says how a fact travels.
type Post struct {
	// Key makes the fact idempotent among those of its name for one peer. If
	// empty, the content is the key.
	Key string
	// Lane orders facts: those in one lane arrive in the order they were
	// committed, and other lanes do not wait for them.
	Lane string
	// Expires ends the retries. It is at most, and if zero, MaxLifetime away.
	Expires time.Time
}

// An entry is a fact in the outbox. Its body is a row of its own.
type entry struct {
	Row     string             `json:"row"` // sorts in the order of commits
	To      attestation.NodeID `json:"to"`
	Fact    string             `json:"fact"`
	Key     attestation.Digest `json:"key"`
	Lane    string             `json:"lane"`
	Size    int                `json:"size"`
	Queued  time.Time          `json:"queued"`
	Expires time.Time          `json:"expires"`
}

var (
	entries  = store.NewTable[string, entry](string(OutboxTopic))
	bodies   = store.NewTable[string, jsontext.Value]("link-body")
	sentKeys = store.NewTable[string, attestation.Digest]("link-sent") // to the digest of the content
	counters = store.NewTable[string, uint64]("link-counter")
	losses   = store.NewTable[string, []Loss]("link-loss")
)

// Send queues a fact, to leave when tx commits. If its key is queued or was
// delivered, the same content is a no-op and other content is ErrConflict.
func Send[Req any](tx *store.Tx, l *Link, to attestation.NodeID, f Fact[Req], req Req, p Post) error {
	if _, err := attestation.PublicKey(to); err != nil {
		return err
	}
	body, err := encode(req)
	if err != nil {
		return err
	}
	content, now := attestation.DigestOf(body), l.opts.Now()
	e := entry{
		To: to, Fact: string(f), Key: attestation.DigestOf(string(f) + "\x00" + cmp.Or(p.Key, string(content))),
		Lane: p.Lane, Size: len(body), Queued: now, Expires: now.Add(MaxLifetime),
	}
	if !p.Expires.IsZero() && p.Expires.Before(e.Expires) {
		e.Expires = p.Expires
	}
	earlier, repeat, err := sentKeys.Get(tx, keyRow(to, e.Key))
	switch {
	case err != nil:
		return err
	case repeat && earlier != content:
		return ErrConflict.Because("the key %.80q of %s was already used for other content", p.Key, e.Fact)
	case repeat:
		return nil
	case l.outbox.depth(to) >= maxDepth:
		return ErrOutboxFull
	}
	if err := sentKeys.PutFor(tx, keyRow(to, e.Key), content, keyMemory); err != nil {
		return err
	}
	return l.outbox.put(tx, e, body)
}

// Withdraw takes back the facts of a lane that match, oldest first for each peer. It sees
// none that tx itself has sent, and one that has just left may still arrive.
func Withdraw[Req any](tx *store.Tx, l *Link, f Fact[Req], laneName string, matches func(Req) bool) error {
	for _, e := range l.outbox.queued(laneName) {
		if e.Fact != string(f) {
			continue
		}
		var req Req
		body, found, err := bodies.Get(tx, e.Row)
		if found && json.Unmarshal(body, &req) == nil && matches(req) {
			err = bodies.Delete(tx, e.Row) // only the lane's sender takes an entry out
			tx.OnCommit(func() { l.outbox.interrupt(e.To, laneName) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// queued returns the entries in every peer's lane of a name.
func (o *outbox) queued(laneName string) (all []entry) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, b := range o.peers {
		if ln := b.lanes[laneName]; ln != nil {
			all = append(all, ln.queue...)
		}
	}
	return all
}

// interrupt has a lane's sender look again. It may be waiting for the peer, with a withdrawn fact in hand.
func (o *outbox) interrupt(to attestation.NodeID, laneName string) {
	o.wake(to, func(ln *lane) {
		if ln.name == laneName && ln.abort != nil {
			ln.abort()
			ln.retry.Raise()
		}
	})
}

func (o *outbox) put(tx *store.Tx, e entry, body []byte) error {
	last, _, err := counters.Get(tx, "entry")
	if err != nil {
		return err
	}
	e.Row = fmt.Sprintf("%016x", last+1)
	if err := counters.Put(tx, "entry", last+1); err != nil {
		return err
	}
	if err := bodies.Put(tx, e.Row, body); err != nil {
		return err
	}
	if err := entries.Put(tx, e.Row, e); err != nil {
		return err
	}
	// A transaction's entries join their lanes together, so that they leave together.
	if o.staging != tx {
		o.staging, o.staged = tx, nil
		tx.OnCommit(func() { o.enqueue(o.staged) })
	}
	o.staged = append(o.staged, e)
	return nil
}

func remove(tx *store.Tx, e entry) error {
	if err := bodies.Delete(tx, e.Row); err != nil {
		return err
	}
	return entries.Delete(tx, e.Row)
}

type undeliveredHandler func(tx *store.Tx, to attestation.NodeID, body []byte, cause error) error

// Undelivered hears of a fact that the link gave up on, in the transaction that
// removes it from the outbox. The cause is the peer's final refusal, or
// ErrExpired; an expired fact may have arrived with only its reply lost.
func Undelivered[Req any](l *Link, f Fact[Req], h func(tx *store.Tx, to attestation.NodeID, req Req, cause error) error) {
	register(l.undelivered, string(f), func(tx *store.Tx, to attestation.NodeID, body []byte, cause error) error {
		var req Req
		if err := json.Unmarshal(body, &req); err != nil {
			return ErrExpired.Because("the queued %s can no longer be read: %v", string(f), err)
		}
		return h(tx, to, req, cause)
	})
}

// discard removes an entry that will not be delivered and frees its key.
func discard(tx *store.Tx, e entry, loss Loss) error {
	latest, _, err := losses.Get(tx, "latest")
	if err != nil {
		return err
	}
	latest = append(slices.Delete(latest, 0, max(0, len(latest)+1-maxLosses)), loss)
	if err := losses.Put(tx, "latest", latest); err != nil {
		return err
	}
	if err := sentKeys.Delete(tx, keyRow(e.To, e.Key)); err != nil {
		return err
	}
	return remove(tx, e)
}
