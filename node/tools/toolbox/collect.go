package toolbox

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// ErrHandedOver refuses to take mail that the node itself will hand over.
var ErrHandedOver = refusal.New(refusal.Agent, refusal.Conflict, "not-external",
	"the node hands this agent its mail by itself", "read it with `moot mail list --as AGENT`, or add an agent with --runtime external")

// Bounds on one collection. What is left comes with the next.
const (
	maxCollected      = 32
	maxCollectedBytes = 128 << 10
)

// Collect waits until an external agent has mail, in one room or in any if room
// is empty, and hands it over. Each item is returned once, and is then delivered.
func (b *Box) Collect(ctx context.Context, name agent.Name, room attestation.RoomID) (mail []mailbox.Item, err error) {
	err = b.o.DB.Hub.Until(ctx, func() (bool, error) {
		mail, err = store.Write(b.o.DB, func(tx *store.Tx) ([]mailbox.Item, error) {
			mail, err := b.collect(tx, name, room)
			if err == nil && errors.Is(ctx.Err(), context.Canceled) {
				err = ctx.Err() // whoever waited has gone, and must not take it along
			}
			return mail, err
		})
		return len(mail) > 0, err
	}, mailbox.LaneTopic, agent.ListTopic)
	return mail, err
}

func (b *Box) collect(tx *store.Tx, name agent.Name, in attestation.RoomID) (mail []mailbox.Item, err error) {
	if err := b.Collects(tx, name); err != nil {
		return nil, err
	}
	open, err := b.o.Mailboxes.Items(tx, string(name), mailbox.ItemQuery{State: mailbox.Pending, Room: in, First: maxCollected})
	if err != nil {
		return nil, err
	}
	heard, err := b.o.Agents.Outside(tx, name)
	if err != nil {
		return nil, err
	}
	size := 0
	for _, item := range open {
		item.State, item.Reason = mailbox.Delivered, "handed to the agent's own session"
		if err := errors.Join(heard.Add(tx, item.Origin), b.o.Mailboxes.Mark(tx, item.ID, item.State, "", item.Reason)); err != nil {
			return nil, err
		}
		mail = append(mail, item)
		if size += len(item.Text); size >= maxCollectedBytes {
			break
		}
	}
	return mail, nil
}

// Collects refuses unless an agent is external and may work.
func (b *Box) Collects(tx *store.Tx, name agent.Name) error {
	a, err := b.o.Agents.Get(tx, name)
	if err != nil {
		return err
	}
	if !a.Profile.External() {
		return ErrHandedOver.Because("agent %s is not external: the node hands it its mail by itself", name)
	}
	return b.o.Agents.Enabled(tx, name)
}
