package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/corpus"
	"moot/node/permit/approval"
)

func init() { register(sectionAgents, inboxCommand, approveCommand, denyCommand) }

func inboxCommand(s *session) *cobra.Command {
	var follow, read bool
	cmd := s.command("inbox", "Show what waits for your decision, and what you have not read", func(ctx context.Context, _ []string) error {
		inbox, err := call(ctx, s, api.GetInbox, api.None{})
		if err != nil {
			return err
		}
		if err := s.result(inbox, func() { s.printInbox(inbox, read) }); err != nil {
			return err
		}
		if read && inbox.Count > 0 {
			_, err = call(ctx, s, api.MarkRead, approval.Reading{UpTo: inbox.Latest})
		}
		if err == nil && follow {
			err = s.followNews(ctx, inbox.Latest)
		}
		return err
	})
	cmd.Long = `Show what waits for your decision, and what you have not read: mentions, replies,
rounds that have ended, hand-offs that failed and terminals that you may see.

A notice is read once the room, the round or the terminal has been shown to you,
here, in the workspace or in the console. To be told at your desktop, set
[notify] command in config.toml.`
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing notices as they come; with --json, one on each further line")
	cmd.Flags().BoolVar(&read, "read", false, "mark all the notices as read")
	return cmd
}

func (s *session) printInbox(inbox api.Inbox, read bool) {
	if len(inbox.Items)+inbox.Count == 0 {
		s.hint("Nothing waits for you.")
	}
	if inbox.Count > 0 {
		s.out.heading("%d unread", inbox.Count)
		if earlier := inbox.Count - len(inbox.Notices); earlier > 0 {
			s.out.faint("%s not listed; `moot room list` counts each room's.", count(earlier, "earlier notice"))
		}
		for _, n := range inbox.Notices {
			s.printNotice(n)
		}
		if !read {
			s.hint("To mark these as read without opening them: moot inbox --read")
		}
		if len(inbox.Items) > 0 {
			s.out.blank()
		}
	}
	for _, item := range inbox.Items {
		s.out.heading("%s  %s  %s", item.ID, item.Kind, minute(item.Filed))
		s.out.line("  %s", item.Summary)
		if !item.Lapses.IsZero() {
			s.out.line("  It lapses at %s.", minute(item.Lapses))
		}
		if item.Question != "" {
			s.out.quote(item.Question)
			s.out.line("  The reply:")
		}
		if item.Detail != "" {
			s.out.quote(item.Detail)
		}
		if item.Reads {
			s.hint("To allow all of this turn's reads within its folder: moot approve %s --reads", item.ID)
		}
		s.out.blank()
	}
	if len(inbox.Items) > 0 {
		s.hint("Decide with `moot approve ID` or `moot deny ID`.")
	}
}

func (s *session) printNotice(n approval.Notice) {
	var next string
	switch {
	case n.Item != "":
		next = "inbox"
	case n.Query != "":
		next = "round show " + shortID(corpus.QueryID(n.Query))
	case n.Terminal != "":
		next = "term watch " + pasteable(n.Terminal)
	case n.Place == approval.Federation:
		next = "keeper list"
	default:
		next = "room log " + pasteable(n.Room)
	}
	s.out.write(s.out.paint(dim, minute(n.At)) + oneLine("  %s", n.Summary) + s.out.paint(dim, oneLine("  (moot %s)", next)) + "\n")
	if n.Text != "" {
		s.out.quote(n.Text)
	}
}

func (s *session) followNews(ctx context.Context, after uint64) error {
	err := s.outlast(ctx, func() error {
		return api.Follow(ctx, s.client, api.FollowNews, api.NewsQuery{After: api.Count(after)}, func(n approval.Notice) (bool, error) {
			if after = n.Number; s.out.terminal && !s.json {
				s.out.write("\a")
			}
			return true, s.result(n, func() { s.printNotice(n) })
		})
	})
	if ctx.Err() != nil {
		return nil // an interrupt is how following ends
	}
	return err
}

// markRead says that a place has been shown. What was asked for is done, so a failure is passed over.
func (s *session) markRead(ctx context.Context, place approval.Place, upTo uint64) {
	_, _ = call(ctx, s, api.MarkRead, approval.Reading{Place: place, UpTo: upTo})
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
