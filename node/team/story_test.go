package team_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/team"
	"moot/node/tools/toolbox"
)

func TestDelegation(t *testing.T) {
	play(t, map[string]story{
		"two participants exchange findings, and the controller reports": exchange,
		"a result that nobody waits for wakes the controller once":       waking,
		"a failure reaches the controller":                               failure,
		"the hop limit ends a loop, and loses no result":                 loop,
		"a turn and a team start only so many":                           bounds,
		"an external controller has the same tools":                      external,
		"the controller hears the owner while it waits":                  ownerCutsIn,
	})
}

func exchange(t *testing.T, k *teamtest.Kit) {
	// With one slot, the waiting controller would starve participants that shared it.
	nodetest.Must(k.Node, api.AddAgent, api.NewAgent{Replace: true, Profile: agent.Profile{Name: k.Controller, Runtime: k.Runtime, Budget: agent.Budget{Concurrent: 1}}})
	nodetest.Must(k.Node, api.DefineRole, role.Definition{Name: "tester", Description: "Writes tests."})
	both := make(chan struct{})
	k.Play(func(c *turn) string {
		switch {
		case c.Handle == team.Parent:
			has(t, c.Tools["StartThread"], "- self: ", "- tester: Writes tests.")
			lacks(t, c.Tools["StartThread"], "guardian", "reviewer", "zenith")
			has(t, start(c, "look at the parser"), "Started ash")
			has(t, c.Call("StartThread", `{"role":"tester","task":"look at the lexer"}`), "Started birch")
			close(both)
			got := c.Call("WaitThread", `{}`)
			has(t, got, "ash is done", "birch is done", "ash confirms birch's finding", "birch confirms ash's finding", "None of them")
			has(t, c.Call("WaitThread", `{}`), "Nothing new")
			return "both agree"
		case c.Peer == team.Parent:
			c.Await(both)
			other := map[team.Handle]team.Handle{"ash": "birch", "birch": "ash"}[c.Handle]
			has(t, send(c, other, string(c.Handle)+"'s finding"), string(other)+": pending")
			return string(c.Handle) + " is done"
		}
		return fmt.Sprint(c.Handle, " confirms ", c.Message)
	})
	k.Tell(team.Parent, "find the bug")
	threads := k.Settle().Threads
	turns(t, k, team.Parent, 1)
	has(t, turns(t, k, "birch", 2)[1], "Writes tests.", "look at the lexer", "birch is done")
	lines := k.Lines(team.Parent)
	reads(t, slices.Delete(lines, 3, 7), "input sent: find the bug", "outgoing ash: look at the parser", "outgoing birch: look at the lexer", "reply: both agree")
	if th := threads[2]; th.Role != "tester" || th.State != team.Done || th.Binding.Model != "scripted" || th.Context.Used == 0 {
		t.Errorf("birch is %+v", th)
	}

	for _, a := range nodetest.Must(k.Node, api.ListAgents, api.None{}).Agents {
		lacks(t, string(a.Profile.Name), "-of-")
	}
	if _, err := nodetest.Try(k.Node, api.PublishOffer, api.NewOffer{Agent: agent.Name(threads[1].Agent)}); err == nil {
		t.Error("a participant was offered")
	}
	nodetest.Refused(k.Node, api.OpenTeam, team.Opening{Controller: threads[1].Agent}, team.ErrNoController)
	if spent := nodetest.Must(k.Node, api.ShowAgent.At(string(k.Controller)), api.None{}).Spent; spent.Calls != 5 {
		t.Errorf("the controller's budget paid for %d calls, want 5", spent.Calls)
	}
}

func waking(t *testing.T, k *teamtest.Kit) {
	gate := make(chan struct{})
	k.Play(func(c *turn) string {
		switch {
		case c.Handle != team.Parent:
			c.Await(gate)
			send(c, team.Parent, "42")
			return "42"
		case c.Peer == "":
			start(c, "count")
			return "started"
		}
		has(t, c.Call("WaitThread", `{}`), "Nothing new")
		return fmt.Sprint(c.Peer, " says ", c.Message)
	})
	k.Tell(team.Parent, "how many?")
	k.Await(func(now team.Team) bool { return now.Threads[0].State == team.Done })
	close(gate)
	k.Settle()
	has(t, turns(t, k, team.Parent, 2)[1], "how many?", "count", "started")
	reads(t, k.Lines(team.Parent), "input sent: how many?", "outgoing ash: count", "reply: started", "incoming ash: 42", "reply: ash says 42")
}

func failure(t *testing.T, k *teamtest.Kit) {
	k.Play(func(c *turn) string {
		if c.Handle != team.Parent {
			c.Fail()
		}
		has(t, c.Call("StartThread", `{"role":"reviewer","task":"x"}`), "system-role")
		has(t, c.Call("WaitThread", `{"handles":["nobody"]}`), "unknown-thread")
		start(c, "try")
		has(t, c.Call("WaitThread", `{"handles":["ash"]}`), "There is no result")
		return "it failed"
	})
	k.Tell(team.Parent, "go")
	if th := k.Settle().Threads[1]; th.State != team.Failed || th.Reason == "" {
		t.Errorf("ash is %+v", th)
	}
	k.Play(teamtest.Echo)
	k.Tell("ash", "again")
	if th := k.Settle().Threads[1]; th.State != team.Done || th.Reason != "" {
		t.Errorf("after a follow-up, ash is %+v", th)
	}
	turns(t, k, team.Parent, 1)
}

func loop(t *testing.T, k *teamtest.Kit) {
	nodetest.Must(k.Node, api.ConfigureRoom.At(string(k.Team)), mailbox.Settings{Hops: new(3)})
	k.Play(func(c *turn) string {
		switch {
		case c.Handle != team.Parent:
			return "result"
		case c.Peer == "":
			start(c, "once")
		default:
			send(c, "ash", "once more")
		}
		return inquirium.NoOp
	})
	k.Tell(team.Parent, "go")
	k.Settle()
	turns(t, k, "ash", 3)
	turns(t, k, team.Parent, 4)
	lines := k.Lines(team.Parent)
	reads(t, lines[len(lines)-1:], "notice: Mail to ash went unanswered: past the room's hop limit of 3.")
}

func bounds(t *testing.T, k *teamtest.Kit) {
	gate := make(chan struct{})
	k.Play(func(c *turn) string {
		if c.Handle != team.Parent {
			c.Await(gate)
			return inquirium.NoOp
		}
		for range toolbox.MaxStarts {
			has(t, start(c, "work"), "Started")
		}
		has(t, start(c, "work"), "turn-limit")
		return "started"
	})
	nodetest.Must(k.Node, api.DefineRole, role.Definition{Name: "yew", Description: "Takes a handle's name."})
	k.Tell(team.Parent, "go")
	k.Await(func(now team.Team) bool { return now.Threads[0].State == team.Done })
	nodetest.Refused(k.Node, api.StartThread.At(string(k.Team)), team.Assignment{Role: role.Self, Words: team.Words{Key: "k", Text: "x"}}, team.ErrBusy)
	close(gate)
	k.Settle()
	k.Tell("ash", "stay")
	for range team.MaxParticipants - toolbox.MaxStarts + 1 {
		k.Settle()
		if k.Assign(role.Self, "work") == "yew" {
			t.Error("a handle is a role's name")
		}
	}
	now := k.Settle().Threads
	if len(now) != 1+team.MaxParticipants || now[1].Handle != "ash" || now[2].Handle != "cedar" {
		t.Errorf("the team is %+v", now)
	}
	nodetest.Refused(k.Node, api.TellThread.At(string(k.Team), "birch"), team.Words{Key: "late", Text: "x"}, team.ErrRetired)
	nodetest.Refused(k.Node, api.ShowAgent.At("birch-of-"+string(k.Controller)), api.None{}, agent.ErrUnknown)
	reads(t, k.Lines("birch"), "incoming parent: work", "notice: Retired, to make room for newer participants.")
}

// toolsOf returns a way to call an agent's tools as the MCP bridge does.
func toolsOf(t *testing.T, k *teamtest.Kit, name agent.Name) func(tool, arguments string) string {
	pass := nodetest.Must(k.Node, api.IssueToken, api.TokenScope{As: name})
	return func(tool, arguments string) string {
		var call api.ToolCall
		testkit.Must(t, json.Unmarshal([]byte(`{"arguments":`+arguments+`}`), &call))
		out, err := api.Call(testkit.Context(t), api.NewAgentClient(pass), api.CallTool.At(tool), call)
		if err != nil {
			return "Error: " + err.Error()
		}
		return out.Text
	}
}

func external(t *testing.T, k *teamtest.Kit) {
	nodetest.Must(k.Node, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "mine", Runtime: inquirium.Config{Runtime: "external"}}})
	nodetest.Must(k.Node, api.BindRole.At("orbit"), role.Binding{Agent: string(k.Controller)})
	call := toolsOf(t, k, "mine")
	has(t, call("StartThread", `{"role":"orbit","task":"one"}`), "not-controller")
	k.Team = nodetest.Must(k.Node, api.OpenTeam, team.Opening{Controller: "mine"}).Name
	has(t, call("StartThread", `{"role":"orbit","task":"one"}`), "Started ash")
	has(t, call("WaitThread", `{}`), "from ash", "echo: one")
	has(t, call("SendMessage", `{"text":"@ash two"}`), "ash: pending")
	has(t, call("WaitForMessages", `{}`), `from "ash"`, "echo: @ash two")
	has(t, call("WaitThread", `{}`), "Nothing new")
	k.Tell(team.Parent, "and?")
	has(t, call("WaitForMessages", `{}`), "and?")
	call("SendMessage", `{"to":["ana"],"text":"all done"}`)
	reads(t, k.Lines(team.Parent)[4:], "input sent: and?", "reply: all done")

	// A result that could not be handed over is still there to read.
	gate := make(chan struct{})
	k.Play(func(c *turn) string {
		c.Await(gate)
		return "late result"
	})
	has(t, call("SendMessage", `{"to":["ana/ash-of-mine"],"text":"three"}`), "ash: pending")
	nodetest.Must(k.Node, api.DisableAgent.At("mine"), api.None{})
	close(gate)
	k.Settle()
	nodetest.Must(k.Node, api.EnableAgent.At("mine"), api.None{})
	has(t, call("ReadThread", `{"handle":"ash"}`), "echo: one", "late result")
}

func ownerCutsIn(t *testing.T, k *teamtest.Kit) {
	gate := make(chan struct{})
	k.Play(func(c *turn) string {
		switch {
		case c.Handle != team.Parent:
			c.Say("working")
			c.Await(gate)
		case c.Message == "go":
			start(c, "work")
			has(t, c.Call("WaitThread", `{"seconds":600}`), "Still at work: [ash]", "Your owner has written")
		case c.Peer == "":
			close(gate)
		}
		return "."
	})
	k.Tell(team.Parent, "go")
	k.Saying("ash", "working")
	k.Tell(team.Parent, "hurry")
	k.Settle()
	turns(t, k, team.Parent, 3)
}
