package delivery

import (
	"context"
	"slices"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// Drain waits until the agents that this node runs have no mail left. An item
// ends in the transaction that opens its reply's receipts, so no snapshot falls
// between two hops, even while the reply travels through another node.
func (s *Service) Drain(ctx context.Context) error {
	return s.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		if due, err := s.due(tx); err != nil || len(due) > 0 {
			return false, err
		}
		expected, err := s.o.Mailbox.Mailboxes.Expected(tx)
		return !slices.ContainsFunc(expected, func(name string) bool { return s.o.Tools.Collects(tx, agent.Name(name)) != nil }), err
	}, mailbox.LaneTopic, mailbox.ReceiptTopic, agent.ListTopic)
}
