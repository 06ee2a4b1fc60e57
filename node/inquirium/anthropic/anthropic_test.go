package anthropic_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/provider/providertest"
)

var stream = providertest.Events

var hello = stream(
	`{"type":"message_start","message":{"usage":{"input_tokens":3,"cache_creation_input_tokens":20,"cache_read_input_tokens":100,"output_tokens":1}}}`,
	`{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"private"}}`,
	`{"type":"ping"}`,
	`{"type":"content_block_delta","delta":{"type":"text_delta","text":"hel"}}`,
	`{"type":"content_block_delta","delta":{"type":"text_delta","text":"lo"}}`,
	`{"type":"message_delta","usage":{"output_tokens":4}}`,
)

func ending(reason string) string {
	return hello + stream(`{"type":"message_delta","delta":{"stop_reason":"`+reason+`"},"usage":{"input_tokens":null,"output_tokens":7}}`, `{"type":"message_stop"}`)
}

func TestResponses(t *testing.T) {
	counted := inquirium.Usage{Known: true, Input: 123, Output: 7}
	for name, c := range map[string]struct {
		status int
		body   string
		class  inquirium.Class
		usage  inquirium.Usage
	}{
		"finished":          {200, ending("end_turn"), "", counted},
		"CRLF and comments": {200, strings.ReplaceAll(": hi\n\n"+ending("stop_sequence"), "\n", "\r\n"), "", counted},
		"out of tokens":     {200, ending("max_tokens"), inquirium.TokenLimit, counted},
		"out of context":    {200, ending("model_context_window_exceeded"), inquirium.ContextTooLarge, counted},
		"refusal":           {200, ending("refusal"), inquirium.Declined, counted},
		"a tool":            {200, ending("tool_use"), inquirium.Incomplete, counted},
		"a pause":           {200, ending("pause_turn"), inquirium.Incomplete, counted},
		"no end marker":     {200, hello, inquirium.Incomplete, inquirium.Usage{}},
		"error after a 200": {200, hello + stream(`{"type":"error","error":{"type":"overloaded_error"}}`, `{"type":"message_stop"}`), inquirium.Incomplete, inquirium.Usage{}},
		"a broken event":    {200, hello + stream("{"), inquirium.Malformed, inquirium.Usage{}},
		"too long":          {400, "prompt is too long: 250000 tokens > 200000 maximum", inquirium.ContextTooLarge, inquirium.Unspent},
		"no credit":         {400, "Your credit balance is too low", inquirium.OutOfQuota, inquirium.Unspent},
		"bad key":           {401, "", inquirium.Unauthorized, inquirium.Unspent},
		"a spending limit":  {400, "You have reached your specified API usage limits. You will regain access on 2027-01-01.", inquirium.OutOfQuota, inquirium.Unspent},
		"a fault":           {500, "", inquirium.Unavailable, inquirium.Unspent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			})
			got := providertest.Open(t, anthropic.Driver(), inquirium.Config{URL: url, Model: "m"}).Ask(t, providertest.Question, 300)
			if got.Class != c.class || got.Usage != c.usage || (got.Text == "hello") != (c.class == "") || c.status == 200 && strings.Join(got.Shown, "|") != "hel|lo" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestOverloadBeforeAnyTextIsWaitedOut(t *testing.T) {
	overloaded := `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`
	server := providertest.Scripted(t,
		providertest.Response{Body: stream(overloaded)},
		providertest.Response{Body: stream(`{"type":"message_start","message":{"usage":{"input_tokens":3}}}`, overloaded)},
		providertest.Response{Status: 529},
		providertest.Response{Body: ending("end_turn")})
	got := providertest.Open(t, anthropic.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.Question, 300)
	if got.Text != "hello" || got.Usage != (inquirium.Usage{Known: true, Input: 123, Output: 7}) || len(server.Requests()) != 4 {
		t.Errorf("%d requests gave %+v", len(server.Requests()), got)
	}
}

func TestTheModelsOwnMaximumIsLearntOnce(t *testing.T) {
	server := providertest.Scripted(t,
		providertest.Response{Status: 400, Body: "max_tokens: 64000 > 32000, which is the maximum allowed number of output tokens for m"},
		providertest.Response{Body: ending("end_turn")})
	agent := providertest.Open(t, anthropic.Driver(), inquirium.Config{URL: server.URL, Model: "m"})
	for n := 1; n <= 2; n++ {
		if got := agent.Ask(t, providertest.Question, 64000); got.Text != "hello" || !strings.Contains(server.Requests()[n], `"max_tokens":32000`) {
			t.Errorf("got %+v for %s", got, server.Requests()[n])
		}
	}
}

func TestTheProfileAloneShapesTheRequest(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "ambient")
	t.Setenv("ANTHROPIC_AUTH_TOKEN", "ambient")
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		sent := fmt.Sprint(r.URL, r.Header, string(body))
		for _, want := range []string{
			"/v1/messages", "X-Api-Key:[key-work]", "Anthropic-Version:", "fast-mode", `"speed":"fast"`, `"output_config":{"effort":"low"}`,
			`"max_tokens":300`, `"media_type":"image/gif","data":"` + providertest.PictureBase64,
		} {
			if !strings.Contains(sent, want) || strings.Contains(sent, "ambient") {
				t.Errorf("want %s and no other key in %s", want, sent)
			}
		}
		fmt.Fprint(w, ending("end_turn"))
	})
	agent := providertest.Open(t, anthropic.Driver(), inquirium.Config{URL: url, Model: "m", Credential: "work", Effort: "low", Fast: true})
	if got := agent.Ask(t, providertest.Picture, 300); got.Text != "hello" {
		t.Errorf("got %+v", got)
	}
}

func TestAgainstTheMockModel(t *testing.T) {
	agent := providertest.Open(t, anthropic.Driver(), inquirium.Config{URL: clustertest.StartModel(t).URL, Model: "mock"})
	want := inquirium.Reply{Text: "mock reply 1", Usage: inquirium.Usage{Known: true, Input: 11, Output: 7}, Context: inquirium.Context{Tokens: 18}}
	if got := agent.Ask(t, providertest.Question, 300); got.Reply != want {
		t.Errorf("got %+v", got)
	}
}
