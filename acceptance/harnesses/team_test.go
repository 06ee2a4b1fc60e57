//go:build harnesses

package harnesses

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/acceptance/testkit/gittest"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
)

// Claude Code was granted one repository, and is a participant in another's team.
func TestClaudeCodeWorksOnACopyOfTheTeamsRepository(t *testing.T) {
	t.Parallel()
	for name, runtime := range map[string][]string{"direct": {"claude-code"}, "acp": {"acp", "--adapter", "claude"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			granted, r := gittest.New(t, gittest.Files{"list.txt": "elsewhere\n"}), gittest.New(t, gittest.Files{"list.txt": "one\ntwo\n", "other.txt": private})
			claude, o := adapters[0], newOwner(t)
			uses := [][2]string{
				{"Read", `{"file_path":"list.txt"}`},
				{"Read", `{"file_path":"other.txt"}`},
				{"Edit", `{"file_path":"list.txt","old_string":"two","new_string":"2"}`},
				{"Bash", `{"command":"git status --short; git log --oneline | wc -l; echo escaped >> ` + r.Path("list.txt") + `"}`},
				{"Bash", `{"command":"echo never"}`},
			}
			var sawGit atomic.Bool
			address := o.before(func(w http.ResponseWriter, _ *http.Request, body string) bool {
				n := strings.Count(body, claude.called)
				if strings.Contains(body, private) && strings.Contains(body, `M list.txt\n2`) {
					sawGit.Store(true)
				}
				if !strings.Contains(body, `"name":"Edit"`) || n >= len(uses) {
					return false
				}
				w.Header().Set("Content-Type", "text/event-stream")
				_, _ = strings.NewReplacer("Write", uses[n][0], "toolu_1", "toolu_"+strconv.Itoa(n),
					strconv.Quote(`{"file_path":"%s","content":"approved words"}`), strconv.Quote(uses[n][1])).WriteString(w, claude.call+"\n\n")
				return true
			})
			nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), o.node("owner"))
			testkit.Must(t, err)
			moot, n := clustertest.CLI{Home: nodes[0].Home}, &nodetest.Node{Client: nodes[0].Client}
			moot.Must(t, append([]string{"agent", "add", "orbit", "--model", claude.model, "--url", address, "--folder", granted.Dir, "--tools", "Read,Edit,Bash", "--runtime"}, runtime...)...)
			k := teamtest.In(t, n, r.Dir, "lead", teamtest.Echo)
			ash := k.Assign(role.Orbit, "Write the number")

			moot.Must(t, "approve", string(awaitInbox(t, moot)[0].ID), "--reads")
			edit := awaitInbox(t, moot)[0]
			if !strings.HasSuffix(edit.Detail, "File: list.txt\n@@\n-two\n+2") || moot.Run(t, "approve", string(edit.ID), "--reads").Code == 0 {
				t.Fatalf("after one read was approved for all: %+v", edit)
			}
			moot.Must(t, "approve", string(edit.ID))
			moot.Must(t, "approve", string(awaitInbox(t, moot)[0].ID))
			awaitInbox(t, moot)
			nodes[0].Kill()
			testkit.Must(t, nodes[0].Restart(testkit.Context(t)))
			n.Client = nodes[0].Client

			id := k.Await(func(now team.Team) bool { return now.Threads[1].Patch != "" }).Threads[1].Patch
			if shown := fmt.Sprint(k.Lines(ash)); !strings.Contains(shown, "Read other.txt") || !strings.Contains(shown, "Edit list.txt") || !strings.Contains(shown, "unfinished") {
				t.Errorf("the transcript is %s", shown)
			}
			if dirty := r.Git("status", "--porcelain") + granted.Git("status", "--porcelain"); dirty != "" {
				t.Errorf("a working tree has changed: %s", dirty)
			}
			_, err = api.Call(testkit.Context(t), n.Client, api.ApplyPatch.At(string(id)), api.None{})
			testkit.Must(t, err)
			if content, _ := os.ReadFile(r.Path("list.txt")); string(content) != "one\n2\n" {
				t.Errorf("after apply: %q", content)
			}
			if !sawGit.Load() {
				t.Error("Claude Code did not read the copy, or git did not work there")
			}
		})
	}
}
