package ollama_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"golang.org/x/crypto/ssh"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/provider/providertest"
)

const hello = `{"message":{"thinking":"private"}}` + "\n" + `{"message":{"content":"hel"}}` + "\n" + `{"message":{"content":"lo"}}` + "\n"

func ending(reason string, input int) string {
	return fmt.Sprintf(`%s{"done":true,"done_reason":%q,"prompt_eval_count":%d,"eval_count":7}`, hello, reason, input)
}

// A fake is an Ollama with one model, whose limit is 32,768 tokens.
type fake struct {
	capability string
	loaded     int
	chat       http.HandlerFunc
}

func (f fake) open(t *testing.T, c inquirium.Config) providertest.Agent {
	c.Model, c.URL = "m", providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/api/show":
			fmt.Fprintf(w, `{"capabilities":[%q],"model_info":{"general.architecture":"x","x.context_length":32768}}`, f.capability)
		case "/api/ps":
			fmt.Fprintf(w, `{"models":[{"name":"m:latest","context_length":%d}]}`, f.loaded)
		case "/api/chat":
			f.chat(w, r)
		}
	})+"/v1/"
	return providertest.Open(t, ollama.Driver(), c)
}

func TestResponses(t *testing.T) {
	counted := inquirium.Usage{Known: true, Input: 11, Output: 7}
	for name, c := range map[string]struct {
		status int
		body   string
		class  inquirium.Class
		usage  inquirium.Usage
	}{
		"finished":          {200, ending("stop", 11), "", counted},
		"out of tokens":     {200, ending("length", 11), inquirium.TokenLimit, counted},
		"unloaded":          {200, ending("unload", 11), inquirium.Incomplete, counted},
		"cut in silence":    {200, ending("stop", 4096), inquirium.ContextTooLarge, inquirium.Usage{Known: true, Input: 4096, Output: 7}},
		"no end marker":     {200, hello, inquirium.Incomplete, inquirium.Usage{}},
		"error after a 200": {200, hello + `{"error":"out of memory"}`, inquirium.Incomplete, inquirium.Usage{}},
		"redirect":          {307, "", inquirium.Misconfigured, inquirium.Unspent},
		"a fault":           {500, "", inquirium.Unavailable, inquirium.Unspent},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := fake{chat: func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.status)
				fmt.Fprint(w, c.body)
			}}.open(t, inquirium.Config{Context: 4096}).Ask(t, providertest.Question, 300)
			if c.class == "" && got.Context != (inquirium.Context{Tokens: c.usage.Input + c.usage.Output, Window: 4096}) {
				t.Errorf("the context is %+v", got.Context)
			}
			if got.Class != c.class || got.Usage != c.usage || (got.Text == "hello") != (c.class == "") || c.status == 200 && strings.Join(got.Shown, "|") != "hel|lo" {
				t.Errorf("got %+v", got)
			}
		})
	}
}

func TestTheContextIsSizedToThePrompt(t *testing.T) {
	for name, c := range map[string]struct {
		bytes, tokens, loaded int
		context               int64
		asked                 []int
	}{
		"small":                   {10, 500, 0, 0, []int{4096}},
		"large":                   {30_000, 8000, 4096, 0, []int{16384}},
		"already loaded":          {10, 500, 20_000, 0, []int{20_000}},
		"loaded beyond --context": {10, 500, 20_000, 8192, []int{4096}},
		"denser than estimated":   {9000, 10_000, 0, 0, []int{8192, 16384}},
		"beyond the model":        {300_000, 80_000, 0, 0, []int{32768}},
		"beyond --context":        {30_000, 8000, 0, 6000, []int{6000}},
	} {
		asked := make(chan int, 10)
		got := fake{loaded: c.loaded, chat: func(w http.ResponseWriter, r *http.Request) {
			var req struct {
				Options struct {
					Window int `json:"num_ctx"`
				} `json:"options"`
			}
			_ = json.UnmarshalRead(r.Body, &req)
			if asked <- req.Options.Window; req.Options.Window < c.tokens {
				http.Error(w, `{"error":"the input length exceeds the context length"}`, http.StatusBadRequest)
				return
			}
			fmt.Fprint(w, ending("stop", c.tokens))
		}}.open(t, inquirium.Config{Context: c.context}).Ask(t, inquirium.Request{Purpose: inquirium.Answer, Question: strings.Repeat("x", c.bytes)}, 64_000)
		var sizes []int
		for len(asked) > 0 {
			sizes = append(sizes, <-asked)
		}
		if fits := slices.Max(c.asked) > c.tokens; !slices.Equal(sizes, c.asked) || (got.Text == "hello") != fits || (got.Class == inquirium.ContextTooLarge) == fits {
			t.Errorf("%s: asked for %v and got %+v", name, sizes, got)
		} else if !fits && (got.Window != int64(slices.Max(c.asked)) || got.Usage != inquirium.Unspent) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestALongThoughtGetsALargerContext(t *testing.T) {
	const prompt = 500
	for name, c := range map[string]struct {
		thought, maxTokens, context int64
		asked                       []int64
		class                       inquirium.Class
		output                      int64
	}{
		"short":               {1000, 64_000, 0, []int64{8192}, "", 1000},
		"long":                {12_000, 64_000, 0, []int64{8192, 32768}, "", 8192 - prompt + 12_000},
		"just within the cap": {8000, 8192, 0, []int64{8192, 16384}, "", 8192 - prompt + 8000},
		"beyond the cap":      {12_000, 5000, 0, []int64{8192}, inquirium.TokenLimit, 5000},
		"beyond --context":    {12_000, 64_000, 8192, []int64{8192}, inquirium.TokenLimit, 8192 - prompt},
	} {
		windows := make(chan int64, 10)
		got := fake{capability: "thinking", chat: func(w http.ResponseWriter, r *http.Request) {
			var req struct {
				Options struct {
					Window int64 `json:"num_ctx"`
					Most   int64 `json:"num_predict"`
				} `json:"options"`
			}
			_ = json.UnmarshalRead(r.Body, &req)
			windows <- req.Options.Window
			written, reason := min(c.thought, req.Options.Most, req.Options.Window-prompt), "length"
			if written == c.thought {
				reason = "stop"
				fmt.Fprint(w, hello)
			}
			fmt.Fprintf(w, `{"done":true,"done_reason":%q,"prompt_eval_count":%d,"eval_count":%d}`, reason, prompt, written)
		}}.open(t, inquirium.Config{Context: c.context}).Ask(t, providertest.Question, c.maxTokens)
		var asked []int64
		for len(windows) > 0 {
			asked = append(asked, <-windows)
		}
		if !slices.Equal(asked, c.asked) || got.Class != c.class || (got.Text == "hello") != (c.class == "") || got.Usage.Output != c.output {
			t.Errorf("%s: asked for %v and got %+v", name, asked, got)
		}
	}
}

func TestAModelKnownToHaveNoToolsIsReported(t *testing.T) {
	for capability, without := range map[string]bool{"completion": true, "tools": false} {
		got := fake{capability: capability, chat: func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, ending("stop", 11)) }}.
			open(t, inquirium.Config{}).Ask(t, providertest.WithSend(new([]string)), 300)
		if got.Text != "hello" || got.WithoutTools != without {
			t.Errorf("%s: %+v", capability, got)
		}
	}
}

func TestTheProfileAloneShapesTheRequest(t *testing.T) {
	// With these, the SDK signs every request.
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("OLLAMA_AUTH", "1")
	key, err := ssh.MarshalPrivateKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "")
	testkit.Must(t, err)
	testkit.Must(t, os.Mkdir(filepath.Join(home, ".ollama"), 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(home, ".ollama", "id_ed25519"), pem.EncodeToMemory(key), 0o600))

	for capability, image := range map[string]string{"vision": providertest.PictureBase64, "completion": "not shown"} {
		got := fake{capability: capability, chat: func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			for _, want := range []string{image, `"truncate":false`, `"shift":false`, `"think":"low"`, `"num_predict":300`} {
				if !strings.Contains(string(body), want) {
					t.Errorf("no %s in %s", want, body)
				}
			}
			fmt.Fprint(w, ending("stop", 11))
			if r.Header.Get("Authorization") != "" || r.URL.RawQuery != "" {
				t.Errorf("signed: %v %v", r.URL, r.Header)
			}
		}}.open(t, inquirium.Config{Effort: "low"}).Ask(t, providertest.Picture, 300)
		if got.Text != "hello" {
			t.Errorf("got %+v", got)
		}
	}
}
