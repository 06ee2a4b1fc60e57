package link

import (
	"errors"
	"net/http"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
)

const (
	// A batch holds up to maxBatch facts of shape.MaxBytes together. Quoting
	// can double them.
	maxBatch     = 64
	maxBatchBody = 2*shape.MaxBytes + 64<<10

	// keyMemory is how long both ends remember an idempotency key: longer than
	// any entry is retried.
	keyMemory = MaxLifetime + 24*time.Hour
	// These bound the receipts that one peer can make us keep. That of a refusal
	// holds its text, and so counts for more.
	factsPerDay, factBurst = 50_000, 200_000
	refusalCost            = 10
)

// A Fact names a durable message and the type of its body.
type Fact[Req any] string

// A factHandler does what needs no transaction, and returns the rest.
type factHandler func(from attestation.NodeID, body []byte) func(*store.Tx) error

// A batch is the front of one lane.
type batch struct {
	Facts []batchFact `json:"facts" minItems:"1" maxItems:"64"`
}

// A batchFact quotes its body, so that the body meets the limits on size and
// nesting alone and a bad one cannot spoil its batch.
type batchFact struct {
	Fact string             `json:"fact" maxLength:"128"`
	Key  attestation.Digest `json:"key"` // of the fact's name and Post.Key
	Body string             `json:"body"`
}

// A readyFact has been decoded, and its signatures checked.
type readyFact struct {
	batchFact
	// handle is nil for a fact that nothing here receives.
	handle func(*store.Tx) error
}

// A batchReply has verdicts for the first facts of a batch. It stops after a
// refusal that is not final, since later facts must wait their turn.
type batchReply struct {
	Verdicts []verdict `json:"verdicts" minItems:"1" maxItems:"64"`
}

type verdict struct {
	Status int              `json:"status"`
	Error  *refusal.Refusal `json:"error,omitzero"`
}

var accepted = verdict{Status: http.StatusOK}

// A receipt is the idempotency record. Final refusals have one too: if the
// reply were lost, a refused fact could otherwise succeed on its second try,
// after the facts behind it.
type receipt struct {
	Content attestation.Digest `json:"content"`
	Verdict verdict            `json:"verdict"`
}

var (
	receipts  = store.NewTable[string, receipt]("link-receipt")
	factMeter = NewMeter("link-meter", factsPerDay, factBurst)
)

// Receive serves a fact. What h writes commits once, together with the fact's
// idempotency record, or not at all. A final refusal goes back to the sender's
// Undelivered; after any other error the sender tries again. A transaction may
// be discarded and run anew, so other effects belong in tx.OnCommit, and h must
// not change what req points to.
func Receive[Req any](l *Link, f Fact[Req], h func(tx *store.Tx, from attestation.NodeID, req Req) error) {
	ReceivePrepared(l, f, func(req Req) Req {
		attestation.VerifyAhead(&req)
		return req
	}, h)
}

// ReceivePrepared is Receive with its own work to do before the write lock is taken.
func ReceivePrepared[Req, Ready any](l *Link, f Fact[Req], prepare func(Req) Ready, h func(tx *store.Tx, from attestation.NodeID, req Ready) error) {
	register(l.facts, string(f), func(from attestation.NodeID, body []byte) func(*store.Tx) error {
		req, err := shape.Decode[Req](body)
		if err != nil {
			return func(*store.Tx) error { return err }
		}
		ready := prepare(req)
		return func(tx *store.Tx) error { return h(tx, from, ready) }
	})
}

func (l *Link) receive(from attestation.NodeID, shown attestation.Credential, body []byte) ([]byte, error) {
	b, err := shape.DecodeLarge[batch](body)
	if err != nil {
		return nil, err
	}
	admitted := map[string]bool{}
	for i, p := range b.Facts {
		if admitted[p.Fact] {
			continue
		}
		if err := l.admitRoute(from, shown, p.Fact); err != nil {
			if i == 0 {
				return nil, err
			}
			b.Facts = b.Facts[:i]
			break
		}
		admitted[p.Fact] = true
	}
	facts := make([]readyFact, len(b.Facts))
	for i, p := range b.Facts {
		if facts[i].batchFact = p; l.facts[p.Fact] != nil {
			facts[i].handle = l.facts[p.Fact](from, []byte(p.Body))
		}
	}
	return encode(batchReply{l.applyAll(from, facts)})
}

// applyAll commits the facts together, at the cost of one sync. If one fails,
// its writes cannot be told from the others', so each gets a transaction.
func (l *Link) applyAll(from attestation.NodeID, facts []readyFact) []verdict {
	verdicts, err := store.Write(l.opts.DB, func(tx *store.Tx) (verdicts []verdict, err error) {
		for _, p := range facts {
			v, err := l.apply(tx, from, p)
			if err != nil {
				return nil, err
			}
			verdicts = append(verdicts, v)
		}
		return verdicts, nil
	})
	switch {
	case err == nil:
		return verdicts
	case len(facts) == 1:
		return []verdict{l.reject(from, facts[0].batchFact, err)}
	}
	verdicts = nil
	for i := range facts {
		v := l.applyAll(from, facts[i:i+1])[0]
		verdicts = append(verdicts, v)
		if v.Error != nil && !v.final() {
			break
		}
	}
	return verdicts
}

func (v verdict) final() bool { return !peerRefusal(v.Status, v.Error).Retryable() }

func (l *Link) apply(tx *store.Tx, from attestation.NodeID, p readyFact) (verdict, error) {
	earlier, repeat, err := receipts.Get(tx, keyRow(from, p.Key))
	switch {
	case err != nil:
		return verdict{}, err
	case repeat && earlier.Content != attestation.DigestOf(p.Body):
		return verdict{}, ErrConflict
	case repeat:
		return earlier.Verdict, nil
	case p.handle == nil:
		return verdict{}, noRoute(p.Fact)
	}
	if err := l.putReceipt(tx, from, p.batchFact, accepted); err != nil {
		return verdict{}, err
	}
	return accepted, p.handle(tx)
}

// reject turns a fact's failure into its verdict, and remembers a final one.
func (l *Link) reject(from attestation.NodeID, p batchFact, cause error) verdict {
	refused := l.refuse(from, p.Fact, cause)
	v := verdict{int(refused.Kind), refused}
	if !v.final() || errors.Is(refused, ErrNoRoute) || errors.Is(refused, ErrConflict) {
		return v
	}
	err := l.opts.DB.Update(func(tx *store.Tx) error {
		// A copy of this request may have been accepted in the meantime.
		earlier, repeat, err := receipts.Get(tx, keyRow(from, p.Key))
		if err != nil {
			return err
		}
		if !repeat {
			return l.putReceipt(tx, from, p, v)
		}
		if earlier.Content == attestation.DigestOf(p.Body) {
			v = earlier.Verdict
		}
		return nil
	})
	if err != nil {
		refused = l.refuse(from, p.Fact, err)
		return verdict{int(refused.Kind), refused}
	}
	return v
}

func (l *Link) putReceipt(tx *store.Tx, from attestation.NodeID, p batchFact, v verdict) error {
	cost := 1
	if v.Error != nil {
		cost = refusalCost
	}
	if from != l.self {
		wait, err := factMeter.Spend(tx, from, cost, l.opts.Now())
		if err != nil {
			return err
		}
		if wait > 0 {
			return ErrBusy.Because("the peer takes %d messages a day from one node", factsPerDay).
				Then("wait: the rest are delivered at that pace").After(wait)
		}
	}
	return receipts.PutFor(tx, keyRow(from, p.Key), receipt{attestation.DigestOf(p.Body), v}, keyMemory)
}

func keyRow(peer attestation.NodeID, key attestation.Digest) string {
	return attestation.Bare(peer) + "/" + string(key)
}
