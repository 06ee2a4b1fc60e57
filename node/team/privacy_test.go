package team_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/team"
)

func TestPrivacy(t *testing.T) {
	play(t, map[string]story{
		"the controller gets results and nothing else":       resultsOnly,
		"private and public mail never share an answer":      apart,
		"a participant has three tools":                      threeTools,
		"a controller has no team in another room":           elsewhere,
		"nobody can be let into the room, or be copied mail": closedRoom,
	})
}

// pry returns all that a turn can learn.
func pry(c *turn) string {
	learnt := c.Prompt + c.Call("ReadMessages", `{"limit":100}`) + c.Call("ReadMessages", `{"after":0}`) + c.Call("ListThreads", `{}`)
	for _, h := range []string{"ash", "birch", "cedar"} {
		learnt += c.Call("ReadThread", fmt.Sprintf(`{"handle":%q}`, h))
	}
	return learnt + c.Call("WaitThread", `{}`)
}

func resultsOnly(t *testing.T, k *teamtest.Kit) {
	learnt := make(chan string, 1)
	k.Play(func(c *turn) string {
		switch c.Message {
		case "begin, says the owner":
			for _, task := range []string{"task one", "task two", "task three"} {
				start(c, task)
			}
			c.Call("WaitThread", `{}`)
			return "begun"
		case "task one":
			c.Say("SECRET remark before a tool")
			c.Call("ListThreads", `{}`)
			return "<think>SECRET reasoning</think>public result"
		case "SECRET input, not for @parent or @cedar":
			send(c, "birch", "SECRET aside, not for @parent")
			return "SECRET answer, @parent @" + string(k.Controller)
		case "SECRET aside, not for @parent":
			return "SECRET answer to the aside"
		case "pry":
			learnt <- pry(c)
		}
		return "ok"
	})
	k.Tell(team.Parent, "begin, says the owner")
	k.Settle()
	k.Tell("ash", "SECRET input, not for @parent or @cedar")
	now := k.Settle()
	turns(t, k, team.Parent, 1)
	reads(t, k.Lines("birch")[2:], "incoming ash: SECRET aside, not for @parent", "reply: SECRET answer to the aside")

	k.Tell(team.Parent, "pry")
	got := <-learnt
	has(t, got, "public result", "begin, says the owner", "begun")
	lacks(t, got, "SECRET")
	k.Tell("cedar", "pry")
	got = <-learnt
	has(t, got, "task three")
	lacks(t, got, "SECRET", "public result", "task one", "begin, says the owner")
	k.Settle()

	// The same holds outside a turn, for a session that the owner runs.
	call := toolsOf(t, k, k.Controller)
	got = call("ReadMessages", `{}`) + call("ReadThread", `{"handle":"ash"}`)
	has(t, got, "public result")
	lacks(t, got+fmt.Sprint(now, k.Lines(team.Parent), k.Lines("cedar")), "SECRET")
}

func apart(t *testing.T, k *teamtest.Kit) {
	gate := make(chan struct{})
	k.Play(func(c *turn) string {
		switch {
		case c.Message == "go":
			start(c, "task")
		case c.Message == "task":
			c.Say("working")
			c.Await(gate)
			lacks(t, c.Call("ReadMessages", `{}`), "SECRET")
			return "result"
		case c.Handle != team.Parent:
			c.Fail()
		}
		return "ok"
	})
	k.Tell(team.Parent, "go")
	k.Saying("ash", "working")
	k.Tell("ash", "SECRET")
	close(gate)
	k.Settle()
	turns(t, k, "ash", 2)
	// Nor does the controller hear that the private turn failed.
	lacks(t, strings.Join(turns(t, k, team.Parent, 2), ""), "SECRET", "no result")
}

func threeTools(t *testing.T, k *teamtest.Kit) {
	k.Play(func(c *turn) string { return fmt.Sprint(slices.Sorted(maps.Keys(c.Tools))) })
	k.Assign(role.Self, "tools?")
	call := toolsOf(t, k, agent.Name(k.Settle().Threads[1].Agent))
	reads(t, k.Lines("ash"), "input sent: tools?", "reply: [ListThreads ReadMessages SendMessage]")
	has(t, call("StartThread", `{"role":"self","task":"x"}`), "not-controller")
	has(t, call("ReadThread", `{"handle":"parent"}`), "not-controller")
	has(t, call("WaitThread", `{}`), "not-controller")
	has(t, call("AskFederation", `{"question":"x"}`), "not-for-participants")
	has(t, call("ListThreads", `{}`), "parent: the controller", "ash: role self, done (you)")
	has(t, call("SendMessage", `{"to":["nobody"],"text":"x"}`), "unknown-thread")
}

func elsewhere(t *testing.T, k *teamtest.Kit) {
	k.Tell(team.Parent, "SECRET")
	k.Settle()
	k.Play(func(c *turn) string {
		return fmt.Sprint("seen: ", c.Tools["StartThread"] != "", c.Prompt, c.Call("ReadMessages", fmt.Sprintf(`{"room":%q}`, k.Team)))
	})
	nodetest.Must(k.Node, api.CreateRoom, mailbox.NewRoom{Name: "lobby", Settings: mailbox.Settings{Responder: new(string(k.Controller))}})
	nodetest.Must(k.Node, api.Say.At("lobby"), mailbox.Letter{Text: "hello"})
	nodetest.Must(k.Node, api.DrainMail, api.None{})
	log := fmt.Sprint(nodetest.Must(k.Node, api.ReadLog.At("lobby"), api.Reading{}))
	has(t, log, "seen: false", "room-out-of-scope")
	lacks(t, log, "SECRET")
	reads(t, k.Lines(team.Parent), "input sent: SECRET", "reply: echo: SECRET")
}

func closedRoom(t *testing.T, k *teamtest.Kit) {
	room := string(k.Team)
	k.Node.AddCommand("outsider", "cat")
	nodetest.Refused(k.Node, api.AddToRoom.At(room), api.MemberName{Name: "outsider"}, mailbox.ErrTeamRoom)
	nodetest.Refused(k.Node, api.Say.At(room), mailbox.Letter{Text: "x", Cc: []string{string(k.Controller)}}, team.ErrNoCopies)
	// This would go in no ledger, and so leave its line with nothing to point to.
	nodetest.Refused(k.Node, api.Say.At(room), mailbox.Letter{As: string(k.Controller), Text: "x", Bcc: []string{string(k.Controller)}}, team.ErrNoCopies)
	nodetest.Must(k.Node, api.Say.At(room), mailbox.Letter{Text: "by the room"})
	k.Settle()
	reads(t, k.Lines(team.Parent), "input sent: by the room", "reply: echo: by the room")
}
