package delivery

import (
	"context"
	"errors"
	"slices"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// ErrNotExternal refuses to take mail that the node itself will hand over.
var ErrNotExternal = refusal.New(refusal.Agent, refusal.Conflict, "not-external",
	"the node hands this agent its mail by itself", "read it with `moot mail list --as AGENT`, or add an agent with --runtime external")

// Bounds on one collection. What is left comes with the next.
const (
	maxCollected      = 32
	maxCollectedBytes = 128 << 10
)

// Collect waits until an external agent has mail, in one room or in any if room
// is empty, and hands it over. Each item is returned once, and is then delivered.
func (s *Service) Collect(ctx context.Context, name agent.Name, room attestation.RoomID) (mail []mailbox.Item, err error) {
	err = s.o.DB.Hub.Until(ctx, func() (bool, error) {
		mail, err = store.Write(s.o.DB, func(tx *store.Tx) ([]mailbox.Item, error) {
			mail, err := s.collect(tx, name, room)
			if err == nil && errors.Is(ctx.Err(), context.Canceled) {
				err = ctx.Err() // whoever waited has gone, and must not take it along
			}
			return mail, err
		})
		return len(mail) > 0, err
	}, mailbox.LaneTopic, agent.ListTopic)
	return mail, err
}

func (s *Service) collect(tx *store.Tx, name agent.Name, in attestation.RoomID) (mail []mailbox.Item, err error) {
	if err := s.collects(tx, name); err != nil {
		return nil, err
	}
	open, err := s.o.Mailboxes.Items(tx, string(name), mailbox.ItemQuery{State: mailbox.Pending, Room: in, First: maxCollected})
	if err != nil {
		return nil, err
	}
	size := 0
	for _, item := range open {
		item.State, item.Reason = mailbox.Delivered, "handed to the agent's own session"
		if err := s.o.Mailboxes.Mark(tx, item.ID, item.State, item.Reason); err != nil {
			return nil, err
		}
		mail = append(mail, item)
		if size += len(item.Text); size >= maxCollectedBytes {
			break
		}
	}
	return mail, nil
}

// collects refuses unless an agent is external and may work.
func (s *Service) collects(tx *store.Tx, name agent.Name) error {
	a, err := s.o.Agents.Get(tx, name)
	if err != nil {
		return err
	}
	if !a.Profile.External() {
		return ErrNotExternal.Because("agent %s is not external: the node hands it its mail by itself", name)
	}
	return s.o.Agents.Enabled(tx, name)
}

// awaitsCollection reports whether an item is for its agent to fetch. A disabled
// agent's is not: its lane blocks it.
func (s *Service) awaitsCollection(tx *store.Tx, item mailbox.Item) bool {
	return item.State == mailbox.Pending && s.collects(tx, agent.Name(item.Agent)) == nil
}

// Drain waits until the agents that this node runs have no mail left. An item
// ends in the transaction that opens its reply's receipts, so no snapshot falls
// between two hops, even while the reply travels through another node.
func (s *Service) Drain(ctx context.Context) error {
	return s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		if due, err := s.due(tx); err != nil || len(due) > 0 {
			return false, err
		}
		expected, err := s.o.Mailboxes.Expected(tx)
		return !slices.ContainsFunc(expected, func(name string) bool { return s.collects(tx, agent.Name(name)) != nil }), err
	}, mailbox.LaneTopic, mailbox.ReceiptTopic, agent.ListTopic)
}
