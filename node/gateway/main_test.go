package gateway_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/gateway"
	"moot/node/inquirium"
)

const (
	chat, responses, messages = inquirium.Chat, inquirium.Responses, inquirium.Messages

	keyVariable, lendersKey = "LENDERS_KEY", "sk-lenders-own-0123456789"
	// modelFile is the server's name for its model.
	modelFile = "/home/bo/models/large.gguf"
)

func TestMain(m *testing.M) {
	if err := os.Setenv(keyVariable, lendersKey); err != nil {
		panic(err)
	}
	goleak.VerifyTestMain(m)
}

// streams are how a server says "Hello" in each dialect, on 11 and 7 tokens. The last event ends the reply.
var streams = map[inquirium.Dialect][]string{
	chat: {
		`{"model":"` + modelFile + `","choices":[{"delta":{"content":"Hello"},"finish_reason":"stop"}]}`,
		`{"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}`, "[DONE]",
	},
	responses: {
		`{"type":"response.output_text.delta","delta":"Hello"}`,
		`{"type":"response.completed","response":{"model":"` + modelFile + `","usage":{"input_tokens":11,"output_tokens":7}}}`,
	},
	messages: {
		`{"type":"message_start","message":{"model":"` + modelFile + `","usage":{"input_tokens":1,"cache_read_input_tokens":10}}}`,
		`{"type":"content_block_delta","delta":{"text":"Hello"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`,
	},
}

func emit(w http.ResponseWriter, events ...string) {
	for _, e := range events {
		fmt.Fprintf(w, "data: %s\n\n", e)
	}
	_ = http.NewResponseController(w).Flush() // the node may have hung up
}

// A server is bo's model server.
type server struct {
	mu       sync.Mutex
	script   http.HandlerFunc // nil says "Hello"
	requests []request
}

type request struct {
	path, body string
	header     http.Header
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a test sees what is missing
	s.mu.Lock()
	s.requests = append(s.requests, request{r.URL.Path, string(body), r.Header})
	script := s.script
	s.mu.Unlock()
	if events := streams[inquirium.Dialect(strings.TrimPrefix(r.URL.Path, "/v1/"))]; script != nil {
		script(w, r)
	} else if events == nil {
		http.NotFound(w, r)
	} else {
		emit(w, events...)
	}
}

func (s *server) play(script http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script, s.requests = script, nil
}

func (s *server) got() []request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// A pair is ana, whose gateway is on, and bo, who lends gpu.
type pair struct {
	t       testing.TB
	ana, bo *nodetest.Node
	gateway gateway.Status
	model   *server
	url     string // of the model's server
}

func start(t testing.TB, budget agent.Budget) *pair {
	nodes, model := nodetest.Morning(t, "ana", "bo"), new(server)
	web := httptest.NewServer(model)
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	p := &pair{t: t, ana: nodes[0], bo: nodes[1], model: model, url: web.URL}
	p.add("gpu", "openai", budget)
	nodetest.Must(p.bo, api.PublishOffer, api.NewOffer{Agent: "gpu", Raw: new(true)})
	p.gateway = nodetest.Must(p.ana, api.SetGateway, gateway.Change{})
	model.play(nil)
	return p
}

func (p *pair) add(name agent.Name, runtime string, budget agent.Budget) {
	nodetest.Must(p.bo, api.AddAgent, api.NewAgent{Profile: agent.Profile{
		Name: name, Instructions: "Bo's own instructions.", Budget: budget,
		Runtime: inquirium.Config{Runtime: runtime, URL: p.url, Model: "large", KeyEnv: keyVariable},
	}})
}

var client = &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}

// open sends a request with the gateway's key, and further headers as pairs.
func (p *pair) open(method, route, body string, headers ...string) *http.Response {
	p.t.Helper()
	req, err := http.NewRequestWithContext(testkit.Context(p.t), method, p.gateway.URL+"/"+route, strings.NewReader(body))
	testkit.Must(p.t, err)
	req.Header.Set("Authorization", "Bearer "+p.gateway.Key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	res, err := client.Do(req)
	testkit.Must(p.t, err)
	return res
}

// want makes a request, and returns the body of its reply, which has that status and holds those parts.
func (p *pair) want(status int, method, route, body string, headers []string, parts ...string) string {
	p.t.Helper()
	res := p.open(method, route, body, headers...)
	defer res.Body.Close()
	got, err := io.ReadAll(res.Body)
	if err != nil || res.StatusCode != status {
		p.t.Fatalf("%s %.200s: status %d and %v, want %d: %s", route, body, res.StatusCode, err, status, got)
	}
	contains(p.t, string(got), parts...)
	lacks(p.t, string(got), lendersKey, modelFile)
	return string(got)
}

func (p *pair) post(status int, d inquirium.Dialect, body string, parts ...string) string {
	p.t.Helper()
	return p.want(status, http.MethodPost, string(d), body, nil, parts...)
}

// asking is a request that streams, with further members.
func asking(model string, d inquirium.Dialect, more ...string) string {
	talk := map[bool]string{true: "input", false: "messages"}[d == responses]
	return `{"model":"` + model + `","stream":true,"` + talk + `":[{"role":"user","content":"Say hello."}]` + strings.Join(append([]string{""}, more...), ",") + "}"
}

func (p *pair) spent() agent.Amount {
	return nodetest.Must(p.bo, api.ShowAgent.At("gpu"), api.None{}).Spent
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%.2000s", part, text)
		}
	}
}

func lacks(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q is in:\n%.2000s", part, text)
		}
	}
}
