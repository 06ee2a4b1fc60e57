package cli

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"moot/attestation"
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
	attach  []string // paths
	piped   bool     // attach stdin too, unless it is empty
	files   roundFiles
}

func askCommand(s *session) *cobra.Command {
	var (
		o        askOptions
		maxPrice int64
		cmd      *cobra.Command
	)
	cmd = s.command("ask QUESTION", "Put a question to a panel of agents", func(ctx context.Context, args []string) error {
		o.request.Question, o.piped = args[0], !isTerminal(s.stdin)
		if cmd.Flags().Changed("max-price") {
			o.request.MaxPrice = &maxPrice
		}
		if !o.piped && slices.Contains(o.attach, "-") {
			return errUsage.Because("--attach - needs piped input")
		}
		result, err := s.ask(ctx, o)
		if err != nil {
			return err
		}
		return s.printRound(ctx, result)
	})
	cmd.Long = `Put a question to a panel. Each panelist answers, then criticises the others,
and your chair drafts the answer. Nothing is published until you approve it;
without a terminal or --yes, the round stops at the draft.

Piped input is an attachment. Attachments and the screen of --term go only to a
panel that you have confirmed.`
	cmd.Example = `  moot ask "Why does the cache miss after a deploy?"
  git diff | moot ask "Review this" --with ana,bo/reviewer --yes --out review.json
  moot ask "Why does this test fail?" --term build`
	f, req := cmd.Flags(), &o.request
	f.StringVar((*string)(&req.Topic), "topic", "", "ask those who offer this `TOPIC` (default: the question's words pick one)")
	f.Var(positive(&req.Panel), "panel", "seat at most `N` panelists (default 3)")
	f.StringSliceVar(&req.With, "with", nil, "seat these `NAMES`: NODE, AGENT or NODE/AGENT, with commas between")
	f.Var(natural(&maxPrice), "max-price", "pay each panelist at most `N` credits (default 0)")
	f.StringVar(&req.Chair, "chair", "", "your `AGENT` that drafts the answer (default: see 'moot agent chair')")
	f.StringArrayVar(&o.attach, "attach", nil, "give the panel this `FILE`; may be repeated")
	f.StringVar(&req.Terminal, "term", "", "show the panel and the chair your shared terminal `NAME`, for this round")
	f.StringVar(&req.Continue, "continue", "", "follow up the round `QUERY`, with its panel and its answer")
	f.Var(durationUpTo(&req.BidWindowMS, maxBidWindow), "bid-window", "wait for bids at most this `DURATION` (default 3s)")
	f.Var(durationUpTo(&req.TimeoutMS, corpus.MaxDuration), "timeout", "give the round this `DURATION` (default 10m)")
	f.StringVar(&o.files.transcript, "transcript", "", "keep the turns' text in `FILE`; the panel is told")
	f.BoolVarP(&req.Yes, "yes", "y", false, "confirm any panel, and publish the draft unseen")
	f.StringVar(&o.files.bundle, "out", "", "write the answer bundle to `FILE` (default: in the home)")
	exclude(cmd, "panel", "with")
	return cmd
}

// ask holds a whole round on the session's node, up to the published answer or
// the draft. It reports progress as it goes, and leaves the result to printRound.
func (s *session) ask(ctx context.Context, o askOptions) (roundResult, error) {
	h, err := s.home()
	if err != nil {
		return roundResult{}, err
	}
	if err := corpus.CheckText("question", o.request.Question); err != nil {
		return roundResult{}, err
	}
	if err := o.files.prepare(); err != nil {
		return roundResult{}, err
	}
	if _, err := h.Running(); err != nil {
		return roundResult{}, err
	}
	f := newFollower(s, h, o.request)
	f.request.Key, f.request.Transcript = attestation.Nonce(), o.files.transcript != ""
	if err := f.attachAll(ctx, o); err != nil {
		return roundResult{}, err
	}
	if !o.request.Yes {
		if f.terminal = openTerminal(); f.terminal != nil {
			defer f.terminal.close()
		}
	}
	if err := f.follow(ctx); err != nil {
		return roundResult{}, err
	}
	return s.conclude(ctx, f.view, f.offered, o.files)
}

func (f *follower) attachAll(ctx context.Context, o askOptions) error {
	left := corpus.MaxAttachmentBytes
	attach := func(path, name string) error {
		content, err := f.s.read(ctx, path, left)
		if errors.Is(err, errTooLarge) {
			return corpus.ErrLimit.Because("%s takes the attachments past %d MiB, the limit of a round", name, corpus.MaxAttachmentBytes>>20)
		}
		if err != nil || path == "-" && len(content) == 0 {
			return err
		}
		digest := attestation.DigestOf(content)
		f.contents[digest], left = content, left-len(content)
		f.request.Attachments = append(f.request.Attachments, round.Attachment{Name: name, Digest: digest, Size: len(content)})
		return nil
	}
	for _, path := range o.attach {
		if path == "-" {
			continue // stdin is attached anyway
		}
		if err := attach(path, attachmentName(path)); err != nil {
			return err
		}
	}
	if !o.piped {
		return nil
	}
	// A parent process that leaves the pipe open would otherwise look like a hang.
	slow := time.AfterFunc(2*time.Second, func() {
		newPrinter(f.s.progress.w).faint("Waiting for the piped input to end. If there is none, add </dev/null.")
	})
	defer slow.Stop()
	return attach("-", "stdin")
}
