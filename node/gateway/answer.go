package gateway

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/link"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

var (
	errGone    = errors.New("the client has hung up")
	errStopped = refusal.New(refusal.Gateway, refusal.Unavailable, "gateway-stopped",
		"the gateway was stopped, or given a new key", "see `moot gateway`")
)

const (
	keepAliveEvery = 5 * time.Second
	writeTimeout   = time.Minute
)

// An answer is a reply on its way to a client. Its status is decided by whatever comes first, a piece or a failure.
type answer struct {
	w       http.ResponseWriter
	dialect inquirium.Dialect
	stream  bool

	mu   sync.Mutex
	sent time.Time // zero until it has begun
}

func (a *answer) send(piece []byte) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.write(piece)
}

func (a *answer) write(piece []byte) error {
	if a.sent.IsZero() {
		a.w.Header().Set("Content-Type", mediaType(a.stream))
	}
	a.sent = time.Now()
	out := http.NewResponseController(a.w)
	_ = out.SetWriteDeadline(a.sent.Add(writeTimeout))
	if _, err := a.w.Write(piece); err != nil || out.Flush() != nil {
		return errGone
	}
	_ = out.SetWriteDeadline(time.Time{})
	return nil
}

func mediaType(stream bool) string {
	if stream {
		return "text/event-stream"
	}
	return "application/json"
}

// keepAlive fills the silences of a stream that has begun, until stop has returned.
func (a *answer) keepAlive(filler func() []byte) (stop func()) {
	ending, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for pause := keepAliveEvery; ; {
			select {
			case <-ending:
				return
			case <-time.After(pause):
			}
			a.mu.Lock()
			if pause = keepAliveEvery - time.Since(a.sent); pause <= 0 {
				if pause = keepAliveEvery; a.stream && !a.sent.IsZero() {
					_ = a.write(filler()) // the request's context ends too
				}
			}
			a.mu.Unlock()
		}
	}()
	return sync.OnceFunc(func() { close(ending); <-ended })
}

// end tells the client of a failure, if there is one: by a status, or if it is too late for that by an event.
func (a *answer) end(err error) {
	if err == nil {
		return
	}
	f := failureOf(err)
	if a.sent.IsZero() {
		f.head(a.w.Header())
		a.w.WriteHeader(f.status)
		_, _ = a.w.Write(f.body(a.dialect)) // the client may be gone
	} else if a.stream {
		_ = a.send(f.events(a.dialect))
	}
}

// A failure is a refusal as the vendors' clients know one.
type failure struct {
	status int
	code   string
	words  string
	final  bool
	wait   time.Duration
}

// statuses are for the refusals whose own kind would mislead. That the lender's key is wrong is no 401, for one.
var statuses = []struct {
	refused error
	status  int
	code    string
}{
	{ErrUnknownModel, http.StatusNotFound, "model_not_found"},
	{raw.ErrTooLong, http.StatusBadRequest, "context_length_exceeded"},
	{inquirium.ContextTooLarge.Refusal(), http.StatusBadRequest, "context_length_exceeded"},
	{inquirium.Declined.Refusal(), http.StatusBadRequest, ""},
	{agent.ErrBudget, http.StatusTooManyRequests, "insufficient_quota"},
	{inquirium.OutOfQuota.Refusal(), http.StatusTooManyRequests, "insufficient_quota"},
	{inquirium.RateLimited.Refusal(), http.StatusTooManyRequests, "rate_limit_exceeded"},
	{inquirium.Unavailable.Refusal(), http.StatusServiceUnavailable, ""},
	{inquirium.Timeout.Refusal(), http.StatusGatewayTimeout, ""},
	{link.ErrTimeout, http.StatusGatewayTimeout, ""},
}

func failureOf(err error) failure {
	r := refusal.From(refusal.Gateway, err)
	f := failure{status: int(r.Kind), code: string(r.Code), words: r.Message + "; " + r.Next, wait: refusal.Hint(r)}
	switch {
	case r.Layer == refusal.Inquirium:
		f.status = http.StatusBadGateway
	case r.Kind == 0 || r.Kind == refusal.Conflict: // which clients would retry at once
		f.status, f.final = http.StatusServiceUnavailable, true
	case r.Kind == refusal.Unauthenticated && r.Layer != refusal.Gateway:
		f.status = http.StatusForbidden
	}
	for _, s := range statuses {
		if errors.Is(r, s.refused) {
			f.status, f.code = s.status, cmp.Or(s.code, f.code)
		}
	}
	f.final = f.final || f.code == "insufficient_quota"
	return f
}

func (f failure) head(h http.Header) {
	h.Set("Content-Type", mediaType(false))
	if f.final {
		h.Set("X-Should-Retry", "false") // both vendors' SDKs heed it
	} else if f.wait > 0 {
		h.Set("Retry-After", refusal.Seconds(f.wait))
	}
}

// errorTypes are Anthropic's. OpenAI's clients go by the status and the code.
var errorTypes = map[int]string{
	http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error", http.StatusForbidden: "permission_error",
	http.StatusNotFound: "not_found_error", http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
	http.StatusGatewayTimeout: "timeout_error",
}

type errorDetail struct {
	Type    string `json:"type"`
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (f failure) detail() errorDetail {
	return errorDetail{cmp.Or(errorTypes[f.status], "api_error"), f.code, f.words}
}

func (f failure) body(d inquirium.Dialect) []byte {
	body := struct {
		Type  string      `json:"type,omitzero"`
		Error errorDetail `json:"error"`
	}{Error: f.detail()}
	if d == inquirium.Messages {
		body.Type = "error"
	}
	return encode(body)
}

func (f failure) events(d inquirium.Dialect) []byte {
	switch d {
	case inquirium.Messages:
		return raw.Event("error", f.body(d))
	case inquirium.Responses:
		// Codex heeds only the first of these, and OpenAI's SDKs raise only on the second.
		detail := f.detail()
		failed := event(responseEvent{Type: "response.failed", Response: &response{Object: "response", Status: "failed", Error: &detail}})
		return append(failed, event(responseEvent{Type: "error", Code: f.code, Message: f.words, Error: &detail})...)
	}
	return raw.Event("", f.body(d))
}

// encode takes only the gateway's own types, which can all be encoded.
func encode(value any) []byte {
	data, _ := json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return data
}
