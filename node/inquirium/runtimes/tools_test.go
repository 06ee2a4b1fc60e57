package runtimes_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/command"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider"
	"moot/node/inquirium/provider/providertest"
)

var events = providertest.Events

// A dialect is how one API says "Let me see" and calls Send twice, and how it
// says "done". Each response uses 11 and 7 tokens.
type dialect struct {
	driver      inquirium.Driver
	calls, done string
	answered    []string // in the request that follows the calls
}

const (
	openaiUsage    = `{"usage":{"prompt_tokens":11,"completion_tokens":7}}`
	anthropicStart = `{"type":"message_start","message":{"usage":{"input_tokens":11}}}`
	ollamaEnd      = "\n" + `{"done":true,"done_reason":"stop","prompt_eval_count":11,"eval_count":7}`
)

var dialects = []dialect{{
	driver: openai.Driver(),
	calls: events(`{"choices":[{"delta":{"content":"Let me see","reasoning_content":"hm","tool_calls":null}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"Send","arguments":"{\"text\""},"extra_content":{"signature":"s"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":null,"function":{"arguments":":\"one\"}"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"b","function":{"name":"Send","arguments":"{}"}}]},"finish_reason":"tool_calls"}]}`,
		openaiUsage, "[DONE]"),
	done: events(`{"choices":[{"delta":{"content":"done"},"finish_reason":"stop"}]}`, openaiUsage, "[DONE]"),
	answered: []string{
		`"content":"queued","tool_call_id":"a"`, `"content":"Error: no text","tool_call_id":"b"`,
		`"reasoning_content":"hm"`, `"extra_content":{"signature":"s"}`, `"max_tokens":293`,
	},
}, {
	driver: anthropic.Driver(),
	calls: events(anthropicStart,
		`{"type":"content_block_start","content_block":{"type":"thinking","thinking":""}}`,
		`{"type":"content_block_delta","delta":{"signature":"s"}}`,
		`{"type":"content_block_start","content_block":{"type":"text","text":"Let me see"}}`,
		`{"type":"content_block_start","content_block":{"type":"tool_use","id":"a","name":"Send","input":{}}}`,
		`{"type":"content_block_delta","delta":{"partial_json":"{\"text\""}}`,
		`{"type":"content_block_delta","delta":{"partial_json":":\"one\"}"}}`,
		`{"type":"content_block_start","content_block":{"type":"tool_use","id":"b","name":"Send","input":{}}}`,
		`{"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`),
	done: events(anthropicStart, `{"type":"content_block_start","content_block":{"type":"text","text":"done"}}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":7}}`, `{"type":"message_stop"}`),
	answered: []string{
		`"tool_use_id":"a","content":"queued"`, `"tool_use_id":"b","content":"Error: no text","is_error":true`,
		`[{"type":"thinking","thinking":"","signature":"s"},{"type":"text","text":"Let me see"}`, `"input":{"text":"one"}`, `"max_tokens":293`,
	},
}, {
	driver: ollama.Driver(),
	calls: `{"message":{"thinking":"hm","content":"Let me see","tool_calls":[{"function":{"name":"Send","arguments":{"text":"one"}}},` +
		`{"function":{"name":"Send","arguments":{}}}]}}` + ollamaEnd,
	done:     `{"message":{"content":"done"}}` + ollamaEnd,
	answered: []string{`"thinking":"hm"`, `"content":"queued","tool_name":"Send"`, `"content":"Error: no text"`, `"arguments":{"text":"one"}`, `"num_predict":293`},
}}

const schema = `{"type":"object","properties":{"text":{"type":"string"}}}`

type trial struct {
	providertest.Outcome
	requests, ran []string
}

// ask offers Send to a model that gives the responses in turn, and the last one
// ever after. One that is not a stream is an error.
func (d dialect) ask(t *testing.T, maxTokens int64, responses ...string) (got trial) {
	var script []providertest.Response
	for _, body := range responses {
		response := providertest.Response{Body: body}
		if !strings.Contains(body, "{") {
			response.Status = http.StatusInternalServerError
		}
		script = append(script, response)
	}
	server := providertest.Scripted(t, script...)
	request := providertest.Question
	request.Tools = []inquirium.Tool{{Name: "Send", Schema: jsontext.Value(schema), Call: func(_ context.Context, arguments jsontext.Value) (string, error) {
		if got.ran = append(got.ran, string(arguments)); string(arguments) == "{}" {
			return "", errors.New("no text")
		}
		return "queued", nil
	}}}
	got.Outcome = providertest.Open(t, d.driver, inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, request, maxTokens)
	got.requests = server.Requests()
	return got
}

func steps(n int64) inquirium.Usage {
	return inquirium.Usage{Known: true, Input: 11 * n, Output: 7 * n}
}

func TestNativeTools(t *testing.T) {
	for _, d := range dialects {
		t.Run(d.driver.Name, func(t *testing.T) {
			got := d.ask(t, 300, d.calls, d.done)
			if got.Text != "done" || got.Usage != steps(2) || !slices.Equal(got.ran, []string{`{"text":"one"}`, "{}"}) {
				t.Fatalf("got %+v", got)
			}
			if got.Context != (inquirium.Context{Tokens: 18}) {
				t.Errorf("the context is not that of the last step alone: %+v", got.Context)
			}
			for _, want := range append(d.answered, schema) {
				if !strings.Contains(got.requests[1], want) {
					t.Errorf("no %s in %s", want, got.requests[1])
				}
			}
			if got := d.ask(t, 300, d.calls, "overloaded"); got.Class != inquirium.Unavailable || got.Usage != steps(1) || len(got.requests) != 2 {
				t.Errorf("a failure after a tool has run: %+v", got)
			}
			if got := d.ask(t, 300, "this model does not support tools", d.done); got.Text != "done" || got.Usage != steps(1) || strings.Contains(got.requests[1], schema) || !got.WithoutTools {
				t.Errorf("a model without tools: %+v", got)
			}
			if got := d.ask(t, 300, "the schema of tool Send: anyOf is not supported", d.calls, d.done); !strings.Contains(got.requests[1], schema) || got.WithoutTools {
				t.Errorf("another complaint about tools: %+v", got)
			}
			if got := d.ask(t, 300, strings.ReplaceAll(d.calls, "Send", "Erase"), d.done); got.ran != nil || !strings.Contains(got.requests[1], "there is no tool") {
				t.Errorf("an invented tool: %+v", got)
			}
			if got := d.ask(t, 300, d.calls, strings.ReplaceAll(d.done, `:"done"`, `:""`)); got.Class != inquirium.Empty || got.Usage != steps(2) {
				t.Errorf("nothing but a tool: %+v", got)
			}
			if got := d.ask(t, 14, d.calls); got.Class != inquirium.TokenLimit || got.Usage != steps(2) {
				t.Errorf("out of tokens: %+v", got)
			}
			got = d.ask(t, 300, d.calls)
			last := got.requests[len(got.requests)-1]
			if got.Class != inquirium.Incomplete || got.Usage != steps(provider.MaxSteps) || strings.Contains(last, schema) && !strings.Contains(last, `"none"`) {
				t.Errorf("a model that never stops: %+v, last asked %s", got.Outcome, last)
			}
		})
	}
}

func TestACallThatIsRepeatedInOneResponseRunsOnce(t *testing.T) {
	d := dialects[0]
	got := d.ask(t, 300, strings.Replace(d.calls, `"arguments":"{}"`, `"arguments":"{\"text\":\"one\"}"`, 1), d.done)
	if !slices.Equal(got.ran, []string{`{"text":"one"}`}) || !strings.Contains(got.requests[1], `"content":"queued","tool_call_id":"b"`) {
		t.Errorf("got %+v", got)
	}
}

func TestBrokenArgumentsReachNoTool(t *testing.T) {
	for _, d := range dialects[:2] { // Ollama parses them itself
		got := d.ask(t, 300, strings.ReplaceAll(d.calls, `one\"}`, "one"), d.done)
		if got.Text != "done" || !slices.Equal(got.ran, []string{"{}"}) || !strings.Contains(got.requests[1], "not a JSON object") {
			t.Errorf("%s: %+v", d.driver.Name, got)
		}
	}
}

func TestACommandIsToldHowToStartTheBridge(t *testing.T) {
	request := providertest.Question
	request.MCP = &inquirium.MCPServer{Command: "printf", Args: []string{"%s|", "it's $HOME", "a b"}}
	got := providertest.Open(t, command.Driver(), inquirium.Config{Command: `eval "$MOOT_MCP"`}).Ask(t, request, 0)
	if got.Text != "it's $HOME|a b|" {
		t.Errorf("got %+v", got)
	}
}
