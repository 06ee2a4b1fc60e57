package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium/provider/providertest"
	"moot/node/inquirium/typesafe/typesafetest"
)

func TestJevIsConnectedAsAClassifier(t *testing.T) {
	t.Parallel()
	u, jev := members(t, "ana")[0], typesafetest.Serve(t, "A number")
	plays := func(flags ...string) string {
		t.Helper()
		return fmt.Sprint(get[struct {
			Found []struct {
				Roles []string `json:"roles"`
			} `json:"found"`
		}](u.piping(typesafetest.Key), "found.agent", append([]string{"connect", "typesafe", "--url", jev.URL}, flags...)...).Found[0].Roles)
	}
	u.piping("wrong").refused("test-failed", "connect", "typesafe", "--url", jev.URL)
	contains(t, plays(), "[guardian-classifier toolsearch-classifier]")
	contains(t, plays("--name", "second"), "[]")
	u.must("guardian", "--no-classifier")
	contains(t, plays(), "[toolsearch-classifier]")

	contains(t, u.must("agent", "chair").Stdout, "is chair.")
	u.refused("classifier-only", "agent", "chair", "typesafe")
	u.refused("classifier-only", "offer", "publish", "--agent", "typesafe")
	u.refused("no-providers", "ask", "q")
	contains(t, u.refused("bad-profile", "agent", "add", "writer", "--runtime", "typesafe", "--url", jev.URL).Next, "--classifier")
}

func TestALingTaiAgentIsReachedOnlyByName(t *testing.T) {
	t.Parallel()
	u, folder := members(t, "ana")[0], t.TempDir()
	add := func(name string, flags ...string) []string {
		return append([]string{"agent", "add", name, "--runtime", "lingtai", "--folder", folder}, flags...)
	}
	contains(t, u.refused("bad-runtime-config", add("sage")...).Message, "no LingTai agent")
	testkit.Must(t, os.WriteFile(filepath.Join(folder, ".agent.json"), []byte(`{"agent_id":"one","admin":{}}`), 0o600))
	contains(t, u.refused("bad-runtime-config", add("sage", "--approval", "manual")...).Message, "--approval")
	u.must(add("sage")...)
	u.must(add("sage")...)
	contains(t, u.refused("no-providers", "ask", "q").Next, "--with sage")
	contains(t, u.refused("test-failed", "offer", "publish", "--agent", "sage").Message, "not running", "lingtai-agent run")

	u.must("agent", "add", "plain", "--runtime", "command", "--command", "echo fine")
	contains(t, u.refused("agent-exists", add("plain", "--replace")...).Message, "must not inherit")
	for with, want := range map[string]int{"--yes": 1, "--with=ana": 1, "--with=plain,ana/Sage": 2} {
		if panel := get[struct {
			Panel []struct{} `json:"panel"`
		}](u, "panel", "ask", "q", "--yes", with).Panel; len(panel) != want {
			t.Errorf("ask %s seats %d", with, len(panel))
		}
	}
	for _, role := range []string{"guardian", "toolsearch", "orbit"} {
		contains(t, u.refused("no-model", "role", "bind", role, "sage").Message, "lends no model")
	}
	u.must("room", "create", "desk")
	contains(t, u.must("room", "add", "desk", "sage").Stderr, "one memory")
}

func TestAgentTestSaysThatOllamasModelTakesNoTools(t *testing.T) {
	u := members(t, "ana")[0]
	for _, capability := range []string{"completion", "tools"} {
		url := providertest.Serve(t, func(w http.ResponseWriter, _ *http.Request) { // one body serves every route
			fmt.Fprintf(w, `{"capabilities":[%q],"message":{"content":"hello"},"done":true,"done_reason":"stop"}`, capability)
		})
		u.must("agent", "add", capability, "--runtime", "ollama", "--model", "m", "--url", url)
		if said := u.must("agent", "test", capability).Stdout; strings.Contains(said, "takes no tools") == (capability == "tools") {
			t.Errorf("with the capability %s: %s", capability, said)
		}
	}
}
