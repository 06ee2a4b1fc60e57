package guardian

import (
	"context"
	"errors"
	"time"

	"moot/node/agent"
	"moot/node/inquirium"
)

// maxClassified is the most tokens that the classifier is shown. Small models
// weigh long input badly, and an action is never cut to fit.
const maxClassified = 4096

// A bench is the models that review one request.
type bench struct {
	// classify is nil without a classifier.
	classify func(context.Context, inquirium.Choice) (inquirium.Distribution, error)
	consult  func(context.Context, inquirium.Prompt) (string, error)
}

// review is auto-review: the classifier, if it is sure, and else Guardian. ctx
// has a deadline, of which the classifier gets a third.
func (b bench) review(ctx context.Context, a agent.Asking) Ruling {
	var fallback Cause
	if b.classify != nil {
		deadline, _ := ctx.Deadline()
		share, cancel := context.WithTimeout(ctx, time.Until(deadline)/3)
		defer cancel()
		var r Ruling
		if r, fallback = b.screen(share, a); fallback == "" {
			return r
		}
	}
	reply, err := b.consult(ctx, reviewPrompt(a))
	r := readReview(reply)
	if err != nil {
		r = Undecided(CauseOf(ctx, err))
	}
	r.Fallback = fallback
	return r
}

// screen returns the classifier's ruling, or why there is none. It asks no
// more questions than it needs.
func (b bench) screen(ctx context.Context, a agent.Asking) (Ruling, Cause) {
	shown := evidence(a)
	ask := func(q question) (int, Cause) {
		choice := q.choice(policy, shown)
		if choice.Prompt().Tokens() > maxClassified {
			return 0, Oversized
		}
		d, err := b.classify(ctx, choice)
		if err != nil {
			return 0, CauseOf(ctx, err)
		}
		return pick(d, len(q.answers))
	}
	which, ok := whichOption(a.Permission)
	if !ok {
		return Ruling{}, Unsupported
	}
	i, cause := ask(which)
	if cause != "" {
		return Ruling{}, cause
	}
	chosen := a.Permission.Options[i]
	findings, ok := grounds(a.Permission, chosen)
	if !ok {
		return Ruling{}, Unsupported
	}
	for _, f := range findings {
		switch answer, cause := ask(f.question); {
		case cause != "":
			return Ruling{}, cause
		case answer != f.answer:
			return Ruling{}, Unclear
		}
	}
	return Ruling{
		By: ByClassifier, Allowed: chosen.Kind == inquirium.AllowOnce,
		Reason: "Denied on review: the action breaks the owner's safety rules.",
	}, ""
}

// CauseOf says why a wait for someone ended without an answer.
func CauseOf(ctx context.Context, err error) Cause {
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
		return Cancelled
	case ctx.Err() != nil, errors.Is(err, inquirium.Timeout.Refusal()):
		return TimedOut
	case errors.Is(err, inquirium.ContextTooLarge.Refusal()):
		return Oversized
	case errors.Is(err, inquirium.Malformed.Refusal()), errors.Is(err, inquirium.Empty.Refusal()):
		return Malformed
	case errors.Is(err, agent.ErrBudget):
		return NoBudget
	}
	return Failed
}
