package provider_test

import (
	"net/http"
	"strings"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

const schema = `{"type":"object","title":"of the reply"}`

// dialects holds how each server is given a schema, by its documentation, and how one that takes none says so.
var dialects = map[string]struct {
	driver            inquirium.Driver
	path, form, hello string
	besideTools       bool
	refusal           providertest.Response
}{
	"chat": {
		driver: openai.Driver(), form: `"response_format":{"type":"json_schema","json_schema":{"name":"reply","strict":true,"schema":` + schema + `}}`,
		hello:   providertest.Events(`{"choices":[{"delta":{"content":"hello"},"finish_reason":"stop"}]}`, "[DONE]"),
		refusal: providertest.Response{Status: 400, Body: `Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.`},
	},
	"responses": {
		driver: openai.Driver(), path: "/v1/responses", form: `"text":{"format":{"type":"json_schema","name":"reply","strict":true,"schema":` + schema + `}}`,
		hello:   providertest.Events(`{"type":"response.output_text.delta","delta":"hello"}`, `{"type":"response.completed","response":{}}`),
		refusal: providertest.Response{Status: 422, Body: "Extra inputs are not permitted"},
	},
	"ollama": {
		driver: ollama.Driver(), form: `"format":` + schema,
		hello:   `{"message":{"content":"hello"},"done":true,"done_reason":"stop"}`,
		refusal: providertest.Response{Status: 500, Body: `{"error":"invalid JSON schema in format"}`},
	},
	"anthropic": {
		driver: anthropic.Driver(), form: `"output_config":{"format":{"type":"json_schema","schema":` + schema + `}}`, besideTools: true,
		hello: providertest.Events(`{"type":"content_block_delta","delta":{"type":"text_delta","text":"hello"}}`,
			`{"type":"message_delta","delta":{"stop_reason":"end_turn"}}`, `{"type":"message_stop"}`),
		refusal: providertest.Response{Status: 400, Body: "This model does not support output format."},
	},
}

func TestASchemaIsSentInEachServersFormUntilItIsRefused(t *testing.T) {
	for name, d := range dialects {
		// ask returns whether each request had the schema. The server refuses those that hold a word.
		ask := func(req inquirium.Request, word string, refusal providertest.Response) (got providertest.Outcome, formed string, last string) {
			server := providertest.Answering(t, func(_ int, request string) providertest.Response {
				if word != "" && strings.Contains(request, word) {
					return refusal
				}
				return providertest.Response{Body: d.hello}
			})
			got = providertest.Open(t, d.driver, inquirium.Config{URL: server.URL + d.path, Model: "m"}).Ask(t, req, 300)
			for _, last = range server.Requests() {
				formed += map[bool]string{true: "y", false: "n"}[strings.Contains(last, d.form)]
			}
			return got, formed, last
		}
		plain, tooled := providertest.Question, providertest.WithSend(new([]string))
		if _, _, sent := ask(plain, "", d.refusal); strings.Contains(sent, `format"`) {
			t.Errorf("%s, without a schema: %s", name, sent)
		}
		plain.Schema, tooled.Schema = []byte(schema), []byte(schema)
		if got, formed, sent := ask(plain, "", d.refusal); got.Text != "hello" || formed != "y" {
			t.Errorf("%s: %+v after %s", name, got, sent)
		}
		if got, formed, sent := ask(plain, "of the reply", d.refusal); got.Text != "hello" || formed != "yn" {
			t.Errorf("%s, refused: %+v after %s, %s", name, got, formed, sent)
		}
		if got, formed, _ := ask(plain, "model", providertest.Response{Status: http.StatusUnauthorized}); got.Class != inquirium.Unauthorized || formed != "y" {
			t.Errorf("%s, with a bad key: %+v after %s", name, got, formed)
		}
		if got, formed, sent := ask(tooled, "", d.refusal); got.Text != "hello" || (formed == "y") != d.besideTools {
			t.Errorf("%s, with tools: %+v after %s", name, got, sent)
		}

		tooled.Untooled = func() []inquirium.Material {
			return []inquirium.Material{{Kind: inquirium.File, Label: "a.go", Content: []byte("all of the file")}}
		}
		got, _, sent := ask(tooled, `"Send"`, providertest.Response{Status: 400, Body: `{"error":"m does not support tools"}`})
		if !got.WithoutTools || !strings.Contains(sent, d.form) || !strings.Contains(sent, "all of the file") {
			t.Errorf("%s, whose model takes no tools: %+v after %s", name, got, sent)
		}
	}
}
