package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/mail/mailbox"
)

func roomTransferCommand(s *session) *cobra.Command {
	var to api.MemberName
	cmd := operation(s, "transfer ROOM", "Move a room to another member's node, whose owner is asked first", api.TransferRoom, &to, func(r mailbox.Room) {
		if r.MovingTo == "" {
			s.out.done("%s is hosted by %s.", r.Name, r.Host)
			return
		}
		s.out.done("Asked %s to take over %s.", r.MovingTo, r.Name)
		s.hint("It moves once they approve it in their `moot inbox`, and while %s is up; `moot room show %s` tells when.", r.Host, pasteable(r.Name))
	})
	cmd.Flags().StringVar(&to.Name, "to", "", "the member whose `NODE` is to host it; naming the host takes a request back")
	require(cmd, "to")
	return cmd
}

func roomStandbyCommand(s *session) *cobra.Command {
	var none bool
	report := func(r mailbox.Room) {
		switch {
		case r.StandbyAsked != "":
			s.out.done("Asked %s to be the standby of %s.", r.StandbyAsked, r.Name)
			s.hint("That waits in their `moot inbox`. Should %s be lost, they run `moot room adopt %s`.", r.Host, pasteable(r.Name))
		case r.Standby != "":
			s.out.done("%s is the standby of %s.", r.Standby, r.Name)
		default:
			s.out.done("%s has no standby.", r.Name)
		}
	}
	cmd := s.command("standby ROOM [NODE]", "Name the member whom everyone follows if the host is lost; its owner is asked first", func(ctx context.Context, args []string) error {
		if none {
			return show(ctx, s, api.ClearStandby.At(args[0]), api.None{}, report)
		}
		return show(ctx, s, api.SetStandby.At(args[0]), api.MemberName{Name: args[1]}, report)
	})
	cmd.Flags().BoolVar(&none, "clear", false, "have no standby")
	cmd.Args = cobra.MatchAll(cmd.Args, func(_ *cobra.Command, args []string) error {
		if none == (len(args) == 2) {
			return errors.New("give either NODE or --clear")
		}
		return nil
	})
	return cmd
}

func roomAdoptCommand(s *session) *cobra.Command {
	cmd := operation(s, "adopt ROOM", "Host a room whose host is lost", api.AdoptRoom, nil, func(r mailbox.Room) {
		s.out.done("%s now hosts %s, with its %d entries.", r.Host, r.Name, r.Last)
		if len(r.YetToFollow) > 0 {
			s.hint("Yet to follow: %s. Each approves in their `moot inbox`, unless you were the standby; `moot room show %s` tells who has.", joined(r.YetToFollow), pasteable(r.Name))
		}
	})
	cmd.Long = `Host a room whose host is lost.

The room goes on from the longest copy that a member has. It is refused while
the host answers: use "moot room transfer" then. If the host's machine was
stolen, have it revoked first.`
	return cmd
}
