package agent

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A run is a job on its way through Do.
type run struct {
	Job
	terms  terms
	s      *Service
	active *active

	// Of a turn.
	heard    *Influence
	work     *Work
	withheld []string // tools that its harness would use without asking

	// Set by the task.
	engine   *inquirium.Engine
	call     inquirium.Call
	choice   *inquirium.Choice              // is put to a classifier, in place of the call
	loan     *Loan                          // and so is this to a server
	request  inquirium.Request              // as whoever decides on tools is shown it
	unkept   bool                           // the call holds a screen or reads a repository, so nothing of it may be kept
	toolless bool                           // its round has tools, and its runtime takes none
	bridged  bool                           // a harness has its round's tools, and none of its own: its folder may be the very checkout
	revoke   func()                         // ends the tools that it was lent
	text     func(delta string)             // is given the reply as it is written
	used     func(inquirium.Use)            // and each call of a tool
	record   func(*store.Tx, Outcome) error // what else an answer changes

	accounts accounts
	reserved reservation
	session  openSession
	live     *liveCall
	certain  bool // that its output is its reply, but for tagged reasoning
}

// Do runs a job: it reserves the budget on disk, makes the call, settles and
// traces it. So a call that a crash cuts short stays charged in full. EndingOf
// sorts its errors.
func (s *Service) Do(ctx context.Context, job Job) (Outcome, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	r := &run{Job: job, s: s, work: new(Work)}
	if err := r.readTerms(); err != nil {
		return Outcome{}, err
	}
	r.active = s.activeFor(r.terms, cancel)
	r.active.asker = job.Origin.Payer
	// The job is listed before its reservation is checked, so a Suspend or a
	// Release either refuses the one or finds the other.
	if err := s.await(ctx, func() bool { return s.enlist(r.active) }); err != nil {
		return Outcome{}, err
	}
	defer s.delist(r.active)
	if r.terms.seat != nil {
		if outcome, done, err := s.replay(r.active.step); done {
			return outcome, err
		}
	}
	if r.terms.turn {
		if err := s.await(ctx, func() bool { return s.takeSlot(r.active, r.profile().Budget.Concurrent) }); err != nil {
			return Outcome{}, err
		}
	}
	outcome, err := r.do(ctx)
	s.noteFailure(r.terms.chain.name(), err)
	return outcome, err
}

func (r *run) profile() Profile { return r.terms.chain[0].Profile }

func (r *run) readTerms() error {
	now, err := store.Read(r.s.db, func(tx *store.Tx) (terms, error) { return r.check(r.s, tx) })
	if err == nil {
		r.terms = now
	}
	return err
}

func (r *run) do(ctx context.Context) (outcome Outcome, err error) {
	if err := r.readTerms(); err != nil { // the profile may have changed during the wait
		return Outcome{}, err
	}
	err = r.Task.prepare(ctx, r)
	if r.revoke != nil {
		defer r.revoke()
	}
	if err != nil {
		return Outcome{}, err
	}
	if err := r.write(ctx, r.reserve); err != nil {
		return Outcome{}, err
	}
	r.live = r.s.live.begin(Live{Agent: r.terms.chain.name(), Binding: r.terms.binding(), Peer: r.Origin.Payer, Purpose: r.purpose()}, r.terms.turn)
	started := time.Now()
	reply, weights, failure := r.send(ctx)
	if r.terms.seat != nil {
		r.s.notePace(r.terms.chain.name(), time.Since(started), failure)
	}
	outcome = Outcome{reply.Text, attestation.DigestOf(reply.Text), reply.Context, weights, r.charge(reply.Usage, time.Since(started)-r.work.Waited()), reply.WithoutTools || r.toolless, r.streamed(reply.Text)}
	if err := r.settle(ctx, outcome, failure); err != nil {
		r.s.live.end(r.live, "", forOwner(err))
		return Outcome{Charge: outcome.Charge}, err
	}
	r.s.live.end(r.live, outcome.Text, "")
	return outcome, nil
}

// write commits a stage. Someone is waiting on any job but a turn, and is better told of a full disk.
func (r *run) write(ctx context.Context, stage func(*store.Tx) error) error {
	if r.terms.turn {
		return r.s.db.Insist(ctx, stage)
	}
	return r.s.db.Update(stage)
}

// purpose is the call's, except that an agent without a model is tested with a plain question.
func (r *run) purpose() inquirium.Purpose {
	if r.terms.free {
		return PurposeProbe
	}
	return r.call.Purpose
}

func (r *run) event(kind EventKind) Event {
	config := r.profile().Runtime
	e := Event{
		Kind: kind, Binding: r.terms.binding(), Peer: r.Origin.Payer, Step: r.terms.step,
		Purpose: r.purpose(), Runtime: config.Runtime, Model: config.Model,
	}
	if r.terms.turn {
		e.Instructions = inquirium.InstructionHash(r.call.Request)
	}
	return e
}

func (r *run) reserve(tx *store.Tx) error {
	t, err := r.check(r.s, tx)
	if err != nil {
		return err
	}
	r.accounts = t.accounts(r.s.now(), r.Origin.Payer)
	input := r.call.Prompt.Tokens()
	if r.loan != nil {
		input = r.loan.Request.Tokens()
	}
	r.reserved, err = r.s.setAside(tx, r.accounts, t.chain[0], r.Origin.Payer, input)
	short := errors.Is(err, ErrBudget) || r.reserved.TimeMS < t.chain[0].Profile.Budget.TimeoutMS || r.reserved.shortened && r.reserved.maxTokens < thinkingTokens
	if r.loan != nil && short && r.s.reserving(r.active, false) {
		return errCrowded
	} else if err != nil {
		return err
	}
	r.s.reserving(r.active, true)
	r.s.holding(tx, r.active, r.accounts, r.reserved.Amount)
	if r.certain, err = r.foretold(tx); err != nil {
		return err
	}
	if err := r.openSession(tx); err != nil || t.free {
		return err
	}
	if t.turn {
		if err := r.heard.Add(tx); err != nil { // the session is about to be told all of it
			return err
		}
	}
	event := r.event(EventReserved)
	event.Spent = r.reserved.Amount
	return errors.Join(r.putStep(tx, step{}), r.s.trace(tx, t.chain.name(), event))
}

// send makes the call within the time that was reserved, and says which limit ended it, if one did.
func (r *run) send(ctx context.Context) (inquirium.Reply, inquirium.Distribution, error) {
	allowed, roundEnds := time.Duration(r.reserved.TimeMS)*time.Millisecond, false
	if seat := r.terms.seat; seat != nil {
		if left := seat.Expires.Sub(r.s.now()); left < allowed {
			allowed, roundEnds = left, true
		}
	}
	limited, cancel := r.work.limit(ctx, allowed)
	defer cancel()
	reply, weights, failure := r.infer(limited)
	if r.unkept {
		failure = withoutDetail(failure)
	}
	switch {
	case failure == nil:
	case ctx.Err() != nil:
		failure = r.interruption(ctx)
	case limited.Err() != nil && roundEnds:
		failure = pastDeadline(r.Origin.Payer)
	default:
		failure = r.reserved.explain(failure, reply.Usage, r.Origin.Payer == "")
	}
	return reply, weights, failure
}

func (r *run) infer(ctx context.Context) (reply inquirium.Reply, weights inquirium.Distribution, err error) {
	if reply.Usage = inquirium.Unspent; r.loan != nil {
		reply.Usage, err = r.loan.pass(ctx, r)
		return reply, nil, err
	}
	if r.choice != nil {
		classifier, err := r.s.classifier(withoutOwnersSetup(r.profile().Runtime))
		if err == nil {
			weights, reply.Usage, err = classifier.Classify(ctx, *r.choice)
		}
		return reply, weights, err
	}
	call, payers := r.call, r.terms.chain
	call.MaxTokens, call.Resume, call.Observer = r.reserved.maxTokens, r.session.ID, observer{r}
	call.MaxInput = r.reserved.maxInput
	call.Admit = r.s.admit(payers[len(payers)-1].Profile.Name) // whose runtime it is
	if call.Session == "" {
		call.Session = conversationName(attestation.Nonce())
	}
	if r.session.Workspace != "" {
		if call.Workspace, err = r.s.enter(r.active, r.session.Workspace); err != nil {
			return reply, nil, inquirium.Fail(inquirium.Misconfigured, "%v", err)
		}
	}
	reply, err = r.engine.Run(ctx, call)
	return reply, nil, err
}

// interruption says why a job was cancelled.
func (r *run) interruption(ctx context.Context) error {
	cause := context.Cause(ctx)
	switch refused, ok := errors.AsType[*refusal.Refusal](cause); {
	case ok && refused.Layer == refusal.Agent:
		return refused
	case !errors.Is(cause, context.DeadlineExceeded):
		return ErrInterrupted
	case r.terms.seat != nil:
		return pastDeadline(r.Origin.Payer)
	}
	return inquirium.Fail(inquirium.Timeout, "whoever asked could wait no longer")
}

func (r *run) charge(usage inquirium.Usage, took time.Duration) Charge {
	price := r.profile().Price
	return Charge{r.reserved.settle(usage, price, took), usage.Known, usage.CostMicros > 0 || usage == inquirium.Unspent || usage.Known && price != Price{}}
}

// settle charges the accounts that the call was reserved from, also when midnight
// has passed since, and records how it ended. It returns the job's failure.
func (r *run) settle(ctx context.Context, outcome Outcome, failure error) error {
	name, event := r.terms.chain.name(), r.event(EventAnswered)
	if !r.terms.free {
		event.Spent, event.Estimated = outcome.Charge.Amount, !outcome.Charge.Counted
	}
	if err := r.write(ctx, func(tx *store.Tx) (err error) {
		if failure == nil { // a reply that beat its cancellation by a moment stays here too
			_, failure = r.check(r.s, tx)
		}
		if failure == nil {
			err = r.answered(tx, outcome, &event)
		} else {
			err = r.failed(tx, refusal.From(refusal.Agent, failure), &event)
		}
		if r.terms.free {
			event.Kind = EventTested
		}
		r.s.holding(tx, r.active, nil, Amount{})
		return errors.Join(err, r.accounts.charge(tx, event.Spent.minus(r.reserved.Amount)), r.s.traceLiving(tx, name, r.worker, event))
	}); err != nil {
		return err
	}
	if failure != nil {
		r.s.log.Warn("agent call failed", "agent", name, "purpose", event.Purpose, "binding", event.Binding, "code", event.Code)
	}
	return failure
}

func (r *run) answered(tx *store.Tx, outcome Outcome, event *Event) error {
	if r.terms.turn {
		event.Digest = outcome.Digest
	}
	if len(r.call.Tools) > 0 {
		event.WithoutTools = outcome.WithoutTools
		tx.OnCommit(func() { r.s.noteTools(r.terms.chain.name(), outcome.WithoutTools) })
	}
	if seat := r.terms.seat; seat != nil {
		tx.OnCommit(func() { r.s.remember(memo{seat.Binding, r.terms.step, outcome}) })
		if err := r.noteStreams(tx, outcome.streams); err != nil {
			return err
		}
	}
	if r.record != nil {
		if err := r.record(tx, outcome); err != nil {
			return err
		}
	}
	return r.putStep(tx, step{Digest: outcome.Digest})
}

func (r *run) failed(tx *store.Tx, failure *refusal.Refusal, event *Event) error {
	event.Kind, event.Code = EventFailed, failure.Code
	if failure.Code == refusal.Code(inquirium.SessionLost) {
		if err := r.session.amend(tx, func(session *Session) { session.Lost = true }); err != nil {
			return err
		}
	}
	return r.putStep(tx, step{Failure: failure})
}
