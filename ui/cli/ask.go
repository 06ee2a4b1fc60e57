package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/config"
	"moot/internal/home"
	"moot/node/corpus"
	"moot/node/round"
)

func init() { register(sectionRounds, askCommand) }

// maxBidWindow is the API's limit.
const maxBidWindow = 15 * time.Minute

// askOptions are what a round is asked with. Session.ask fills in the request's
// key, attachments and transcript.
type askOptions struct {
	request round.Request
	attach  []string // paths, and "-" for stdin
	files   roundFiles
}

func askCommand(s *session) *cobra.Command {
	var o askOptions
	cmd := s.command("ask QUESTION", "Put a question to a panel of agents", func(ctx context.Context, args []string) (err error) {
		if o.request.Question = args[0]; o.request.Repo != "" {
			if o.request.Repo, err = filepath.Abs(o.request.Repo); err != nil {
				return err
			}
		}
		switch named := slices.Contains(o.attach, "-"); {
		case named && isTerminal(s.stdin):
			return errUsage.Because("--attach - needs piped input")
		case named || hasInput(s.stdin):
			o.attach = append(slices.DeleteFunc(o.attach, func(path string) bool { return path == "-" }), "-")
		}
		result, err := s.ask(ctx, o)
		if err != nil {
			return err
		}
		return s.printRound(ctx, result)
	})
	cmd.Long = `Put a question to a panel. Nothing is published until you approve it; without a
terminal or --yes, the round stops at the draft. The methods are:

  panel   each answers alone; your chair compares and drafts, and has only those
          who contradict each other argue that point
  debate  each answers, then criticises the others; your chair drafts
  vote    each picks a --choice; no more are asked than a majority takes
  direct  one agent's reply is the draft

Piped input is an attachment. Attachments, the files of --repo and the screen of
--term go only to a panel that you have confirmed. You are told what each file
became. One that agents cannot read is refused, and so is a key or password bound
for another member, whatever --yes says.`
	cmd.Example = `  moot ask "Why does the cache miss after a deploy?"
  make test 2>&1 | moot ask "What broke?" --with ana,bo/reviewer --yes --out answer.json
  moot ask "Is this migration safe to run twice?" --choice yes --choice no --with gpu,gpu,gpu
  moot ask "Why does this test fail?" --term build
  moot ask "Where are retries configured?" --repo .`
	f, req := cmd.Flags(), &o.request
	f.StringVar((*string)(&req.Method), "method", "", "use this `METHOD` (default: panel; vote with --choice; direct for one panelist without --chair)")
	f.StringArrayVar(&req.Choices, "choice", nil, "put this `TEXT` to a vote; repeat it for each choice, lettered from A")
	fills(f, "choice", "choices")
	f.Var(positive(&req.Quorum), "quorum", "wait for `N` answers, and draft nothing with fewer (default 1)")
	f.StringArrayVar(&o.attach, "attach", nil, "give the panel this `FILE`; may be repeated")
	f.StringVar(&req.Repo, "repo", "", "let the panel list, read and search the files under `DIR`, which is in a git repository")
	allowSecretFlag(f, &req.AllowSecrets)
	f.StringVar(&req.Terminal, "term", "", "show the panel and the chair your shared terminal `NAME`, for this round")
	f.StringVar(&req.Continue, "continue", "", "follow up the round `QUERY`, with its answer, panel, prices and chair")
	o.panelFlags(cmd)
	return cmd
}

// panelFlags adds those that any round is asked with.
func (o *askOptions) panelFlags(cmd *cobra.Command) {
	f, req := cmd.Flags(), &o.request
	f.StringVar((*string)(&req.Topic), "topic", "", "ask those who offer this `TOPIC` (default: the question's words pick one)")
	f.Var(positive(&req.Panel), "panel", "seat at most `N` panelists (default 3)")
	f.StringSliceVar(&req.With, "with", nil, "seat these `NAMES`: NODE, AGENT or NODE/AGENT, with commas between; a repeated name is asked again")
	f.Var(parsed(func(typed string) error {
		req.MaxPrice = new(int64)
		return natural(req.MaxPrice).Set(typed)
	}), "max-price", "pay each panelist at most `N` credits (default 0)")
	f.StringVar(&req.Chair, "chair", "", "your `AGENT` that drafts the answer (default: see 'moot agent chair')")
	f.Var(durationUpTo(&req.BidWindowMS, maxBidWindow), "bid-window", "wait for bids at most this `DURATION` (default 3s)")
	f.Var(durationUpTo(&req.TimeoutMS, corpus.MaxDuration), "timeout", "give the round this `DURATION` (default 10m)")
	f.StringVar(&o.files.transcript, "transcript", "", "keep the turns' text in `FILE`; the panel is told")
	f.BoolVarP(&req.Yes, "yes", "y", false, "confirm any panel, and publish the draft unseen")
	f.StringVar(&o.files.bundle, "out", "", "write the answer bundle to `FILE` (default: in the home)")
	exclude(cmd, "panel", "with")
}

// ask holds a whole round on the session's node, up to the published answer or
// the draft. It reports progress as it goes, and leaves the result to printRound.
func (s *session) ask(ctx context.Context, o askOptions) (roundResult, error) {
	if err := corpus.CheckText("question", o.request.Question); err != nil && o.request.Review == nil && o.request.Fix == nil {
		return roundResult{}, err
	}
	// A reader that leaves early, as head does, must not end the round before its files are written.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := o.files.prepare(); err != nil {
		return roundResult{}, err
	}
	if _, err := s.home.Running(); err != nil {
		return roundResult{}, err
	}
	f := newFollower(s, s.home, o.request)
	f.request.Key, f.request.Transcript = attestation.Nonce(), o.files.transcript != ""
	warnings, err := f.attachAll(ctx, s.home, o.attach)
	if err != nil {
		return roundResult{}, err
	}
	if o.request.Chair != "" && len(o.request.Choices) > 0 {
		const unused = "--chair is not used: a vote is counted, and has no chair"
		s.progress.warn(unused)
		warnings = append(warnings, unused)
	}
	if !o.request.Yes {
		if f.terminal = openTerminal(); f.terminal != nil {
			defer f.terminal.close()
		}
	}
	if err := f.follow(ctx); err != nil {
		return roundResult{}, err
	}
	result, err := s.conclude(ctx, f.view, f.offered, o.files)
	result.Warnings = warnings
	return result, err
}

// attachAll reads the attachments, within the round's own time, and declares them.
func (f *follower) attachAll(ctx context.Context, h home.Home, paths []string) (warnings []string, err error) {
	timeout := time.Duration(f.request.TimeoutMS) * time.Millisecond
	if timeout == 0 {
		settings, err := config.Load(h.Config())
		if err != nil { // edited since the node started
			settings = config.Default()
		}
		timeout = settings.Ask.Timeout.Duration
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	files, warnings, err := f.s.readAttachments(ctx, paths, corpus.ErrLimit)
	for _, file := range files {
		digest := attestation.DigestOf(file.content)
		f.contents[digest] = file.content
		f.request.Attachments = append(f.request.Attachments, round.Attachment{Name: file.name, Digest: digest, Size: len(file.content)})
	}
	return warnings, err
}
