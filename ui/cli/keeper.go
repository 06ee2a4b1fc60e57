package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/federation"
)

func keeperCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the keepers, and the changes that wait for them", api.ListKeepers, nil, s.printKeepers)
	add := s.command("add NAME", "Make a member a keeper (keepers only)", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.AddKeeper, api.MemberName{Name: args[0]}, func(k federation.Keeping) {
			if slices.Contains(k.Keepers, args[0]) {
				s.out.done("%s is a keeper.", args[0])
			} else {
				s.out.done("Proposed. Other keepers approve it in their inboxes.")
			}
			s.printKeepers(k)
		})
	})
	remove := s.command("remove NAME", "End a keeper's authority; it stays a member (keepers only)", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RemoveKeeper.At(args[0]), api.None{}, func(k federation.Keeping) {
			if slices.Contains(k.Keepers, args[0]) {
				s.out.done("Proposed. It takes effect once enough keepers have it.")
			} else {
				s.out.done("%s is a keeper no more.", args[0])
			}
			s.printKeepers(k)
			s.hint("If its machine is lost or stolen, then run `moot member revoke %s`, and look for strangers in `moot member list`.", args[0])
		})
	})
	cmd := group("keeper", "Choose who can invite, renew and revoke members", list, add, remove)
	cmd.Long = "Each keeper invites, renews and revokes members, and serves the directory. There\nare up to five. Changing them takes a majority of three or more, and either of two."
	return cmd
}

func (s *session) printKeepers(k federation.Keeping) {
	var about table
	about.add("keepers", joined(k.Keepers))
	about.add("a change takes", oneLine("%d of %d", k.Threshold, len(k.Keepers)))
	for _, p := range k.Pending {
		about.add("proposed", oneLine("to %s; approved by %s, not yet by %s", p.Summary, joined(p.Approved), joined(p.Waiting)))
	}
	s.out.fields(about)
	for _, conflict := range k.Conflicts {
		s.out.warn("%s", conflict)
	}
	switch len(k.Keepers) {
	case 1:
		s.hint("If that machine is lost, nobody can invite, renew or revoke. Add a keeper with `moot keeper add NAME`.")
	case 2:
		s.hint("Two keepers cover the loss of one, but not its theft: either can remove the other. Three cover both.")
	}
}
