package cli

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/report"
	"moot/node/round/review"
)

func init() { register(sectionRounds, reviewCommand) }

// exitFindings says that a finding reached --fail-on.
const exitFindings exitStatus = 3

type reviewOptions struct {
	askOptions
	format     string
	allowEmpty bool
}

func reviewCommand(s *session) *cobra.Command {
	o := reviewOptions{format: "text"}
	asked := &round.Reviewing{}
	o.request.Review = asked
	cmd := s.command("review [RANGE]", "Have a panel review your branch", func(ctx context.Context, args []string) (err error) {
		if asked.Range = strings.Join(args, ""); len(args) > 0 && strings.TrimSpace(asked.Range) == "" {
			return errUsage.Because("RANGE is empty")
		}
		if o.request.Repo, err = os.Getwd(); err != nil {
			return err
		}
		if index := os.Getenv("GIT_INDEX_FILE"); index != "" { // as git sets it for a hook
			if asked.Index, err = filepath.Abs(index); err != nil {
				return err
			}
		}
		return s.review(ctx, o)
	})
	cmd.Long = `Have a panel review a change in this git repository. Without RANGE that is all
since the default branch, uncommitted work included. REV is all since that
commit, and BASE..HEAD is commits alone.

Reviewers read the repository through your node, and need no clone. Ignored
files and those that look like secrets are never served. A finding counts only
if its quotation stands in the code, and another reviewer then tries to refute it.

It exits 3 if a finding reaches --fail-on, and 1 if the review is incomplete.`
	cmd.Example = `  moot review
  moot review --staged --with gpu,bo/critic
  moot review origin/main..HEAD --fail-on high --format sarif --yes > review.sarif`
	f := cmd.Flags()
	f.BoolVar(&asked.Staged, "staged", false, "review what is staged")
	f.Var(oneOf(&o.format, "text", "sarif", "rdjson", "markdown"), "format", "print the report in this `FORMAT`: text, sarif, rdjson or markdown")
	f.Var(oneOf(&asked.FailOn, finding.Severities...), "fail-on", "exit 3 for a finding of this `SEVERITY` or above: low, medium or high")
	f.Var(positive(&o.request.Quorum), "quorum", "need `N` reviewers for every file (default 1; a majority with --fail-on)")
	f.StringVar(&o.request.Question, "focus", "", "tell the reviewers what to look for, in `TEXT` that every candidate reads")
	f.BoolVar(&o.allowEmpty, "allow-empty", false, "exit 0 if there is nothing to review, as a hook or a CI job wants")
	f.StringArrayVar(&o.request.AllowSecrets, "allow-secret", nil, "let the panel have the file at `PATH`, though it looks like a secret; may be repeated")
	o.panelFlags(cmd)
	f.Lookup("chair").Usage = "accepted as for ask; a review's list is made by rule, and needs no `AGENT`"
	cmd.AddCommand(
		verdictCommand(s, "accept", "Say that a finding is right, which raises its reviewers' scores", review.Accepted),
		verdictCommand(s, "dismiss", "Keep a finding out of this repository's reviews", review.Dismissed),
		verdictCommand(s, "restore", "Take back what you said of a finding", review.Undecided),
		operation(s, "dismissed", "List the findings that you have dismissed", api.ListDismissals, nil, func(all api.Dismissals) {
			var rows table
			for _, k := range all.Dismissed {
				rows.add(k.ID, filepath.Base(k.Repository), report.Where(k.Place), text.Line(k.Title, 50), text.Line(k.Why, 40))
			}
			s.list(rows, "No finding is dismissed.", "ID", "REPOSITORY", "PLACE", "TITLE", "WHY")
		}))
	return cmd
}

func oneOf[S ~string](value *S, among ...S) pflag.Value {
	return parsed(func(s string) error {
		if *value = S(strings.ToLower(strings.TrimSpace(s))); !slices.Contains(among, *value) {
			return errors.New("give one of " + joined(among))
		}
		return nil
	})
}

func verdictCommand(s *session, verb, short string, verdict review.Verdict) *cobra.Command {
	in := &review.Decision{Verdict: verdict}
	cmd := operation(s, verb+" ID", short, api.DecideFinding, in, func(k review.Known) {
		done := map[review.Verdict]string{review.Accepted: "Accepted", review.Dismissed: "Dismissed", review.Undecided: "Restored"}
		s.out.done("%s %s, at %s: %s", done[verdict], k.ID, report.Where(k.Place), k.Title)
	})
	if verdict == review.Dismissed {
		cmd.Flags().StringVar(&in.Why, "why", "", "keep this `TEXT` as the reason")
	}
	return cmd
}

// A reviewResult is a review in the command line's JSON.
type reviewResult struct {
	Query  corpus.QueryID `json:"query"`
	State  corpus.State   `json:"state"`
	Bundle string         `json:"bundle"` // empty for a draft
	corpus.Code
	round.ReviewView
	Reads    []corpus.Read        `json:"reads"`
	Withheld []string             `json:"withheld"`
	LeftOut  []corpus.Omission    `json:"left_out"`
	Panel    []round.PanelistView `json:"panel"`
	Calls    int                  `json:"calls"`
	Spent    corpus.Spent         `json:"spent"`
}

func (s *session) review(ctx context.Context, o reviewOptions) error {
	if s.json && o.format != "text" {
		return errUsage.Because("--json and --format each say how to print the review")
	}
	r, err := s.ask(ctx, o.askOptions)
	if errors.Is(err, repo.ErrNoChange) && o.allowEmpty {
		s.hint("Nothing to review: %s.", refusal.From(refusal.CLI, err).Message)
		r, err = roundResult{view: round.View{Review: &round.ReviewView{}, Snapshot: &corpus.Snapshot{}}}, nil
	}
	if err != nil {
		return err
	}
	v := r.view
	switch {
	case s.json:
		err = s.out.json(reviewResult{v.Query, v.State, r.Bundle, v.Snapshot.Code, *v.Review, v.Reads, v.Withheld(), v.Snapshot.LeftOut, v.Panel, v.Calls, v.Spent})
	case o.format == "sarif":
		err = s.out.json(report.SARIF(v.Review, s.version))
	case o.format == "rdjson":
		err = s.out.json(report.RDJSON(v.Review))
	case v.Query == "":
	case o.format == "markdown":
		s.out.bare(report.Markdown(v))
	case !r.read || !s.out.terminal:
		s.progress.blank()
		s.out.review(v)
	}
	if err != nil || v.Query == "" {
		return err
	}
	return s.endReview(ctx, r, o.format == "text" && !s.json)
}

// endReview says what can be done with a review, and gives its exit status.
func (s *session) endReview(ctx context.Context, r roundResult, told bool) error {
	v := r.view
	if s.progress.blank(); !r.read {
		s.progress.narrate(r.outcome)
	}
	for _, why := range v.Review.Incomplete {
		if !told || !s.out.terminal {
			s.progress.warn("The review is incomplete: %s.", why)
		}
	}
	if len(v.Review.Findings) > 0 {
		s.hint("To keep a finding out of later reviews: moot review dismiss ID --why TEXT")
	}
	if r.Bundle != "" {
		s.progress.done("Published as %s", r.Bundle)
		s.hint("Anyone can check it against a commit: moot verify %s --commit HEAD", pasteable(r.Bundle))
	} else {
		s.hint("To sign it as a bundle: moot round publish %s%s", shortID(v.Query), option("--out", r.files.bundle))
		if err := s.markPrinted(ctx, v.Query, v.Digest); err != nil {
			return err
		}
	}
	switch {
	case v.Review.Failing > 0:
		s.progress.marked(red, "✗", "%s at or above --fail-on %s.", count(v.Review.Failing, "finding"), v.Review.FailOn)
		return exitFindings
	case len(v.Review.Incomplete) > 0:
		return errReported
	}
	return nil
}
