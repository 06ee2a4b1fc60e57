package raw

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// What a server says of the request itself. Of any other failure a borrower learns only the class.
var (
	ErrRejected = refusal.New(refusal.Gateway, refusal.Invalid, "request-rejected",
		"the model's server rejected the request", "correct it")
	ErrTooLong = refusal.New(refusal.Gateway, refusal.Invalid, "prompt-too-long",
		"prompt is too long", "shorten the conversation") // Claude Code compacts on those words
	ErrNoRoute = refusal.New(refusal.Gateway, refusal.NotFound, "dialect-not-served",
		"the lender's server does not have this route, or no longer the model", "use another of /v1/chat/completions, /v1/responses and /v1/messages; moot does not translate between them")
)

// A Forwarder is a runtime whose server takes raw requests. Its error is for Settle.
type Forwarder interface {
	Forward(ctx context.Context, call Call) (Result, error)
}

// A Call is a request within its lender's limits.
type Call struct {
	*Request
	MaxTokens int64
	Send      func(piece []byte) error // is given each event of a stream, but the last
}

// A Result is the end of a call.
type Result struct {
	// Last is a whole reply, or the event that ends a stream. It is sent once the call is settled.
	Last  []byte
	Usage inquirium.Usage
}

// A Route is where a call goes, and how that server wants to be asked.
type Route struct {
	Server     provider.Server
	URL, Model string
	// Root is where an Ollama would tell its window. Ollama is set if the server is known to be one.
	Root   string
	Ollama bool

	WantsCompletionTokens, RefusesStreamOptions bool
}

// lenient passes on what servers write, such as half a character in a delta.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true))

const maxWhole = 8 << 20 // bytes of a reply that is not streamed

// Pass makes the call once.
func (c Call) Pass(ctx context.Context, to Route) (result Result, _ error) {
	server := to.Server
	if c.Dialect == inquirium.Messages {
		if server = server.With("Anthropic-Version", provider.AnthropicVersion); c.betas() != "" {
			server = server.With("Anthropic-Beta", c.betas())
		}
	}
	if !c.Stream {
		server = server.With("Accept", "application/json")
	}
	res, err := server.Post(ctx, to.URL, c.body(to, c.MaxTokens))
	if err != nil {
		return result, err
	}
	defer res.Body.Close()
	r := reply{Call: c, server: server}
	if c.Stream {
		result.Last, err = r.stream(res.Body)
	} else {
		result.Last, err = r.whole(res.Body)
	}
	if err != nil {
		return Result{}, err
	}
	if result.Usage = r.counts.usage(c.Dialect); result.Usage.Known && (to.Ollama || r.ollama) {
		// Its /v1 drops what does not fit the window, whole messages first, and says nothing.
		window, words := server.OllamaWindow(ctx, to.Root, to.Model), inquirium.TokensOf(c.size.bytes-c.size.thoughts, 0)
		if window > 0 && (provider.WasCut(words, result.Usage, window) || words > window && words > 2*result.Usage.Input) {
			err = ErrTooLong.Because("%s: Ollama dropped part of it to fit a context of %d tokens", ErrTooLong.Message, window).
				Then("shorten it, or have the lender raise OLLAMA_CONTEXT_LENGTH")
		}
	}
	return result, err
}

// A reply is a server's, as far as it has been read.
type reply struct {
	Call
	server        provider.Server
	counts        counts
	begun, ollama bool
	finish        string // a chat completion's reason
}

func (r *reply) whole(body io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(body, maxWhole))
	if err != nil {
		return nil, provider.Unfinished(err)
	}
	e, err := r.read(data)
	return e.data, err
}

func (r *reply) stream(body io.Reader) (last []byte, _ error) {
	for data, err := range provider.Events(body) {
		switch {
		case err != nil:
			return nil, err
		case r.Dialect == inquirium.Chat && string(data) == ChatEnd:
			return r.chatEnd()
		case data[0] != '{': // a proxy's keep-alive
			continue
		}
		e, err := r.read(data)
		switch {
		case err != nil:
			return nil, err
		case r.Dialect == inquirium.Chat:
			// The usage was asked for on the lender's account. A client that did not ask would stumble on its empty choices.
			if e.Type = ""; len(e.Choices) == 0 && !r.WantsUsage {
				continue
			}
		case slices.Contains([]string{"message_stop", "response.completed", "response.incomplete"}, e.Type):
			return Event(e.Type, e.data), nil
		}
		r.begun = true
		if err := r.Send(Event(e.Type, e.data)); err != nil {
			return nil, err
		}
	}
	return r.chatEnd()
}

// chatEnd goes by the finish reason. Some servers write no end marker, and some write one after a failure.
func (r *reply) chatEnd() ([]byte, error) {
	if r.Dialect != inquirium.Chat || r.finish == "" {
		return nil, provider.Unfinished(nil)
	}
	return Event("", []byte(ChatEnd)), nil
}

// An event is what the lender reads of one, or of a whole reply.
type event struct {
	Type    string         `json:"type"`
	Error   jsontext.Value `json:"error"`
	Choices []struct {
		Finish string `json:"finish_reason"`
	} `json:"choices"`
	Fingerprint string         `json:"system_fingerprint"`
	Usage       counts         `json:"usage"`
	Message     jsontext.Value `json:"message"`
	Response    jsontext.Value `json:"response"`

	data []byte // as it goes on
}

func (r *reply) read(data []byte) (e event, err error) {
	var o object
	if err := errors.Join(json.Unmarshal(data, &e, lenient), json.Unmarshal(data, &o, lenient)); err != nil || o == nil {
		return e, inquirium.Fail(inquirium.Malformed, "the server's reply cannot be read: %v", err)
	}
	for _, choice := range e.Choices {
		r.finish = cmp.Or(choice.Finish, r.finish)
	}
	if e.Type == "error" || r.finish == "error" || e.Type == "response.failed" || e.Error != nil && e.Error.Kind() != 'n' {
		return e, r.server.StreamError(string(data), r.begun)
	}
	r.counts.update(e.Usage)
	r.ollama = r.ollama || e.Fingerprint == "fp_ollama"
	delete(o, "__verbose") // llama.cpp's, with its paths
	r.rename(o)
	for name, value := range map[string]jsontext.Value{"message": e.Message, "response": e.Response} {
		var inner object
		if json.Unmarshal(value, &inner, lenient) != nil || inner == nil {
			continue
		}
		var told counts
		_ = json.Unmarshal(inner["usage"], &told) // or it is unknown
		r.counts.update(told)
		r.rename(inner)
		o.set(name, inner)
	}
	if e.data, err = json.Marshal(o, lenient); !plainName(e.Type) {
		e.Type = ""
	}
	e.data = r.server.WithoutKey(e.data)
	return e, err
}

// rename hides the server's name for the model, which llama.cpp takes from the path of its file.
func (r *reply) rename(o object) {
	if o["model"] != nil {
		o.set("model", r.Model)
	}
}

// counts are the tokens of a call, under any dialect's names.
type counts struct {
	Prompt     int64 `json:"prompt_tokens"`
	Completion int64 `json:"completion_tokens"`
	Input      int64 `json:"input_tokens"`
	CacheWrite int64 `json:"cache_creation_input_tokens"`
	CacheRead  int64 `json:"cache_read_input_tokens"`
	Output     int64 `json:"output_tokens"`
	Total      int64 `json:"total_tokens"`
}

// update takes running totals, of which an event may leave any out.
func (c *counts) update(next counts) {
	c.Input, c.Output = max(c.Input, next.Input, next.Prompt), max(c.Output, next.Output, next.Completion)
	c.CacheWrite, c.CacheRead, c.Total = max(c.CacheWrite, next.CacheWrite), max(c.CacheRead, next.CacheRead), max(c.Total, next.Total)
}

// usage is unknown where a server that counts nothing writes zeros.
func (c counts) usage(d inquirium.Dialect) inquirium.Usage {
	if d == inquirium.Messages { // the others' input includes what was cached
		c.Input += c.CacheWrite + c.CacheRead
	}
	if usage := provider.UsageOf(c.Input, c.Output, c.Total); usage.Output > 0 {
		return usage
	}
	return inquirium.Usage{}
}

// ChatEnd is the data of the event that ends a chat completion's stream.
const ChatEnd = "[DONE]"

// Event returns a server-sent event, whose data is one line. A chat completion's have no name.
func Event(name string, data []byte) []byte {
	var b bytes.Buffer
	if name != "" {
		b.WriteString("event: " + name + "\n")
	}
	b.WriteString("data: ")
	b.Write(data)
	return append(b.Bytes(), "\n\n"...)
}

// Settle turns the end of a call into what it is charged, and what its borrower may learn.
func Settle(ctx context.Context, usage inquirium.Usage, err error) (inquirium.Usage, error) {
	p, rejected := provider.Rejection(err)
	usage, err = provider.Settle(usage, err)
	switch {
	case err == nil, errors.Is(err, ErrTooLong):
		return usage, err
	case !rejected:
	case p.Status == http.StatusNotFound || p.Status == http.StatusMethodNotAllowed || p.Status == http.StatusNotImplemented:
		return usage, ErrNoRoute
	case p.Status != http.StatusBadRequest && p.Status != http.StatusUnprocessableEntity:
	case p.Class() == inquirium.ContextTooLarge:
		return usage, ErrTooLong.Because("%s: %s", ErrTooLong.Message, complaint(p.Body))
	case p.Class() != inquirium.OutOfQuota:
		return usage, ErrRejected.Because("%s: %s", ErrRejected.Message, complaint(p.Body))
	}
	failure := inquirium.FailureOf(ctx, err)
	return usage, errors.Join(failure.Class.Refusal().After(failure.RetryAfter), failure)
}

// complaint returns the sentence in an error's body, or else the body.
func complaint(body string) string {
	var told struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	if json.Unmarshal([]byte(body), &told) == nil && told.Error.Message != "" {
		body = told.Error.Message
	}
	return text.Line(body, 600)
}
