package node

import (
	"context"
	"errors"
	"time"

	"moot/internal/wake"
	"moot/node/mail/mailbox"
)

const housekeepingEvery = time.Hour

// keepHouse prunes what is due and gives its space back: at start, hourly, and
// when the owner has deleted a room.
func (n *node) keepHouse(ctx context.Context) error {
	wake.Retry{
		What: "prune the store", Hub: n.db.Hub, First: time.Minute, Limit: housekeepingEvery, Every: housekeepingEvery,
		Topics: []wake.Topic{mailbox.PurgeTopic},
	}.Keep(ctx, func() error {
		return errors.Join(n.rounds.Prune(ctx), n.mailbox.Attachments.Prune(ctx), n.db.Collect(ctx))
	})
	return nil
}
