package agent

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// An Outcome is the finished text of one step.
type Outcome struct {
	Text    string
	Digest  attestation.Digest // of Text
	Context inquirium.Context  // as far as the runtime reports it
}

type stepKey struct {
	binding BindingID
	step    string
}

func (k stepKey) row() string { return string(k.binding) + "\x00" + k.step }

// A step is the durable fact that a call was started, and how it ended. With
// neither field set it is in flight, or was when the node died.
type step struct {
	Digest  attestation.Digest `json:"digest,omitzero"`
	Failure *refusal.Refusal   `json:"failure,omitzero"`
}

var steps = store.NewTable[string, step]("agent-step")

// An engine is kept between calls for its connections and its index.
type engine struct {
	*inquirium.Engine
	config inquirium.Config
}

// Invoke runs a step of a binding, at most once. The profile's instructions
// replace the request's.
//
// The budget is reserved on disk before the call and settled after it, so a
// call that a crash cuts short stays charged in full. Repeating a step gives
// its outcome or its failure again; after a restart, ErrLost or ErrInterrupted.
// A refusal that comes before the reservation leaves the step unused.
func (s *Service) Invoke(ctx context.Context, id BindingID, name string, req inquirium.Request) (Outcome, error) {
	return s.InvokeLooking(ctx, id, name, req, nil)
}

func (s *Service) invoke(ctx context.Context, id BindingID, name string, brief Brief, look *Look) (Outcome, error) {
	var turnstile string
	m, err := store.Read(s.db, func(tx *store.Tx) (m mandate, err error) {
		if m, err = s.mandate(tx, id, CapInfer); err == nil {
			turnstile, err = s.turnstile(tx, m)
		}
		return m, err
	})
	if err != nil {
		return Outcome{}, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	key, f := stepKey{id, name}, &flight{line: names(m.line), turnstile: turnstile, cancel: cancel}

	// The flight is on the board before its reservation is checked, so a
	// Suspend or Release either refuses the one or finds the other.
	if err := s.await(ctx, func() bool { return s.board(key, f) }); err != nil {
		return Outcome{}, err
	}
	defer s.land(key, f)
	if outcome, done, err := s.replay(key); done {
		return outcome, err
	}
	if err := s.await(ctx, func() bool { return s.takeSlot(f, m.profile().Budget.Concurrent) }); err != nil {
		return Outcome{}, err
	}
	outcome, err := s.call(ctx, key, f, brief, look)
	s.noteFailure(m.Agent, err)
	return outcome, err
}

// replay answers for a step that was started before.
func (s *Service) replay(key stepKey) (outcome Outcome, done bool, err error) {
	var past step
	if err := s.db.View(func(tx *store.Tx) (err error) {
		past, done, err = steps.Get(tx, key.row())
		return err
	}); err != nil || !done {
		return Outcome{}, err != nil, err
	}
	if outcome, ok := s.Recall(key.binding, key.step); ok {
		return outcome, true, nil
	}
	switch {
	case past.Failure != nil:
		past.Failure.Kind = refusal.Conflict // not stored
		return Outcome{}, true, past.Failure
	case past.Digest != "":
		return Outcome{}, true, ErrLost
	}
	return Outcome{}, true, ErrInterrupted
}

// An attempt is one call between its reservation and its settlement.
type attempt struct {
	key      stepKey
	mandate  mandate
	accounts accounts
	reserved reservation
	event    Event

	fleeting   bool       // its session ends with it
	sessionKey sessionKey // empty if the session is not kept
	session    Session
	upTo       Place
}

func (s *Service) call(ctx context.Context, key stepKey, f *flight, brief Brief, look *Look) (Outcome, error) {
	// Read again: the profile may have changed during the wait for a slot.
	var seat Seat
	m, err := store.Read(s.db, func(tx *store.Tx) (m mandate, err error) {
		if m, err = s.mandate(tx, key.binding, CapInfer); err == nil {
			seat, err = s.seat(tx, m)
		}
		return m, err
	})
	if err != nil {
		return Outcome{}, err
	}
	profile := m.profile()
	engine, err := s.engine(profile)
	if err != nil {
		return Outcome{}, err
	}
	req, upTo := brief(seat)
	req.Instructions = profile.Instructions
	shown := req // the screen goes to the runtime, and not to whoever judges its tools
	if look != nil {
		screen, err := s.look(ctx, m, key.step, *look)
		if err != nil {
			return Outcome{}, err
		}
		shown.Material = append(slices.Clip(req.Material), screen)
	}
	call := engine.Prepare(shown)
	if err := call.CheckImages(); err != nil {
		return Outcome{}, err
	}
	call.Admit = s.admit(m.line[len(m.line)-1].Profile.Name) // after a recast, the lender
	at := attempt{key: key, mandate: m, upTo: upTo, fleeting: look != nil, event: Event{
		Binding: m.ID, Peer: m.Peer, Step: key.step, Purpose: req.Purpose,
		Runtime: profile.Runtime.Runtime, Model: profile.Runtime.Model, Instructions: inquirium.InstructionHash(shown),
	}}
	if err := s.db.Insist(ctx, func(tx *store.Tx) error { return s.reserve(tx, &at, call.Prompt.Tokens()) }); err != nil {
		return Outcome{}, err
	}
	call.MaxTokens, call.Session = at.reserved.maxTokens, m.session()
	if at.fleeting {
		call.Session = conversationName(attestation.Nonce())
	}

	started := time.Now()
	allowed, remaining := time.Duration(at.reserved.TimeMS)*time.Millisecond, m.Expires.Sub(s.now())
	limited, cancel := context.WithTimeout(ctx, min(allowed, remaining))
	defer cancel()
	speech := s.live.begin(Live{Agent: m.Agent, Binding: m.ID, Peer: m.Peer, Purpose: req.Purpose})
	call.Observer = observer{s, at, req, speech}
	reply, failure := s.run(limited, engine, call, at, f)
	if len(call.Tools) == 0 {
		reply.WithoutTools = false // none were offered, so the trace has no loss to report
	} else if failure == nil {
		s.noteTools(m.Agent, reply.WithoutTools)
	}
	if at.fleeting {
		failure = withoutDetail(failure)
	}
	switch {
	case failure == nil:
	case ctx.Err() != nil:
		failure = interruption(ctx, m.Peer)
	case limited.Err() != nil && remaining < allowed:
		failure = pastDeadline(m.Peer)
	default:
		failure = at.reserved.explain(failure, reply.Usage, m.Peer == "")
	}
	outcome, err := s.settle(ctx, at, reply, failure, time.Since(started))
	if err != nil {
		s.live.end(speech, "", forOwner(err))
	} else {
		s.live.end(speech, outcome.Text, "")
	}
	return outcome, err
}

// run makes an attempt's call, in its session if it has one.
func (s *Service) run(ctx context.Context, engine *inquirium.Engine, call inquirium.Call, at attempt, f *flight) (_ inquirium.Reply, err error) {
	if at.session.Workspace != "" {
		call.Resume = at.session.ID
		if call.Workspace, err = s.enter(f, at.session.Workspace); err != nil {
			return inquirium.Reply{Usage: inquirium.Unspent}, inquirium.Fail(inquirium.Misconfigured, "%v", err)
		}
	}
	return engine.Run(ctx, call)
}

// interruption says why a call was cancelled.
func interruption(ctx context.Context, peer attestation.NodeID) error {
	cause := context.Cause(ctx)
	if r, ok := errors.AsType[*refusal.Refusal](cause); ok && r.Layer == refusal.Agent {
		return r
	}
	if errors.Is(cause, context.DeadlineExceeded) {
		return pastDeadline(peer)
	}
	return ErrInterrupted
}

func pastDeadline(peer attestation.NodeID) error {
	return &overLimit{
		inquirium.Fail(inquirium.Timeout, "the round's deadline passed"),
		"the limit was the round's time, not the agent's; whoever asks can raise it with `moot ask --timeout DURATION`", peer == "",
	}
}

func (s *Service) engine(p Profile) (*inquirium.Engine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := s.engines[p.Name]; ok && same(e.config, p.Runtime) {
		return e.Engine, nil
	}
	opened, err := s.runtimes.Open(p.Runtime, s.host)
	if err == nil {
		s.engines[p.Name] = engine{opened, p.Runtime}
	}
	return opened, err
}

func (s *Service) reserve(tx *store.Tx, at *attempt, inputTokens int64) error {
	m, err := s.mandate(tx, at.key.binding, CapInfer)
	if err != nil {
		return err
	}
	now := s.now()
	at.accounts = append(dailyAccounts(m.line, dayOf(now), m.Peer), roundAccount(m.binding, m.line[0], now))
	if at.reserved, err = s.setAside(tx, at.accounts, m.line[0], m.Peer, inputTokens); err != nil {
		return err
	}
	if err := s.openSession(tx, at); err != nil {
		return err
	}
	event := at.event
	event.Kind, event.Spent = EventReserved, at.reserved.Amount
	return errors.Join(
		steps.PutFor(tx, at.key.row(), step{}, m.keep(now)),
		s.trace(tx, m.Agent, event))
}

// settle charges the accounts that the call was reserved from, also when
// midnight has passed since, and records how it ended. A reply that was paid
// for waits out a full disk.
func (s *Service) settle(ctx context.Context, at attempt, reply inquirium.Reply, failure error, took time.Duration) (Outcome, error) {
	m, event := at.mandate, at.event
	outcome := Outcome{reply.Text, attestation.DigestOf(reply.Text), reply.Context}
	event.Spent, event.Estimated = at.reserved.settle(reply.Usage, m.profile().Price, took), !reply.Usage.Known
	err := s.db.Insist(ctx, func(tx *store.Tx) error {
		if failure == nil {
			// A reply that beat its cancellation by a moment stays here too.
			_, failure = s.mandate(tx, m.ID, CapInfer)
		}
		var ended step
		if failure == nil {
			ended.Digest, event.Digest, event.Kind = outcome.Digest, outcome.Digest, EventAnswered
			event.WithoutTools = reply.WithoutTools
			tx.OnCommit(func() { s.remember(memo{m.Binding, at.key.step, outcome}) })
		} else {
			ended.Failure = refusal.From(refusal.Agent, failure)
			event.Kind, event.Code = EventFailed, ended.Failure.Code
		}
		if failure == nil && m.Consumer == MailConsumer {
			if err := s.told(tx, at); err != nil {
				return err
			}
		}
		if event.Code == refusal.Code(inquirium.SessionLost) {
			if err := at.amend(tx, func(session *Session) { session.Lost = true }); err != nil {
				return err
			}
		}
		return errors.Join(
			at.accounts.charge(tx, event.Spent.minus(at.reserved.Amount)),
			steps.PutFor(tx, at.key.row(), ended, m.keep(s.now())),
			s.traceLiving(tx, m.Agent, m.Participant, event))
	})
	switch {
	case err != nil:
		return Outcome{}, err
	case failure == nil:
		return outcome, nil
	}
	s.log.Warn("agent call failed", "agent", m.Agent, "binding", m.ID, "code", event.Code)
	return Outcome{}, failure
}

// noteTools keeps, for the agent's owner, whether its model went without the tools that it was offered.
func (s *Service) noteTools(name Name, without bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.toolless[name] = without
}
