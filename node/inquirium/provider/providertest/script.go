package providertest

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// Events renders server-sent events.
func Events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

// A Response is what a scripted server answers. A zero Status is 200.
type Response struct {
	Status int
	Body   string
}

// A Script is a model server that records what it is asked.
type Script struct {
	URL string

	mu       sync.Mutex
	requests []string
}

// Requests returns each as its path and query, a space and its body.
func (s *Script) Requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// Answering serves what answer makes of each request, which is counted from 0.
// Ollama's look-ups are answered with nothing, and not recorded.
func Answering(t testing.TB, answer func(n int, request string) Response) *Script {
	s := &Script{}
	s.URL = Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/api/show" || r.URL.Path == "/api/ps" {
			fmt.Fprint(w, "{}")
			return
		}
		body, _ := io.ReadAll(r.Body)
		request := r.URL.RequestURI() + " " + string(body)
		s.mu.Lock()
		n := len(s.requests)
		s.requests = append(s.requests, request)
		s.mu.Unlock()
		response := answer(n, request)
		w.WriteHeader(max(response.Status, http.StatusOK))
		fmt.Fprint(w, response.Body)
	})
	return s
}

// Scripted serves the responses in turn, and the last one ever after.
func Scripted(t testing.TB, responses ...Response) *Script {
	return Answering(t, func(n int, _ string) Response { return responses[min(n, len(responses)-1)] })
}

// WithSend is Question with one tool, Send, whose arguments are added to ran.
func WithSend(ran *[]string) inquirium.Request {
	request := Question
	request.Tools = []inquirium.Tool{{
		Name: "Send", Schema: jsontext.Value(`{"type":"object"}`),
		Call: func(_ context.Context, arguments jsontext.Value) (string, error) {
			*ran = append(*ran, string(arguments))
			return "queued", nil
		},
	}}
	return request
}
