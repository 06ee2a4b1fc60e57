// Package openai is the runtime for any server that speaks OpenAI's chat
// completions: OpenAI itself, llama.cpp, LM Studio, vLLM, Ollama and most gateways.
//
// It does not use the official SDK, whose
// client adds 26 MB to the binary and over a minute to a build, takes keys and
// headers from OPENAI_* variables, and cannot tell a finished stream from a
// broken one.
package openai

import (
	"context"
	"net/http"
	"strings"
	"sync/atomic"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:  name,
		Needs: []inquirium.Setting{inquirium.SetModel},
		Takes: []inquirium.Setting{
			inquirium.SetURL, inquirium.SetKeyEnv, inquirium.SetCredential,
			inquirium.SetEffort, inquirium.SetFast, inquirium.SetContext,
		},
		Images:  true,
		Tooling: inquirium.NativeTools,
		Find:    find,
		Models:  models,
		Check:   check,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime {
			return &runtime{config: c, host: host}
		},
	}
}

const (
	name       = "openai"
	defaultURL = "https://api.openai.com/v1"
	route      = "/chat/completions"
)

func check(c inquirium.Config) (inquirium.Config, error) {
	if strings.TrimSpace(c.URL) == "" {
		if !provider.HasKey(c) {
			return c, inquirium.ErrConfig.Because("the openai runtime needs --url, or a key for OpenAI itself").
				Then("add --url, or name a key with --credential or --key-env")
		}
		c.URL = defaultURL
	}
	return provider.Check(c, provider.Versioned(route))
}

func base(c inquirium.Config) string { return strings.TrimSuffix(c.URL, route) }

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
	// Ollama heeds only max_tokens, and OpenAI's reasoning models refuse it.
	// This is set once the server has asked for max_completion_tokens.
	completionTokens atomic.Bool
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	if len(call.Prompt.Images) > 0 && r.dropsImages(ctx) {
		call.Prompt = inquirium.Compose(call.Request)
	}
	return provider.Generate(ctx, call, func(x exchange) (step, error) {
		c, err := r.complete(ctx, x, newRequest(r.config, x))
		s := step{Reply: inquirium.Reply{Usage: c.usage, Context: inquirium.Context{Window: c.window}}}
		if err != nil {
			return s, err
		}
		if c.calling != nil {
			c.calling.into(&s)
		}
		s.Text = c.text.String()
		return s, c.stopped(len(s.Calls) > 0)
	})
}

// Classify implements inquirium.Classifier.
func (r *runtime) Classify(ctx context.Context, choice inquirium.Choice) (inquirium.Distribution, inquirium.Usage, error) {
	x := exchange{Prompt: choice.Prompt, MaxTokens: 1, Observer: inquirium.Unobserved{}}
	body := newRequest(r.config, x)
	body.Logprobs, body.TopLogprobs = true, provider.Candidates
	c, err := r.complete(ctx, x, body)
	usage, err := provider.Settle(c.usage, err)
	if err != nil {
		return nil, usage, err
	}
	weights, err := provider.Weigh(choice.Options, c.candidates)
	return weights, usage, err
}

// complete makes one completion of the whole prompt. It never returns nil.
func (r *runtime) complete(ctx context.Context, x exchange, body request) (*completion, error) {
	c := &completion{text: provider.Text{Observer: x.Observer}}
	if len(x.Tools) > 0 {
		c.calling = &calling{}
	}
	if limit := r.config.Context; limit > 0 && x.Tokens() > limit {
		return c, provider.Unsent(inquirium.Fail(inquirium.ContextTooLarge, "the prompt has about %d tokens, and --context is %d", x.Tokens(), limit))
	}
	server, err := provider.Open(r.config, r.host, provider.Bearer)
	if err != nil {
		return c, err
	}
	res, err := r.post(ctx, server, body)
	if err != nil {
		return c, err
	}
	defer res.Body.Close()
	if err := c.read(server, res); err != nil {
		c.usage = inquirium.Usage{}
		return c, err
	}
	return c, r.checkWhole(ctx, server, x, c)
}

func (r *runtime) post(ctx context.Context, server provider.Server, body request) (*http.Response, error) {
	if !r.completionTokens.Load() {
		res, err := server.Post(ctx, base(r.config)+route, body)
		p, rejected := provider.Rejection(err)
		if !rejected || p.Status != http.StatusBadRequest || p.Class() != inquirium.Misconfigured || !strings.Contains(p.Body, "max_completion_tokens") {
			return res, err
		}
		r.completionTokens.Store(true)
	}
	body.MaxTokens, body.MaxCompletionTokens = 0, body.MaxTokens
	return server.Post(ctx, base(r.config)+route, body)
}
