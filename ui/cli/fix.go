package cli

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"moot/internal/sandbox"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

func init() { register(sectionRounds, fixCommand, patchCommand) }

func fixCommand(s *session) *cobra.Command {
	var o askOptions
	asked := &round.Fixing{}
	o.request.Fix = asked
	cmd := s.command("fix [TASK]", "Have each panelist make a patch, and let your tests judge", func(ctx context.Context, args []string) (err error) {
		if o.request.Question = strings.Join(args, ""); len(args) == 0 && asked.Finding == "" {
			return errUsage.Because("give a TASK, or --finding ID")
		}
		if o.request.Repo, err = os.Getwd(); err != nil {
			return err
		}
		if err := asHere(&asked.Tests); err != nil {
			return err
		}
		r, err := s.ask(ctx, o)
		if err != nil {
			return err
		}
		return s.printFix(ctx, r)
	})
	cmd.Long = `Have each panelist make a patch for a task, in a copy of its own that your node
holds. Your tests judge the patches, and the chair decides among equals. Nothing
touches your working tree until you run 'moot patch apply'.

The tests run here, in the sandbox, on a copy of the repository with your
uncommitted work in it. They have your toolchain, the repository's node_modules,
.venv or vendor, and no network. A panelist sees what they print.

It exits 1 if no patch is chosen.`
	cmd.Example = `  moot fix "Retries never stop after a 401" --test "go test ./..."
  moot fix --finding 3fa9c1 --test "pytest -q" --with gpu,bo/coder`
	f := cmd.Flags()
	testFlags(f, &asked.Tests)
	f.Var(positive(&o.request.Quorum), "quorum", "wait for `N` panelists to finish, and choose nothing with fewer (default 1)")
	f.StringVar(&asked.Finding, "finding", "", "start from the finding with this `ID`, of a review")
	f.StringArrayVar(&o.request.AllowSecrets, "allow-secret", nil, "let the panel and the tests have the file at `PATH`, though it looks like a secret; may be repeated")
	o.panelFlags(cmd)
	f.Lookup("chair").Usage = "your `AGENT` that decides among patches that pass (default: see 'moot agent chair')"
	require(cmd, "test")
	return cmd
}

func testFlags(f *pflag.FlagSet, t *corpus.Tests) {
	f.StringVar(&t.Command, "test", "", "judge a patch by this `LINE` for the shell, which passes with status 0")
	f.Var(durationUpTo(&t.TimeoutMS, corpus.MaxDuration), "test-timeout", "stop a run of the tests after this `DURATION` (default 2m, or a fifth of --timeout)")
	f.Var(positive(&t.MemoryMB), "test-memory", "stop a run that takes more than `N` MiB of memory (default 4096)")
	f.Var(positive(&t.DiskMB), "test-disk", "stop a run that takes more than `N` MiB of disk (default 4096)")
	f.StringArrayVar(&t.Read, "read", nil, "let the tests, and so a patch, read this `DIR` too; may be repeated")
	f.BoolVar(&t.Unconfined, "unconfined", false, "run patches outside the sandbox, where they can use all your files and the node's keys")
	for flag, field := range map[string]string{"test": "command", "test-timeout": "timeout_ms", "test-memory": "memory_mb", "test-disk": "disk_mb"} {
		fills(f, flag, "fix.tests."+field)
	}
}

// asHere has tests run as they would in this shell, which the node's may differ from.
func asHere(t *corpus.Tests) (err error) {
	t.Env = sandbox.ToolchainEnv()
	for i := 0; i < len(t.Read) && err == nil; i++ {
		t.Read[i], err = filepath.Abs(t.Read[i])
	}
	return err
}

// A fixResult is a fix in the command line's JSON.
type fixResult struct {
	Query  corpus.QueryID `json:"query"`
	State  corpus.State   `json:"state"`
	Bundle string         `json:"bundle"` // empty for a draft
	Tree   corpus.GitID   `json:"tree"`
	round.FixView
	Reads []corpus.Read        `json:"reads"`
	Panel []round.PanelistView `json:"panel"`
	Calls int                  `json:"calls"`
	Spent corpus.Spent         `json:"spent"`
}

func (s *session) printFix(ctx context.Context, r roundResult) error {
	v := r.view
	err := s.result(fixResult{v.Query, v.State, r.Bundle, r.Tree, *v.Fix, v.Reads, v.Panel, v.Calls, v.Spent}, func() {
		if !r.read || !s.out.terminal {
			s.progress.blank()
			s.draft(ctx, s.out, v)
			s.progress.blank()
			s.progress.narrate(r.outcome)
		}
		if r.Bundle != "" {
			s.progress.done("Published as %s", r.Bundle)
		} else {
			s.hint("To sign it as a bundle: moot round publish %s%s", shortID(v.Query), option("--out", r.files.bundle))
		}
		if v.Fix.Chosen != "" {
			s.hint("To put it into your working tree: moot patch apply %s", v.Fix.Chosen)
		}
	})
	if err == nil && r.Bundle == "" {
		err = s.markPrinted(ctx, v.Query, v.Digest)
	}
	if err == nil && v.Fix.Chosen == "" {
		return errReported
	}
	return err
}

// draft prints a round's draft or answer.
func (s *session) draft(ctx context.Context, p *printer, v round.View) {
	switch {
	case v.Review != nil:
		p.review(v)
	case v.Fix != nil:
		p.fix(v.Fix, func(id corpus.PatchID) {
			if shown, err := call(ctx, s, api.GetPatch.At(string(id)), api.None{}); err == nil { // or it has been dropped
				p.change(shown.Change, maxShownLines)
			}
		})
	default:
		p.quote(v.Answer)
	}
}
