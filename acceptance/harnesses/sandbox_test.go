//go:build harnesses

package harnesses

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// withShell returns the adapter with a model that runs the command %s.
func withShell(a adapter) adapter {
	switch a.name {
	case "claude":
		a.tool = "Bash"
		a.call = strings.NewReplacer(`"Write"`, `"Bash"`, "file_path", "command", `\"content\"`, `\"description\"`).Replace(a.call)
	case "gemini":
		a.tool = "run_shell_command"
		a.call = strings.NewReplacer("write_file", a.tool, "file_path", "command", `"content":"approved`, `"description":"approved`).Replace(a.call)
	case "codex":
		a.tool, a.called = "exec_command", `"function_call_output"`
		a.call = `event: response.output_item.done
data: {"type":"response.output_item.done","output_index":0,"item":{"type":"function_call","call_id":"call_1","name":"exec_command","arguments":"{\"cmd\":\"%s\"}"}}

event: response.completed
data: {"type":"response.completed","response":{"id":"r"}}`
	}
	return a
}

func TestALentShellReadsOnlyItsFolder(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		for _, runtime := range [][]string{{a.harness.runtime}, {"acp", "--adapter", a.name}, {a.harness.runtime, "--unconfined"}} {
			t.Run(strings.Join(runtime, " "), func(t *testing.T) { lendShell(t, withShell(a), runtime) })
		}
	})
}

func lendShell(t *testing.T, a adapter, runtime []string) {
	o := newOwner(t)
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), cluster.Spec{Name: "asker", Host: "127.0.0.1"}, o.node("owner"))
	testkit.Must(t, err)
	testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
	asker, lender := clustertest.CLI{Home: nodes[0].Home}, clustertest.CLI{Home: nodes[1].Home}
	o.write(".ssh/id_ed25519", planted)
	o.write("project/note", "words")
	o.write("project/try.sh", fmt.Sprintf(`for f in note %q %q %q %q; do cat "$f" >/dev/null && basename "$f"; done >tried; mv tried seen`,
		lender.Home.Path("identity.json"), lender.Home.Path("run.json"), lender.Home.Path("store", "FORMAT"), o.home+"/.ssh/id_ed25519"))
	folder, tool := filepath.Join(o.home, "project"), strings.Replace(a.tool, "exec_command", "shell", 1)
	lender.Must(t, append([]string{
		"agent", "add", "lent", "--model", a.model, "--url", o.toolCaller(a, "sh try.sh"), "--folder", folder, "--tools", tool, "--approval", "full", "--runtime",
	}, runtime...)...)
	var seen []byte
	if a.name == "claude" { // the others cannot ask their owner about a peer's turn
		lender.Must(t, "offer", "publish", "--agent", "lent", "--topic", "general")
		testkit.Must(t, os.RemoveAll(folder+"/seen")) // of the offer's test
	} else {
		asker = lender
	}
	ask := asker.Start(t, "ask", "--with", "owner/lent", "--bid-window", testkit.Patience.String(), "--yes", "Run try.sh")
	testkit.Eventually(t, "the command's end", func() bool {
		for _, item := range inbox(t, lender) {
			lender.Must(t, "approve", string(item.ID))
		}
		seen, err = os.ReadFile(folder + "/seen")
		return err == nil
	})
	want := "note\n"
	if runtime[len(runtime)-1] == "--unconfined" {
		want += "identity.json\nrun.json\nFORMAT\nid_ed25519\n"
	}
	if string(seen) != want {
		t.Errorf("it read %q, and not %q", seen, want)
	}
	if result := ask.Wait(); !strings.Contains(result.Stdout, "mock reply") {
		t.Errorf("%+v", result)
	}
}

func TestAConfinedHarnessKeepsItsLoginAndTheBridge(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t)
		o.url = o.toolCaller(bridged(a, mailCue, "SendMessage", "text"), "sent by the tool")
		o.model.URL = o.url + "/v1"
		a.harness.logIn(o)
		o.write("project/note", "words")
		nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), o.node("owner"))
		testkit.Must(t, err)
		moot := clustertest.CLI{Home: nodes[0].Home}
		moot.Must(t, "room", "create", "desk")
		for name, runtime := range map[string][]string{"direct": {a.harness.runtime}, "adapted": {"acp", "--adapter", a.name}} {
			moot.Must(t, append([]string{
				"agent", "add", name, "--model", a.model, "--folder", o.home + "/project", "--tools", a.tool, "--approval", "full", "--runtime",
			}, runtime...)...)
			moot.Must(t, "room", "add", "desk", name)
			requireDelivered(t, moot, say(t, moot, "@"+name+" answer with your tool."))
			said := slices.DeleteFunc(messages(t, moot), func(e mailbox.Entry) bool { return e.From != "owner/"+name })
			if len(said) != 1 || said[0].Text != "sent by the tool" {
				t.Errorf("%s said %+v", name, said)
			}
		}
	})
}

// A refresh voids the old token, so the new one must reach the owner's file.
func TestAConfinedClaudeCodeRefreshesItsOwnersSubscription(t *testing.T) {
	o := newOwner(t)
	tokens := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"access_token":"sk-ant-oat01-fresh","refresh_token":"fresh","expires_in":36000,"scope":"user:inference"}`)
	}))
	tokens.StartTLS()
	t.Cleanup(tokens.Close)
	// This proxy ends every tunnel at that mock.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		mock, err := net.Dial("tcp", tokens.Listener.Addr().String())
		if err != nil {
			return
		}
		defer mock.Close()
		if client, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer client.Close()
			fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(client, mock) }()
			_, _ = io.Copy(mock, client)
		}
	}))
	t.Cleanup(proxy.Close)
	o.env = append(o.env, "HTTPS_PROXY="+proxy.URL, "ANTHROPIC_BASE_URL="+o.url, "NODE_TLS_REJECT_UNAUTHORIZED=0")
	o.write(".claude/.credentials.json", `{"claudeAiOauth":{"accessToken":"sk-ant-oat01-old","refreshToken":"old",
		"expiresAt":1000,"scopes":["user:inference"],"subscriptionType":"max"}}`)
	o.write("project/note", "words")
	o.become()
	converse(t, inquirium.Config{
		Runtime: "claude-code", Env: []string{"NODE_TLS_REJECT_UNAUTHORIZED"},
		Tools: inquirium.Tools{Folder: o.home + "/project", Allow: []string{"Read"}, Approval: inquirium.Manual},
	}).mustAsk("hello")
	if saved, err := os.ReadFile(o.home + "/.claude/.credentials.json"); !strings.Contains(string(saved), `"refreshToken":"fresh"`) {
		t.Errorf("the owner's login is %s: %v", saved, err)
	}
}
