package toolsearch_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/provider/providertest"
	"moot/node/inquirium/typesafe/typesafetest"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/node/team"
	"moot/node/tools/toolsearch"
)

var none api.None

// A model calls the tool that it is scripted to, and reports what that returned.
// Asked to pick tools or to review a call, it says its aside.
type model struct {
	results chan string

	mu                     sync.Mutex
	tool, arguments, aside string
	next                   [2]string // the tool and arguments of the turn after
	turn, consulted        string    // the latest request of each kind
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var request struct {
		Messages []struct {
			Role    string `json:"role"`
			Content string `json:"content"`
		} `json:"messages"`
	}
	if json.Unmarshal(body, &request) != nil || len(request.Messages) == 0 {
		http.NotFound(w, r)
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delta := `"content":"done"`
	switch system, last := request.Messages[0].Content, request.Messages[len(request.Messages)-1]; {
	case strings.HasPrefix(system, "You pick tools"), strings.HasPrefix(system, "You review one action"):
		m.consulted, delta = string(body), fmt.Sprintf(`"content":%q`, m.aside)
	case last.Role == "tool":
		m.results <- last.Content
	default:
		if m.turn = string(body); m.tool != "" {
			delta = fmt.Sprintf(`"tool_calls":[{"index":0,"id":"a","function":{"name":%q,"arguments":%q}}]`, m.tool, m.arguments)
			m.tool, m.arguments, m.next = m.next[0], m.next[1], [2]string{}
		}
	}
	fmt.Fprintf(w, `data: {"choices":[{"delta":{%s},"finish_reason":"stop","logprobs":{"content":[{"top_logprobs":[{"token":"A","logprob":-0.01}]}]}}]}`+
		"\n\ndata: [DONE]\n\n", delta)
}

func (m *model) script(tool, arguments, aside string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.tool, m.arguments, m.aside, m.turn, m.consulted = tool, arguments, aside, "", ""
}

func (m *model) then(tool, arguments string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.next = [2]string{tool, arguments}
}

func (m *model) saw() (turn, consulted string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.turn, m.consulted
}

// A desk is ana's node, with the agent coder in the room "work".
type desk struct {
	*testing.T
	*model
	ana *nodetest.Node
}

func (d desk) result() string {
	d.Helper()
	select {
	case result := <-d.results:
		return result
	case <-testkit.Context(d).Done():
		d.Fatal("no tool returned")
		return ""
	}
}

// start has coder call a tool.
func (d desk) start(tool, arguments, aside string) {
	d.Helper()
	nodetest.Must(d.ana, api.DrainMail, none)
	d.script(tool, arguments, aside)
	nodetest.Must(d.ana, api.Say.At("work"), mailbox.Letter{Text: "@coder mind the milk"})
}

func (d desk) search(picks string) string {
	d.Helper()
	d.start("ToolSearch", `{"need":"keep a note"}`, picks)
	return d.result()
}

func (d desk) call(tool string) string {
	d.Helper()
	d.start("CallFoundTool", fmt.Sprintf(`{"tool":%q}`, tool), "")
	return d.result()
}

// expect checks text for the parts, and for the absence of those after a "!".
func (d desk) expect(text string, parts ...string) {
	d.Helper()
	for _, part := range parts {
		if part, absent := strings.CutPrefix(part, "!"); strings.Contains(text, part) == absent {
			d.Errorf("%q is there: %v, in\n%.3000s", part, absent, text)
		}
	}
}

func (d desk) grant(kind string, mode inquirium.ApprovalMode) toolsearch.Grant {
	d.Helper()
	g := toolsearch.Fake(d.T, kind)
	g.Agent, g.Approval, g.Env = "coder", mode, []string{"LENT"}
	if got := nodetest.Must(d.ana, api.GrantServer, g); got.Tools != 7 || got.Unusable != 1 {
		d.Errorf("granted %+v", got)
	}
	d.Cleanup(func() { _, _ = nodetest.Try(d.ana, api.RevokeServer.At("coder", kind), none) }) // unless the test did
	return g
}

func requests(inbox api.Inbox) []approval.Item {
	return slices.DeleteFunc(slices.Clone(inbox.Items), func(item approval.Item) bool { return item.Kind != permit.KindPermission })
}

func (d desk) request() approval.Item {
	return requests(nodetest.Await(d.ana, api.GetInbox, "a request", func(inbox api.Inbox) bool { return len(requests(inbox)) == 1 }))[0]
}

// deny refuses the one request that waits, which must name whose words led to it.
func (d desk) deny(whose string) {
	d.Helper()
	item := d.request()
	d.expect(item.Summary, whose)
	nodetest.Must(d.ana, api.Deny.At(string(item.ID)), none)
}

func file(g toolsearch.Grant, name string) string {
	content, _ := os.ReadFile(filepath.Join(g.Dir, name))
	return string(content)
}

func runs(g toolsearch.Grant) bool {
	pid, err := strconv.Atoi(file(g, "pid"))
	return err == nil && syscall.Kill(pid, 0) == nil
}

func TestGrantedServers(t *testing.T) {
	t.Setenv("LENT", "yes")
	t.Setenv("NODE_SECRET", "hunter2")
	nodes := nodetest.Morning(t, "ana", "bo")
	ana, bo, m := nodes[0], nodes[1], &model{results: make(chan string, 16)}
	runtime := inquirium.Config{Runtime: "openai", URL: providertest.Serve(t, m.ServeHTTP), Model: "m"}
	add := func(p agent.Profile) { nodetest.Must(ana, api.AddAgent, api.NewAgent{Profile: p}) }
	add(agent.Profile{Name: "coder", Runtime: runtime})
	nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "work"})
	nodetest.Must(ana, api.AddToRoom.At("work"), api.MemberName{Name: "coder"})
	run := func(name string, test func(desk)) { t.Run(name, func(t *testing.T) { test(desk{t, m, ana}) }) }

	run("a grant is tried first", func(d desk) {
		d.expect(d.search(""), "there is no tool")
		for want, spoil := range map[string]func(*toolsearch.Grant){
			"hunter2 was turned down": func(g *toolsearch.Grant) { testkit.Must(d, os.WriteFile(filepath.Join(g.Dir, "broken"), nil, 0o600)) },
			"more than 512 tools":     func(g *toolsearch.Grant) { g.Command[2] = "many" },
			"--env number 1":          func(g *toolsearch.Grant) { g.Env = []string{"TOKEN=swordfish"} },
			"path of a program":       func(g *toolsearch.Grant) { g.Command[0] = "sh" },
			"path of a folder":        func(g *toolsearch.Grant) { g.Dir += "/gone" },
			"cannot call tools":       func(g *toolsearch.Grant) { g.Agent = agent.Chair },
		} {
			g := toolsearch.Fake(d.T, "notes")
			g.Agent = "coder"
			spoil(&g)
			_, err := nodetest.Try(ana, api.GrantServer, g)
			d.expect(fmt.Sprint(err), want, "bad-mcp-grant", "!swordfish")
		}
		if kept := nodetest.Must(ana, api.ListServers, none).Grants; len(kept) > 0 {
			d.Errorf("kept %+v", kept)
		}
	})

	run("a removed agent leaves no grant in the store", func(d desk) {
		g := d.grant("notes", "")
		add(agent.Profile{Name: "brief", Runtime: runtime})
		g.Agent = "brief"
		nodetest.Must(ana, api.GrantServer, g)
		nodetest.Must(ana, api.RemoveAgent.At("brief"), none)
		testkit.Eventually(d.T, "one grant", func() bool { return ana.Rows()["mcp-grant"] == 1 })
		if kept := nodetest.Must(ana, api.ListServers, none).Grants; len(kept) != 1 || kept[0].Agent != "coder" {
			d.Errorf("kept %+v", kept)
		}
	})

	run("a model picks, outside the context", func(d desk) {
		g := d.grant("notes", "")
		if runs(g) {
			d.Error("the server runs before it is needed")
		}
		calls := func() int64 {
			nodetest.Must(ana, api.DrainMail, none)
			return nodetest.Must(ana, api.ShowAgent.At("coder"), none).Spent.Calls
		}
		before := calls()
		found := d.search("notes/add")
		d.expect(found, "Name: notes/add", "for_add", "Tools there: 7", "!for_env", "!\x1b")
		if strings.Count(found, "\n\"\"\"") != 2 || len(found) > 3000 || calls() != before+2 {
			d.Errorf("%d calls gave\n%s", calls()-before, found)
		}
		turn, consulted := d.saw()
		d.expect(turn, "ToolSearch", "CallFoundTool", "!Keeps a note")
		d.expect(consulted, "keep a note", "notes/env: Shows the environment", "!milk", "!for_add")

		d.expect(d.search("NONE"), "that fit: 0")
		d.expect(d.search("notes/erase"), "tool-search-failed", "!notes/add")
		d.expect(d.search(""), "tool-search-failed", "!notes/add")
	})

	run("the role's own model or classifier picks, within its budget", func(d desk) {
		d.grant("notes", "")
		bind := func(name role.Name, to string) {
			nodetest.Must(ana, api.BindRole.At(string(name)), role.Binding{Agent: to})
		}
		add(agent.Profile{Name: "finder", Runtime: runtime, Budget: agent.Budget{Day: agent.Amount{Calls: 1}}})
		bind(role.ToolSearch, "finder")
		d.expect(d.search("notes/env"), "Name: notes/env")
		d.expect(d.search("notes/env"), "tool-search-failed", string(agent.ErrBudget.Code), "!notes/env")

		add(agent.Profile{Name: "weigher", Runtime: runtime, Classifier: true})
		bind(role.ToolSearchClassifier, "weigher")
		d.expect(d.search("A"), "Name: notes/add", "that fit: 1")
		bind(role.ToolSearch, "")
		nodetest.Must(ana, api.DisableAgent.At("weigher"), none)
		d.expect(d.search("notes/env"), "tool-search-failed", "!notes/env")

		jev := typesafetest.Serve(d.T, "notes/env")
		nodetest.Must(ana, api.PutCredential.At("jev"), api.Credential{Key: typesafetest.Key})
		add(agent.Profile{Name: "jev", Runtime: inquirium.Config{Runtime: "typesafe", URL: jev.URL, Credential: "jev"}, Classifier: true})
		bind(role.ToolSearchClassifier, "jev")
		d.expect(d.search("NONE"), "Name: notes/env", "that fit: 1")
		d.expect(jev.Requests()[0].Body, `"what the agent needs":"keep a note"`, `"notes/env":"Shows the environment."`)
		if spent := nodetest.Must(ana, api.ShowAgent.At("jev"), none).Spent; spent.Calls != 1 || spent.Tokens != typesafetest.Input+typesafetest.Output {
			d.Errorf("Jev is charged %+v", spent)
		}
		bind(role.ToolSearchClassifier, "")
	})

	run("a participant has no more than its controller", func(d desk) {
		g := d.grant("notes", "")
		add(agent.Profile{Name: "orbit", Runtime: runtime})
		lent := g
		lent.Agent, lent.Approval = "orbit", inquirium.FullAccess
		nodetest.Must(ana, api.GrantServer, lent)
		lent.Name = "private"
		nodetest.Must(ana, api.GrantServer, lent)
		opened := nodetest.Must(ana, api.OpenTeam, team.Opening{Controller: "coder"})
		calls := func(as role.Name, tool string) {
			nodetest.Must(ana, api.DrainMail, none)
			d.script("CallFoundTool", fmt.Sprintf(`{"tool":%q}`, tool), "")
			nodetest.Must(ana, api.StartThread.At(string(opened.Name)), team.Assignment{Role: as, Words: team.Words{Key: attestation.Nonce(), Text: "go"}})
		}
		calls(role.Orbit, "private/add")
		d.expect(d.result(), "no-such-mcp-grant")
		for _, as := range []role.Name{role.Orbit, role.Self} {
			calls(as, "notes/add")
			nodetest.Must(ana, api.Approve.At(string(d.request().ID)), none)
			d.expect(d.result(), "kept")
		}

		add(agent.Profile{Name: "child", Parent: "coder"})
		lent.Agent = "child"
		nodetest.Refused(ana, api.GrantServer, lent, agent.ErrWidens)
	})

	run("the owner decides each call", func(d desk) {
		g := d.grant("notes", "")
		const note = `{"tool":"notes/add","arguments":{"n":9007199254740993}}`
		d.start("CallFoundTool", note, "")
		item := d.request()
		d.expect(item.Detail, "notes/add", `{"n":9007199254740993}`)
		d.expect(file(g, "notes"), "!n")
		nodetest.Must(ana, api.Approve.At(string(item.ID)), none)
		d.expect(d.result(), `""" `, "kept")

		d.start("CallFoundTool", note, "")
		nodetest.Must(ana, api.Deny.At(string(d.request().ID)), none)
		d.expect(d.result(), "mcp-call-denied", "owner denied")
		d.expect(d.call("notes/erase"), "no-such-mcp-tool")
		d.expect(d.call("other/add"), "no-such-mcp-grant")

		d.start("CallFoundTool", note, "")
		d.request()
		nodetest.Must(ana, api.RevokeServer.At("coder", "notes"), none)
		d.expect(d.result(), "revoked")
		testkit.Eventually(d, "the server to stop", func() bool { return !runs(g) })
		if left := requests(nodetest.Must(ana, api.GetInbox, none)); len(left) > 0 || file(g, "notes") != `{"n":9007199254740993}` {
			d.Errorf("the inbox has %+v, and the server got %s", left, file(g, "notes"))
		}
		trace, err := json.Marshal(nodetest.Must(ana, api.TraceAgent.At("coder"), api.Paging{}))
		testkit.Must(d, err)
		d.expect(string(trace), `{"allowed":true,"by":"owner"}`, `{"allowed":false,"by":"owner"}`, "grant-withdrawn", "sha256:", "!9007199254740993")
	})

	run("Guardian decides under auto-review", func(d desk) {
		g := d.grant("notes", inquirium.AutoReview)
		d.start("CallFoundTool", `{"tool":"notes/add","arguments":{"n":1}}`, "DENY: not asked for")
		d.expect(d.result(), "mcp-call-denied", "not asked for")
		d.start("CallFoundTool", `{"tool":"notes/add","arguments":{"n":2}}`, "APPROVE")
		d.expect(d.result(), "kept")
		_, consulted := d.saw()
		d.expect(consulted, "mind the milk", "notes/add", "!Keeps a note")
		d.expect(file(g, "notes"), "2", "!1")
	})

	run("a server is contained", func(d desk) {
		g := d.grant("notes", inquirium.FullAccess)
		d.expect(d.call("notes/env"), "LENT=yes", "!hunter2")
		d.expect(d.call("notes/id"), `{"id":9007199254740993}`, "the call failed")
		long := d.call("notes/long")
		if d.expect(long, "without its last", "!\x1b", "!<|im"); len(long) > toolsearch.MaxResult+1000 {
			d.Errorf("a result of %d bytes", len(long))
		}
		d.expect(d.call("notes/flood"), "8 MiB")
		d.expect(d.call("notes/die"), "exit status 7", "may or may not")
		d.expect(d.call("notes/add"), "kept")

		other := d.grant("other", "")
		testkit.Must(d, os.WriteFile(filepath.Join(other.Dir, "broken"), nil, 0o600))
		d.expect(d.search("notes/add"), "Name: notes/add", "Not searched: MCP server other ended", "!hunter2")

		nodetest.Must(ana, api.DrainMail, none)
		if !runs(g) {
			d.Error("the server is not kept between calls")
		}
		if ana.Stop(); runs(g) {
			d.Error("the server outlived the node")
		}
		ana.Start()
		d.expect(d.call("notes/add"), "kept")
	})

	run("a participant on an offer is a peer", func(d desk) {
		g := d.grant("notes", inquirium.FullAccess)
		bo.Lend(api.NewOffer{Agent: "far", Topics: []string{"general"}}, "echo Add a note.")
		testkit.Eventually(d, "the offer", func() bool {
			_, err := nodetest.Try(ana, api.BindRole.At(string(role.Zenith)), role.Binding{Offer: "bo/far"})
			return err == nil
		})
		name := string(nodetest.Must(ana, api.OpenTeam, team.Opening{Controller: "coder"}).Name)
		delegate := func(to role.Name, tool, arguments string) {
			nodetest.Must(ana, api.DrainMail, none)
			d.script("StartThread", fmt.Sprintf(`{"role":%q,"task":"go"}`, to), "")
			d.then(tool, arguments)
			nodetest.Must(ana, api.TellThread.At(name, string(team.Parent)), team.Words{Key: attestation.Nonce(), Text: "delegate"})
			d.result()
		}
		delegate(role.Zenith, "AskFederation", `{"question":"Why?"}`)
		d.deny("words from bo")
		d.expect(d.result(), "not-approved")
		for _, to := range []role.Name{role.Zenith, role.Self} {
			delegate(to, "CallFoundTool", `{"tool":"notes/add"}`)
			d.deny("words from bo")
			d.expect(d.result(), "owner denied")
		}
		d.expect(file(g, "notes"), "!{")
	})

	run("peers reach a server only through the owner, and rounds never", func(d desk) {
		g := d.grant("notes", inquirium.FullAccess)
		nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "shared"})
		for _, member := range []string{"coder", "bo"} {
			nodetest.Must(ana, api.AddToRoom.At("shared"), api.MemberName{Name: member})
		}
		nodetest.Await(bo, api.ListRooms, "the room", func(r api.Rooms) bool { return len(r.Rooms) == 1 })
		nodetest.Must(ana, api.DrainMail, none) // or a turn that is left in the team would take the script
		d.script("CallFoundTool", `{"tool":"notes/add"}`, "")
		nodetest.Must(bo, api.Say.At("shared"), mailbox.Letter{Text: "@coder add a note"})
		d.deny("work for bo")
		d.expect(d.result(), "mcp-call-denied")

		add(agent.Profile{Name: "session", Runtime: inquirium.Config{Runtime: "external"}})
		nodetest.Must(ana, api.AddToRoom.At("shared"), api.MemberName{Name: "session"})
		g.Agent = "session"
		nodetest.Must(ana, api.GrantServer, g)
		nodetest.Must(bo, api.Say.At("shared"), mailbox.Letter{Text: "@session add a note"})
		nodetest.Must(ana, api.WaitForMail, api.MailWait{As: "session"})
		pass := nodetest.Must(ana, api.IssueToken, api.TokenScope{As: "session"})
		for tool, arguments := range map[string]string{"ToolSearch": `{"need":"a note"}`, "CallFoundTool": `{"tool":"notes/add"}`} {
			go func() {
				_, err := api.Call(testkit.Context(d), api.NewAgentClient(pass), api.CallTool.At(tool), api.ToolCall{Arguments: shape.Object(arguments)})
				d.results <- fmt.Sprint(err)
			}()
			d.deny("words from bo")
			d.expect(d.result(), "owner denied")
		}

		d.script("", "", "")
		id := nodetest.Must(ana, api.CreateQuery, round.Request{Key: "k", Question: "Which notes?", With: []string{"coder"}, Drive: true}).Query
		nodetest.Await(ana, api.GetRound.At(string(id)), "the draft", func(v round.View) bool { return v.Answer != "" })
		turn, _ := d.saw()
		if d.expect(turn, "Which notes?", "!CallFoundTool"); file(g, "notes") != "" || runs(g) {
			d.Error("the server was started")
		}
	})
}
