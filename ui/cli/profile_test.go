package cli_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/sandbox"
	"moot/node/api"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/sensorium"
	"moot/node/tools/profile"
)

func proposals(t *testing.T, owner user) []approval.Item {
	items := clustertest.Call(t, owner.node, api.GetInbox, api.None{}).Items
	return slices.DeleteFunc(items, func(item approval.Item) bool { return item.Kind != permit.KindProposal })
}

// propose calls a tool, lets the owner act on its inbox item, and returns what the agent is told.
func (b bridge) propose(owner user, tool, arguments string, act func(approval.Item)) string {
	b.t.Helper()
	told := make(chan string, 1)
	go func() {
		result, err := b.CallTool(testkit.Context(b.t), &sdk.CallToolParams{Name: tool, Arguments: jsontext.Value(arguments)})
		if err != nil {
			told <- err.Error()
			return
		}
		told <- result.Content[0].(*sdk.TextContent).Text
	}()
	var items []approval.Item
	testkit.Eventually(b.t, "the proposal", func() bool {
		items = proposals(b.t, owner)
		return len(items) > 0 || len(told) > 0
	})
	if len(items) != 1 {
		b.t.Fatalf("the inbox has %+v, and the agent was told: %s", items, <-told)
	}
	act(items[0])
	b.called[tool] = true
	return <-told
}

// usesProfiles takes the agent helper, which has no profile yet, through the tools that need one.
// It returns a session that was started with profiles.
func usesProfiles(t *testing.T, ana user, before bridge) bridge {
	root, other := t.TempDir(), filepath.Join(t.TempDir(), "note")
	testkit.Must(t, os.WriteFile(filepath.Join(root, "note"), []byte("\xef\xbb\xbfquince jam"), 0o600))
	testkit.Must(t, os.WriteFile(other, []byte("elsewhere"), 0o600))
	made := func(name string) bool { return exists(filepath.Join(root, name)) }
	approve := func(item approval.Item) { ana.must("approve", string(item.ID)) }
	policy := sandbox.Policy{Home: ana.node.Home}
	if err := policy.Check(); err != nil {
		testkit.Missing(t, "a sandbox: "+err.Error())
	}
	isolation := policy.Isolation()

	if _, err := before.CallTool(testkit.Context(t), &sdk.CallToolParams{Name: "ListProfiles"}); err == nil {
		t.Error("an agent without a profile is offered the tools")
	}
	ana.refused(sandbox.ErrFolder.Code, "profile", "read", "helper", "all", "--root", string(ana.node.Home))
	define := []string{"profile", "run", "helper", "make", "--root", root, "--arg", "out", "--", "mkdir", "-v"}
	ana.must(define...)
	ana.must("profile", "run", "helper", "show", "--root", root, "--", "cat", "note", other)
	ana.must("profile", "read", "helper", "source", "--root", root)
	b := connect(t, ana.launch("--as", "helper"))
	b.called = before.called
	b.must("ListProfiles", `{}`, "make: ProposeRun", "source: ProposeRead")
	for _, arguments := range []string{`{"profile":"make","args":["-p"]}`, `{"profile":"make","args":["out/../../x"]}`, `{"profile":"make","root":"/"}`, `{"profile":"source"}`} {
		b.refused("ProposeRun", arguments, profile.ErrOutside.Code)
	}
	b.refused("ProposeRead", `{"profile":"source","path":"../note"}`, sandbox.ErrTraversal.Code)

	contains(t, b.propose(ana, "ProposeRun", `{"profile":"make","args":["out; $HOME"]}`, func(item approval.Item) {
		contains(t, item.Detail, `mkdir" "-v" "out; $HOME"`, "Caused by: the session that you run", isolation.Explain())
		if made("out; $HOME") {
			t.Error("it ran before it was approved")
		}
		approve(item)
		approve(item) // a second mkdir would fail
	}), `""" `, "exited with status 0", isolation.Explain())
	const another = `{"profile":"make","args":["out"]}`
	contains(t, b.propose(ana, "ProposeRun", another, func(item approval.Item) { ana.must("deny", string(item.ID)) }), string(profile.ErrDenied.Code))
	contains(t, b.propose(ana, "ProposeRun", another, func(item approval.Item) {
		ana.must(append(define, "-p")...)
		ana.refused(approval.ErrUnknown.Code, "approve", string(item.ID))
	}), string(profile.ErrDenied.Code))
	b.refused("ProposeRun", `{"profile":"make","args":["out"],"seconds":1}`, profile.ErrUndecided.Code)
	if waiting := proposals(t, ana); !made("out; $HOME") || made("out") || len(waiting) > 0 {
		t.Errorf("only what was approved should have run, and nothing wait: %+v", waiting)
	}
	contains(t, b.propose(ana, "ProposeRead", `{"profile":"source","path":"note"}`, approve), `""" `, "\nquince jam\n")
	contains(t, ana.must("agent", "trace", "helper", "--json").Stdout, `"by":"owner"`, `"allowed":false`, `"allowed":true`, `"cause":"grant-withdrawn"`, "sha256:")

	const unseen = ": No such file"
	contains(t, b.propose(ana, "ProposeRun", `{"profile":"show"}`, approve), "quince jam", other+unseen)
	clustertest.Call(t, ana.node, api.ShareTerminal, sensorium.NewTerminal{
		Name: "walled", Isolate: true, Dir: root, Command: []string{"sh", "-c", `: </dev/tty && cat "$0" >seen 2>&1`, other},
	})
	testkit.Eventually(t, "the isolated terminal's refusal", func() bool {
		seen, _ := os.ReadFile(filepath.Join(root, "seen"))
		return bytes.Contains(seen, []byte(unseen))
	})
	ana.must("profile", "run", "helper", "show", "--root", root, "--unconfined", "--", "cat", other)
	contains(t, b.propose(ana, "ProposeRun", `{"profile":"show"}`, approve), "elsewhere", sandbox.None.Explain())
	ana.must("profile", "remove", "helper", "show")
	b.refused("ProposeRun", `{"profile":"show"}`, profile.ErrUnknown.Code)
	return b
}
