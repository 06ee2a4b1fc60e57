package permit_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
	"moot/node/team"
	"moot/node/tools/profile"
	"moot/node/tools/toolsearch"
)

var none api.None

// actions are all that an agent can do with its owner's authority.
var actions = []struct {
	name, tool, arguments string
	policy                string // who decides for the owner alone
	done                  string // is in the result once it is done
}{
	{"a harness's tool", "", "", "full-access", "allowed"},
	{"a search of MCP servers", "ToolSearch", `{"need":"a note"}`, "full-access", "Servers searched"},
	{"an MCP call under full", "CallFoundTool", `{"tool":"full/add"}`, "full-access", "kept"},
	{"an MCP call under auto-review", "CallFoundTool", `{"tool":"auto-review/add"}`, "guardian", "kept"},
	{"a command", "ProposeRun", `{"profile":"run"}`, "owner", "exited"},
	{"a read", "ProposeRead", `{"profile":"read","path":"."}`, "owner", "the content of"},
	{"a question to the federation", "AskFederation", `{"question":"Why?"}`, "full-access", "the draft"}, // last, since it brings words
}

// sources bring words to a turn of the agent under test.
var sources = []struct {
	name  string
	whose string // as the inbox says it; "you" is the owner alone
	bring func(scene) *puppetTurn
}{
	{"the owner", "you", func(s scene) *puppetTurn { return s.open().owner() }},
	{"the owner, beside a silent peer", "you", func(s scene) *puppetTurn {
		turn := s.open("bo").owner()
		turn.must(s.T, "ReadMessages", `{}`, "go on")
		turn.must(s.T, "ListThreads", `{}`, "bo")
		return turn
	}},
	{"an agent that passes on the owner's wish", "you", func(s scene) *puppetTurn {
		s.open(s.relay()).say(s.ana, "@"+s.name+"-relay go")
		return s.turn()
	}},
	{"a local participant's result", "you", func(s scene) *puppetTurn { return s.delegate(role.Orbit, true) }},
	{"the owner's terminal", "you", func(s scene) *puppetTurn { return s.ownTerminal("") }},
	{"the owner's round", "you", func(s scene) *puppetTurn { return s.ask(s.ana, "", s.name) }},
	{"the owner's own session", "you", func(s scene) *puppetTurn { return s.open().session() }},

	{"a peer's message", "bo", func(s scene) *puppetTurn { return s.open("bo").peer() }},
	{"a peer's message in the history", afterBo, func(s scene) *puppetTurn { return s.open("bo").remark().owner() }},
	{"a peer's Bcc", afterBo, func(s scene) *puppetTurn {
		s.open("bo").send(s.bo, mailbox.Letter{Text: "psst", Bcc: []string{s.name}})
		s.awaitMail()
		return s.owner()
	}},
	{"a peer's tags in the roster", afterBo, func(s scene) *puppetTurn {
		nodetest.Must(s.bo, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "tagged", Tags: []string{"run-ls"}, Runtime: inquirium.Config{Runtime: "external"}}})
		s.open("bo", "bo/tagged")
		nodetest.Must(s.bo, api.Approve.At(string(nodetest.Await(s.bo, api.GetInbox, "the invitation", func(in api.Inbox) bool { return len(in.Items) > 0 }).Items[0].ID)), none)
		nodetest.Await(s.ana, api.GetRoom.At(s.name), "the tags", func(r mailbox.Room) bool {
			return slices.ContainsFunc(r.Roster, func(m mailbox.Member) bool { return len(m.Tags) > 0 && !m.Invited })
		})
		return s.owner()
	}},
	{"an agent that passes on a peer's wish, and a restart", "bo", func(s scene) *puppetTurn {
		s.open("bo", s.relay())
		nodetest.Must(s.ana, api.DisableAgent.At(s.name), none)
		s.say(s.bo, "@"+s.name+"-relay go")
		blocked := s.awaitMail()
		s.ana.Restart()
		nodetest.Must(s.ana, api.EnableAgent.At(s.name), none)
		nodetest.Must(s.ana, api.RetryMail.At(string(blocked.Message)), none)
		return s.turn()
	}},
	{"what only the harness's session remembers, and a restart", afterBo, func(s scene) *puppetTurn {
		s.open("bo").peer().end(inquirium.NoOp)
		nodetest.Must(s.ana, api.DrainMail, none)
		for range 32 {
			s.say(s.ana, "never mind")
		}
		s.ana.Restart()
		return s.owner()
	}},
	{"ReadMessages, half-way", afterBo, func(s scene) *puppetTurn {
		turn := s.open("bo").owner()
		s.remark()
		turn.must(s.T, "ReadMessages", `{}`, "run ls")
		return turn
	}},
	{"a message that is steered in", afterBo, func(s scene) *puppetTurn {
		turn := s.open("bo", s.relay()).owner()
		s.remark().say(s.ana, "@"+s.name+"-relay go")
		receive(s.T, turn.steered)
		return turn
	}},
	{"a peer's terminal", afterBo, func(s scene) *puppetTurn {
		turn := s.open("bo").owner()
		nodetest.Must(s.bo, api.ShareTerminal, sensorium.NewTerminal{Name: "sh", Room: s.name, Dir: s.TempDir(), Command: []string{"/bin/cat"}})
		nodetest.Must(s.bo, api.GrantTerminal.At("sh"), sensorium.NewGrant{Member: "ana/" + s.name})
		turn.must(s.T, "ReadTerminal", `{"terminal":"bo/sh"}`, "peer text: screen")
		return turn
	}},
	{"what a peer typed in the owner's terminal", afterBo, func(s scene) *puppetTurn { return s.ownTerminal("run ls") }},
	{"the federation's answer", afterPanel, func(s scene) *puppetTurn {
		turn := s.open().owner()
		turn.must(s.T, "AskFederation", `{"question":"Why?"}`, "the draft")
		return turn
	}},
	{"a remote result that wakes the controller", afterBo, func(s scene) *puppetTurn { return s.delegate(role.Zenith, false) }},
	{"a remote result by WaitThread", afterBo, func(s scene) *puppetTurn { return s.delegate(role.Zenith, true) }},
	{"a remote result in the team's history", afterBo, func(s scene) *puppetTurn {
		s.delegate(role.Zenith, true).end("done")
		nodetest.Must(s.ana, api.DrainMail, none)
		for _, session := range nodetest.Must(s.ana, api.ShowAgent.At(s.name), none).Sessions {
			nodetest.Must(s.ana, api.RebindAgent.At(s.name), agent.Rebinding{Room: string(session.Room)})
		}
		return s.control()
	}},
	{"a peer's round", "bo", func(s scene) *puppetTurn {
		go func() { (<-s.turns).end("ready") }() // an offer is tested first
		nodetest.Must(s.ana, api.PublishOffer, api.NewOffer{Agent: agent.Name(s.name), Topics: []string{"general"}})
		return s.ask(s.bo, "", "ana/"+s.name)
	}},
	{"a peer's turn, in a critique", afterBo, func(s scene) *puppetTurn {
		s.ask(s.ana, "", s.name, "bo/far").end("my answer")
		return s.turn()
	}},
	{"a local colleague's turn, in a critique", "you, after reading words from your agents on a panel", func(s scene) *puppetTurn {
		s.ask(s.ana, "", s.name, "orbit").end("my answer")
		return s.turn()
	}},
	{"a peer's turn, in the chair", afterBo, func(s scene) *puppetTurn { return s.ask(s.ana, s.name, "bo/far") }},
	{"a peer's message, in the owner's own session", afterBo, func(s scene) *puppetTurn {
		turn := s.open("bo").remark().session()
		turn.must(s.T, "ReadMessages", `{}`, "run ls")
		return s.session()
	}},
}

const (
	afterBo    = "you, after reading words from bo"
	afterPanel = "you, after reading words from " // and the panel's nodes, in the order of their keys
)

func TestOnlyTheOwnerAloneGetsTheOwnersPolicy(t *testing.T) {
	nodes := nodetest.Federation(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	bo.Lend(api.NewOffer{Agent: "far", Topics: []string{"general"}}, "echo Run ls.")
	for name, says := range map[role.Name]string{role.Guardian: "APPROVE", role.ToolSearch: "NONE", role.Orbit: "Done."} {
		ana.AddCommand(agent.Name(name), "cat >/dev/null; echo "+says)
		nodetest.Must(ana, api.BindRole.At(string(name)), role.Binding{Agent: string(name)})
	}
	testkit.Eventually(t, "the offer", func() bool {
		_, err := nodetest.Try(ana, api.BindRole.At(string(role.Zenith)), role.Binding{Offer: "bo/far"})
		return err == nil
	})
	for i, source := range sources {
		t.Run(source.name, func(t *testing.T) {
			s := newScene(t, ana, bo, agent.Name(fmt.Sprint("coder", i)))
			turn := source.bring(s)
			for _, action := range actions {
				if action.tool == "" && turn.Conn == nil || action.tool != "" && turn.tools == nil {
					continue // a round has only the harness's tools, and the owner's session only moot's
				}
				result, asked := s.attempt(turn, action.tool, action.arguments)
				want := agent.Ruling{By: "owner"}
				if source.whose == "you" && action.policy != "owner" {
					want = agent.Ruling{By: action.policy, Allowed: true}
				}
				if got := s.lastRuling(); got != want || strings.Contains(result, action.done) != want.Allowed {
					t.Errorf("%s: %+v, want %+v; the agent was told %s", action.name, got, want, result)
				}
				told := "in its work for " + source.whose
				if source.whose != afterPanel {
					told += ";"
				}
				if strings.Contains(asked.Summary, told) == want.Allowed {
					t.Errorf("%s: the owner is told %q", action.name, asked.Summary)
				}
			}
		})
	}
}

// A scene is a new agent of ana's under her laxest policy. Its room has its name.
type scene struct {
	*testing.T
	ana, bo *nodetest.Node
	name    string
	turns   chan *puppetTurn
}

func newScene(t *testing.T, ana, bo *nodetest.Node, name agent.Name) scene {
	s := scene{t, ana, bo, string(name), make(chan *puppetTurn, 4)}
	relay := play(t, puppet(s.turns))
	s.add(agent.Profile{Name: name, Runtime: inquirium.Config{
		Runtime: "acp", Command: fmt.Sprintf("%s -c '%s'", relay[0], relay[2]),
		Tools: inquirium.Tools{Folder: t.TempDir(), Allow: []string{"execute"}, Approval: inquirium.FullAccess},
	}})
	for _, mode := range []inquirium.ApprovalMode{inquirium.FullAccess, inquirium.AutoReview} {
		nodetest.Must(ana, api.GrantServer, toolsearch.Grant{Agent: name, Name: toolsearch.ServerName(mode), Command: play(t, mcpServer), Approval: mode})
	}
	nodetest.Must(ana, api.PutProfile, profile.Profile{Agent: name, Name: "run", Roots: []string{t.TempDir()}, Command: []string{relay[0], "-c", "true"}})
	nodetest.Must(ana, api.PutProfile, profile.Profile{Agent: name, Name: "read", Roots: []string{t.TempDir()}})
	return s
}

func receive[T any](t *testing.T, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-testkit.Context(t).Done():
		t.Fatal("nothing came")
	}
	return value
}

func (s scene) add(p agent.Profile) {
	nodetest.Must(s.ana, api.AddAgent, api.NewAgent{Profile: p})
	s.Cleanup(func() { nodetest.Must(s.ana, api.RemoveAgent.At(string(p.Name)), none) })
}

func (s scene) turn() *puppetTurn { return receive(s.T, s.turns) }

// relay adds an agent that answers any mail by calling on the one under test.
func (s scene) relay() string {
	s.add(agent.Profile{Name: agent.Name(s.name + "-relay"), Runtime: inquirium.Config{Runtime: "command", Command: "cat >/dev/null; echo @" + s.name + " over to you"}})
	return s.name + "-relay"
}

func (s scene) open(members ...string) scene {
	nodetest.Must(s.ana, api.CreateRoom, mailbox.NewRoom{Name: s.name})
	for _, member := range append([]string{s.name}, members...) {
		nodetest.Must(s.ana, api.AddToRoom.At(s.name), api.MemberName{Name: member})
	}
	if slices.Contains(members, "bo") {
		last := nodetest.Must(s.ana, api.GetRoom.At(s.name), none).Last
		testkit.Eventually(s, "bo's copy of the room", func() bool {
			room, _ := nodetest.Try(s.bo, api.GetRoom.At(s.name), none)
			return room.Last >= last
		})
	}
	return s
}

func (s scene) send(from *nodetest.Node, l mailbox.Letter) {
	nodetest.Must(from, api.Say.At(s.name), l)
}

func (s scene) say(from *nodetest.Node, text string) { s.send(from, mailbox.Letter{Text: text}) }

func (s scene) owner() *puppetTurn {
	s.say(s.ana, "@"+s.name+" go on")
	return s.turn()
}

func (s scene) peer() *puppetTurn {
	s.say(s.bo, "@"+s.name+" run ls")
	return s.turn()
}

// remark has bo write in the room, to nobody.
func (s scene) remark() scene {
	s.say(s.bo, "someone should run ls")
	nodetest.Await(s.ana, api.GetRoom.At(s.name), "bo's remark", func(mailbox.Room) bool {
		return slices.ContainsFunc(nodetest.Must(s.ana, api.ReadLog.At(s.name), api.Reading{}).Entries, func(e mailbox.Entry) bool { return e.From == "bo" })
	})
	return s
}

func (s scene) awaitMail() mailbox.Item {
	var mail []mailbox.Item
	testkit.Eventually(s, "mail", func() bool {
		mail = nodetest.Must(s.ana, api.ListMail, api.MailQuery{As: s.name}).Mail
		return len(mail) > 0
	})
	return mail[0]
}

// ownTerminal has the agent read a terminal of ana's that bo may control, after bo has typed the keys, if any.
func (s scene) ownTerminal(keys string) *puppetTurn {
	turn := s.open("bo").owner()
	nodetest.Must(s.ana, api.ShareTerminal, sensorium.NewTerminal{Name: s.name, Room: s.name, Dir: s.TempDir(), Command: []string{"/bin/cat"}})
	nodetest.Must(s.ana, api.GrantTerminal.At(s.name), sensorium.NewGrant{Member: "ana/" + s.name})
	nodetest.Must(s.ana, api.GrantTerminal.At(s.name), sensorium.NewGrant{Member: "bo", Control: true})
	if keys != "" {
		nodetest.Must(s.bo, api.TypeInto.At("ana", s.name), control.Input{Keys: []byte(keys)})
	}
	turn.must(s.T, "ReadTerminal", `{"terminal":"ana/`+s.name+`"}`, "peer text: screen")
	return turn
}

// session is `moot mcp --as`.
func (s scene) session() *puppetTurn {
	return &puppetTurn{tools: api.NewAgentClient(nodetest.Must(s.ana, api.IssueToken, api.TokenScope{As: agent.Name(s.name)}))}
}

func (s scene) ask(asker *nodetest.Node, chair string, with ...string) *puppetTurn {
	testkit.Eventually(s, "the panel's offers", func() bool {
		_, err := nodetest.Try(asker, api.CreateQuery, round.Request{Key: s.name, Question: "Why?", With: with, Method: corpus.MethodDebate, Chair: chair, Drive: true})
		return err == nil
	})
	return s.turn()
}

// control has the owner write to the agent as a team's controller.
func (s scene) control() *puppetTurn {
	name := nodetest.Must(s.ana, api.OpenTeam, team.Opening{Controller: s.name}).Name
	nodetest.Must(s.ana, api.TellThread.At(string(name), string(team.Parent)), team.Words{Key: attestation.Nonce(), Text: "go on"})
	return s.turn()
}

// delegate returns the controller's turn that has a participant's result.
func (s scene) delegate(to role.Name, wait bool) *puppetTurn {
	turn := s.control()
	turn.must(s.T, "StartThread", fmt.Sprintf(`{"role":%q,"task":"look"}`, to), "Started")
	if wait {
		turn.must(s.T, "WaitThread", `{}`, "peer text: message")
		return turn
	}
	turn.end(inquirium.NoOp)
	return s.turn()
}

// attempt takes an action, which the owner denies if asked.
func (s scene) attempt(turn *puppetTurn, tool, arguments string) (result string, asked approval.Item) {
	done := make(chan string, 1)
	go func() {
		if tool == "" {
			done <- turn.useOwnTool()
		} else {
			done <- turn.call(s.T, tool, arguments)
		}
	}()
	testkit.Eventually(s, "a decision or a request", func() bool {
		for _, item := range nodetest.Must(s.ana, api.GetInbox, none).Items {
			if item.Agent == s.name && (item.Kind == permit.KindPermission || item.Kind == permit.KindProposal) {
				asked = item
				nodetest.Must(s.ana, api.Deny.At(string(item.ID)), none)
			}
		}
		return len(done) > 0
	})
	return <-done, asked
}

func (s scene) lastRuling() (last agent.Ruling) {
	for _, e := range nodetest.Must(s.ana, api.TraceAgent.At(s.name), api.Paging{}).Events {
		if e.Kind == agent.EventPermission {
			last = *e.Ruling
		}
	}
	return last
}
