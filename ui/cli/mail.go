package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/tools/toolbox"
)

var errNotDrained = refusal.New(refusal.CLI, refusal.Unavailable, "not-drained",
	"your agents still have mail", "see it with `moot mail list --as AGENT`, or wait longer")

func mailCommand(s *session) *cobra.Command {
	receipts := operation(s, "receipts MESSAGE", "Show what became of a message, for each addressee", api.GetReceipts, nil, func(all api.Receipts) {
		s.printReceipts(all)
		if slices.ContainsFunc(all.Receipts, func(r mailbox.Receipt) bool { return r.State == mailbox.Failed || r.State == mailbox.Blocked }) {
			s.hint("Once the cause is gone, hand it over again with `moot mail retry %s`.", pasteable(s.args[0]))
		}
	})
	retry := operation(s, "retry MESSAGE", "Hand a failed or blocked message over again", api.RetryMail, nil, s.printReceipts)
	return group("mail", "Read mailboxes and receipts", mailListCommand(s), mailWaitCommand(s), receipts, retry, mailDrainCommand(s))
}

func (s *session) printReceipts(all api.Receipts) {
	s.list(receiptRows(all.Receipts), "The message addressed nobody.", "MEMBER", "STATE", "REASON")
}

func receiptRows(receipts []mailbox.Receipt) (rows table) {
	for _, r := range receipts {
		rows.add(r.Member, r.State, text.Line(r.Reason, maxReason))
	}
	return rows
}

func mailListCommand(s *session) *cobra.Command {
	var query api.MailQuery
	cmd := operation(s, "list", "List the mail addressed to you, or to one of your agents", api.ListMail, &query, func(box api.Mail) {
		if len(box.Mail) == 0 {
			s.hint("No mail.")
		}
		for _, item := range box.Mail {
			s.printMessage(item.Entry, oneLine("  in %s, %s, %s", item.RoomName, item.Role, item.State))
			if item.Reason != "" {
				s.out.faint("  %s: %s", item.State, text.Line(item.Reason, maxReason))
			}
		}
	})
	cmd.Flags().StringVar(&query.As, "as", "", "list the mailbox of your `AGENT`")
	cmd.Flags().Var(positive(&query.Last), "last", "only the last `N` items")
	return cmd
}

func mailWaitCommand(s *session) *cobra.Command {
	var (
		wait      api.MailWait
		timeoutMS int64
	)
	cmd := s.command("wait", "Wait for an external agent's mail, and print it for its harness", func(ctx context.Context, _ []string) error {
		box, err := s.waitForMail(ctx, wait, millis(timeoutMS))
		if err != nil {
			return err
		}
		return s.result(box, func() {
			if len(box.Mail) > 0 {
				s.out.document("moot has mail for you, " + wait.As + ". " + toolbox.Present(box.Mail) +
					"Without moot's tools, use `moot room say ROOM TEXT --as " + pasteable(wait.As) + " --reply-to MESSAGE`. `moot skill` prints the manual.")
			}
		})
	})
	cmd.Long = `Wait until mail comes for an external agent, and print it fenced as peer text,
for a hook to pass to the agent's harness. Each message is handed over once.
When --timeout passes without mail, this prints nothing and exits with 0.`
	f := cmd.Flags()
	f.StringVar(&wait.As, "as", "", "your external `AGENT`")
	f.StringVar(&wait.Room, "room", "", "only mail from this `ROOM`")
	f.Var(duration(&timeoutMS), "timeout", "give up after this `DURATION` (default: never)")
	require(cmd, "as")
	return cmd
}

// waitForMail leaves the timeout to the node. A request that was cut off from
// this side could lose mail that had just been handed over.
func (s *session) waitForMail(ctx context.Context, wait api.MailWait, timeout time.Duration) (box api.Mail, err error) {
	if _, err := s.home.Running(); err != nil {
		return box, err
	}
	patience, cancel := within(ctx, timeout)
	defer cancel()
	for {
		err := s.outlast(patience, func() (err error) {
			wait.WaitMS = longPoll.Milliseconds()
			if deadline, ok := patience.Deadline(); ok {
				wait.WaitMS = min(wait.WaitMS, max(1, time.Until(deadline).Milliseconds()+1))
			}
			box, err = call(ctx, s, api.WaitForMail, wait)
			return err
		})
		if errors.Is(err, context.DeadlineExceeded) {
			return box, api.ErrLost.Because("the node stopped, and has not come back").Then("run `moot up`; the mail is kept")
		}
		if err != nil || len(box.Mail) > 0 || patience.Err() != nil {
			return box, err
		}
	}
}

// drained is the result of `mail drain`.
type drained struct {
	Drained bool `json:"drained"`
}

func mailDrainCommand(s *session) *cobra.Command {
	var timeoutMS int64
	cmd := s.command("drain", "Wait until no mail of your agents is pending or claimed", func(ctx context.Context, _ []string) error {
		ctx, cancel := within(ctx, millis(timeoutMS))
		defer cancel()
		_, err := call(ctx, s, api.DrainMail, api.None{})
		if errors.Is(err, context.DeadlineExceeded) {
			return errNotDrained.Because("your agents still have mail after %s", millis(timeoutMS))
		}
		if err != nil {
			return err
		}
		return s.result(drained{true}, func() { s.out.done("Your agents have handled all their mail.") })
	})
	cmd.Flags().Var(duration(&timeoutMS), "timeout", "fail after this `DURATION` (default: never)")
	return cmd
}
