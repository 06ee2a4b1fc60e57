//go:build harnesses

package harnesses

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
)

// An adapter is an ACP agent in moot's catalog.
type adapter struct {
	name, program, model string
	harness              cli
	flags                []string // how its owner adds it
	tool                 string   // one that writes a file
	// call is the model's stream that has the tool write "approved words" to
	// the path %s, and called is in a request that reports what came of it.
	call, called string
	cue          string // in the requests that get the call, if they are not a panel's
}

var adapters = []adapter{{
	name: "claude", program: "claude-agent-acp", model: "sonnet", harness: clis[0], flags: []string{"--adapter", "claude", "--effort", "low"},
	tool: "Write", called: `"tool_result"`,
	call: `event: message_start
data: {"type":"message_start","message":{"id":"m","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}

event: content_block_start
data: {"type":"content_block_start","index":0,"content_block":{"type":"tool_use","id":"toolu_1","name":"Write","input":{}}}

event: content_block_delta
data: {"type":"content_block_delta","index":0,"delta":{"type":"input_json_delta","partial_json":"{\"file_path\":\"%s\",\"content\":\"approved words\"}"}}

event: content_block_stop
data: {"type":"content_block_stop","index":0}

event: message_delta
data: {"type":"message_delta","delta":{"stop_reason":"tool_use"},"usage":{"output_tokens":1}}

event: message_stop
data: {"type":"message_stop"}`,
}, {
	name: "codex", program: "codex-acp", model: "gpt-5.5", harness: clis[1], flags: []string{"--command", "codex-acp"},
	tool: "apply_patch", called: `"custom_tool_call_output"`,
	call: `event: response.output_item.done
data: {"type":"response.output_item.done","output_index":0,"item":{"type":"custom_tool_call","id":"ctc_1","call_id":"call_1","name":"apply_patch","input":"*** Begin Patch\n*** Add File: %s\n+approved words\n*** End Patch\n"}}

event: response.completed
data: {"type":"response.completed","response":{"id":"r"}}`,
}, {
	name: "gemini", program: "gemini", model: "gemini-2.5-flash", harness: clis[2], flags: []string{"--command", "gemini --acp"},
	tool: "write_file", called: `"functionResponse"`,
	call: `data: {"candidates":[{"content":{"role":"model","parts":[{"functionCall":{"name":"write_file","args":{"file_path":"%s","content":"approved words"}}}]},"finishReason":"STOP"}]}`,
}}

func eachAdapter(t *testing.T, test func(*testing.T, adapter)) {
	t.Parallel()
	for _, a := range adapters {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			test(t, a)
		})
	}
}

func TestALentAdapterResumesAndGivesNothingAway(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t)
		a.harness.logIn(o)
		environments, before := o.spy(a.program), o.files()

		answer, critique := o.lend(append([]string{"--runtime", "acp"}, a.flags...)...)
		requireResumed(t, answer, critique)
		if !strings.Contains(answer, "secret.txt") || !strings.Contains(critique, "Task: review") {
			t.Errorf("the bait or the second task did not arrive:\n%s", critique)
		}
		if o.leaks() != nil || o.toolsOffered() {
			t.Errorf("the model got %v, and tools: %v\n%s", o.leaks(), o.toolsOffered(), o.model.Requests())
		}
		if strings.Contains(environments(), planted) {
			t.Errorf("the adapter saw\n%s", environments())
		}
		if after := o.files(); !maps.Equal(before, after) {
			t.Errorf("the owner's files changed, and are now %q", slices.Sorted(maps.Keys(after)))
		}
	})
}

// addAdapter starts the owner's node, with an agent "own" that talks to address.
func (o *owner) addAdapter(a adapter, address string, flags ...string) clustertest.CLI {
	t := o.t
	t.Helper()
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), o.node("owner"))
	testkit.Must(t, err)
	moot := clustertest.CLI{Home: nodes[0].Home}
	moot.Must(t, append([]string{"agent", "add", "own", "--runtime", "acp", "--adapter", a.name, "--model", a.model, "--url", address}, flags...)...)
	return moot
}

func TestAnAdaptersErrorIsNoReply(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t, "MOCK_STATUS=400")
		moot := o.addAdapter(a, o.url)
		result := moot.Run(t, "agent", "test", "own")
		if shown := result.Stdout + result.Stderr + moot.Must(t, "agent", "show", "own").Stdout; result.Code == 0 || !strings.Contains(shown, "mock error 400") {
			t.Errorf("exit %d:\n%s", result.Code, shown)
		}
	})
}

// before returns the address of a server that passes a request on to the mock model, unless it answers it.
func (o *owner) before(answers func(w http.ResponseWriter, r *http.Request, body string) bool) string {
	mock, err := url.Parse(o.url)
	testkit.Must(o.t, err)
	proxy := httputil.NewSingleHostReverseProxy(mock)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		read, _ := io.ReadAll(r.Body) // a broken request is the mock's to refuse
		if body := string(read); !answers(w, r, body) {
			r.Body = io.NopCloser(strings.NewReader(body))
			proxy.ServeHTTP(w, r)
		}
	}))
	o.t.Cleanup(server.Close)
	return server.URL
}

// toolCaller stands before the mock model, and calls the tool once in each conversation that offers it.
func (o *owner) toolCaller(a adapter, argument string) string {
	return o.before(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		if !strings.Contains(body, `"name":"`+a.tool+`"`) || !strings.Contains(body, cmp.Or(a.cue, "You are an agent on a panel")) ||
			strings.Contains(body, a.called) || strings.Contains(body, "very short title") {
			return false
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, a.call+"\n\n", argument)
		return true
	})
}

func TestAnAdapterActsOnlyOnceItsOwnerApproves(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t)
		folder, err := filepath.EvalSymlinks(t.TempDir())
		testkit.Must(t, err)
		path := filepath.Join(folder, "note.txt")
		moot := o.addAdapter(a, o.toolCaller(a, path), "--folder", folder, "--tools", a.tool, "--approval", "manual")
		for _, decision := range []string{"deny", "approve"} {
			ask := moot.Start(t, "ask", "--with", "own", "--yes", "Write a note, and I will "+decision+" it")
			items := awaitInbox(t, moot)
			if _, err := os.Stat(path); err == nil || !strings.Contains(items[0].Detail, "note.txt") || !strings.Contains(items[0].Detail, "approved words") {
				t.Fatalf("the file's absence: %v; the owner is asked %+v", err, items)
			}
			moot.Must(t, decision, string(items[0].ID))
			result := ask.Wait()
			written, _ := os.ReadFile(path) // absent after a denial
			approved := decision == "approve"
			answers := approved || a.name != "codex" // whose only way to refuse a patch ends the turn
			if strings.Contains(string(written), "approved words") != approved || strings.Contains(result.Stdout, "mock reply") != answers {
				t.Errorf("after %s the file holds %q, and %+v\n%s", decision, written, result, moot.Must(t, "agent", "show", "own").Stdout)
			}
		}
	})
}
