// Package anthropic is the runtime for Anthropic's Messages API.
//
// It does not use the official SDK, whose client adds 6.4 MB to the binary and
// 88 CPU-seconds to a cold build, and takes its address and keys from
// ANTHROPIC_* variables.
package anthropic

import (
	"cmp"
	"context"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
	"moot/node/inquirium/raw"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:  "anthropic",
		Needs: []inquirium.Setting{inquirium.SetModel},
		Takes: []inquirium.Setting{
			inquirium.SetURL, inquirium.SetKeyEnv, inquirium.SetCredential, inquirium.SetEffort, inquirium.SetFast,
		},
		Images:  true,
		Tooling: inquirium.NativeTools,
		Dialect: func(inquirium.Config) inquirium.Dialect { return inquirium.Messages },
		Models:  models,
		Check:   check,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime {
			return &runtime{config: c, host: host}
		},
	}
}

const (
	defaultURL       = "https://api.anthropic.com/v1"
	route            = "/messages"
	defaultMaxTokens = 8192 // the API wants a limit even when the caller has none
)

func check(c inquirium.Config) (inquirium.Config, error) {
	if strings.TrimSpace(c.URL) == "" {
		if !provider.HasKey(c) {
			return c, inquirium.ErrConfig.Because("the anthropic runtime needs an API key").
				Then("name one with --credential or --key-env, or use your Claude login with --runtime claude-code")
		}
		c.URL = defaultURL
	}
	return provider.Check(c, provider.Versioned(route))
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
	limits provider.Limits
}

type request struct {
	Model      string    `json:"model"`
	System     string    `json:"system"`
	Messages   []Message `json:"messages"`
	Tools      []tool    `json:"tools,omitzero"`
	ToolChoice struct {
		Type string `json:"type"`
	} `json:"tool_choice,omitzero"`
	MaxTokens int64  `json:"max_tokens"`
	Speed     string `json:"speed,omitzero"`
	Output    struct {
		Effort string `json:"effort,omitzero"`
		Format struct {
			Type   string         `json:"type"`
			Schema jsontext.Value `json:"schema"`
		} `json:"format,omitzero"`
	} `json:"output_config,omitzero"`
	Stream bool `json:"stream"`
}

// A Message is one turn of the Messages API, which Claude Code reads too.
type Message struct {
	Role    string  `json:"role"`
	Content []block `json:"content"`
}

// UserMessage returns a prompt's images and its user's text.
func UserMessage(prompt inquirium.Prompt) Message {
	var content []block
	for _, image := range prompt.Images {
		content = append(content, block{Type: "image", Source: source{"base64", image.MediaType, image.Base64()}})
	}
	return Message{"user", append(content, block{Type: "text", Text: prompt.User})}
}

type block struct {
	Type   string `json:"type"`
	Text   string `json:"text,omitzero"`
	Source source `json:"source,omitzero"`

	Thinking  *string `json:"thinking,omitzero"` // may be empty, but not missing
	Signature string  `json:"signature,omitzero"`
	Data      string  `json:"data,omitzero"` // redacted thinking

	ID    string         `json:"id,omitzero"`
	Name  string         `json:"name,omitzero"`
	Input jsontext.Value `json:"input,omitzero"`

	ToolUseID string `json:"tool_use_id,omitzero"`
	Content   any    `json:"content,omitzero"` // a string in what we send
	IsError   bool   `json:"is_error,omitzero"`
}

type source struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
}

func open(c inquirium.Config, host inquirium.Host) (provider.Server, error) {
	server, err := provider.Open(c, host, func(key string) (string, string) { return "X-Api-Key", key })
	return server.With("Anthropic-Version", provider.AnthropicVersion), err
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	server, err := open(r.config, r.host)
	if err != nil {
		return inquirium.Reply{Usage: inquirium.Unspent}, err
	}
	if r.config.Fast {
		server = server.With("Anthropic-Beta", "fast-mode-2026-02-01")
	}
	return provider.Generate(ctx, server, &r.limits, call, func(x exchange) (step, error) {
		res, err := server.Post(ctx, strings.TrimSuffix(r.config.URL, route)+route, newRequest(r.config, x))
		if err != nil {
			return step{}, err
		}
		defer res.Body.Close()
		return read(server, res, x)
	})
}

// Forward implements raw.Forwarder.
func (r *runtime) Forward(ctx context.Context, call raw.Call) (raw.Result, error) {
	server, err := open(r.config, r.host)
	if call.Dialect != inquirium.Messages {
		server, err = provider.Open(r.config, r.host, provider.Bearer)
	}
	if err != nil {
		return raw.Result{}, err
	}
	return call.Pass(ctx, raw.Route{Server: server, URL: strings.TrimSuffix(r.config.URL, route) + "/" + string(call.Dialect), Model: r.config.Model})
}

func newRequest(c inquirium.Config, x exchange) request {
	body := request{
		Model:     c.Model,
		System:    x.Prompt.System,
		Messages:  []Message{UserMessage(x.Prompt)},
		MaxTokens: cmp.Or(x.MaxTokens, defaultMaxTokens),
		Stream:    true,
	}
	body.offer(x)
	body.Output.Effort = c.Effort
	if x.Schema != nil { // which holds only the text here, and not the use of tools
		body.Output.Format.Type, body.Output.Format.Schema = "json_schema", x.Schema
	}
	if c.Fast {
		body.Speed = "fast"
	}
	return body
}
