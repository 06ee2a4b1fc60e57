// Package raw passes another program's request to a model server, and its reply
// back, in the dialect that the program speaks. It translates nothing.
//
//	body ─ Read ─▶ Request ─ Pass ─▶ server ─▶ events, under the borrower's name for the model
//
// Read keeps only what it knows to stay within one call. Pass sets the model, the
// key and the reply's limit, and finds the usage.
package raw

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/inquirium"
)

// Refusals of a request.
var (
	ErrRequest = refusal.New(refusal.Gateway, refusal.Invalid, "bad-request",
		"the request is not one of this API", "correct it")
	ErrBeyond = refusal.New(refusal.Gateway, refusal.Invalid, "beyond-one-call",
		"the request would use the lender's account beyond this one call", "send the whole conversation with its files inline, and only tools that your client runs")
)

// object is a JSON object whose members stay as they came.
type object map[string]jsontext.Value

// take removes a member, and reads it unless it is absent or null.
func take[T any](o object, name string, into *T) error {
	value := o[name]
	delete(o, name)
	if value != nil && value.Kind() != 'n' && json.Unmarshal(value, into) != nil {
		return ErrRequest.Because("%s has a value of the wrong kind", name)
	}
	return nil
}

// set takes only values that can be encoded.
func (o object) set(name string, value any) { o[name], _ = json.Marshal(value, lenient) }

// A Request is one that may go to a lender's server.
type Request struct {
	Dialect    inquirium.Dialect
	Model      string // as the borrower names it
	Stream     bool
	Most       int64    // tokens of the reply, if the borrower sets a limit
	WantsUsage bool     // at the end of a chat completion's stream
	Ignored    []string // the members that were left out, sorted
	Beta       string   // the Anthropic-Beta header, which the caller sets

	members object
	size    size
}

// Tokens estimates what the model will read.
func (r *Request) Tokens() int64 { return max(inquirium.TokensOf(r.size.bytes, r.size.images), 1) }

// passed are the members that go on, with what is looked for inside them. Any
// other is left out: servers have their own, which choose a model or lift a limit.
var passed = map[inquirium.Dialect]map[string]place{
	inquirium.Chat: with(map[string]place{"messages": inTalk, "tools": inTools},
		"functions", "function_call", "tool_choice", "parallel_tool_calls", "temperature", "top_p", "top_k", "min_p", "stop", "seed",
		"presence_penalty", "frequency_penalty", "logit_bias", "logprobs", "top_logprobs", "response_format", "reasoning_effort", "verbosity"),
	inquirium.Responses: with(map[string]place{"input": inTalk, "instructions": inTalk, "tools": inTools},
		"tool_choice", "parallel_tool_calls", "temperature", "top_p", "top_logprobs", "text", "reasoning", "include", "truncation"),
	inquirium.Messages: with(map[string]place{"messages": inTalk, "system": inTalk, "tools": inTools, "context_management": inEdits},
		"tool_choice", "temperature", "top_p", "top_k", "stop_sequences", "thinking", "output_config", "output_format", "cache_control"),
}

func with(members map[string]place, plain ...string) map[string]place {
	for _, name := range plain {
		members[name] = inData
	}
	return members
}

// beyond are the members that a reply would be wrong without, so they are not just left out.
var beyond = []string{
	"store", "background", "previous_response_id", "conversation", "prompt", "container",
	"mcp_servers", "web_search_options", "plugins", "data_sources", "audio", "models",
}

// limits are each dialect's names for the reply's limit.
var limits = map[inquirium.Dialect][]string{
	inquirium.Chat: {"max_tokens", "max_completion_tokens"}, inquirium.Responses: {"max_output_tokens"}, inquirium.Messages: {"max_tokens"},
}

// Read takes a request's body apart, or refuses it.
func Read(d inquirium.Dialect, body []byte) (*Request, error) {
	r := &Request{Dialect: d}
	if passed[d] == nil {
		return nil, ErrRequest.Because("there is no route %.64q", d)
	}
	if err := json.Unmarshal(body, &r.members); err != nil {
		return nil, ErrRequest.Because("the body is not one JSON object in UTF-8: %s", text.Line(err.Error(), 200))
	}
	if err := r.takeOwn(); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(r.members)) {
		value := r.members[name]
		at, known := passed[d][name]
		switch {
		case known:
			if err := (&inspection{jsontext.NewDecoder(bytes.NewBuffer(value)), d, &r.size}).value(at); err != nil {
				return nil, err
			}
			continue
		case slices.Contains([]string{"null", "false", "[]", `""`}, string(value)):
		case slices.Contains(beyond, name):
			return nil, ErrBeyond.Because("%s would use the lender's account beyond this one call", name)
		default:
			r.Ignored = append(r.Ignored, name)
		}
		delete(r.members, name)
	}
	return r, nil
}

// takeOwn takes out the members that the lender decides on.
func (r *Request) takeOwn() error {
	var options struct {
		Usage bool `json:"include_usage"`
	}
	replies := 1
	for _, err := range []error{take(r.members, "model", &r.Model), take(r.members, "stream", &r.Stream), take(r.members, "stream_options", &options), take(r.members, "n", &replies)} {
		if err != nil {
			return err
		}
	}
	r.WantsUsage = options.Usage
	for _, name := range limits[r.Dialect] {
		var most int64
		if err := take(r.members, name, &most); err != nil {
			return err
		} else if most > 0 && (r.Most == 0 || most < r.Most) { // to llama.cpp, -1 is no limit
			r.Most = most
		}
	}
	switch {
	case r.Model == "":
		return ErrRequest.Because("the request names no model").Then("name one that /v1/models lists")
	case replies != 1:
		return ErrBeyond.Because("n asks for %d replies, and one call gives one", replies).Then("leave n out")
	}
	return nil
}

// leastThinking is the smallest budget that the Messages API takes.
const leastThinking = 1024

// body returns the request as it goes to a server.
func (r *Request) body(to Route, most int64) object {
	o := maps.Clone(r.members)
	o.set("model", to.Model)
	o.set("stream", r.Stream)
	limit := limits[r.Dialect][0]
	switch r.Dialect {
	case inquirium.Chat:
		if to.WantsCompletionTokens {
			limit = limits[r.Dialect][1]
		}
		if r.Stream && !to.RefusesStreamOptions {
			o["stream_options"] = jsontext.Value(`{"include_usage":true}`)
		}
	case inquirium.Responses:
		o.set("store", false) // OpenAI keeps a response unless it is told so
	case inquirium.Messages:
		var thinking object
		var budget int64
		// The API refuses to think for as long as the whole reply may be.
		if json.Unmarshal(o["thinking"], &thinking) == nil && take(thinking, "budget_tokens", &budget) == nil && budget >= most {
			thinking.set("budget_tokens", most-1)
			if o.set("thinking", thinking); most <= leastThinking {
				delete(o, "thinking")
			}
		}
	}
	o.set(limit, most)
	return o
}

// betas returns those that may go on. The others change the price, or how the key is read.
func (r *Request) betas() string {
	var kept []string
	for name := range strings.SplitSeq(r.Beta, ",") {
		if name = strings.TrimSpace(name); plainName(name) && !hasPrefix(strings.ToLower(name), "context-1m", "fast-mode", "oauth") {
			kept = append(kept, name)
		}
	}
	return strings.Join(kept, ",")
}

func hasPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func plainName(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || c > '~' })
}
