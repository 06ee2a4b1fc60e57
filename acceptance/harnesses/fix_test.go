//go:build harnesses

package harnesses

import (
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/corpus"
	"moot/node/round"
)

func TestALentClaudeCodeFixesAGoModule(t *testing.T) {
	t.Parallel()
	r := gittest.New(t, gittest.Files{
		"go.mod": "module health\n\ngo 1.22\n",
		"health.go": `package health

import "net/http"

// ` + private + `
func Serve(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusTeapot) }
`,
		"health_test.go": `package health

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestServe(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(Serve))
	defer server.Close()
	if got, err := http.Get(server.URL); err != nil || got.StatusCode != http.StatusOK {
		t.Fatal("answered", got.Status, err)
	}
}
`})
	claude, o := adapters[0], newOwner(t)
	uses := [][2]string{
		{"ReadFile", `{"path":"health.go"}`},
		{"EditFile", `{"path":"health.go","old":"StatusTeapot","new":"StatusOK"}`},
		{"RunTests", `{}`},
	}
	address := o.before(func(w http.ResponseWriter, _ *http.Request, body string) bool {
		n := strings.Count(body, claude.called)
		if !strings.Contains(body, `"name":"mcp__moot__RunTests"`) || n >= len(uses) {
			return false
		}
		w.Header().Set("Content-Type", "text/event-stream")
		_, _ = strings.NewReplacer("Write", "mcp__moot__"+uses[n][0], "toolu_1", "toolu_"+strconv.Itoa(n),
			strconv.Quote(`{"file_path":"%s","content":"approved words"}`), strconv.Quote(uses[n][1])).WriteString(w, claude.call+"\n\n")
		return true
	})
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), cluster.Spec{Name: "asker", Host: "127.0.0.1"}, o.node("owner"))
	testkit.Must(t, err)
	testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
	asker, lender := clustertest.CLI{Home: nodes[0].Home, Dir: r.Dir}, clustertest.CLI{Home: nodes[1].Home}
	lender.Must(t, "agent", "add", "coder", "--runtime", "claude-code", "--model", claude.model, "--url", address)
	lender.Must(t, "offer", "publish", "--agent", "coder")

	// The first run compiles the standard library, which can take longer than the kit waits. Without optimisations that is half the work.
	asker.Patience = 10 * testkit.Patience
	got := clustertest.JSON[round.FixView](t, asker.Must(t, "fix", "The health check fails", "--test", "CGO_ENABLED=0 go test -vet=off -gcflags='all=-N -l -dwarf=false' ./...",
		"--with", "owner/coder", "--bid-window", testkit.Patience.String(), "--timeout", "30m", "--json"))
	if got.Chosen == "" || got.Baseline.Result != corpus.TestsFailed || !strings.Contains(got.Baseline.Output, "answered 418") {
		t.Fatalf("%+v, after %+v", got, got.Baseline)
	}
	if told := strings.Join(o.model.Requests(), ""); !strings.Contains(told, private) || !strings.Contains(told, "Tests: passed") {
		t.Error("Claude Code did not read the file, or did not see its tests pass")
	}
	if kept := holding(t, private, string(lender.Home), o.home); kept != nil || r.Git("status", "--porcelain") != "" {
		t.Errorf("the working tree has changed, or the repository is in %q", kept)
	}
	asker.Must(t, "patch", "apply", string(got.Chosen))
	if content, _ := os.ReadFile(r.Path("health.go")); !strings.Contains(string(content), "StatusOK") {
		t.Errorf("after apply: %s", content)
	}
}
