package control

import (
	"context"
	"maps"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/link"
	"moot/node/sensorium"
	"moot/node/sensorium/record"
)

const (
	shortWait  = 5 * time.Second  // of a single input, behind another holder
	turnWait   = 15 * time.Second // of a local client, behind another
	replyWait  = 10 * time.Second // for the owner's node, beyond what a request may take there
	renewAfter = 5 * time.Second
)

// A remote is the viewer's side of one terminal. Local clients take turns at it,
// so their inputs leave in the order of their numbers.
type remote struct {
	turn    chan struct{}
	clients int // under Service.mu; the rest belongs to whoever has the turn

	target
	lease    record.Lease // zero without one
	sequence uint64
	renewed  time.Time
}

// A target is the terminal as it was seen when control was claimed.
type target struct {
	owner       attestation.NodeID
	publication record.InterfaceID
	generation  record.Ref
	context     record.Context
}

func (s *Service) look(ctx context.Context, terminal string) (target, error) {
	sight, err := s.o.Terminals.Read(ctx, sensorium.Look{Terminal: terminal, As: s.o.Person})
	return target{
		sight.Owner, record.InterfaceID(sight.Interface), record.Ref(sight.Generation),
		record.Context{Impact: string(sight.Impact), Summary: sight.Summary},
	}, err
}

// withRemote runs use with the turn at a terminal.
func (s *Service) withRemote(ctx context.Context, terminal string, use func(*remote) error) error {
	s.mu.Lock()
	if s.remotes[terminal] == nil {
		s.remotes[terminal] = &remote{turn: make(chan struct{}, 1)}
	}
	at := s.remotes[terminal]
	at.clients++
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		at.clients--
		maps.DeleteFunc(s.remotes, func(_ string, at *remote) bool {
			return at.clients == 0 && (at.lease.ID == "" || s.o.Now().Sub(at.renewed) > maxHold)
		})
	}()
	select {
	case at.turn <- struct{}{}:
		defer func() { <-at.turn }()
		return use(at)
	case <-time.After(turnWait):
		return ErrBusy.Because("another client of this node is waiting for this terminal")
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Check says whether this node's owner could take control of a terminal now.
func (s *Service) Check(ctx context.Context, terminal string) error {
	t, err := s.look(ctx, terminal)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, replyWait)
	defer cancel()
	_, err = link.Call(ctx, s.o.Link, t.owner, scopeRoute, scopeQuestion{t.publication, t.generation, s.o.Person})
	return err
}

// Claim takes control of a terminal, given as OWNER/NAME, for this node's
// owner. Local clients share the one lease.
func (s *Service) Claim(ctx context.Context, terminal string, c Claim) (hold Hold, err error) {
	err = s.withRemote(ctx, terminal, func(at *remote) error {
		_, err := s.take(ctx, terminal, at, c)
		hold = Hold{at.lease.ID, at.lease.Epoch, at.lease.Expires}
		return err
	})
	return hold, err
}

// Release gives control back, or on to a waiting claim. A lease that has
// already ended needs no release.
func (s *Service) Release(ctx context.Context, terminal string, r Release) error {
	return s.withRemote(ctx, terminal, func(at *remote) error {
		if at.lease.ID != "" && at.lease.ID == r.Lease {
			return s.release(ctx, at, r.To)
		}
		if r.To != "" {
			return ErrRequired
		}
		return nil
	})
}

// Type sends one input, once, and returns the receipt if it was applied.
func (s *Service) Type(ctx context.Context, terminal string, in Input) (receipt Receipt, err error) {
	if err := in.check(); err != nil {
		return receipt, err
	}
	err = s.withRemote(ctx, terminal, func(at *remote) (err error) {
		switch {
		case in.Lease == "":
			fresh, err := s.take(ctx, terminal, at, Claim{WaitMS: shortWait.Milliseconds()})
			if err != nil {
				return err
			}
			if fresh {
				// If the release is lost, the lease lapses; the input's outcome stands.
				defer func() { _ = s.release(context.WithoutCancel(ctx), at, "") }()
			}
		case in.Lease != at.lease.ID:
			return ErrRequired
		case s.o.Now().Sub(at.renewed) > renewAfter:
			if err := s.renew(ctx, at); err != nil {
				return err
			}
		}
		receipt, err = s.invoke(ctx, at, in)
		return err
	})
	return receipt, err
}

// address completes a control request that may wait so long at the owner's node.
func (s *Service) address(t target, req record.ControlRequest, wait time.Duration) record.ControlRequest {
	now := s.o.Now()
	req.Interface, req.Generation, req.Caller, req.Grant = t.publication, t.generation, record.Ref(s.o.Person), grantRef(t.publication, s.o.Person)
	req.Cause, req.Deadline = record.NewCause(s.o.Person, now), now.Add(wait)
	return req
}

func (s *Service) ask(ctx context.Context, t target, req record.ControlRequest, wait time.Duration) (record.ControlStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, wait+replyWait)
	defer cancel()
	return link.Call(ctx, s.o.Link, t.owner, controlRoute, s.address(t, req, wait))
}

// take leaves the remote with a lease, and says whether it is a new one.
func (s *Service) take(ctx context.Context, terminal string, at *remote, c Claim) (fresh bool, err error) {
	if at.lease.ID != "" {
		if err := s.renew(ctx, at); !refusal.Final(err) {
			return false, err
		}
		at.lease = record.Lease{}
	}
	if at.target, err = s.look(ctx, terminal); err != nil {
		return false, err
	}
	req := record.ControlRequest{Action: record.Claim, Claim: record.NewClaimID(), AcceptHandoff: new(c.Name != ""), RequestedMS: maxLease.Milliseconds()}
	if c.Name != "" {
		req.Claim = record.ClaimID(claimPrefix + c.Name)
	}
	wait := time.Duration(max(c.WaitMS, 1)) * time.Millisecond
	// The owner's node ends the wait. The timeout is for one that never does.
	waiting, cancel := context.WithTimeout(ctx, wait+replyWait)
	defer cancel()
	status := record.ControlStatus{Outcome: record.Queued}
	for err == nil && status.Outcome == record.Queued {
		status, err = s.ask(waiting, at.target, req, wait)
	}
	if err == nil && status.Outcome != record.Acquired {
		err = ErrRequired
	}
	if err != nil {
		if !refusal.Final(err) {
			// The claim may stand, and would get a lease that nobody uses.
			_, _ = s.ask(context.WithoutCancel(ctx), at.target, record.ControlRequest{Action: record.Cancel, Claim: req.Claim}, 0)
		}
		return false, err
	}
	at.lease, at.sequence, at.renewed = status.Lease, 0, s.o.Now()
	return true, nil
}

func (s *Service) renew(ctx context.Context, at *remote) error {
	req := record.ControlRequest{Action: record.Renew, Lease: at.lease.ID, Epoch: at.lease.Epoch, RequestedMS: maxLease.Milliseconds()}
	status, err := s.ask(ctx, at.target, req, 0)
	if err == nil {
		at.lease.Expires, at.renewed = status.Lease.Expires, s.o.Now()
	}
	return err
}

func (s *Service) release(ctx context.Context, at *remote, to string) error {
	req := record.ControlRequest{Action: record.Release, Lease: at.lease.ID, Epoch: at.lease.Epoch}
	if to != "" {
		req.Action, req.Target = record.Handoff, record.ClaimID(claimPrefix+to)
	}
	_, err := s.ask(ctx, at.target, req, 0)
	if err != nil && (to != "" || !refusal.Final(err)) {
		return err
	}
	at.lease = record.Lease{}
	return nil
}
