//go:build harnesses

package harnesses

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/inquirium/provider/providertest"
)

// A correspondent is the model behind a LingTai agent. Shown a mail, it replies
// with the agent's email tool: the answer to KETTLE is "the kettle is on".
type correspondent struct {
	inbox    string
	mu       sync.Mutex
	answered map[string]bool
	seen     strings.Builder
}

func (c *correspondent) serve(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.seen.Write(body)
	message, finish := `{"role":"assistant","content":"a line for the diary"}`, "stop"
	// The folder only says which ids to look for: the model must have been shown both id and words.
	mails, _ := os.ReadDir(c.inbox)
	for _, mail := range mails {
		id := mail.Name()
		if r.URL.Path != "/v1/chat/completions" || c.answered[id] || !strings.Contains(string(body), id) {
			continue
		}
		text := "hello"
		if strings.Contains(string(body), "KETTLE") {
			text = "the kettle is on"
		}
		arguments, _ := json.Marshal(fmt.Sprintf(
			`{"action":"reply","input":{"email_id":[%q],"message":%q,"subject":null,"cc":null,"bcc":null},"reasoning":"asked"}`, id, text))
		message = fmt.Sprintf(`{"role":"assistant","content":null,"tool_calls":[{"id":"call-%s","type":"function","function":{"name":"email","arguments":%s}}]}`, id, arguments)
		c.answered[id], finish = true, "tool_calls"
		break
	}
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprintf(w, `{"id":"c","object":"chat.completion","model":"mock","choices":[{"index":0,"finish_reason":%q,"message":%s}],`+
		`"usage":{"prompt_tokens":10,"completion_tokens":5,"total_tokens":15}}`, finish, message)
}

func (c *correspondent) saw(words string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return strings.Contains(c.seen.String(), words)
}

func TestALingTaiAgentAnswersInARoom(t *testing.T) {
	t.Parallel()
	venv, home := pythonEnv(t), t.TempDir()
	folder := filepath.Join(home, ".lingtai", "sage")
	model := &correspondent{inbox: filepath.Join(folder, "mailbox", "inbox"), answered: map[string]bool{}}
	url := providertest.Serve(t, model.serve)
	testkit.Must(t, os.MkdirAll(folder, 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "init.json"), fmt.Appendf(nil,
		`{"venv_path":%q,"covenant":"Be brief.","pad":"","manifest":{"agent_name":"sage",
		"llm":{"provider":"custom","model":"mock","api_key":"none","base_url":%q}}}`, venv, url+"/v1"), 0o600))

	nodes := clustertest.Nodes(t, "ana", "bo")
	testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
	ana, bo := clustertest.CLI{Home: nodes[0].Home}, clustertest.CLI{Home: nodes[1].Home}
	refused := func(want string, args ...string) {
		t.Helper()
		if result := ana.Run(t, args...); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Fatalf("%v: %+v", args, result)
		}
	}
	add := []string{"agent", "add", "sage", "--runtime", "lingtai", "--folder", folder}
	refused("has never run", add...)

	log, err := os.Create(filepath.Join(home, "log"))
	testkit.Must(t, err)
	agent := exec.Command(filepath.Join(venv, "bin", "lingtai-agent"), "run", folder)
	// Its nudges look for new releases. The mock is no proxy, so whatever else is meant for another host ends there.
	agent.Env = []string{"HOME=" + home, "PATH=/usr/bin:/bin", "LINGTAI_NUDGE_ENABLED=off", "HTTPS_PROXY=" + url, "HTTP_PROXY=" + url, "NO_PROXY=127.0.0.1"}
	agent.Stdout, agent.Stderr = log, log
	testkit.Must(t, agent.Start())
	stop := sync.OnceFunc(func() {
		_ = agent.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = agent.Wait()
	})
	t.Cleanup(func() {
		stop()
		if output, _ := os.ReadFile(log.Name()); log.Close() != nil || t.Failed() {
			t.Logf("lingtai-agent said:\n%s", output)
		}
	})
	testkit.Eventually(t, "the agent runs", func() bool {
		_, err := os.Stat(filepath.Join(folder, ".agent.heartbeat"))
		return err == nil
	})
	ana.Must(t, add...)
	ana.Must(t, "agent", "test", "sage")

	bo.Must(t, "room", "create", "desk")
	bo.Must(t, "room", "add", "desk", "ana/sage")
	invitation := awaitInbox(t, ana)[0]
	if !strings.Contains(invitation.Summary, "one memory") {
		t.Errorf("the owner is asked only this: %s", invitation.Summary)
	}
	ana.Must(t, "approve", string(invitation.ID))
	testkit.Eventually(t, "the agent is in the room", func() bool {
		return !strings.Contains(bo.Must(t, "room", "show", "desk", "--json").Stdout, `"invited"`)
	})
	requireDelivered(t, bo, say(t, bo, "@sage KETTLE?"))
	testkit.Eventually(t, "the reply", func() bool { return len(messages(t, bo)) == 2 })
	if reply := messages(t, bo)[1]; reply.Text != "the kettle is on" || !model.saw("It is not from your owner") {
		t.Errorf("the reply is %+v", reply)
	}

	stop()
	refused("lingtai-agent run", "agent", "test", "sage")
	unheard := say(t, bo, "@sage still there?")
	testkit.Eventually(t, "the sender is told", func() bool {
		return strings.Contains(bo.Must(t, "mail", "receipts", string(unheard)).Stdout, "the agent is not running")
	})
	if mails, _ := os.ReadDir(model.inbox); len(mails) != 2 {
		t.Errorf("the inbox holds %v, and should hold the test and one message", mails)
	}
}
