package control

import (
	"context"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/sensorium"
	"moot/node/sensorium/record"
)

// longPoll is how long a repeated claim waits for its place in the queue to come up.
const longPoll = 45 * time.Second

var (
	methods = []record.Method{record.MethodInput, record.MethodResize, record.MethodSignal}
	limits  = record.GrantLimits{
		PayloadBytes: record.MaxInput, PerMinute: perSecond * 60, Outstanding: maxOutstanding, DeadlineMS: maxEffect.Milliseconds(),
		WaitMS: maxWait.Milliseconds(), QuantumMS: maxLease.Milliseconds(), CumulativeMS: maxHold.Milliseconds(),
	}
)

// A right is a caller's leave to control a terminal, as of one moment.
type right struct {
	sensorium.Controlled
	terms terms
}

// right comes before anything else that a peer can learn of a terminal.
func (s *Service) right(id record.InterfaceID, by caller, generation record.Ref) (right, error) {
	c, err := s.o.Terminals.Controller(sensorium.InterfaceID(id), by.node, by.who)
	if err != nil {
		return right{}, err
	}
	if record.Ref(c.Generation) != generation {
		return right{}, ErrReplaced
	}
	return right{c, terms{id, generation, c.Stretch}}, nil
}

// enter returns the terminal's desk, rid of any claim that the caller made on
// other terms. Run would end it too, but perhaps after this request. It needs s.mu.
func (s *Service) enter(r right, by caller, now time.Time) *desk {
	d := s.desk(r.Name)
	s.step(d, d.void(func(c claim) *refusal.Refusal {
		if c.by == by && c.terms != r.terms {
			return errVoided
		}
		return nil
	}).at(now))
	return d
}

// grantRef names the one control grant that a participant can have on a publication.
func grantRef(id record.InterfaceID, who attestation.ParticipantID) record.Ref {
	return record.Ref("sensorium-grant:" + attestation.DigestOf(string(id)+" "+string(who)))
}

// allowance is how long a request may take. Both times are by the caller's
// clock, which may be minutes from ours.
func allowance(cause record.Cause, deadline time.Time) time.Duration {
	return deadline.Sub(cause.Created)
}

func (s *Service) serveControl(ctx context.Context, from attestation.NodeID, req record.ControlRequest) (record.ControlStatus, error) {
	by := caller{from, attestation.ParticipantID(req.Caller)}
	r, err := s.right(req.Interface, by, req.Generation)
	if err != nil {
		return record.ControlStatus{}, err
	}
	status, repeat, err := s.decide(r, by, req)
	if err != nil || !repeat || status.Outcome != record.Queued {
		return status, err
	}
	// The caller knows that it is queued, and asks again to learn when that ends.
	ctx, cancel := context.WithTimeout(ctx, longPoll)
	defer cancel()
	_ = s.changed.Until(ctx, func() (bool, error) { // at the timeout, it is still queued
		s.mu.Lock()
		defer s.mu.Unlock()
		status, err = s.standing(s.desk(r.Name).machine, by, req)
		return status.Outcome != record.Queued, nil
	}, topic)
	return status, err
}

// decide applies a control request, and says whether its claim was known before.
func (s *Service) decide(r right, by caller, req record.ControlRequest) (status record.ControlStatus, repeat bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.o.Now()
	if _, err := s.charge(by, now); err != nil && req.Action != record.Release {
		return status, false, err
	}
	d := s.enter(r, by, now)
	_, _, repeat = d.find(by, req.Claim)
	f, length := fence{by, req.Lease, req.Epoch}, time.Duration(req.RequestedMS)*time.Millisecond
	m := d.machine
	switch req.Action {
	case record.Claim:
		c := claim{id: req.Claim, by: by, member: r.Member, terms: r.terms, length: length, handoff: *req.AcceptHandoff}
		if m, err = m.claim(c, allowance(req.Cause, req.Deadline), now); err == nil {
			status, err = s.standing(m, by, req)
		}
	case record.Cancel:
		m, status = m.cancel(by, req.Claim, now), s.status(req, record.Cancelled, claim{})
	case record.Renew:
		m, err = m.renew(f, length, now)
		status = s.status(req, record.Renewed, m.holder)
	case record.Release:
		m, err = m.release(f, "", now)
		status = s.status(req, record.Released, claim{})
	case record.Handoff:
		m, err = m.release(f, req.Target, now)
		given, _ := m.past(f) // the caller's own: others' leases stay hidden
		status = s.status(req, record.HandedOff, given)
	}
	s.step(d, m)
	if err != nil {
		return record.ControlStatus{}, false, err
	}
	return status, repeat, nil
}

// standing says where the request's claim is.
func (s *Service) standing(m machine, by caller, req record.ControlRequest) (record.ControlStatus, error) {
	c, position, known := m.find(by, req.Claim)
	switch {
	case !known:
		return record.ControlStatus{}, errVoided
	case c.end != nil:
		return record.ControlStatus{}, c.end
	case position == 0:
		return s.status(req, record.Acquired, c), nil
	}
	status := s.status(req, record.Queued, c)
	status.Position = position
	return status, nil
}

func (s *Service) status(req record.ControlRequest, outcome record.ControlOutcome, c claim) record.ControlStatus {
	status := record.ControlStatus{
		Interface: req.Interface, Caller: req.Caller, Generation: req.Generation,
		Outcome: outcome, Claim: req.Claim, At: s.o.Now(), Cause: req.Cause,
	}
	if c.epoch != 0 {
		grant := grantRef(req.Interface, c.by.who)
		status.Lease = record.Lease{
			Interface: req.Interface, Holder: req.Caller, Grant: grant, Generation: req.Generation,
			ID: c.lease(), Epoch: c.epoch, Issued: c.issued, Expires: c.expires, CumulativeMS: c.expires.Sub(c.issued).Milliseconds(),
			Methods: methods, Limits: limits, Authority: []record.Ref{grant}, LastSequence: c.sequence,
		}
	}
	return status
}

// A scopeQuestion asks whether a claim would be considered, without making one.
type scopeQuestion struct {
	Interface  record.InterfaceID        `json:"interface"`
	Generation record.Ref                `json:"generation"`
	Caller     attestation.ParticipantID `json:"caller"`
}

func (s *Service) serveScope(_ context.Context, from attestation.NodeID, q scopeQuestion) (record.GrantScope, error) {
	r, err := s.right(q.Interface, caller{from, q.Caller}, q.Generation)
	if err != nil {
		return record.GrantScope{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch d, now := s.desk(r.Name), s.o.Now(); {
	case now.Before(d.barred):
		err = ErrPreempted
	case d.held() && d.holder.by.node != from:
		err = ErrBusy
	}
	return record.GrantScope{
		Interface: q.Interface, Methods: methods, Nodes: []record.NodeRef{record.NodeRef(from)}, MaxTier: record.Community, Limits: limits,
	}, err
}
