package node

import (
	"context"
	"errors"
	"time"

	"moot/node/mail/mailbox"
)

const housekeepingEvery = time.Hour

// keepHouse prunes what is due and gives its space back: at start, hourly, and
// when the owner has deleted a room.
func (n *node) keepHouse(ctx context.Context) error {
	deleted, cancel := n.db.Hub.Subscribe(mailbox.PurgeTopic)
	defer cancel()
	for {
		if err := errors.Join(n.rounds.Prune(ctx), n.mailbox.Attachments.Prune(ctx), n.db.Collect(ctx)); err != nil && ctx.Err() == nil {
			n.log.Warn("housekeeping has to wait", "err", err)
		}
		select {
		case <-deleted:
		case <-time.After(housekeepingEvery):
		case <-ctx.Done():
			return nil
		}
	}
}
