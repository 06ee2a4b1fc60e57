package cli_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
)

func TestConnectThenReviewAlone(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	first, second := clustertest.StartModel(t, "MOCK_REPLY=first says"), clustertest.StartModel(t, "MOCK_REPLY=second says")
	closed := httptest.NewServer(http.NotFoundHandler())
	defer closed.Close()
	u.refused("nothing-found", "connect", "--yes", "--from", "openai="+closed.URL)

	u.Env = []string{"MOOT_CONNECT_FROM=openai=" + first.URL}
	get[struct{}](u, "found.agent found.runtime found.models", "connect")
	if exists(string(u.Home)) {
		t.Fatal("listing made a node")
	}
	review := func(panelists int) {
		t.Helper()
		r := get[struct {
			Answer string `json:"answer"`
			Panel  []struct {
				Agent string `json:"agent"`
			} `json:"panel"`
		}](u.piping("+DIFF-LINE\n"), "answer", "ask", "review this")
		if r.Answer != "first says" || len(r.Panel) != panelists {
			t.Fatalf("%+v", r)
		}
	}
	contains(t, u.must("connect", "--yes").Stdout, "mock is ready", "Your chair is mock.")
	review(1)
	u.terminal("connect", "--from", "openai="+first.URL, "--from", "openai="+second.URL).
		expect("as mock-2?").press("y\n").expect("mock was there already", "mock-2 is ready", "Your chair is mock.").exits(0)
	review(2)
	contains(t, second.Prompts()[1], "+DIFF-LINE")
	contains(t, strings.Join(first.Prompts(), ""), "second says")
	u.must("agent", "remove", "mock")
	contains(t, u.must("agent", "chair").Stdout, "is mock-2.", "the first model that you added")

	u.must("agent", "add", "judge", "--runtime", "openai", "--url", first.URL, "--model", "mock", "--classifier")
	u.refused("classifier-only", "agent", "chair", "judge")
	u.refused("classifier-only", "ask", "q", "--chair", "judge")
	u.refused("classifier-only", "offer", "publish", "--agent", "judge")
	u.refused("unknown-panelist", "ask", "q", "--with", "judge")
}

func TestAKeyIsTestedAndKeptPrivate(t *testing.T) {
	t.Parallel()
	const good, bad = "sk-GOOD-91c7e2a04b", "sk-BAD-5d20f3a881"
	model, err := url.Parse(strings.TrimSuffix(clustertest.StartModel(t).URL, "/v1"))
	testkit.Must(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if key := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ") + r.Header.Get("X-Api-Key"); key != good {
			http.Error(w, fmt.Sprintf(`{"error":{"message":"wrong key %s"}}`, key), http.StatusUnauthorized)
			return
		}
		httputil.NewSingleHostReverseProxy(model).ServeHTTP(w, r)
	}))
	defer server.Close()
	u := newcomer(t)
	shown := u.piping(bad).refused("test-failed", "connect", "openai", "--url", server.URL).Message
	u.refused("bad-key", "connect", "openai", "--url", server.URL)
	if left := get[api.Credentials](u, "names", "connect", "keys").Names; len(left) > 0 {
		t.Fatalf("a failure left %v", left)
	}
	shown += u.piping("\ufeff"+good+"\r\n").must("connect", "openai", "--url", server.URL).Stdout
	shown += u.piping(good).must("connect", "anthropic", "--url", server.URL).Stdout
	u.piping(good).refused("agent-exists", "connect", "openai", "--url", model.String())
	shown += u.piping(bad).refused("test-failed", "connect", "openai").Message
	u.must("agent", "test", "openai")
	u.piping(good).must("connect", "openai", "--model", "other")
	shown += u.must("agent", "list", "--json").Stdout + u.must("agent", "show", "openai", "--json").Stdout
	if strings.Contains(shown, good) || strings.Contains(shown, bad) || strings.Contains(u.must("agent", "list").Stdout, "new-key") {
		t.Errorf("a key, or its trial, shows: %s", shown)
	}

	u.must("agent", "add", "nosy", "--runtime", "notes", "--notes", filepath.Dir(string(u.Home)))
	if result := u.must("ask", "What is sk GOOD?", "--with", "nosy", "--chair", "chair"); strings.Contains(result.Stdout+result.Stderr, good) {
		t.Error("a notes agent quoted the key")
	}

	u.must("connect", "forget", "anthropic")
	u.refused("test-failed", "agent", "test", "anthropic")
	u.must("down")
	var holding []string
	testkit.Must(t, filepath.WalkDir(string(u.Home), func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(good)) || bytes.Contains(content, []byte(bad)) {
			info, _ := entry.Info()
			holding = append(holding, fmt.Sprint(entry.Name(), info.Mode()))
		}
		return err
	}))
	if !slices.Equal(holding, []string{"openai-rw-------"}) {
		t.Errorf("keys are in %v", holding)
	}
}

func TestAnOfferNeedsAPass(t *testing.T) {
	t.Parallel()
	users := members(t, "ana", "bo")
	ana, bo := users[0], users[1]
	bo.must("agent", "add", "x", "--runtime", "command", "--command", "echo PRIVATE >&2; exit 3")
	contains(t, bo.refused("test-failed", "offer", "publish", "--agent", "x").Message, "PRIVATE")
	bo.must("agent", "add", "x", "--replace", "--runtime", "command", "--command", "echo fine")
	bo.must("offer", "publish", "--agent", "x")
	if r := get[agent.Report](bo, "test", "agent", "show", "x"); !r.Test.Passed || r.Spent != (agent.Amount{}) {
		t.Errorf("%+v", r)
	}
	ana.must("ask", "q", "--yes")
	contains(t, bo.must("agent", "show", "x").Stdout, "for ana")

	bo.refused("test-failed", "agent", "add", "x", "--replace", "--runtime", "command", "--command", "echo PRIVATE >&2; exit 3")
	result := ana.Run(t, "ask", "q", "--yes")
	if contains(t, result.Stderr, "has not passed its test"); strings.Contains(result.Stderr, "PRIVATE") {
		t.Error("the owner's detail reached a peer")
	}
}

func TestTheOwnerSeesTextAsItIsWritten(t *testing.T) {
	t.Parallel()
	finish := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for done := false; !done; {
			_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{"content":"UNFINISHED\u001b[2J "}}]}`+"\n\n")
			_ = http.NewResponseController(w).Flush()
			select {
			case _, more := <-finish:
				done = !more
			case <-r.Context().Done():
				return
			}
		}
		_, _ = fmt.Fprint(w, `data: {"choices":[{"delta":{},"finish_reason":"stop"}]}`+"\n\ndata: [DONE]\n\n")
	}))
	t.Cleanup(server.Close)
	u := members(t, "ana")[0]
	u.Env = []string{"NO_COLOR="}
	u.must("agent", "add", "slow", "--runtime", "openai", "--url", server.URL, "--model", "m")
	u.refused("unknown-agent", "agent", "watch", "nobody")
	watch := u.terminal("agent", "watch", "slow").expect("Watching")
	ask := u.terminal("ask", "q", "--yes")
	watch.expect("answer for you", "UNFINISHED")
	testkit.Eventually(t, "the ticker", func() bool {
		finish <- struct{}{}
		return strings.Contains(ask.text(), "ana/slow is writing …")
	})
	close(finish)
	testkit.Must(t, watch.cmd.Process.Signal(syscall.SIGINT))
	if strings.Contains(watch.exits(0)+ask.expect("│ UNFINISHED", "\r\x1b[J", "ana/slow answers").exits(0), "\x1b[2J") {
		t.Error("a model's text acted on the terminal")
	}
}
