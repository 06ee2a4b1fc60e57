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
		if (got.Class == inquirium.ContextTooLarge) != c.cut || (got.Text == "") != c.cut || !got.Usage.Known {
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

func TestFind(t *testing.T) {
	for body, models := range map[string][]string{
		`{"data":[{"id":"qwen"},{"id":"text-embedding-nomic"},{"id":"a\u001b[2J"},{"id":""}]}`: {"qwen"},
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
