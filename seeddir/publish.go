package seeddir

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
)

// A Batch is one record, last, behind the records that it needs.
type Batch struct {
	Records []Record `json:"records" minItems:"1" maxItems:"8"`
}

// The same batch goes by both: the fact survives an absence, and the call
// tells a waiting user whether it has arrived.
const (
	publishFact link.Fact[Batch]            = "directory/publish"
	pushRoute   link.Route[Batch, struct{}] = "directory/push"
)

const publishLane = "directory"

// publishFor is how long the outbox keeps a record for an absent directory.
// Whatever still matters by then has been renewed.
const publishFor = 7 * 24 * time.Hour

// How long a user waits for a peer that neither answers nor is known to be
// absent, and for a directory that has been silent before.
const (
	patience      = 5 * time.Second
	patienceAgain = 500 * time.Millisecond
)

const concurrentCalls = 64

// Publish stores a record in this copy and queues it for every directory.
func (d *Directory) Publish(tx *store.Tx, record Record) (Batch, error) {
	claim, err := d.admit(tx, d.verify(record, settled))
	if err != nil {
		return Batch{}, err
	}
	needs, err := needed(tx, claim.Needs, 0)
	if err != nil {
		return Batch{}, err
	}
	directories, _, err := d.others(tx)
	if err != nil {
		return Batch{}, err
	}
	batch := Batch{append(needs, record)}
	return batch, d.post(tx, directories, batch, publishFor)
}

func (d *Directory) post(tx *store.Tx, to []attestation.NodeID, batch Batch, keep time.Duration) error {
	post := link.Post{Key: attestation.Nonce(), Lane: publishLane, Expires: d.now().Add(keep)}
	for _, node := range to {
		if err := link.Send(tx, d.link, node, publishFact, batch, post); err != nil {
			return err
		}
	}
	return nil
}

// Deliver hands a batch to the directories now, and reports whether one of
// them has it. If none has, the error is a directory's refusal, or nil when
// they are all away.
func (d *Directory) Deliver(ctx context.Context, batch Batch) (held bool, refused error) {
	var directories []attestation.NodeID
	if err := d.db.View(func(tx *store.Tx) (err error) {
		directories, held, err = d.others(tx)
		return err
	}); err != nil {
		return false, err
	}
	for _, err := range d.Push(ctx, directories, batch) {
		if held = held || err == nil; refusal.Final(err) {
			refused = err
		}
	}
	if held {
		return true, nil
	}
	return false, refused
}

// Unheard returns a test for the records that still wait in the outbox for every directory.
func (d *Directory) Unheard(tx *store.Tx) (func(Record) bool, error) {
	directories, serving, err := d.others(tx)
	if err != nil {
		return nil, err
	}
	waiting := make([][]Batch, len(directories))
	for i, node := range directories {
		if waiting[i], err = link.Waiting(tx, d.link, node, publishFact, publishLane); err != nil {
			return nil, err
		}
	}
	return func(record Record) bool {
		carries := func(b Batch) bool { return slices.Contains(b.Records, record) }
		return !serving && !slices.ContainsFunc(waiting, func(queue []Batch) bool { return !slices.ContainsFunc(queue, carries) })
	}, nil
}

// Push hands a batch to each of the nodes and returns their answers, in order.
func (d *Directory) Push(ctx context.Context, nodes []attestation.NodeID, batch Batch) []error {
	return d.each(ctx, nodes, func(ctx context.Context, node attestation.NodeID) error {
		_, err := link.Call(ctx, d.link, node, pushRoute, batch)
		return err
	})
}

// each calls the nodes side by side, and waits no longer than a user would.
func (d *Directory) each(ctx context.Context, nodes []attestation.NodeID, call func(context.Context, attestation.NodeID) error) []error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	errs := make([]error, len(nodes))
	var calls errgroup.Group
	calls.SetLimit(concurrentCalls)
	for i, node := range nodes {
		calls.Go(func() error {
			wait := patience
			if errors.Is(d.Away(node), link.ErrTimeout) {
				wait = patienceAgain
			}
			ctx, cancel := context.WithTimeout(ctx, wait)
			defer cancel()
			errs[i] = call(ctx, node)
			return nil
		})
	}
	_ = calls.Wait() // each call's error is in errs
	return errs
}

func (d *Directory) servePush(_ context.Context, _ attestation.NodeID, batch Batch) (struct{}, error) {
	refused, err := d.accept(batch.Records, offered)
	if err != nil {
		return struct{}{}, err
	}
	return struct{}{}, refused[len(refused)-1]
}

// receive answers for a batch's last record. Those ahead of it may be older
// than ours, which is no fault.
func (d *Directory) receive(tx *store.Tx, _ attestation.NodeID, batch []verified) (err error) {
	for _, v := range batch {
		if _, err = d.admit(tx, v); err != nil && !refusal.Final(err) {
			return err
		}
	}
	if errors.Is(err, ErrStale) {
		return nil // a later version overtook it while it was queued
	}
	return err
}
