package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round/eval"
	"moot/ui/asker"
)

func init() { register(sectionRounds, evalCommand, scoresCommand) }

var errNotStarted = refusal.New(refusal.CLI, refusal.Denied, "not-confirmed",
	"the evaluation was not started", "try fewer questions with --limit N")

func evalCommand(s *session) *cobra.Command {
	var (
		req      eval.Request
		limit    int
		maxPrice int64
		yes      bool
		cmd      *cobra.Command
	)
	cmd = s.command("eval FILE", "Measure a panel against its members, on questions with known answers", func(ctx context.Context, args []string) (err error) {
		if cmd.Flags().Changed("max-price") {
			req.MaxPrice = &maxPrice
		}
		if args[0] != "-" {
			req.Name = text.Line(filepath.Base(args[0]), 256)
		}
		uploaded, err := s.uploadQuestions(ctx, args[0], limit)
		if err != nil {
			return err
		}
		req.Questions = uploaded.Digest
		if err := s.confirmEval(ctx, req, yes); err != nil {
			return err
		}
		report, err := s.runEval(ctx, req)
		if err != nil {
			return err
		}
		return s.result(report, func() { s.printEval(report) })
	})
	cmd.Long = `Measure a panel against its members. FILE, or - for piped input, has a line of
JSON for each question, and may be compressed with gzip:

  {"question":"What is 2+2?","choices":["3","4"],"answer":"B"}
  {"question":"What is the capital of France?","answer":"Paris"}

It says what it will spend, and on a terminal asks first. Nothing is published.
The results feed your scores. After Ctrl-C, the same command goes on where it
stopped; once finished, it shows the result again without a call.`
	cmd.Example = `  moot eval questions.jsonl --with ana/gpu,claude,gemini --limit 100
  moot eval open.jsonl --with a,b,c --method debate --chair a --judge claude`
	f := cmd.Flags()
	f.StringSliceVar(&req.With, "with", nil, "measure these `NAMES`, as for 'moot ask'")
	f.StringVar((*string)(&req.Method), "method", "", "use this `METHOD` (default: vote for a question with choices, else as for 'moot ask')")
	f.Var(positive(&limit), "limit", "use only the first `N` questions")
	f.StringVar(&req.Chair, "chair", "", "your `AGENT` that drafts the panel's answers (default: see 'moot agent chair')")
	f.StringVar(&req.Judge, "judge", "", "your `AGENT` that grades open answers (default: they must match exactly)")
	f.Var(natural(&maxPrice), "max-price", "also seat offers of up to `N` credits; nothing is published, so none are paid (default 0)")
	f.BoolVar(&req.Fresh, "fresh", false, "forget this panel's earlier answers, and ask again")
	f.BoolVarP(&yes, "yes", "y", false, "do not ask before spending")
	require(cmd, "with")
	return cmd
}

// uploadQuestions checks the whole file, and sends only what the node needs of it.
func (s *session) uploadQuestions(ctx context.Context, path string, limit int) (none eval.Upload, _ error) {
	if path == "-" && isTerminal(s.stdin) {
		return none, errUsage.Because("- needs piped input")
	}
	file, err := s.read(ctx, path, eval.MaxFileBytes)
	if err != nil {
		return none, err
	}
	questions, err := eval.Read(file)
	if err != nil {
		return none, err
	}
	if file, err = eval.Write(questions[:min(cmp.Or(limit, len(questions)), len(questions))]); err != nil {
		return none, err
	}
	if len(file) > corpus.MaxAttachmentBytes {
		return none, errTooLarge.Because("the questions come to more than %d MiB", corpus.MaxAttachmentBytes>>20).Then("use fewer with --limit N")
	}
	return call(ctx, s, api.UploadQuestions, file)
}

func (s *session) confirmEval(ctx context.Context, req eval.Request, yes bool) error {
	plan, err := call(ctx, s, api.PlanEval, req)
	if errors.Is(err, agent.ErrBudget) {
		refused := refusal.From(refusal.CLI, err)
		return refused.Then("%s, or use fewer questions with --limit N", refused.Next)
	} else if err != nil {
		return err
	}
	p := s.progress
	p.line("%s for %s, by %s.", count(plan.Questions, "question"), joined(plan.Members), methodAndChair(plan.Method, plan.Chair))
	if req.Chair != "" && plan.Chair == "" {
		p.warn("--chair is not used: the method %s has no chair", plan.Method)
	}
	switch {
	case plan.Done == plan.Questions:
		p.line("All were answered before, so this takes no call. --fresh asks them again.")
		return nil
	case plan.Done > 0:
		p.line("%d of them were answered before, and are not asked again.", plan.Done)
	}
	spend := "It will take up to " + count(plan.Calls, "call")
	if plan.Tokens > 0 {
		spend += ", roughly " + humanize.Comma(plan.Tokens) + " tokens"
	}
	if plan.Cost > 0 {
		spend += " and " + asker.Dollars(plan.Cost)
	}
	if spend += "."; len(plan.Unpriced) > 0 {
		spend += " No price is known for " + joined(plan.Unpriced) + "."
	}
	if p.line("%s", spend); len(plan.Lent) > 0 {
		p.line("The questions go to %s. Your colleague pays for those calls, and their budget may stop the run.", joined(plan.Lent))
	}
	if plan.Chair == string(agent.Chair) {
		p.warn("The built-in chair only quotes the panel, so its drafts will grade badly. Name a model with --chair.")
	}
	if yes {
		return nil
	}
	t := openTerminal()
	if t == nil {
		return nil
	}
	defer t.close()
	if yes, err = t.confirm(ctx, "Start?"); err != nil || yes {
		return err
	}
	return errNotStarted
}

func methodAndChair(method, chair string) string {
	if chair == "" {
		return method
	}
	return method + ", chaired by " + chair
}

func (s *session) runEval(ctx context.Context, req eval.Request) (report eval.Report, err error) {
	bar := progressBar{p: s.progress}
	err = api.Follow(ctx, s.client, api.RunEval, req, func(now eval.Progress) (bool, error) {
		if bar.show(now); now.Report != nil {
			report = *now.Report
		}
		return now.Report == nil, nil
	})
	if bar.erase(); err == nil || bar.last.Of == 0 {
		return report, err
	}
	again := "run the same command again"
	if req.Fresh && !bar.last.Waiting {
		again += ", without --fresh,"
	}
	again += fmt.Sprintf(" to go on after %d of %d", bar.last.Done, bar.last.Of)
	if errors.Is(err, context.Canceled) {
		return report, errInterrupted.Then("%s", again)
	}
	refused := refusal.From(refusal.CLI, err)
	return report, refused.Then("%s; then %s", refused.Next, again)
}

// A progressBar redraws one line on a terminal. Elsewhere it prints one for each tenth.
type progressBar struct {
	p     *printer
	last  eval.Progress
	drawn bool
}

func (b *progressBar) show(now eval.Progress) {
	const width = 20
	was := b.last
	b.last = now
	switch line := fmt.Sprintf("%d/%d  %s", now.Done, now.Of, asker.Spent(now.Spent)); {
	case now.Waiting:
		b.p.faint("Waiting for the calls of another evaluation…")
	case b.p.colour && b.p.columns > width:
		filled := width * now.Done / now.Of
		b.p.write("\r\x1b[K" + text.Line(strings.Repeat("█", filled)+strings.Repeat("░", width-filled)+" "+line, b.p.columns-1))
		b.drawn = true
	case was.Of > 0 && 10*now.Done/now.Of > 10*was.Done/now.Of:
		b.p.faint("%s", line)
	}
}

func (b *progressBar) erase() {
	if b.drawn {
		b.p.write("\r\x1b[K")
	}
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func (s *session) printEval(r eval.Report) {
	var rows table
	all := append(r.Members, eval.Member{Agent: "panel (" + r.Method + ")", Result: r.Panel})
	for _, m := range all {
		rows.add(m.Agent, fmt.Sprintf("%d/%d", m.Right, r.Questions), percent(m.Accuracy), percent(m.Low)+" to "+percent(m.High), asker.Spent(m.Spent))
	}
	s.out.table(rows, "AGENT", "RIGHT", "ACCURACY", "95% INTERVAL", "TOOK")
	s.out.blank()
	for _, m := range all {
		if m.Failed > 0 {
			s.out.warn("%s failed on %s, counted as wrong: %s", m.Agent, count(m.Failed, "question"), m.Failure)
		}
		if m.Unclear > 0 {
			s.out.warn("%s had no clear choice or verdict on %s, counted as wrong", m.Agent, count(m.Unclear, "question"))
		}
	}
	if len(r.Members) > 1 || r.Chair != "" {
		verdict := "is not shown to differ from"
		if r.Gain.Low > 0 {
			verdict = "beats"
		} else if r.Gain.High < 0 {
			verdict = "does worse than"
		}
		s.out.line("The panel %s its best member, %s: %+.1f points (%+.1f to %+.1f), at %.2f calls a question.",
			verdict, r.Gain.Over, 100*r.Gain.Difference, 100*r.Gain.Low, 100*r.Gain.High, float64(r.Panel.Calls)/float64(r.Questions))
		s.out.line("Recommended: %s (%d right)", recommended(r), r.BestRight)
	}
	s.out.line("Measuring took %s.", asker.Spent(r.Spent))
}

// recommended returns the flags of the best panel. What a chaired one gained, it gained by its method and chair.
func recommended(r eval.Report) string {
	flags := "--with " + strings.Join(r.Best, ",")
	if r.Chair == "" || r.Gain.Low <= 0 {
		return flags
	}
	for method := range strings.SplitSeq(r.Method, "+") {
		if method != string(corpus.MethodVote) {
			flags += " --method " + method
		}
	}
	return flags + " --chair " + r.Chair
}

func scoresCommand(s *session) *cobra.Command {
	cmd := operation(s, "scores", "List what this node has seen of each agent", api.ListScores, nil, func(all api.Scores) {
		var rows table
		for _, a := range all.Scores {
			rows.add(a.Agent, fmt.Sprintf("%.2f", a.Score), fmt.Sprintf("%d/%d", a.Right, a.Questions), a.Published, a.Dismissed, fmt.Sprintf("%d/%d", a.Accepted, a.Accepted+a.Rejected))
		}
		s.list(rows, "No scores yet. They come from `moot eval`, from drafts that you read and then publish or dismiss, and from findings that you accept or dismiss.",
			"AGENT", "SCORE", "RIGHT", "PUBLISHED", "DISMISSED", "FINDINGS")
	})
	cmd.Long = `List what this node has seen of each agent, best first. A score runs from 0 to 1,
and an agent that is not listed has 0.5. Unless you name the panel, seats go by
score among the bids within your price. Scores never leave this node.`
	return cmd
}
