// Package ollama is the runtime for Ollama's native API, which unlike its /v1
// lets a call choose its context and forbid cutting the prompt.
//
//	/api/show (limit, vision) ─▶ /api/ps (loaded context) ─▶ /api/chat
//
// It uses Ollama's own client, which adds 0.8 MB to the binary and 5
// CPU-seconds to a cold build.
package ollama

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/types/model"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
	"moot/node/inquirium/raw"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:  name,
		Needs: []inquirium.Setting{inquirium.SetModel},
		Takes: []inquirium.Setting{
			inquirium.SetURL, inquirium.SetKeyEnv, inquirium.SetCredential, inquirium.SetEffort, inquirium.SetContext,
		},
		Images:  true,
		Tooling: inquirium.NativeTools,
		Dialect: func(inquirium.Config) inquirium.Dialect { return inquirium.Chat },
		Find:    find,
		Models:  models,
		Check:   check,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime {
			return &runtime{config: c, host: host}
		},
	}
}

const (
	name       = "ollama"
	defaultURL = "http://127.0.0.1:11434"
)

func check(c inquirium.Config) (inquirium.Config, error) {
	if strings.TrimSpace(c.URL) == "" {
		c.URL = defaultURL
	}
	return provider.Check(c, func(path string) string {
		return strings.TrimSuffix(strings.TrimSuffix(path, "/v1"), "/api")
	})
}

// newClient returns the SDK's client for the server at root. For ollama.com, or
// under OLLAMA_AUTH for anyone, the SDK signs requests with the user's private
// key. So it is not told the address, and the Server drops its headers.
func newClient(server provider.Server, root string) *api.Client {
	return api.NewClient(&url.URL{Path: "/"}, &http.Client{Transport: rooted{server, root}})
}

type rooted struct {
	server provider.Server
	root   string
}

func (r rooted) RoundTrip(req *http.Request) (*http.Response, error) {
	to, err := url.Parse(r.root + req.URL.Path)
	if err != nil {
		return nil, err
	}
	req = req.Clone(req.Context())
	req.URL = to
	return r.server.RoundTrip(req)
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
	limits provider.Limits // without a window: the server counts the prompt, and is asked for one
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	m, err := r.look(ctx)
	if err != nil {
		usage, err := provider.Settle(inquirium.Unspent, err)
		return inquirium.Reply{Usage: usage}, err
	}
	if !m.can(model.CapabilityVision) && len(call.Prompt.Images) > 0 {
		if call.Prompt, err = call.WithoutImages(); err != nil {
			return inquirium.Reply{Usage: inquirium.Unspent}, err
		}
	}
	withoutTools := len(m.capabilities) > 0 && !m.can(model.CapabilityTools)
	if withoutTools {
		call.DropTools()
	}
	reply, err := provider.Generate(ctx, m.server, &r.limits, call, func(x exchange) (step, error) {
		got, err := m.chat(ctx, api.ChatRequest{Think: think(r.config.Effort), Format: []byte(x.Form())}, x)
		if err == nil {
			err = stopped(got.reason)
		}
		reply := inquirium.Reply{Text: got.text.String(), Usage: got.usage, Context: inquirium.Context{Window: m.capacity()}}
		return step{Reply: reply, Calls: got.calls, Native: echo{got.native, got.thinking.String()}, Again: got.outgrew}, err
	})
	reply.WithoutTools = reply.WithoutTools || withoutTools
	return reply, err
}

// Forward implements raw.Forwarder.
func (r *runtime) Forward(ctx context.Context, call raw.Call) (raw.Result, error) {
	server, err := provider.Open(r.config, r.host, provider.Bearer)
	if err != nil {
		return raw.Result{}, err
	}
	return call.Pass(ctx, raw.Route{Server: server, URL: r.config.URL + "/v1/" + string(call.Dialect), Model: r.config.Model, Root: r.config.URL, Ollama: true})
}

// Classify implements inquirium.Classifier.
func (r *runtime) Classify(ctx context.Context, choice inquirium.Choice) (inquirium.Distribution, inquirium.Usage, error) {
	m, err := r.look(ctx)
	if err != nil {
		usage, err := provider.Settle(inquirium.Unspent, err)
		return nil, usage, err
	}
	// The first token must be the answer's, not a thought's.
	req := api.ChatRequest{Think: think("none"), Logprobs: true, TopLogprobs: provider.Candidates}
	var candidates []provider.Candidate
	call := inquirium.Call{Prompt: choice.Prompt(), MaxTokens: 1, Observer: inquirium.Unobserved{}}
	reply, err := provider.Generate(ctx, m.server, &r.limits, call, func(x exchange) (step, error) {
		got, err := m.chat(ctx, req, x)
		candidates = got.candidates
		return step{Reply: inquirium.Reply{Usage: got.usage}, Again: got.outgrew}, err
	})
	if err != nil {
		return nil, reply.Usage, err
	}
	weights, err := provider.Weigh(choice.Letters(), candidates)
	return weights, reply.Usage, err
}

func think(effort string) *api.ThinkValue {
	switch effort {
	case "":
		return nil
	case "none", "off", "false":
		return &api.ThinkValue{Value: false}
	case "on", "true":
		return &api.ThinkValue{Value: true}
	}
	return &api.ThinkValue{Value: effort}
}

// find lists the models that write text and run on the server itself.
func find(ctx context.Context, url string) (found []inquirium.Config) {
	ctx, cancel := context.WithTimeout(ctx, provider.FindTimeout)
	defer cancel()
	c, err := check(inquirium.Config{Runtime: name, URL: url})
	if err != nil {
		return nil
	}
	client := newClient(provider.Server{}, c.URL)
	list, err := client.List(ctx)
	if err != nil {
		return nil
	}
	for _, m := range list.Models[:min(len(list.Models), provider.MaxFound)] {
		if m.RemoteHost != "" || !provider.Chats(m.Name) {
			continue
		}
		// Earlier versions do not list capabilities. If asking takes too long, the name decides.
		if m.Capabilities == nil {
			if shown, err := client.Show(ctx, &api.ShowRequest{Model: m.Name}); err == nil {
				m.Capabilities = shown.Capabilities
			}
		}
		if c.Model = m.Name; m.Capabilities == nil || slices.Contains(m.Capabilities, model.CapabilityCompletion) {
			found = append(found, c)
		}
	}
	return found
}
