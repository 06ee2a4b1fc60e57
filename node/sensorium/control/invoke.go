package control

import (
	"context"
	"slices"
	"syscall"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench"
)

var signals = map[string]syscall.Signal{
	"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "KILL": syscall.SIGKILL, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT,
}

// IsSignal reports whether an Input may name this signal.
func IsSignal(name string) bool { return signals[name] != 0 }

// An operation is an admitted input. It outlives its bytes, so that a second
// delivery gets the first one's receipt.
type operation struct {
	key     operationKey
	receipt record.Receipt // complete once done has closed
	digest  record.Digest
	number  uint64
	done    chan struct{}
}

// operationKey is the scope of an idempotency key.
type operationKey struct {
	fence
	publication record.InterfaceID
	generation  record.Ref
	method      record.Method
	key         record.Ref
}

func (op *operation) running() bool {
	select {
	case <-op.done:
		return false
	default:
		return true
	}
}

// An effect does one thing to a terminal, and says how that went.
type effect func(context.Context, *workbench.Terminal) record.Outcome

func outcome(err error, otherwise record.Outcome) record.Outcome {
	if err != nil {
		return otherwise
	}
	return record.Applied
}

// parse reads a request's payload. Its refusals never quote it.
func parse(req record.InvokeRequest) (effect, error) {
	switch req.Method {
	case record.MethodInput:
		in, err := payload[record.Input](req)
		if err != nil {
			return nil, err
		}
		keys, err := in.Bytes()
		if err != nil {
			return nil, ErrInvalid.Because("the keys do not match their digest, or are over 64 KiB")
		}
		// A write that fails may have delivered any part of the keys.
		return func(ctx context.Context, t *workbench.Terminal) record.Outcome {
			return outcome(t.Write(ctx, keys), record.Unknown)
		}, nil
	case record.MethodResize:
		in, err := payload[record.Resize](req)
		return func(_ context.Context, t *workbench.Terminal) record.Outcome {
			return outcome(t.Resize(in.Rows, in.Cols), record.Failed)
		}, err
	case record.MethodSignal:
		in, err := payload[record.Signal](req)
		return func(_ context.Context, t *workbench.Terminal) record.Outcome {
			return outcome(t.Signal(signals[in.Signal]), record.Failed)
		}, err
	}
	return nil, ErrMethod
}

func payload[T record.Named](req record.InvokeRequest) (T, error) {
	in, err := shape.Decode[T](req.Payload)
	if err != nil || req.Input != record.SchemaRef(in) {
		return in, ErrInvalid.Because("the payload is no valid %s", in.SchemaName())
	}
	return in, nil
}

func (s *Service) serveInvoke(ctx context.Context, from attestation.NodeID, req record.InvokeRequest) (record.Receipt, error) {
	by := caller{from, attestation.ParticipantID(req.Caller)}
	key := operationKey{fence{by, req.Lease, req.Epoch}, req.Interface, req.Generation, req.Method, req.Key}
	op, run, err := s.admit(key, req)
	switch {
	case err != nil:
		return record.Receipt{}, err
	case run != nil:
		// A broken connection must not cut the input short: its copy is on the way.
		run(context.WithoutCancel(ctx))
	}
	<-op.done
	return op.receipt, nil
}

// admit returns the request's operation and, if it is new, what carries it out.
func (s *Service) admit(key operationKey, req record.InvokeRequest) (*operation, func(context.Context), error) {
	r, err := s.right(req.Interface, key.by, req.Generation)
	var do effect
	var invalid error
	if err == nil {
		do, invalid = parse(req)
	}
	digest := record.Digest(attestation.DigestOf([]byte(req.Payload)))

	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.o.Now()
	var d *desk
	if err == nil {
		d = s.enter(r, key.by, now)
		err = d.check(key.fence, now)
	}
	first := s.recall(key)
	switch {
	case err != nil && first != nil:
		// The fences come first, so there is no replay. But a plain refusal
		// would say that nothing was typed, and invite typing it again.
		return nil, nil, ErrUnknown.Because("control ended while this input was on its way; it may have reached the terminal")
	case err != nil:
		return nil, nil, err
	case first != nil && (first.digest != digest || first.number != req.Sequence):
		return nil, nil, ErrConflict
	case first != nil:
		return first, nil, nil
	}
	// The number is spent even if what follows refuses: a refusal is final,
	// and a late copy must not be typed after its sender was told no.
	m, err := d.advance(key.fence, req.Sequence, now)
	if err != nil {
		return nil, nil, err
	}
	s.step(d, m)
	a, err := s.charge(key.by, now)
	switch {
	case err != nil:
		return nil, nil, err
	case invalid != nil:
		return nil, nil, invalid
	case len(a.recent) >= maxOutstanding && a.recent[len(a.recent)-maxOutstanding].running():
		return nil, nil, ErrRate
	}
	op, ahead := &operation{key: key, digest: digest, number: req.Sequence, done: make(chan struct{})}, d.last
	op.receipt = record.Receipt{Invocation: req.Invocation, Digest: digest, Sequence: req.Sequence, Accepted: now}
	op.receipt.Class = record.Classify(record.Community) // ours: the caller's label could be of any size
	a.recent, d.last = append(a.recent[max(0, len(a.recent)-maxRecent+1):], op), op
	return op, func(ctx context.Context) {
		defer close(op.done)
		ctx, cancel := context.WithTimeout(ctx, min(allowance(req.Cause, req.Deadline), maxEffect))
		defer cancel()
		if ahead != nil {
			<-ahead.done
		}
		result, why := s.dispatch(ctx, key, do)
		op.receipt.Outcome, op.receipt.Evidence, op.receipt.Completed = result, result.Evidence(), s.o.Now()
		if why != nil {
			op.receipt.Reason = "interface/" + string(why.Code)
		}
	}, nil
}

// recall needs s.mu.
func (s *Service) recall(key operationKey) *operation {
	if a := s.accounts[key.by]; a != nil {
		if i := slices.IndexFunc(a.recent, func(op *operation) bool { return op.key == key }); i >= 0 {
			return a.recent[i]
		}
	}
	return nil
}

// dispatch checks everything again, since the input may have waited behind another.
func (s *Service) dispatch(ctx context.Context, key operationKey, do effect) (record.Outcome, *refusal.Refusal) {
	if ctx.Err() != nil {
		return record.Refused, ErrRate
	}
	r, err := s.right(key.publication, key.by, key.generation)
	if err != nil {
		return record.Refused, errVoided
	}
	ctx, abort := context.WithCancel(ctx)
	defer abort()
	s.mu.Lock()
	now := s.o.Now()
	d := s.enter(r, key.by, now)
	if err = d.check(key.fence, now); err == nil {
		d.abort = abort
	}
	s.mu.Unlock()
	if err != nil {
		return record.Refused, refusal.From(refusal.Sensorium, err)
	}
	r.NoteTypist(key.by.node)
	result := do(ctx, r.Source)
	if result == record.Failed {
		return result, ErrFailed
	}
	return result, nil
}
