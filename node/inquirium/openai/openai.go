// Package openai is the runtime for any server that speaks OpenAI's chat
// completions or its Responses API: OpenAI itself, Azure, llama.cpp, LM Studio,
// vLLM, Ollama and most gateways.
//
// It does not use the official SDK, whose client adds 26 MB to the binary and
// over a minute to a build, takes keys and headers from OPENAI_* variables, and
// cannot tell a finished stream from a broken one.
package openai

import (
	"context"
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
		Dialect: dialect,
		Find:    find,
		Models:  models,
		Check:   check,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime {
			return &runtime{config: c, host: host, address: addressOf(c), limits: provider.Limits{Window: c.Context}}
		},
	}
}

const name = "openai"

type runtime struct {
	config  inquirium.Config
	host    inquirium.Host
	address address
	limits  provider.Limits
	habits  atomic.Uint32 // those that have worked
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	server, err := open(r.config, r.host)
	if err != nil {
		return inquirium.Reply{Usage: inquirium.Unspent}, err
	}
	if len(call.Prompt.Images) > 0 && r.dropsImages(ctx, server) {
		if call.Prompt, err = call.WithoutImages(); err != nil {
			return inquirium.Reply{Usage: inquirium.Unspent}, err
		}
	}
	h := habits(r.habits.Load())
	if r.address.responses {
		h |= wantsResponses
	}
	return provider.Generate(ctx, server, &r.limits, call, func(x exchange) (step, error) {
		return r.adapting(&h, func() (step, error) {
			if h.has(wantsResponses) {
				return r.respond(ctx, server, x, h)
			}
			c, window, err := r.complete(ctx, server, x, newRequest(r.config, x, h))
			if err != nil {
				return step{Reply: inquirium.Reply{Usage: c.usage}}, err
			}
			s, err := c.step()
			s.Context.Window = window
			return s, err
		})
	})
}

// Classify implements inquirium.Classifier. Only chat completions can.
func (r *runtime) Classify(ctx context.Context, choice inquirium.Choice) (inquirium.Distribution, inquirium.Usage, error) {
	server, err := open(r.config, r.host)
	if err != nil {
		return nil, inquirium.Unspent, err
	}
	var candidates []provider.Candidate
	h := habits(r.habits.Load())
	call := inquirium.Call{Prompt: choice.Prompt(), MaxTokens: 1, Observer: inquirium.Unobserved{}}
	reply, err := provider.Generate(ctx, server, &r.limits, call, func(x exchange) (step, error) {
		return r.adapting(&h, func() (step, error) {
			body := newRequest(r.config, x, h)
			body.Logprobs, body.TopLogprobs = true, provider.Candidates
			c, _, err := r.complete(ctx, server, x, body)
			candidates = c.candidates
			return step{Reply: inquirium.Reply{Usage: c.usage}}, err
		})
	})
	if err != nil {
		return nil, reply.Usage, err
	}
	weights, err := provider.Weigh(choice.Letters(), candidates)
	return weights, reply.Usage, err
}

// adapting asks until the server's refusals have nothing more to teach. A habit
// outlives the call only if it worked, since a refusal may quote the prompt.
func (r *runtime) adapting(h *habits, ask func() (step, error)) (step, error) {
	for {
		s, err := ask()
		if err == nil {
			r.habits.Or(uint32(*h))
		}
		if !h.learn(err) {
			return s, err
		}
	}
}

// complete makes one chat completion of the whole prompt, and never returns nil.
// Only an Ollama tells its window.
func (r *runtime) complete(ctx context.Context, server provider.Server, x exchange, body request) (c *completion, window int64, err error) {
	c = &completion{text: provider.Text{Observer: x.Observer}}
	if len(x.Tools) > 0 {
		c.calling = &gathering{}
	}
	res, err := server.Post(ctx, r.address.chat(r.config.Model), body)
	if err != nil {
		return c, 0, err
	}
	defer res.Body.Close()
	if err := c.read(server, res.Body); err != nil {
		c.usage = inquirium.Usage{}
		return c, 0, err
	}
	window, err = r.checkWhole(ctx, server, x, c)
	return c, window, err
}

// respond is complete for the Responses API.
func (r *runtime) respond(ctx context.Context, server provider.Server, x exchange, h habits) (step, error) {
	url, model := r.address.respond(r.config.Model)
	body := newResponsesRequest(r.config, x, h)
	body.Model = model
	res, err := server.Post(ctx, url, body)
	if err != nil {
		return step{}, err
	}
	defer res.Body.Close()
	return readResponse(server, res.Body, x)
}
