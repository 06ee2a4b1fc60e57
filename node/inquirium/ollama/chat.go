package ollama

import (
	"cmp"
	"context"
	"strings"

	"github.com/ollama/ollama/api"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// A result is a stream's lines, put together.
type result struct {
	text       provider.Text
	candidates []provider.Candidate // for the first token
	calling    bool                 // tools were offered
	calls      []provider.ToolCall
	native     []api.ToolCall
	thinking   strings.Builder
	allowance  provider.Allowance
	usage      inquirium.Usage
	done       bool
	reason     string
	outgrew    bool // its context, and the next will be larger
}

// chat has the model continue the whole prompt. It never returns nil.
func (t *target) chat(ctx context.Context, req api.ChatRequest, x exchange) (*result, error) {
	prompt, maxTokens := x.Prompt, x.MaxTokens
	user := api.Message{Role: "user", Content: prompt.User}
	for _, image := range prompt.Images {
		user.Images = append(user.Images, image.Data)
	}
	req.Model, req.Messages = t.name, []api.Message{{Role: "system", Content: prompt.System}, user}
	if err := offer(&req, x); err != nil {
		return &result{}, err
	}
	req.Truncate, req.Shift = new(false), new(false)
	estimate := x.Tokens()
	for window := t.window(estimate + t.likelyReply(req.Think, maxTokens)); ; window = t.window(window + 1) {
		req.Options = map[string]any{"num_ctx": window}
		if maxTokens > 0 {
			req.Options["num_predict"] = maxTokens
		}
		got := &result{text: provider.Text{Observer: x.Observer}, calling: len(x.Tools) > 0}
		err := t.stream(ctx, &req, got)
		if t.remote {
			return got, err
		}
		if p, ok := provider.Rejection(err); ok && p.Class() == inquirium.ContextTooLarge {
			// Digits and some scripts take up to a token a byte, three times the estimate.
			if window < min(t.limit, 3*estimate+smallestWindow) {
				continue
			}
			return got, provider.Unsent(provider.TooLarge(window, "with a context of %d tokens, %v: %s", window, p, p.Body))
		}
		if err != nil {
			return got, err
		}
		t.loaded = window
		// Early versions know neither truncate nor shift.
		overran := provider.Overran(got.usage, window)
		filled := got.reason == "length" && got.usage.Output != maxTokens && got.usage.Output+max(got.usage.Input, estimate) > window*7/8
		if most := t.window(3*estimate + cmp.Or(maxTokens, longestReply)); (overran || filled) && window < most {
			// What was written is lost, so the steps are large.
			t.least, got.outgrew = min(4*window, most), true
			x.Observer.Progress("the reply outgrew its context, and starts again in a larger one")
			x.Observer.Text("\n\n")
		} else if overran {
			err = provider.TooLarge(window, "Ollama dropped part of the prompt to fit %d tokens", window)
		}
		return got, err
	}
}

func (t *target) stream(ctx context.Context, req *api.ChatRequest, got *result) error {
	var begun bool
	err := t.client.Chat(ctx, req, func(line api.ChatResponse) error {
		begun = true
		if got.candidates == nil && len(line.Logprobs) > 0 {
			for _, c := range line.Logprobs[0].TopLogprobs {
				got.candidates = append(got.candidates, provider.Candidate{Token: c.Token, Logprob: c.Logprob})
			}
		}
		if line.Done {
			got.done, got.reason = true, line.DoneReason
			if line.PromptEvalCount > 0 && line.EvalCount >= 0 {
				got.usage = inquirium.Usage{Known: true, Input: int64(line.PromptEvalCount), Output: int64(line.EvalCount)}
			}
		}
		if got.calling {
			if err := got.keep(line.Message); err != nil {
				return err
			}
		}
		return got.text.Add(line.Message.Content)
	})
	switch {
	case ours(err):
		return err
	case err != nil:
		// The client makes plain errors of an error line and of a broken stream alike.
		return t.server.StreamError(err.Error(), begun)
	case !got.done:
		return provider.Unfinished(nil)
	}
	return nil
}

// stopped returns the failure that a done_reason stands for, if any.
func stopped(reason string) error {
	switch reason {
	case "stop":
		return nil
	case "length":
		return inquirium.Fail(inquirium.TokenLimit, "the model stopped at the limit on reply tokens, or at the end of its context")
	}
	return inquirium.Fail(inquirium.Incomplete, "the model stopped with done_reason %q", reason)
}
