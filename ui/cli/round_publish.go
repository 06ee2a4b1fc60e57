package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/ui/asker"
)

// settleWait bounds the wait for a published round to close.
const settleWait = 30 * time.Second

type publishOptions struct {
	yes    bool
	digest attestation.Digest
	files  roundFiles
}

func publishCommand(s *session) *cobra.Command {
	var o publishOptions
	cmd := s.command("publish QUERY", "Sign a round's draft, and write the answer bundle", func(ctx context.Context, args []string) error {
		result, err := s.publish(ctx, args[0], o)
		if err != nil {
			return err
		}
		s.markRead(ctx, approval.Place(result.Query), 0)
		return s.printRound(ctx, result)
	})
	cmd.Long = `Sign a round's draft, and write the answer bundle. On a terminal it shows the
draft and asks. Otherwise it publishes only a draft that moot has shown you, or
the one that --digest names. For a published round it writes the bundle again.`
	f := cmd.Flags()
	f.BoolVarP(&o.yes, "yes", "y", false, "do not ask, as if there were no terminal")
	f.StringVar((*string)(&o.digest), "digest", "", "publish only the draft with this `DIGEST`")
	f.StringVar(&o.files.bundle, "out", "", "write the answer bundle to `FILE` (default: in the home)")
	f.StringVar(&o.files.transcript, "transcript", "", "write the turns' text to `FILE`, if the round kept it")
	return cmd
}

func (s *session) publish(ctx context.Context, query string, o publishOptions) (roundResult, error) {
	if err := o.files.prepare(); err != nil {
		return roundResult{}, err
	}
	v, err := call(ctx, s, api.GetRound.At(query), api.None{})
	switch {
	case err != nil:
		return roundResult{}, err
	case !v.Published && v.State != corpus.StateDraft:
		return roundResult{}, asker.WhyNoAnswer(v)
	case o.digest != "" && o.digest != v.Digest:
		return roundResult{}, corpus.ErrStaleDraft.Because("the round's text is not the one that --digest names")
	}
	if o.files.transcript != "" { // refuse before signing, if none was kept
		if _, err := call(ctx, s, api.GetTranscript.At(string(v.Query)), api.None{}); err != nil {
			return roundResult{}, err
		}
	}
	var offered attestation.Digest
	if !v.Published {
		yes, asked, err := s.consent(ctx, v, o)
		if err != nil {
			return roundResult{}, err
		}
		if asked {
			offered = v.Digest
		}
		if !yes {
			return s.conclude(ctx, v, offered, o.files)
		}
		if _, err := call(ctx, s, api.PublishDraft.At(string(v.Query)), api.DraftRef{Digest: v.Digest}); err != nil {
			return roundResult{}, err
		}
	}
	if v, err = s.awaitClosed(ctx, v.Query); err != nil {
		return roundResult{}, err
	}
	return s.conclude(ctx, v, offered, o.files)
}

// consent reports whether the owner approves this very draft. The answer will
// say that it was shown, so not even --yes publishes one unseen.
func (s *session) consent(ctx context.Context, v round.View, o publishOptions) (yes, asked bool, err error) {
	if !o.yes {
		if t := openTerminal(); t != nil {
			defer t.close()
			yes, err = s.askToPublish(ctx, t, v)
			return yes, true, err
		}
	}
	if !v.Shown && o.digest == "" {
		return false, false, corpus.ErrStaleDraft.Because("the current draft has not been shown to you").
			Then("read it with `moot round show %s`, then publish again", shortID(v.Query))
	}
	return true, false, nil
}

// awaitClosed returns a published round once it has closed. It does not wait
// for ever: a round that a script takes step by step closes when the script says.
func (s *session) awaitClosed(ctx context.Context, id corpus.QueryID) (round.View, error) {
	waiting, cancel := context.WithTimeout(ctx, settleWait)
	defer cancel()
	v, err := s.awaitRound(waiting, id, corpus.State.Final)
	if errors.Is(err, context.DeadlineExceeded) {
		return call(ctx, s, api.GetRound.At(string(id)), api.None{})
	}
	return v, err
}
