package openai_test

import (
	"slices"
	"strings"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

type response = providertest.Response

var (
	events   = providertest.Events
	greeting = response{Body: hello + usage + done}
)

// calling is a response of tool-call fragments.
func calling(fragments ...string) response {
	var body string
	for _, f := range fragments {
		body += events(`{"choices":[{"delta":{"tool_calls":[` + f + `]}}]}`)
	}
	return response{Body: body + events(`{"choices":[{"delta":{},"finish_reason":"tool_calls"}]}`) + usage + done}
}

const sendOne = `{"index":0,"id":"a","function":{"name":"Send","arguments":"{\"n\":1}"}}`

func TestQuirksOfCompatibleServers(t *testing.T) {
	one := []string{`{"n":1}`}
	for name, c := range map[string]struct {
		first   response // and then a greeting
		refuses string   // a request that holds this
		refusal response
		class   inquirium.Class
		ran     []string
		unspent bool
	}{
		"a call repeated in a summary chunk": {ran: one, first: calling(
			`{"index":0,"id":"a","function":{"name":"Send","arguments":"{\"n\""}}`, `{"index":0,"id":"a","function":{"arguments":":1}"}}`,
			`{"index":0,"id":"a","function":{"name":"Send","arguments":"\"{\\\"n\\\":1}\""}}`)},
		"later fragments named null": {ran: one, first: calling(
			`{"index":0,"id":"a","type":"FUNCTION","function":{"name":"Send","arguments":"{\"n\""}}`,
			`{"index":0,"id":"","type":"FUNCTION","function":{"name":"null","arguments":":1}"}}`)},
		"whole calls at one index": {ran: []string{`{"n":1}`, `{"n":2}`}, first: calling(
			sendOne, `{"index":0,"id":"b","function":{"name":"Send","arguments":"{\"n\":2}"}}`)},
		"whole calls with neither index nor id": {ran: []string{`{"n":1}`, `{"n":2}`}, first: calling(
			`{"function":{"name":"Send","arguments":"{\"n\":1}"}}`, `{"function":{"name":"Send","arguments":"{\"n\":2}"}}`)},
		"arguments as an object": {ran: one, first: calling(`{"index":0,"id":"a","function":{"name":"Send","arguments":{"n":1}}}`)},
		"stream_options refused": {first: greeting, refuses: "stream_options",
			refusal: response{Status: 400, Body: `{"error":{"message":"Unrecognized request argument supplied: stream_options"}}`}},
		"its own reasoning refused": {ran: one, refuses: "reasoning_content",
			first:   response{Body: events(`{"choices":[{"delta":{"reasoning_content":"hm"}}]}`) + calling(sendOne).Body},
			refusal: response{Status: 422, Body: `{"detail":[{"type":"extra_forbidden","loc":["body","messages",2,"assistant","reasoning_content"]}]}`}},
		"empty text beside a call refused": {ran: one, first: calling(sendOne), refuses: `"content":""`,
			refusal: response{Status: 400, Body: "messages: text content blocks must be non-empty"}},
		"a 400 inside a 200": {class: inquirium.Misconfigured, unspent: true,
			first: response{Body: events(`{"error":{"message":"the request is not valid","code":400}}`, "[DONE]")}},
		"a 200 that is one JSON error": {class: inquirium.OutOfQuota, unspent: true,
			first: response{Body: "{\n" + `"error":{"message":"Insufficient balance","code":"402"}}`}},
		"stream ignored": {first: response{Body: `{"choices":[{"message":{"content":"hello"},"finish_reason":"stop"}],"usage":{"prompt_tokens":11,"completion_tokens":7}}`}},
		"a prompt that Azure filters": {class: inquirium.Declined, unspent: true,
			first: response{Status: 400, Body: `{"error":{"param":"prompt","code":"content_filter","innererror":{"code":"ResponsibleAIPolicyViolation"}}}`}},
		"SGLang's full context": {class: inquirium.ContextTooLarge, unspent: true,
			first: response{Status: 400, Body: "The input (9000 tokens) is longer than the model's context length (8192 tokens)."}},
		"Azure's full context": {class: inquirium.ContextTooLarge, unspent: true,
			first: response{Status: 400, Body: "Input tokens exceed the configured limit of 272000 tokens. Your messages resulted in 509178 tokens."}},
		"finish_reason error with null counts": {class: inquirium.Incomplete,
			first: response{Body: hello + events(`{"choices":[{"finish_reason":"error"}],"usage":{"prompt_tokens":null,"completion_tokens":null,"total_tokens":0}}`) + done}},
		"no finish_reason":            {first: greeting},
		"a finish_reason in capitals": {first: response{Body: hello + events(`{"choices":[{"finish_reason":"STOP"}]}`) + usage + done}},
		"no quota, after response.created": {class: inquirium.OutOfQuota, unspent: true, refuses: "/responses ",
			first:   response{Status: 400, Body: "This model is only supported in v1/responses"},
			refusal: response{Body: events(`{"type":"response.created"}`, `{"type":"error","error":{"type":"insufficient_quota","code":"insufficient_quota"}}`)}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := providertest.Answering(t, func(n int, request string) response {
				switch {
				case c.refuses != "" && strings.Contains(request, c.refuses):
					return c.refusal
				case n == 0:
					return c.first
				}
				return greeting
			})
			var ran []string
			got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.WithSend(&ran), 300)
			if got.Class != c.class || (got.Text == "hello") != (c.class == "") || !slices.Equal(ran, c.ran) || (got.Usage == inquirium.Unspent) != c.unspent {
				t.Errorf("ran %q and got %+v", ran, got)
			}
		})
	}
}
