package guardian

import (
	"context"
	"fmt"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/permit/approval"
)

// KindPermission is the inbox's kind for a harness's request to use a tool.
const KindPermission approval.Kind = "permission"

// maxWaiting bounds one agent's requests in the inbox. The inbox has its own
// bound for each peer, but none for the owner's own rounds.
const maxWaiting = 32

// A request waits for the owner. What it would do is held only here.
type request struct {
	agent  agent.Name
	detail string
	answer chan bool // holds one
}

// askOwner files a request in the inbox, and withdraws it when ctx ends.
func (s *Service) askOwner(ctx context.Context, a agent.Asking) ruling {
	// A fresh subject each time: an approval must not fit a later request.
	subject, r := attestation.Nonce(), request{a.Agent, describe(a.Permission), make(chan bool, 1)}
	if !s.hold(subject, r) {
		return undecided(InboxFailed)
	}
	defer s.drop(subject)
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		client := "you"
		if a.Origin.Payer != "" {
			client = s.o.PeerName(tx, a.Origin.Payer)
		}
		deadline, _ := ctx.Deadline()
		return s.o.Inbox.File(tx, approval.Item{
			Kind: KindPermission, Subject: subject, Agent: string(a.Agent), Peer: a.Origin.Payer,
			Summary: fmt.Sprintf("%s asks to use a tool in its work for %s; you have until %s", a.Agent, client, deadline.Format("15:04:05 MST")),
		})
	}); err != nil {
		return undecided(InboxFailed)
	}
	select {
	case approved := <-r.answer:
		return ownerSaid(approved)
	case <-ctx.Done():
	}
	if err := s.o.DB.Update(func(tx *store.Tx) error { return s.o.Inbox.Withdraw(tx, KindPermission, subject) }); err != nil {
		s.o.Log.Warn("permission request not withdrawn", "agent", a.Agent, "err", err)
	}
	// A decision that beat the withdrawal was acknowledged to the owner, so it stands.
	select {
	case approved := <-r.answer:
		return ownerSaid(approved)
	default:
		return undecided(causeOf(ctx, ctx.Err()))
	}
}

func ownerSaid(approved bool) ruling {
	return ruling{by: ByOwner, allowed: approved, reason: "The agent's owner denied it."}
}

func describe(p inquirium.Permission) string {
	return fmt.Sprintf("Tool: %s\nApproving picks: %s\n%s",
		text.Line(p.Tool, maxReason), text.Line(once(p, inquirium.AllowOnce).Label, maxReason), text.Inert(p.Action))
}

func (s *Service) hold(subject string, r request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := 0
	for _, other := range s.waiting {
		if other.agent == r.agent {
			held++
		}
	}
	if held < maxWaiting {
		s.waiting[subject] = r
	}
	return held < maxWaiting
}

func (s *Service) drop(subject string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.waiting, subject)
}

func (s *Service) held(subject string) (request, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, ok := s.waiting[subject]
	return r, ok
}

func (s *Service) detail(_ *store.Tx, subject string) (string, error) {
	r, _ := s.held(subject)
	return r.detail, nil
}

func (s *Service) decide(tx *store.Tx, subject string, approved bool) error {
	r, ok := s.held(subject)
	if !ok {
		return approval.ErrUnknown
	}
	tx.OnCommit(func() { r.answer <- approved }) // the inbox decides an item once
	return nil
}

// clear withdraws the requests of harnesses that died with the node.
func (s *Service) clear(tx *store.Tx) error {
	items, err := s.o.Inbox.List(tx)
	if err != nil {
		return err
	}
	for _, item := range items {
		if item.Kind != KindPermission {
			continue
		}
		if err := s.o.Inbox.Withdraw(tx, item.Kind, item.Subject); err != nil {
			return err
		}
	}
	return nil
}
