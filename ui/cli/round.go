package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/text"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/ui/asker"
)

func init() { register(sectionRounds, roundCommand, ledgerCommand) }

func roundCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List your rounds", api.ListRounds, nil, func(all api.Rounds) {
		var rows table
		for _, r := range all.Rounds {
			rows.add(shortID(r.Query), r.State, minute(r.Created), r.Topic, text.Line(r.Question, 60))
		}
		s.list(rows, "No rounds yet. Start one with `moot ask QUESTION`.", "QUERY", "STATE", "ASKED", "TOPIC", "QUESTION")
	})
	var wait bool
	showOne := s.command("show QUERY", "Show a round, with its draft or answer", func(ctx context.Context, args []string) error {
		return s.showRound(ctx, args[0], wait)
	})
	showOne.Flags().BoolVar(&wait, "wait", false, "first wait while the panel or the chair is at work")
	var chair string
	say := s.command("say QUERY TEXT", "Add a remark, and have the chair revise its draft", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.Remark.At(args[0]), api.RemarkText{Text: args[1], Chair: chair}, func(v round.View) {
			s.out.done("Added your remark.")
			if v.ChairQuotes {
				s.progress.warn("The chair has no model and only quotes the panel, so it cannot follow a remark. Name another with --chair AGENT.")
			}
			s.hint("Next: read the revised draft with `moot round show %s --wait`.", shortID(v.Query))
		})
	})
	say.Flags().StringVar(&chair, "chair", "", "have your `AGENT` chair from here on")
	cancel := operation(s, "cancel QUERY", "End a round without an answer", api.CancelRound, nil, func(v round.View) {
		s.out.done("Cancelled round %s.", shortID(v.Query))
	})
	var sharing round.Sharing
	share := s.command("share QUERY ROOM", "Post an answer and its bundle to a standing room", func(ctx context.Context, args []string) error {
		sharing.Room = args[1]
		return show(ctx, s, api.ShareAnswer.At(args[0]), sharing, func(sent mailbox.Sent) { s.out.done("Queued %s for %s.", sent.Message, args[1]) })
	})
	allowSecretFlag(share.Flags(), &sharing.AllowSecrets)
	return group("round", "Read, revise, publish, share or cancel a round", list, showOne, say, publishCommand(s), share, cancel)
}

// A roundReport is a view as `round show` prints it. In the command line's
// JSON, turns is always a count.
type roundReport struct {
	round.View
	Turns      int              `json:"turns"`
	Discussion []round.TurnView `json:"discussion"`
	Bundle     string           `json:"bundle"` // if it has been written to the home
}

func (s *session) showRound(ctx context.Context, query string, wait bool) error {
	v, err := call(ctx, s, api.GetRound.At(query), api.None{})
	if err == nil && wait {
		v, err = s.awaitRound(ctx, v.Query, func(state corpus.State) bool {
			return state != corpus.StateBidding && state != corpus.StateSelecting && state != corpus.StateDeliberating
		})
	}
	if err != nil {
		return err
	}
	s.markRead(ctx, approval.Place(v.Query), 0)
	report := roundReport{View: v, Discussion: v.Turns}
	for _, seat := range v.Panel {
		report.Turns += seat.Turns
	}
	if _, err := os.Stat(asker.BundlePath(s.home, v.Query)); err == nil {
		report.Bundle = asker.BundlePath(s.home, v.Query)
	}
	if err := s.result(report, func() { s.printView(ctx, report) }); err != nil || v.State != corpus.StateDraft {
		return err
	}
	return s.markPrinted(ctx, v.Query, v.Digest)
}

func (s *session) printView(ctx context.Context, r roundReport) {
	v := r.View
	var about table
	about.add("query", v.Query)
	about.add("asked", minute(v.Created))
	about.add("topic", v.Topic)
	about.add("method", v.Method)
	if v.ChairSpent.Calls > 0 {
		about.add("chair", v.Chair+": "+asker.Spent(v.ChairSpent))
	} else if (corpus.Method{Phases: v.Phases}).Chaired() {
		about.add("chair", v.Chair)
	}
	for _, a := range v.Attachments {
		about.add("attached", strings.Join(append([]string{a.Name + ": " + a.Summary}, a.Warnings...), "; "))
	}
	if v.Snapshot != nil {
		about.add("repository", v.Snapshot.Dir+", as tree "+v.Snapshot.Tree.Short())
	}
	for _, seat := range v.Panel {
		about.add("panelist", oneLine("%s: %s, %s; %s; %s", seat.Name, seat.Outcome, count(seat.Turns, "turn"), asker.Spent(seat.Spent), price(seat.Price)))
	}
	for _, skipped := range v.Skipped {
		about.add("skipped", speaker(skipped.Provider, skipped.Agent)+": "+text.Line(skipped.Reason, maxReason))
	}
	about.addIf("digest", string(v.Digest))
	about.addIf("bundle", r.Bundle)
	s.out.heading("Round %s: %s", shortID(v.Query), v.State)
	s.out.fields(about)
	s.out.blank()
	s.out.heading("Question")
	s.out.quote(v.Question)
	for i, choice := range v.Choices {
		s.out.quote(string(corpus.LetterOf(i)) + ". " + choice)
	}
	for _, remark := range v.Remarks {
		s.out.blank()
		if remark.Drafted || v.Revision == 0 {
			s.out.heading("Your remark")
		} else {
			s.out.heading("Your remark, which is not in the draft")
		}
		s.out.quote(remark.Text)
	}
	s.out.narrate(new(asker.Narrator).Turns(v))
	if v.Answer != "" {
		s.out.blank()
		switch {
		case v.Published:
			s.out.heading("Answer")
		case v.State == corpus.StateDraft:
			s.out.heading("Draft %d", v.Revision)
		default:
			s.out.heading("Earlier draft")
		}
		s.draft(ctx, s.out, v)
		s.out.blank()
		s.out.narrate(asker.Outcome(v))
	}
	switch {
	case v.Failure != nil:
		s.out.blank()
		s.out.warn("%s; %s", v.Failure.Message, v.Failure.Next)
	case v.State == corpus.StateConfirming:
		s.progress.blank()
		s.hint("To send %s to %s: moot approve %s", v.Shared, joined(v.Confirm), v.Inbox)
	case v.State == corpus.StateDraft:
		warnUnrevised(s.out, v)
		s.progress.blank()
		s.hintDraft(v, roundFiles{})
	}
}

func (s *session) awaitRound(ctx context.Context, id corpus.QueryID, reached func(corpus.State) bool) (v round.View, err error) {
	err = s.client.OnChange(ctx, "round/"+string(id), func() (_ bool, err error) {
		v, err = call(ctx, s, api.GetRound.At(string(id)), api.None{})
		return !reached(v.State), err
	})
	return v, err
}
