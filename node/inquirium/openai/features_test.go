package openai_test

import (
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"moot/node/inquirium"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

func TestTheProfileShapesTheRequest(t *testing.T) {
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/v1/chat/completions" {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		sent := r.Header.Get("Authorization") + string(body)
		for _, want := range []string{"Bearer key-work", `"reasoning_effort":"low"`, `"service_tier":"priority"`, "data:image/gif;base64," + providertest.PictureBase64} {
			if !strings.Contains(sent, want) {
				t.Errorf("no %s in %s", want, sent)
			}
		}
		fmt.Fprint(w, hello+done)
	})
	agent := providertest.Open(t, openai.Driver(), inquirium.Config{URL: url, Model: "m", Credential: "work", Effort: "low", Fast: true})
	if got := agent.Ask(t, providertest.Picture, 300); got.Text != "hello" || strings.Join(got.Shown, "|") != "hel|lo" {
		t.Errorf("got %+v", got)
	}
}

func TestAModelThatRejectsImagesIsToldOfThem(t *testing.T) {
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "image_url") || !strings.Contains(string(body), "not shown") {
			http.Error(w, "image input is not supported", http.StatusInternalServerError)
			return
		}
		fmt.Fprint(w, hello+done)
	})
	if got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: url, Model: "m"}).Ask(t, providertest.Picture, 300); got.Text != "hello" {
		t.Errorf("got %+v", got)
	}
}

func TestASilentCutIsFound(t *testing.T) {
	for name, c := range map[string]struct {
		fingerprint           string
		window, input, output int
		bytes                 int
		context               int64
		cut                   bool
	}{
		"a server that miscounts":      {"", 4096, 11, 7, 100_000, 0, false},
		"fits":                         {"fp_ollama", 4096, 4000, 50, 15_000, 0, false},
		"fits, being mostly blanks":    {"fp_ollama", 4096, 900, 50, 100_000, 0, false},
		"cut to the window":            {"fp_ollama", 4096, 4096, 5, 15_000, 0, true},
		"cut to half":                  {"fp_ollama", 4096, 2051, 5, 9000, 0, true},
		"cut to half, keeping more":    {"fp_ollama", 4096, 2060, 5, 20_000, 0, true},
		"fits in about half":           {"fp_ollama", 4096, 2060, 5, 7000, 0, false},
		"pushed out by the reply":      {"fp_ollama", 4096, 4000, 200, 15_000, 0, true},
		"fits, behind a proxy":         {"fp_ollama", 0, 4000, 200, 15_000, 0, false},
		"cut, behind a proxy":          {"fp_ollama", 0, 4096, 5, 15_000, 0, true},
		"cut to half, behind a proxy":  {"fp_ollama", 0, 2051, 5, 15_000, 0, true},
		"beyond the profile's context": {"", 0, 11, 7, 100_000, 8192, true},
	} {
		url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/ps" {
				fmt.Fprintf(w, `{"models":[{"name":"other","context_length":64},{"name":"m:latest","context_length":%d}]}`, c.window)
				return
			}
			fmt.Fprintf(w, `%sdata: {"system_fingerprint":%q,"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`+"\n\n%s", hello, c.fingerprint, c.input, c.output, done)
		})
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: url, Model: "m", Context: c.context}).
			Ask(t, inquirium.Request{Purpose: inquirium.Answer, Question: strings.Repeat("x", c.bytes)}, 300)
		if (got.Class == inquirium.ContextTooLarge) != c.cut || (got.Text == "") != c.cut || !got.Usage.Known || c.cut && got.Window != max(int64(c.window), c.context) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestOnlyAKeyImpliesOpenAIItself(t *testing.T) {
	if c, err := drivers.Check(inquirium.Config{Runtime: "openai", Model: "m", Credential: "work"}); err != nil || c.URL != "https://api.openai.com/v1" {
		t.Errorf("with a key: %q, %v", c.URL, err)
	}
	if c, err := drivers.Check(inquirium.Config{Runtime: "openai", Model: "m"}); err == nil {
		t.Errorf("without one: %q", c.URL)
	}
}

func TestAServerThatRefusesTheSystemRoleIsToldAllByTheUser(t *testing.T) {
	for _, refusal := range []response{
		{Status: 400, Body: `{"message":"System role not supported"}`},
		{Status: 500, Body: "Conversation roles must alternate user/assistant/user/assistant/..."},
		{Status: 400, Body: "Developer instruction is not enabled for models/gemma-3-27b-it"},
	} {
		server := providertest.Scripted(t, refusal, greeting)
		agent := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"})
		request := providertest.Question
		request.Instructions = "Be brief."
		for n := 1; n <= 2; n++ {
			got := agent.Ask(t, request, 300)
			if sent := server.Requests()[n]; got.Text != "hello" || strings.Contains(sent, `"system"`) || !strings.Contains(sent, "Be brief.") {
				t.Errorf("%s: got %+v for %s", refusal.Body, got, sent)
			}
		}
	}
}

func TestAzureAddresses(t *testing.T) {
	const version = "?api-version=2025-04-01-preview"
	url := providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Api-Key") != "key-work" || r.Header.Get("Authorization") != "" {
			t.Errorf("sent %v", r.Header)
		}
		body, _ := io.ReadAll(r.Body)
		http.Error(w, "use /v1/responses, not <"+r.URL.RequestURI()+string(body[:len(`{"model":"m"`)])+">", http.StatusBadRequest)
	})
	for given, want := range map[string]string{
		"/openai/deployments/d/chat/completions": "/openai/responses" + version + `{"model":"d"`,
		"/openai/responses":                      "/openai/responses" + version + `{"model":"m"`,
		"/openai/v1/":                            "/openai/v1/responses" + version + `{"model":"m"`,
	} {
		config := inquirium.Config{URL: url + given + version, Model: "m", Credential: "work"}
		if got := providertest.Open(t, openai.Driver(), config).Ask(t, providertest.Question, 300); !strings.Contains(got.Detail, "<"+want+">") {
			t.Errorf("%s: %s", given, got.Detail)
		}
	}
	for given, want := range map[string]string{"": "m", "/openai": "m", "/openai/deployments/d": "d", "/openai/deployments/d/chat/completions": "d"} {
		server := providertest.Scripted(t, greeting)
		providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL + given + version, Model: "m"}).Ask(t, providertest.Question, 300)
		if sent := server.Requests()[0]; !strings.HasPrefix(sent, "/openai/deployments/"+want+"/chat/completions"+version+" ") {
			t.Errorf("%s: %.80s", given, sent)
		}
	}
	for _, query := range []string{"?key=secret", version + "&key=secret", "?key=secret" + version, version + "#secret"} {
		if _, err := drivers.Check(inquirium.Config{Runtime: "openai", Model: "m", URL: url + query}); err == nil {
			t.Errorf("%s was taken", query)
		}
	}
}

func TestReasoningGoesBackAsItCame(t *testing.T) {
	for want, deltas := range map[string][]string{
		`"reasoning":"ab"`: {`"reasoning":"a"`, `"reasoning":"b"`},
		`"content":[{"type":"thinking","thinking":[{"type":"text","text":"ab"}]}]`: {
			`"content":[{"type":"thinking","thinking":[{"type":"text","text":"a"}]}]`, `"content":[{"type":"thinking","thinking":[{"type":"text","text":"b"}]}]`,
		},
		`"extra_content":{"google":{"thought_signature":"s"}}`: {`"extra_content":{"google":{"thought_signature":"s"}}`},
		`"reasoning_details":[{"type":"reasoning.text","format":"f","index":0,"text":"ab","signature":"s"},{"type":"reasoning.encrypted","id":"a","index":0,"data":"d"}]`: {
			`"reasoning":"a","reasoning_details":[{"type":"reasoning.text","text":"a","format":"f","index":0}]`,
			`"reasoning":"b","reasoning_details":[{"type":"reasoning.text","text":"b","signature":null,"index":0}]`,
			`"reasoning_details":[{"type":"reasoning.text","signature":"s","index":0}]`,
			`"reasoning_details":[{"type":"reasoning.encrypted","id":"a","data":"d","index":0}]`,
		},
	} {
		var thought string
		for _, d := range deltas {
			thought += events(`{"choices":[{"delta":{` + d + `}}]}`)
		}
		server := providertest.Scripted(t, response{Body: thought + calling(sendOne).Body}, greeting)
		got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.WithSend(new([]string)), 300)
		if sent := server.Requests()[1]; strings.Join(got.Shown, "") != "hello" || !strings.Contains(sent, want) || strings.Contains(sent, "reasoning_content") {
			t.Errorf("got %+v, and no %s in %s", got, want, sent)
		}
	}
}

func TestABusyServerIsWaitedForBetweenTools(t *testing.T) {
	server := providertest.Scripted(t, response{Status: 503}, calling(sendOne), response{Status: 429}, response{Body: events(`{"error":{"code":429}}`)}, greeting)
	var ran []string
	got := providertest.Open(t, openai.Driver(), inquirium.Config{URL: server.URL, Model: "m"}).Ask(t, providertest.WithSend(&ran), 300)
	if got.Text != "hello" || len(ran) != 1 || got.Usage != (inquirium.Usage{Known: true, Input: 22, Output: 14}) {
		t.Errorf("ran %q and got %+v", ran, got)
	}
}

func TestFind(t *testing.T) {
	for body, models := range map[string][]string{
		`{"data":[{"id":"qwen"},{"id":"text-embedding-nomic"},{"id":"a\u001b[2J"},{"id":""}]}`:                                                                            {"qwen"},
		`{"data":[{"id":"a","architecture":{"output_modalities":["image"]}},{"id":"b","architecture":{"output_modalities":["text"]}},{"id":"c","architecture":"llama"}]}`: {"b", "c"},
		`{"data":[{"id":"a","capabilities":{"completion_chat":false}},{"id":"b","capabilities":{"chat_completion":true}},{"id":"c","capabilities":["x"]}]}`:               {"b", "c"},
		`[{"id":"a","type":"audio"},{"id":"b","type":"chat"}]`:                                                                                                            {"b"},
		"<html>": nil,
	} {
		url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
		var want []inquirium.Config
		for _, model := range models {
			want = append(want, inquirium.Config{Runtime: "openai", URL: url + "/v1", Model: model})
		}
		if got := openai.Driver().Find(t.Context(), url); !reflect.DeepEqual(got, want) {
			t.Errorf("%s gave %+v", body, got)
		}
	}
}

func TestAServerWithoutLogprobsCannotClassify(t *testing.T) {
	url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, hello+usage+done) })
	weights, spent, err := providertest.Open(t, openai.Driver(), inquirium.Config{URL: url, Model: "m"}).Classify(t, "A", "B")
	if err == nil || spent != counted {
		t.Errorf("got %v, %+v, %v", weights, spent, err)
	}
}
