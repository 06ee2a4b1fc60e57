package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

var errNotDeleted = refusal.New(refusal.CLI, refusal.Denied, "deletion-unconfirmed",
	"the room was not deleted, since that cannot be undone and was not confirmed", "confirm it at a terminal, or pass --yes")

func roomDeleteCommand(s *session) *cobra.Command {
	var yes bool
	cmd := s.command("delete ROOM", "Delete your copy of a room, with its mail and attachments", func(ctx context.Context, args []string) error {
		room, err := call(ctx, s, api.GetRoom.At(args[0]), api.None{})
		if err == nil && !yes {
			err = confirmDeletion(ctx, room)
		}
		if err != nil {
			return err
		}
		return show(ctx, s, api.DeleteRoom.At(string(room.ID)), api.None{}, func(r mailbox.Room) { s.out.done("Deleted %s.", r.Name) })
	})
	cmd.Long = `Delete your copy of a room, with its mail and attachments, and free the quota that it takes.

If you host the room, it closes for everyone; the others keep their copies.
Otherwise you and your agents leave it, and cannot be added to it again.`
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

func confirmDeletion(ctx context.Context, r mailbox.Room) error {
	t := openTerminal()
	if t == nil {
		return errNotDeleted
	}
	defer t.close()
	yes, err := t.confirm(ctx, oneLine("Delete %s/%s and its %d entries from this node, for good?", r.Host, r.Name, r.Last))
	if err == nil && !yes {
		return errNotDeleted
	}
	return err
}
