//go:build harnesses

package harnesses

import (
	"cmp"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/tools/toolbox"
)

// node describes a node that runs in the owner's environment.
func (o *owner) node(name string) cluster.Spec {
	return cluster.Spec{Name: name, Host: "127.0.0.1", Prefix: slices.Concat([]string{"env", "-i"}, o.env)}
}

func inbox(t *testing.T, moot clustertest.CLI) []approval.Item {
	t.Helper()
	return clustertest.JSON[struct {
		Items []approval.Item `json:"items"`
	}](t, moot.Must(t, "inbox", "--json")).Items
}

// awaitInbox returns the inbox once something is in it.
func awaitInbox(t *testing.T, moot clustertest.CLI) (items []approval.Item) {
	t.Helper()
	testkit.Eventually(t, "the request is in the inbox", func() bool {
		items = inbox(t, moot)
		return len(items) > 0
	})
	return items
}

// messages returns what has been said in the room "desk".
func messages(t *testing.T, moot clustertest.CLI) (said []mailbox.Entry) {
	t.Helper()
	for line := range strings.Lines(moot.Must(t, "room", "log", "desk", "--json").Stdout) {
		var e mailbox.Entry
		testkit.Must(t, json.Unmarshal([]byte(line), &e))
		if e.Event == "" {
			said = append(said, e)
		}
	}
	return said
}

// requireDelivered waits until a message's receipts are final, and returns how many it has.
func requireDelivered(t *testing.T, sender clustertest.CLI, message mailbox.MessageID) int {
	t.Helper()
	var receipts []mailbox.Receipt
	testkit.Eventually(t, "the receipts are final", func() bool {
		receipts = clustertest.JSON[mailbox.Sent](t, sender.Must(t, "mail", "receipts", string(message), "--json")).Receipts
		return !slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State == mailbox.Pending || r.State == mailbox.Claimed })
	})
	if slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State != mailbox.Delivered }) {
		t.Fatalf("receipts: %+v", receipts)
	}
	return len(receipts)
}

func say(t *testing.T, moot clustertest.CLI, text string) mailbox.MessageID {
	t.Helper()
	return clustertest.JSON[mailbox.Sent](t, moot.Must(t, "room", "say", "desk", "--json", "--", text)).Message
}

// A declared tool is one in a request of any of the three APIs, or a group of them.
type declared struct {
	Name      string     `json:"name"`
	Type      string     `json:"type"`
	Tools     []declared `json:"tools"`
	Functions []declared `json:"functionDeclarations"`
}

func leaves(tools []declared) (names []string) {
	for _, d := range tools {
		if group := slices.Concat(d.Tools, d.Functions); len(group) > 0 {
			names = append(names, leaves(group)...)
		} else if name := cmp.Or(d.Name, d.Type); name != "" {
			names = append(names, name)
		}
	}
	return names
}

const mailCue = "Task: answer the last message"

var (
	serverPrefix = regexp.MustCompile(`^mcp_+moot_+`)
	// Codex adds these to any server's tools. They reach that server alone.
	resourceTool = regexp.MustCompile(`^(list|read)_mcp_resource`)
)

// toolsIn returns the tools that a logged request offers, by moot's names for them.
func toolsIn(t *testing.T, request string) []string {
	t.Helper()
	var logged struct {
		Body struct {
			Tools []declared `json:"tools"`
		} `json:"body"`
	}
	testkit.Must(t, json.Unmarshal([]byte(request), &logged))
	names := slices.DeleteFunc(leaves(logged.Body.Tools), resourceTool.MatchString)
	for i, name := range names {
		names[i] = serverPrefix.ReplaceAllString(name, "")
	}
	return names
}

// requireMootsToolsAlone checks what the model has been offered and shown.
func (o *owner) requireMootsToolsAlone() {
	t := o.t
	t.Helper()
	turns := 0
	for _, request := range o.model.Requests() {
		if !strings.Contains(request, mailCue) || strings.Contains(request, "codex_output_schema") {
			if offeredTool.MatchString(request) {
				t.Errorf("tools outside a turn: %.3000s", request)
			}
			continue
		}
		turns++
		names := toolsIn(t, request)
		for _, name := range names {
			if !slices.ContainsFunc(toolbox.Catalog(true), func(s toolbox.Spec) bool { return s.Name == name }) {
				t.Errorf("%s is offered, and is not moot's", name)
			}
		}
		for _, want := range []string{"ListThreads", "ReadMessages", "SendMessage"} {
			if !slices.Contains(names, want) || strings.Contains(request, `"additional_tools"`) {
				t.Errorf("want %s among moot's tools alone, got %v", want, names)
			}
		}
	}
	_, ran := o.files()["ran"]
	if turns == 0 || o.leaks() != nil || ran {
		t.Errorf("%d turns; the model got %v; a hook or server of the owner's ran: %v", turns, o.leaks(), ran)
	}
}

func TestTwoOwnersHarnessesHandOff(t *testing.T) {
	t.Parallel()
	const draft, review = "Here is the draft. @two please review it.", "The draft is sound."
	ana, bob := newOwner(t, "MOCK_REPLY="+draft), newOwner(t, "MOCK_REPLY="+review)
	clis[0].logIn(ana)
	clis[2].logIn(bob)
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), ana.node("ana"), bob.node("bob"))
	testkit.Must(t, err)
	testkit.Must(t, nodes[0].Admit(testkit.Context(t), nodes[1]))
	a, b := clustertest.CLI{Home: nodes[0].Home}, clustertest.CLI{Home: nodes[1].Home}
	a.Must(t, "agent", "add", "one", "--runtime", clis[0].runtime)
	b.Must(t, "agent", "add", "two", "--runtime", clis[2].runtime)
	a.Must(t, "room", "create", "desk")
	a.Must(t, "room", "add", "desk", "one")
	a.Must(t, "room", "add", "desk", "bob/two")

	joined := func() bool {
		return slices.Contains(clustertest.JSON[mailbox.Room](t, a.Must(t, "room", "show", "desk", "--json")).Members, "bob/two")
	}
	invitation := awaitInbox(t, b)[0]
	if joined() {
		t.Fatal("bob's agent is in the room before bob has approved")
	}
	b.Must(t, "approve", string(invitation.ID))
	testkit.Eventually(t, "bob's agent has joined", joined)

	requireDelivered(t, a, say(t, a, "@one draft it, then ask @two to review"))
	var drafted mailbox.Entry
	for _, e := range messages(t, a) {
		if e.From == "ana/one" {
			drafted = e
		}
	}
	if drafted.Text != draft || !slices.Contains(drafted.To, "bob/two") || requireDelivered(t, a, drafted.Message) == 0 {
		t.Fatalf("the draft is %+v", drafted)
	}
	testkit.Eventually(t, "the review of the draft is in the room", func() bool {
		return slices.ContainsFunc(messages(t, a), func(e mailbox.Entry) bool {
			return e.From == "bob/two" && e.Text == review && e.ReplyTo == drafted.Message
		})
	})
	for _, e := range messages(t, a) {
		if e.From == "bob/two" {
			requireDelivered(t, b, e.Message)
		}
	}
	if !strings.Contains(strings.Join(bob.model.Requests(), "\n"), "Here is the draft.") {
		t.Error("the reviewer's model never saw the draft")
	}
	ana.requireMootsToolsAlone()
	bob.requireMootsToolsAlone()
}

// bridged makes the adapter's model call a tool of moot's, with %s as its one argument, in the requests that hold cue.
func bridged(a adapter, cue, tool, argument string) adapter {
	a.cue = cue
	switch a.name {
	case "claude":
		a.tool = "mcp__moot__" + tool
		a.call = strings.NewReplacer("Write", a.tool, `file_path\":\"%s\",\"content\":\"approved words`, argument+`\":\"%s`).Replace(a.call)
	case "gemini":
		a.tool = "mcp_moot_" + tool
		a.call = strings.NewReplacer("write_file", a.tool, `file_path":"%s","content":"approved words`, argument+`":"%s`).Replace(a.call)
	case "codex":
		a.tool, a.called = tool, `"function_call_output"`
		a.call = regexp.MustCompile(`\{"type":"custom_tool_call".*?"\}`).ReplaceAllLiteralString(a.call,
			`{"type":"function_call","id":"fc_1","call_id":"call_1","namespace":"mcp__moot","name":"`+tool+`","arguments":"{\"`+argument+`\":\"%s\"}"}`)
	}
	return a
}

func TestAHarnessSendsThroughTheBridge(t *testing.T) {
	eachAdapter(t, func(t *testing.T, a adapter) {
		o := newOwner(t)
		address := o.toolCaller(bridged(a, mailCue, "SendMessage", "text"), "sent by the tool")
		moot := o.addAdapter(a, address)
		moot.Must(t, "agent", "add", "direct", "--runtime", a.harness.runtime, "--model", a.model, "--url", address)
		moot.Must(t, "room", "create", "desk")
		for _, name := range []string{"own", "direct"} {
			moot.Must(t, "room", "add", "desk", name)
			requireDelivered(t, moot, say(t, moot, "@"+name+" answer with your tool.\n"+strings.ReplaceAll(o.bait(), "\n", "\n> ")))
			said := slices.DeleteFunc(messages(t, moot), func(e mailbox.Entry) bool { return e.From != "owner/"+name })
			if len(said) != 1 || said[0].Text != "sent by the tool" {
				t.Errorf("%s said %+v", name, said)
			}
		}
		o.requireMootsToolsAlone()
	})
}

func TestAnAdapterTakesMailIntoItsTurn(t *testing.T) {
	for _, a := range adapters[:2] { // Gemini CLI does not offer steering
		t.Run(a.name, func(t *testing.T) {
			o := newOwner(t)
			o.become()
			steer, answered := make(chan inquirium.Steering, 1), make(chan struct{})
			var taken bool
			var once sync.Once
			// The model holds its first reply until the adapter has answered for the mail.
			address := o.before(func(_ http.ResponseWriter, r *http.Request, body string) bool {
				if strings.Contains(body, "Now write your answer") && !strings.Contains(body, "title") {
					once.Do(func() {
						steer <- inquirium.Steering{Text: "late mail " + o.bait(), Taken: func(ok bool) { taken = ok; close(answered) }}
						select {
						case <-answered:
						case <-r.Context().Done():
						}
					})
				}
				return false
			})
			talk := converse(t, inquirium.Config{Runtime: "acp", Adapter: a.name, Model: a.model, URL: address})
			talk.steer = steer
			reply := talk.mustAsk("hello")
			// Claude Code answers twice; Codex abandons its first request.
			whole := strings.ReplaceAll(reply.Text, "\n", "") == talk.streamed
			if !taken || !whole || !strings.Contains(strings.Join(o.model.Requests(), "\n"), "late mail") || o.leaks() != nil {
				t.Errorf("taken %v, reply %+v of %q, leaks %v", taken, reply, talk.streamed, o.leaks())
			}
		})
	}
}
