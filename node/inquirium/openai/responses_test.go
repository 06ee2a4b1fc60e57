package openai_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

const (
	spent     = `"usage":{"input_tokens":11,"output_tokens":7,"total_tokens":18}`
	created   = `{"type":"response.created","response":{"error":null,"usage":null,"incomplete_details":null}}`
	completed = `{"type":"response.completed","response":{` + spent + `}}`
	saidHello = `{"type":"message","phase":"final_answer","content":[{"type":"output_text","text":"hello"}]}`
)

func item(json string) string { return `{"type":"response.output_item.done","item":` + json + `}` }

var spoken = events(created, `{"type":"response.reasoning_summary_text.delta","delta":"secret"}`,
	`{"type":"response.output_text.delta","delta":"hel"}`, `{"type":"response.output_text.delta","delta":"lo"}`)

func TestHowAResponseEnds(t *testing.T) {
	incomplete := func(reason string) string {
		return events(`{"type":"response.incomplete","response":{"incomplete_details":{"reason":"` + reason + `"},` + spent + `}}`)
	}
	for name, c := range map[string]struct {
		body  string
		class inquirium.Class
		usage inquirium.Usage
	}{
		"completed":        {spoken + events(item(saidHello), completed), "", counted},
		"only deltas":      {spoken + events(completed), "", counted},
		"only the whole":   {events(`{"type":"response.completed","response":{"output":[` + saidHello + `],` + spent + `}}`), "", counted},
		"after commentary": {events(item(`{"type":"message","phase":"commentary","content":[{"text":"Looking."}]}`), item(saidHello), completed), "", counted},
		"out of tokens":    {spoken + incomplete("max_output_tokens"), inquirium.TokenLimit, counted},
		"filtered":         {spoken + incomplete("content_filter"), inquirium.Declined, counted},
		"cut for no cause": {spoken + incomplete(""), inquirium.Incomplete, counted},
		"refused":          {events(item(`{"type":"message","content":[{"type":"refusal","refusal":"no"}]}`), completed), inquirium.Declined, counted},
		"failed":           {spoken + events(`{"type":"response.failed","response":{"error":{"code":"server_error"},`+spent+`}}`), inquirium.Incomplete, counted},
		"too large":        {events(created, `{"type":"response.failed","response":{"error":{"code":"context_length_exceeded"}}}`), inquirium.ContextTooLarge, inquirium.Unspent},
		"an error in it":   {spoken + events(`{"type":"error","code":"rate_limit_exceeded"}`), inquirium.Incomplete, inquirium.Usage{}},
		"no end marker":    {spoken + events(item(saidHello), "[DONE]"), inquirium.Incomplete, inquirium.Usage{}},
	} {
		server := providertest.Scripted(t, response{Body: c.body})
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL + "/v1/responses", Model: "m"}).Ask(t, providertest.Question, 300)
		if got.Class != c.class || got.Usage != c.usage || (got.Text == "hello") != (c.class == "") || strings.Contains(strings.Join(got.Shown, ""), "secret") {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestAServerThatAsksForResponsesKeepsItsTools(t *testing.T) {
	const (
		thought = `{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"sealed"}`
		call    = `{"id":"fc_1","type":"function_call","call_id":"a","name":"Send","arguments":"{\"n\":1}"}`
	)
	server := providertest.Scripted(t,
		response{Status: 400, Body: "Function tools with reasoning_effort are not supported for m in /v1/chat/completions. Please use /v1/responses instead."},
		response{Body: events(created, item(`{"id":"rs_0","type":"reasoning","summary":[]}`), item(thought), item(call), completed)},
		response{Body: spoken + events(item(saidHello), completed)})
	agent := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m", Effort: "high", Fast: true})
	var ran []string
	request := providertest.WithSend(&ran)
	request.Material = providertest.Picture.Material
	got := agent.Ask(t, request, 300)
	if got.Text != "hello" || got.WithoutTools || !slices.Equal(ran, []string{`{"n":1}`}) || got.Usage != (inquirium.Usage{Known: true, Input: 22, Output: 14}) {
		t.Fatalf("ran %q and got %+v", ran, got)
	}
	sent := server.Requests()[2]
	for _, want := range []string{
		`/v1/responses {"model":"m","instructions":"`, `"store":false`, `"include":["reasoning.encrypted_content"]`, `"reasoning":{"effort":"high"}`,
		`"max_output_tokens":293`, `"service_tier":"priority"`, `{"type":"function","name":"Send","description":"","parameters":{"type":"object"},"strict":false}`,
		`"type":"input_image","image_url":"data:image/gif;base64,` + providertest.PictureBase64,
		`}]},` + thought + "," + call + `,{"type":"function_call_output","call_id":"a","output":"queued"}]`,
	} {
		if !strings.Contains(sent, want) {
			t.Errorf("no %s in %s", want, sent)
		}
	}
	if agent.Ask(t, request, 300); !strings.HasPrefix(server.Requests()[3], "/v1/responses ") {
		t.Errorf("the next call went to %.30s", server.Requests()[3])
	}
}

func TestResponsesAgainstTheMockModel(t *testing.T) {
	config := inquirium.Config{URL: strings.TrimSuffix(clustertest.StartModel(t).URL, "/v1") + "/v1/responses", Model: "mock"}
	if got := providertest.Open(t, openai.Driver(), config).Ask(t, providertest.Question, 300); got.Text != "mock reply 1" || got.Usage != counted {
		t.Errorf("got %+v", got)
	}
}
