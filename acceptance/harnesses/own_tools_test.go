//go:build harnesses

package harnesses

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/gateway"
)

// withColleague gives the owner a node, with moot on the PATH, and returns that of bo, who is a member too.
func (o *owner) withColleague() (own, bo clustertest.CLI) {
	nodes := clustertest.Nodes(o.t, "ana", "bo")
	testkit.Must(o.t, nodes[0].Admit(testkit.Context(o.t), nodes[1]))
	o.env = append(o.env, "MOOT_HOME="+string(nodes[0].Home), "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1")
	testkit.Must(o.t, os.Symlink(clustertest.Binary(o.t), filepath.Join(o.spies, "moot")))
	return clustertest.CLI{Home: nodes[0].Home}, clustertest.CLI{Home: nodes[1].Home}
}

func (o *owner) read(name string) string {
	content, _ := os.ReadFile(filepath.Join(o.home, name)) // the test says what is missing
	return string(content)
}

// Codex's settings are taken from the page that documents them.
func TestAHarnessWorksOnALentModel(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile(filepath.Join(testkit.Root(), "docs", "guides", "borrow-a-model.md"))
	testkit.Must(t, err)
	settings := regexp.MustCompile("(?s)```toml\n(.*?)```").FindStringSubmatch(string(page))[1]
	claude, codex := adapters[0], adapters[1]
	codex.tool, codex.called = "exec_command", `"function_call_output"`
	codex.call = regexp.MustCompile(`\{"type":"custom_tool_call".*?"\}`).ReplaceAllLiteralString(codex.call,
		`{"type":"function_call","id":"fc_1","call_id":"call_1","name":"exec_command","arguments":"{\"cmd\":\"echo approved words >%s\"}"}`)
	for line, a := range map[string]adapter{
		"claude -p --model bo/gpu --allowedTools Write":            claude,
		"codex exec --skip-git-repo-check -s danger-full-access -": codex,
	} {
		t.Run(a.name, func(t *testing.T) {
			t.Parallel()
			o := newOwner(t)
			own, bo := o.withColleague()
			a.cue = "Write the note."
			bo.Must(t, "agent", "add", "gpu", "--runtime", "openai", "--model", "large", "--url", o.toolCaller(a, filepath.Join(o.home, "note.txt")))
			bo.Must(t, "offer", "publish", "--agent", "gpu", "--raw")
			g := clustertest.JSON[gateway.Status](t, own.Must(t, "gateway", "--json"))
			o.env = append(o.env, "ANTHROPIC_BASE_URL="+strings.TrimSuffix(g.URL, "/v1"), "ANTHROPIC_AUTH_TOKEN="+g.Key, "OPENAI_API_KEY="+g.Key)
			o.write(".codex/config.toml", "check_for_update_on_startup = false\nanalytics.enabled = false\notel.metrics_exporter = \"none\"\n"+
				"features = { plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }\n"+
				regexp.MustCompile(`http://127\S+/v1`).ReplaceAllString(settings, g.URL))

			o.shell(line+" >said", a.cue)
			reported := slices.ContainsFunc(o.model.Requests(), func(r string) bool { return strings.Contains(r, a.called) && strings.Contains(r, `"model":"large"`) })
			if !strings.Contains(o.read("note.txt"), "approved words") || !strings.Contains(o.read("said"), "mock reply") || !reported {
				t.Errorf("the note is %q, and it said %q; the model was told of it: %v", o.read("note.txt"), o.read("said"), reported)
			}
		})
	}
}

func TestClaudeCodeHasItsWorkingTreeReviewed(t *testing.T) {
	t.Parallel()
	o := newOwner(t)
	own, bo := o.withColleague()
	bo.Must(t, "agent", "add", "critic", "--runtime", "command", "--command",
		`echo '{"findings":[{"file":"calc.py","line":1,"quote":"return a / b","severity":"high","title":"Division by zero","body":"b may be 0."}]}'`)
	bo.Must(t, "offer", "publish", "--agent", "critic")
	project := gittest.New(t, gittest.Files{"calc.py": "return b and a / b\n"})
	project.Write(gittest.Files{"calc.py": "return a / b\n"})
	const cue = "Have the panel review my work."
	o.env = append(o.env, "ANTHROPIC_API_KEY=dummy", "ENABLE_TOOL_SEARCH=false", "ANTHROPIC_BASE_URL="+o.toolCaller(bridged(adapters[0], cue, "Review", "focus"), "arithmetic"))
	in := "env -C " + project.Dir + " "
	o.shell(in+"moot mcp config claude-code --install", "")
	told := func(words string) {
		t.Helper()
		o.shell(in+"claude -p --allowedTools mcp__moot", cue)
		if requests := o.model.Requests(); !slices.ContainsFunc(requests, func(r string) bool { return strings.Contains(r, words) }) {
			t.Fatalf("the model was not told %q:\n%s", words, requests)
		}
	}
	told("No file has left yet")
	own.Must(t, "approve", string(awaitInbox(t, own)[0].ID))
	told("Division by zero")
}

func TestGeminiGetsTheBridgeOnce(t *testing.T) {
	t.Parallel()
	o := newOwner(t)
	clis[2].logIn(o)
	o.withColleague()
	o.shell("moot mcp config gemini --install", "")
	o.shell("sh -c 'moot mcp config gemini --install --json | grep mcp-name-taken'", "")
	o.shell("sh -c 'gemini mcp list 2>&1 | grep \"moot: .* Connected\"'", "")
}

func TestAcpxHoldsAConversationWithTheTeam(t *testing.T) {
	t.Parallel()
	o := newOwner(t)
	own, _ := o.withColleague()
	own.Must(t, "agent", "add", "lead", "--runtime", "openai", "--model", "large", "--url", o.model.URL)
	const acpx = "acpx --agent 'moot acp' --ttl 1 "
	o.shell(acpx+"sessions new", "")
	o.shell(acpx+"prompt 'Remember the kettle.' >first", "")
	o.shell(acpx+"prompt 'What was it?' >second", "")
	o.shell(acpx+"sessions close", "")
	prompts := o.model.Prompts()
	if len(prompts) != 2 || !strings.Contains(prompts[1], "Remember the kettle.") || strings.Count(o.read("first"), "mock reply 1") != 1 || !strings.Contains(o.read("second"), "mock reply 2") {
		t.Errorf("acpx showed\n%s\n%s\nand the model read %q", o.read("first"), o.read("second"), prompts)
	}
}
