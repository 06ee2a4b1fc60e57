package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/permit/approval"
)

func init() { register(sectionAgents, inboxCommand, approveCommand, denyCommand) }

func inboxCommand(s *session) *cobra.Command {
	return operation(s, "inbox", "Show everything that waits for your decision", api.GetInbox, nil, func(inbox api.Inbox) {
		if len(inbox.Items) == 0 {
			s.hint("Nothing waits for you.")
			return
		}
		for _, item := range inbox.Items {
			s.out.heading("%s  %s  %s", item.ID, item.Kind, minute(item.Filed))
			s.out.line("  %s", item.Summary)
			if item.Detail != "" {
				s.out.quote(item.Detail)
			}
			if item.Reads {
				s.hint("To allow all of this turn's reads within its folder: moot approve %s --reads", item.ID)
			}
			s.out.blank()
		}
		s.hint("Decide with `moot approve ID` or `moot deny ID`.")
	})
}

func approveCommand(s *session) *cobra.Command {
	var reads bool
	cmd := s.command("approve ID", "Approve an item in the inbox", func(ctx context.Context, args []string) error {
		e := api.Approve
		if reads {
			e = api.ApproveReads
		}
		return show(ctx, s, e.At(args...), api.None{}, func(d approval.Decision) { s.out.done("Approved: %s", d.Item.Summary) })
	})
	cmd.Flags().BoolVar(&reads, "reads", false, "of a read: also allow the turn's further reads within its folder")
	return cmd
}

func denyCommand(s *session) *cobra.Command {
	return operation(s, "deny ID", "Deny an item in the inbox", api.Deny, nil, func(d approval.Decision) { s.out.done("Denied: %s", d.Item.Summary) })
}
