// Package provider holds what the runtimes for model servers have in common.
//
//	Config ─ Open ─▶ Server ─ Post ─▶ stream ─▶ Text ─▶ Observer, Reply
//	                            └──▶ *Problem ─ Settle ─▶ *Failure, Usage
//
// Generate repeats that exchange while the server is busy (turns.go), while it
// wants a smaller request (fit.go), and for as long as the model asks for tools.
//
// Every request, an SDK's too, goes out through a Server, which sends the key
// that the profile names and no other, and follows no redirect. So prompts and
// keys go only where the owner said.
package provider

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// maxResponse bounds a whole response in bytes. A token takes up to about 600
// bytes of stream.
const maxResponse = 256 << 20

// A Server is one model server, for the length of a call.
type Server struct {
	header    http.Header
	host      string
	key       string
	transport http.RoundTripper // nil for the network
}

// AnthropicVersion is that of the Messages API.
const AnthropicVersion = "2023-06-01"

// WithoutKey blots the key out of what a server wrote. A short one is a placeholder, which any text may hold.
func (s Server) WithoutKey(data []byte) []byte {
	if len(s.key) < 16 {
		return data
	}
	return bytes.ReplaceAll(data, []byte(s.key), []byte("[key]"))
}

// Bearer presents a key as most servers want it.
func Bearer(key string) (header, value string) { return "Authorization", "Bearer " + key }

// Open reads the key that a config names. Its error is for Settle.
func Open(c inquirium.Config, host inquirium.Host, present func(key string) (header, value string)) (Server, error) {
	key, err := Key(c, host)
	if err != nil {
		return Server{}, unsent{err}
	}
	s := Server{key: key, transport: host.Transport}
	if u, err := url.Parse(c.URL); err == nil {
		s.host = strings.ToLower(u.Host)
	}
	if key == "" {
		return s, nil
	}
	return s.With(present(key)), nil
}

// With returns a Server that sends one more header.
func (s Server) With(header, value string) Server {
	if s.header = s.header.Clone(); s.header == nil {
		s.header = http.Header{}
	}
	s.header.Set(header, value)
	return s
}

// unpooled uses no connection twice. llama.cpp closes one that it has offered to
// keep, and a request lost that way cannot be told from one that was billed. It
// does not ask for the close, upon which a server may reset an early refusal.
var unpooled = &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: -1}

// RoundTrip sends a request with the Server's headers in place of its own. Any
// status but 200 is a *Problem, so no client above it sees a redirect.
func (s Server) RoundTrip(req *http.Request) (*http.Response, error) {
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	req = req.Clone(httptrace.WithClientTrace(req.Context(), trace))
	req.Header = s.With("Content-Type", "application/json").header
	transport := http.DefaultTransport
	if s.transport != nil {
		transport = s.transport
	} else if req.URL.Scheme == "http" {
		transport = unpooled
	}
	res, err := transport.RoundTrip(req)
	if err != nil {
		failure := inquirium.Fail(inquirium.Unavailable, "%s: %v", req.URL.Host, err)
		// Once the server may have the request, it may bill for it.
		if connected.Load() {
			return nil, failure
		}
		return nil, unsent{failure}
	}
	if res.StatusCode != http.StatusOK {
		defer res.Body.Close()
		return nil, s.readProblem(res)
	}
	res.Body = http.MaxBytesReader(nil, res.Body, maxResponse)
	return res, nil
}

// Post sends body as JSON, and returns the response: an event stream, unless
// the Server was made With another Accept.
func (s Server) Post(ctx context.Context, url string, body any) (*http.Response, error) {
	raw, err := json.Marshal(body, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, unsent{err}
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(raw))
	if err != nil {
		return nil, unsent{inquirium.Fail(inquirium.Misconfigured, "%v", err)}
	}
	return s.With("Accept", cmp.Or(s.header.Get("Accept"), "text/event-stream")).RoundTrip(req)
}

const maxDocument = 32 << 20 // bytes

// Get reads a JSON document.
func (s Server) Get(ctx context.Context, url string, into any) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	res, err := s.RoundTrip(req)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	return json.UnmarshalRead(io.LimitReader(res.Body, maxDocument), into)
}
