// Package teamtest runs a node with a team whose model a test plays:
//
//	k := teamtest.Start(t, func(turn *teamtest.Turn) string {
//		if turn.Handle != team.Parent {
//			return "done: " + turn.Message
//		}
//		turn.Call("StartThread", `{"role":"self","task":"count"}`)
//		return turn.Call("WaitThread", `{}`)
//	})
//	k.Tell(team.Parent, "go")
//	k.Settle()
//
// Participants in the role self, and the reviewer, run on the same script. The
// first handles are ash, birch and cedar.
package teamtest

import (
	"fmt"
	"net/http/httptest"
	"slices"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/team"
)

// A Kit is one team of a node, and the model behind it.
type Kit struct {
	Node       *nodetest.Node
	Team       team.Name
	Controller agent.Name
	// Runtime is the controller's, for further agents on the same script.
	Runtime inquirium.Config

	t testing.TB
	m *model
}

// Echo is a script that answers each message with "echo: " and the message.
func Echo(turn *Turn) string { return "echo: " + turn.Message }

// Start runs a new node, ana, with a team whose controller is lead.
func Start(t testing.TB, script Script) *Kit {
	t.Helper()
	return On(t, nodetest.New(t, "ana", "").Start(), "lead", script)
}

// On adds a controller and its team to a node, which several tests may share.
// A controller that is there keeps its team, and moves to the script.
func On(t testing.TB, n *nodetest.Node, controller agent.Name, script Script) *Kit {
	t.Helper()
	return In(t, n, "", controller, script)
}

// In is On for the team of a directory's repository.
func In(t testing.TB, n *nodetest.Node, dir string, controller agent.Name, script Script) *Kit {
	t.Helper()
	m := &model{closed: make(chan struct{}), script: script, expected: map[string]chan exchange{}, prompts: map[team.Handle][]string{}}
	server := httptest.NewServer(m)
	t.Cleanup(func() {
		close(m.closed)
		server.Close()
		m.turns.Wait()
	})
	k := &Kit{Node: n, Controller: controller, t: t, m: m,
		Runtime: inquirium.Config{Runtime: "openai", URL: server.URL + "/v1", Model: "scripted", Context: 200_000}}
	must(k, api.AddAgent, api.NewAgent{Replace: true, Profile: agent.Profile{Name: controller, Runtime: k.Runtime}})
	k.Team = must(k, api.OpenTeam, team.Opening{Controller: string(controller), Dir: dir}).Name
	return k
}

func must[In, Out any](k *Kit, e api.Endpoint[In, Out], in In) Out {
	k.t.Helper()
	out, err := api.Call(testkit.Context(k.t), k.Node.Client, e, in)
	if err != nil {
		k.t.Fatalf("%s %s: %v", e.Method, e.Path, err)
	}
	return out
}

// Play replaces the script, from the next turn on.
func (k *Kit) Play(script Script) {
	k.m.mu.Lock()
	defer k.m.mu.Unlock()
	k.m.script = script
}

// Prompts returns what each turn of a thread has been told so far.
func (k *Kit) Prompts(h team.Handle) []string {
	k.m.mu.Lock()
	defer k.m.mu.Unlock()
	return slices.Clone(k.m.prompts[h])
}

// Tell gives a thread the owner's words.
func (k *Kit) Tell(h team.Handle, text string) team.Line {
	k.t.Helper()
	return must(k, api.TellThread.At(string(k.Team), string(h)), team.Words{Key: attestation.Nonce(), Text: text})
}

// Assign starts a participant, as the owner does.
func (k *Kit) Assign(name role.Name, text string) team.Handle {
	k.t.Helper()
	return must(k, api.StartThread.At(string(k.Team)), team.Assignment{Role: name, Words: team.Words{Key: attestation.Nonce(), Text: text}}).Handle
}

// Await follows the team until it is as wanted.
func (k *Kit) Await(wanted func(team.Team) bool) (now team.Team) {
	k.t.Helper()
	if err := api.Follow(testkit.Context(k.t), k.Node.Client, api.FollowTeam.At(string(k.Team)), api.None{}, func(t team.Team) (bool, error) {
		now = t
		return !wanted(t), nil
	}); err != nil {
		k.t.Fatalf("the team stayed at %+v: %v", now, err)
	}
	return now
}

// Settle waits until no thread is running.
func (k *Kit) Settle() team.Team {
	k.t.Helper()
	return k.Await(func(t team.Team) bool {
		return !slices.ContainsFunc(t.Threads, func(th team.Thread) bool { return th.State == team.Running })
	})
}

// Follow follows a thread until its transcript and live text are as wanted.
func (k *Kit) Follow(h team.Handle, wanted func(lines []team.Line, live string) bool) (lines []team.Line) {
	k.t.Helper()
	if err := api.Follow(testkit.Context(k.t), k.Node.Client, api.FollowThread.At(string(k.Team), string(h)), api.ThreadCursor{}, func(u team.Update) (bool, error) {
		for _, l := range u.Lines {
			switch at := int(l.Seq) - 1; {
			case at > len(lines):
				return false, fmt.Errorf("line %d came after line %d", l.Seq, len(lines))
			case at == len(lines):
				lines = append(lines, l)
			default:
				lines[at] = l
			}
		}
		return u.More || !wanted(lines, u.Live), nil
	}); err != nil {
		k.t.Fatalf("%s stayed at %+v: %v", h, lines, err)
	}
	return lines
}

// Saying waits until a thread has started, and its live text is as given.
func (k *Kit) Saying(h team.Handle, text string) []team.Line {
	k.t.Helper()
	k.Await(func(t team.Team) bool {
		return slices.ContainsFunc(t.Threads, func(th team.Thread) bool { return th.Handle == h })
	})
	return k.Follow(h, func(_ []team.Line, live string) bool { return live == text })
}

// Lines returns a thread's transcript as it is now.
func (k *Kit) Lines(h team.Handle) []team.Line {
	k.t.Helper()
	return k.Follow(h, func([]team.Line, string) bool { return true })
}
