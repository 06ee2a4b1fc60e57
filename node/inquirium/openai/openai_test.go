package openai_test

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

const (
	hello = `data: {"choices":[{"delta":{"content":"hel","reasoning_content":"secret"}}],"usage":null,"error":null}` + "\n\n" +
		`data: {"choices":[{"delta":{"content":"lo"},"finish_reason":null}]}` + "\n\n"
	usage = `data: {"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}` + "\n\n"
	done  = "data: [DONE]\n\n"
)

var (
	drivers = inquirium.Drivers{openai.Driver()}
	counted = inquirium.Usage{Known: true, Input: 11, Output: 7}
)

func ask(t *testing.T, url, keyEnv string) (inquirium.Reply, *inquirium.Failure) {
	t.Helper()
	config, err := drivers.Check(inquirium.Config{Runtime: "openai", URL: url, Model: "mock", KeyEnv: keyEnv})
	testkit.Must(t, err)
	engine, err := drivers.Open(config, inquirium.Host{})
	testkit.Must(t, err)
	call := engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Question: "hi"})
	call.MaxTokens = 300
	reply, err := engine.Run(testkit.Context(t), call)
	failure, _ := errors.AsType[*inquirium.Failure](err)
	return reply, failure
}

func TestResponses(t *testing.T) {
	for name, c := range map[string]struct {
		status   int
		body     string
		class    inquirium.Class
		usage    inquirium.Usage
		requests int32
	}{
		"comments and CRLF":     {200, strings.ReplaceAll(": ping\n\ndata: : ping\n\ndata:\n\n"+hello+usage+done, "\n", "\r\n"), "", counted, 1},
		"usage twice":           {200, usage + hello + usage + done, "", counted, 1},
		"no usage":              {200, hello + "data: [DONE]", "", inquirium.Usage{}, 1},
		"no end marker":         {200, hello + usage, inquirium.Incomplete, inquirium.Usage{}, 1},
		"a finish reason alone": {200, hello + events(`{"choices":[{"finish_reason":"stop"}]}`) + usage, "", counted, 1},
		"content in parts": {200, events(`{"choices":[{"delta":{"content":[{"type":"thinking","thinking":[{"type":"text","text":"secret"}]},{"type":"text","text":"hel"}]}}]}`,
			`{"choices":[{"delta":{"content":"lo"}}]}`) + usage + done, "", counted, 1},
		"reasoning only in the total": {200, hello + events(`{"usage":{"prompt_tokens":100,"completion_tokens":10,"total_tokens":5110}}`) + done,
			"", inquirium.Usage{Known: true, Input: 100, Output: 5010}, 1},
		"busy after some text": {200, hello + events(`{"error":{"code":503}}`), inquirium.Incomplete, inquirium.Usage{}, 1},
		"a web page":           {200, "<html>", inquirium.Incomplete, inquirium.Usage{}, 1},
		"a broken chunk":       {200, hello + "data: {\n\n" + done, inquirium.Malformed, inquirium.Usage{}, 1},
		"error after a 200":    {200, hello + `data: {"error":{"message":"oom"}}` + "\n\n" + done, inquirium.Incomplete, inquirium.Usage{}, 1},
		"out of tokens":        {200, hello + `data: {"choices":[{"finish_reason":"length"}]}` + "\n\n" + usage + done, inquirium.TokenLimit, counted, 1},
		"refusal":              {200, `data: {"choices":[{"delta":{"refusal":"no"}}]}` + "\n\n" + usage + done, inquirium.Declined, counted, 1},
		"babble":               {200, strings.Repeat(`data: {"choices":[{"delta":{"content":"`+strings.Repeat("x", 1<<16)+"\"}}]}\n\n", 17) + done, inquirium.Malformed, inquirium.Usage{}, 1},
		"bad key":              {401, "", inquirium.Unauthorized, inquirium.Unspent, 1},
		"unknown model":        {404, "", inquirium.Misconfigured, inquirium.Unspent, 1},
		"redirect":             {307, "", inquirium.Misconfigured, inquirium.Unspent, 1},
		"no quota":             {429, `{"error":{"code":"insufficient_quota"}}`, inquirium.OutOfQuota, inquirium.Unspent, 1},
		"a long Retry-After":   {429, "", inquirium.RateLimited, inquirium.Unspent, 1},
		"a fault":              {500, "", inquirium.Unavailable, inquirium.Unspent, 3},
		"context full":         {500, `{"error":{"type":"exceed_context_size_error"}}`, inquirium.ContextTooLarge, inquirium.Unspent, 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var requests atomic.Int32
			reply, failure := ask(t, providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
				requests.Add(1)
				w.Header().Set("Location", "/elsewhere")
				if strings.Contains(name, "Retry-After") {
					w.Header().Set("Retry-After", "3600")
				}
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}), "")
			want := inquirium.Reply{Usage: c.usage}
			if c.class == "" {
				want.Text, want.Context.Tokens = "hello", c.usage.Input+c.usage.Output
			}
			if reply != want || requests.Load() != c.requests || failure != nil && failure.Class != c.class {
				t.Errorf("%d requests gave %+v, %#v", requests.Load(), reply, failure)
			}
		})
	}
}

func TestOnlyTheNamedKeyIsSent(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "ambient")
	t.Setenv("MODEL_KEY", "chosen")
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusUnauthorized)
		fmt.Fprint(w, "got <"+r.Header.Get("Authorization")+">")
	})
	for keyEnv, want := range map[string]string{"": "got <>", "MODEL_KEY": "got <Bearer [key]>"} {
		if _, failure := ask(t, url, keyEnv); !strings.HasSuffix(failure.Detail, want) {
			t.Errorf("with %q: %s", keyEnv, failure.Detail)
		}
	}
}

func TestAReasoningModelGetsItsOwnTokenLimit(t *testing.T) {
	reply, failure := ask(t, providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), `"max_completion_tokens":300`) || strings.Contains(string(body), "max_tokens") {
			http.Error(w, "use max_completion_tokens", http.StatusBadRequest)
			return
		}
		fmt.Fprint(w, hello+done)
	}), "")
	if reply.Text != "hello" {
		t.Errorf("got %#v", failure)
	}
}

func TestEveryFormOfTheURL(t *testing.T) {
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"`+r.URL.Path+"\"}}]}\n\n"+done)
	})
	for given, base := range map[string]string{
		"": "/v1", "/": "/v1", "/v1": "/v1", "/v1/": "/v1", "/proxy": "/proxy/v1",
		"/v1beta/openai/": "/v1beta/openai", "/api/chat/completions": "/api",
	} {
		if reply, _ := ask(t, url+given, ""); reply.Text != base+"/chat/completions" {
			t.Errorf("%q went to %q", given, reply.Text)
		}
	}
}

func TestAgainstTheMockModel(t *testing.T) {
	mock := exec.Command(testkit.Program(t, "node"), testkit.Shared(t, "tools/mock-model.mjs"), "0")
	out, err := mock.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, mock.Start())
	stop := func() { _, _ = mock.Process.Kill(), mock.Wait() }
	defer stop()
	url, err := bufio.NewReader(out).ReadString('\n')
	testkit.Must(t, err)
	if reply, failure := ask(t, url, ""); reply != (inquirium.Reply{Text: "mock reply 1", Usage: counted, Context: inquirium.Context{Tokens: 18}}) {
		t.Errorf("got %+v, %#v", reply, failure)
	}
	stop()
	if _, failure := ask(t, url, ""); failure == nil || failure.Class != inquirium.Unavailable {
		t.Errorf("with the server gone: %#v", failure)
	}
}
