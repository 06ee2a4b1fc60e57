// Package openai is the runtime for any server that speaks OpenAI's chat
// completions: OpenAI itself, Ollama, llama.cpp, vLLM and most gateways.
//
// Of the official SDK it imports the event-stream decoder alone. The SDK's
// client adds 26 MB to the binary and over a minute to a build, takes keys and
// headers from OPENAI_* variables, and cannot tell a finished stream from a
// broken one.
package openai

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:  "openai",
		Needs: []inquirium.Setting{inquirium.SetURL, inquirium.SetModel},
		Takes: []inquirium.Setting{inquirium.SetKeyEnv},
		Check: check,
		Open:  func(c inquirium.Config, _ inquirium.Host) inquirium.Runtime { return &runtime{config: c} },
	}
}

const route = "/chat/completions"

var versioned = regexp.MustCompile(`/v\d+[a-z0-9]*(/|$)`)

func check(c inquirium.Config) (inquirium.Config, error) {
	// The URL is not repeated in a refusal: it may hold a secret.
	u, err := url.Parse(strings.TrimSpace(c.URL))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return c, inquirium.ErrConfig.Because("--url is not an http:// or https:// address").
			Then("give the server's base URL, such as http://127.0.0.1:11434 or https://api.openai.com/v1")
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return c, inquirium.ErrConfig.Because("--url has a password, a query or a fragment, and a profile holds no secrets").
			Then("give the bare URL, and name the key's variable with --key-env")
	}
	if u.Path = strings.TrimRight(u.Path, "/"); !versioned.MatchString(u.Path) && !strings.HasSuffix(u.Path, route) {
		u.Path += "/v1"
	}
	c.URL = u.String()
	if _, ok := keyOf(c); !ok {
		return c, inquirium.ErrConfig.Because("the variable that --key-env names is not set in the node's environment").
			Then("export it, restart the node with `moot down` and `moot up`, and add the agent again")
	}
	return c, nil
}

// keyOf returns the API key, which is empty for a server that needs none.
func keyOf(c inquirium.Config) (key string, ok bool) {
	key = strings.TrimSpace(os.Getenv(c.KeyEnv))
	return key, key != "" || c.KeyEnv == ""
}

// client follows no redirect, so prompts and keys go only where the owner said.
var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

type runtime struct {
	config inquirium.Config
	// Ollama heeds only max_tokens, and OpenAI's reasoning models refuse it.
	// This is set once the server has asked for max_completion_tokens.
	completionTokens atomic.Bool
}

type request struct {
	Model               string    `json:"model"`
	Messages            []message `json:"messages"`
	MaxTokens           int64     `json:"max_tokens,omitzero"`
	MaxCompletionTokens int64     `json:"max_completion_tokens,omitzero"`
	Stream              bool      `json:"stream"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	key, ok := keyOf(r.config)
	if !ok {
		return inquirium.Reply{Usage: inquirium.Unspent},
			inquirium.Fail(inquirium.Misconfigured, "%s is not set in the node's environment; export it and restart the node", r.config.KeyEnv)
	}
	renamed := r.completionTokens.Load()
	reply, err := r.post(ctx, call, key, renamed)
	if p, ok := errors.AsType[*problem](err); ok && !renamed && reply.Usage == inquirium.Unspent && p.wantsCompletionTokens() {
		r.completionTokens.Store(true)
		reply, err = r.post(ctx, call, key, true)
	}
	if p, ok := errors.AsType[*problem](err); ok {
		err = p.failure(key)
	}
	return reply, err
}

func (r *runtime) post(ctx context.Context, call inquirium.Call, key string, completionTokens bool) (inquirium.Reply, error) {
	unspent := inquirium.Reply{Usage: inquirium.Unspent}
	body := request{
		Model:     r.config.Model,
		Messages:  []message{{"system", call.Prompt.System}, {"user", call.Prompt.User}},
		MaxTokens: call.MaxTokens,
		Stream:    true,
	}
	body.StreamOptions.IncludeUsage = true
	if completionTokens {
		body.MaxTokens, body.MaxCompletionTokens = 0, call.MaxTokens
	}
	raw, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return unspent, err
	}
	var connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(r.config.URL, route)+route, bytes.NewReader(raw))
	if err != nil {
		return unspent, inquirium.Fail(inquirium.Misconfigured, "%v", err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "text/event-stream")
	if key != "" {
		req.Header.Set("Authorization", "Bearer "+key)
	}
	res, err := client.Do(req)
	if err != nil {
		// Once the server may have the request, it may bill for it.
		return inquirium.Reply{Usage: inquirium.Usage{Known: !connected.Load()}}, inquirium.Fail(inquirium.Unavailable, "%v", err)
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		// A gateway that gave up waiting does not know what the model did.
		return inquirium.Reply{Usage: inquirium.Usage{Known: res.StatusCode != http.StatusGatewayTimeout}}, readProblem(res)
	}
	return readStream(res)
}
