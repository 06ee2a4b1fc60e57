//go:build servers && quality

package servers

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/round/eval"
)

const (
	// Short questions keep the run within hours. So do replies that are made side by side.
	longestQuestion = 500 // bytes, with its choices
	slots           = 8
)

// TestQuality prints a table of how each method does with real models. The last
// model is taken for the strongest: it answers directly, and it chairs.
func TestQuality(t *testing.T) {
	// The directory outlasts the test, so that a run which is stopped goes on.
	dir := filepath.Join(testkit.Root(), ".tools", "quality")
	node, questions := clustertest.CLI{Home: home.Home(filepath.Join(dir, "home"))}, shortQuestions(t)
	node.Must(t, "up")
	defer node.Run(t, "down")
	var names []string
	for _, model := range strings.Fields(os.Getenv("MOOT_QUALITY_MODELS")) {
		name, file := strings.ToLower(model), filepath.Join(dir, model+".gguf")
		if _, err := os.Stat(file); err != nil {
			if out, err := exec.Command("llama-quantize", startOllama(t).pull(t, name, model, ""), file+".part", "Q4_0").CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, out)
			}
			testkit.Must(t, os.Rename(file+".part", file))
		}
		address := remembering(t, startLlama(t, file, append([]string{"--parallel", fmt.Sprint(slots), "--ctx-size", fmt.Sprint(slots * serverContext),
			"--cache-ram", "0", "--threads", fmt.Sprint(max(1, runtime.NumCPU()/2))}, likeliest...)...))
		if node.Run(t, "agent", "show", name).Code == 0 {
			node.Must(t, "agent", "set", name, "--url", address)
		} else {
			node.Must(t, "agent", "add", name, "--runtime", "openai", "--url", address, "--model", "tiny:latest", "--reply-tokens", "600",
				"--instructions", "Reply in three sentences at most.", "--concurrent", fmt.Sprint(slots), "--timeout", "30m",
				"--calls-per-day", "100000", "--tokens-per-day", "100000000", "--time-per-day", "1000h")
		}
		names = append(names, name)
	}
	if len(names) == 0 {
		t.Fatal("run this with `make quality`")
	}
	strongest := names[len(names)-1]
	table := "| Method | Right | 95% interval | Against its best member, in points | Unclear or failed | Calls a question | Tokens a question |\n|---|---|---|---|---|---|---|\n"
	for _, method := range []string{"direct", "vote", "panel", "debate"} {
		with := strongest // first, since a tie goes to the earliest seat
		if method != "direct" {
			with = strings.Join(append([]string{strongest}, names[:len(names)-1]...), ",")
		}
		// This takes hours, which the kit's commands do not wait for.
		cmd := exec.CommandContext(t.Context(), clustertest.Binary(t), "eval", questions, "--home", string(node.Home),
			"--with", with, "--method", method, "--chair", strongest, "--limit", cmp.Or(os.Getenv("MOOT_QUALITY_QUESTIONS"), "100"), "--yes", "--json")
		cmd.Stderr = os.Stdout
		out, err := cmd.Output()
		if err != nil {
			t.Fatalf("%s: %v\n%s", method, err, out)
		}
		r := clustertest.JSON[eval.Report](t, clustertest.Result{Stdout: string(out)})
		n, p, gain := float64(r.Questions), r.Panel, ""
		if len(r.Members) > 1 {
			gain = fmt.Sprintf("%+.0f (%+.0f to %+.0f)", 100*r.Gain.Difference, 100*r.Gain.Low, 100*r.Gain.High)
		}
		table += fmt.Sprintf("| `%s` | %d of %d | %.0f%% to %.0f%% | %s | %d | %.1f | %.0f |\n",
			method, p.Right, r.Questions, 100*p.Low, 100*p.High, gain, p.Unclear+p.Failed, float64(p.Calls)/n, float64(p.Tokens)/n)
		fmt.Printf("%s\n%s\n", out, table)
	}
}

// shortQuestions returns a file of the recorded questions that are short.
func shortQuestions(t *testing.T) string {
	packed, err := os.ReadFile(testkit.Shared(t, "recorded/mmlu-pro.jsonl.gz"))
	testkit.Must(t, err)
	unpacked, err := gzip.NewReader(bytes.NewReader(packed))
	testkit.Must(t, err)
	all, err := io.ReadAll(unpacked)
	testkit.Must(t, err)
	var short []byte
	for line := range bytes.Lines(all) {
		var q struct {
			Question string   `json:"question"`
			Choices  []string `json:"choices"`
		}
		testkit.Must(t, json.Unmarshal(line, &q))
		if len(q.Question+strings.Join(q.Choices, "")) <= longestQuestion {
			short = append(short, line...)
		}
	}
	return save(t, "questions.jsonl", short)
}

// remembering stands before a server, and answers a request that it has seen as the
// server did. So methods that begin alike start from the same answers, and wait for them once.
func remembering(t *testing.T, server string) string {
	var replies sync.Map
	target, err := url.Parse(server)
	testkit.Must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // the server refuses one that is cut short
		key := r.URL.Path + string(body)
		if known, ok := replies.Load(key); ok {
			w.Header().Set("Content-Type", "text/event-stream")
			_, _ = w.Write(known.([]byte))
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		passed := &copying{ResponseWriter: w, done: func(reply []byte) { replies.Store(key, reply) }}
		proxy.ServeHTTP(passed, r)
	}))
	t.Cleanup(front.Close)
	return front.URL
}

// copying hands a stream of events to done as its last is written.
type copying struct {
	http.ResponseWriter
	reply []byte
	done  func([]byte)
}

func (c *copying) Unwrap() http.ResponseWriter { return c.ResponseWriter }

func (c *copying) Write(p []byte) (int, error) {
	if c.reply = append(c.reply, p...); bytes.HasSuffix(c.reply, []byte("data: [DONE]\n\n")) {
		c.done(c.reply)
	}
	return c.ResponseWriter.Write(p)
}
