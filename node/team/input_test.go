package team_test

import (
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/attachment"
	"moot/node/mail/mailbox"
	"moot/node/team"
)

func TestInput(t *testing.T) {
	play(t, map[string]story{
		"it is queued, then sent, and an interrupt ends one turn": interrupt,
		"bad input is refused, and a repeat changes nothing":      badInput,
		"a long transcript comes in pages, and then only changes": pages,
	})
}

// holding is a script that stays in each turn whose message begins with "hold".
func holding(c *turn) string {
	if strings.HasPrefix(c.Message, "hold") {
		c.Say("thinking")
		c.Await(nil)
	}
	return teamtest.Echo(c)
}

func interrupt(t *testing.T, k *teamtest.Kit) {
	k.Play(holding)
	k.Assign(role.Self, "hold on")
	k.Tell(team.Parent, "hold")
	k.Saying("ash", "thinking")
	k.Saying(team.Parent, "thinking")
	if l := k.Tell(team.Parent, "next"); l.Delivery != team.Queued || l.Key == "" || l.Seq != 2 {
		t.Errorf("the input is %+v", l)
	}
	reads(t, k.Lines(team.Parent), "input sent: hold", "input queued: next")
	stop := func(h string) team.Thread {
		return nodetest.Must(k.Node, api.InterruptThread.At(string(k.Team), h), api.None{})
	}
	stop("parent")
	if now := k.Await(func(now team.Team) bool { return now.Threads[0].State == team.Done }); now.Threads[1].State != team.Running {
		t.Errorf("ash is %+v", now.Threads[1])
	}
	stop("parent") // idle
	reads(t, k.Saying(team.Parent, ""), "input sent: hold", "input sent: next", "notice: Stopped: interrupted by the owner.", "reply: echo: next")
	if th := stop("ash"); th.State != team.Done {
		t.Errorf("ash is %+v", th)
	}
}

func badInput(t *testing.T, k *teamtest.Kit) {
	tell := api.TellThread.At(string(k.Team), "parent")
	for range 2 {
		nodetest.Must(k.Node, tell, team.Words{Key: "k", Text: "once"})
		k.Settle()
	}
	nodetest.Refused(k.Node, tell, team.Words{Key: "k", Text: "other"}, mailbox.ErrKeyReused)
	nodetest.Refused(k.Node, tell, team.Words{Key: "a", Text: " "}, mailbox.ErrText)
	nodetest.Refused(k.Node, tell, team.Words{Key: "b", Text: strings.Repeat("x", mailbox.MaxMessageChars+1)}, mailbox.ErrTooLarge)
	pdf := nodetest.Must(k.Node, api.UploadToRoom.At(string(k.Team)), api.Bytes("%PDF-1.4\n"))
	nodetest.Refused(k.Node, tell, team.Words{Key: "e", Attachments: []mailbox.Attachment{pdf}}, attachment.ErrUnreadable)
	nodetest.Refused(k.Node, api.TellThread.At(string(k.Team), "nobody"), team.Words{Key: "c", Text: "x"}, team.ErrNoThread)
	nodetest.Refused(k.Node, api.TellThread.At("none", "parent"), team.Words{Key: "d", Text: "x"}, team.ErrUnknown)
	nodetest.Must(k.Node, api.DisableAgent.At(string(k.Controller)), api.None{})
	k.Tell(team.Parent, "anyone?")
	reads(t, k.Lines(team.Parent), "input sent: once", "reply: echo: once", "input unsent: anyone?", "notice: Not handed over: the agent is disabled.")
}

func pages(t *testing.T, k *teamtest.Kit) {
	k.Play(func(*turn) string { return strings.Repeat("x", 60_000) })
	for range 10 {
		k.Tell(team.Parent, "more")
	}
	k.Settle()
	follow := func(after uint64) (updates []team.Update) {
		testkit.Must(t, api.Follow(testkit.Context(t), k.Node.Client, api.FollowThread.At(string(k.Team), "parent"), api.ThreadCursor{After: api.Count(after)},
			func(u team.Update) (bool, error) {
				updates = append(updates, u)
				return u.More, nil
			}))
		return updates
	}
	all := follow(0)
	if len(all) < 2 || len(k.Lines(team.Parent)) != 20 {
		t.Fatalf("%d lines came in %d updates", len(k.Lines(team.Parent)), len(all))
	}
	cursor := all[len(all)-1].Cursor
	reads(t, follow(cursor)[0].Lines)
	k.Play(teamtest.Echo)
	k.Tell(team.Parent, "last")
	k.Settle()
	reads(t, follow(cursor)[0].Lines, "input sent: last", "reply: echo: last")
}

func TestATeamSurvivesARestartAndGoesWithItsRoom(t *testing.T) {
	n := nodetest.New(t, "ana", "").Start()
	nodetest.Refused(n, api.OpenTeam, team.Opening{}, team.ErrNoController)
	k := teamtest.On(t, n, "lead", func(c *turn) string {
		if c.Message == "go" {
			start(c, "hold this")
		}
		return holding(c)
	})
	k.Tell(team.Parent, "go")
	k.Tell(team.Parent, "hold")
	k.Saying("ash", "thinking")
	k.Follow(team.Parent, func(lines []team.Line, live string) bool { return len(lines) == 4 && live == "thinking" })
	k.Tell("ash", "afterwards")
	n.Restart()

	if again := nodetest.Must(n, api.OpenTeam, team.Opening{}); again.Name != k.Team {
		t.Errorf("the team is now %s", again.Name)
	}
	k.Settle()
	const why = "the node stopped before the turn ended; the message is not handed over again."
	reads(t, k.Lines("ash"), "incoming parent: hold this", "input sent: afterwards",
		"notice: Stopped: "+why, "outgoing parent: (From the node) There is no result: "+why, "reply: echo: afterwards")
	has(t, turns(t, k, "ash", 2)[1], "hold this")
	has(t, turns(t, k, team.Parent, 3)[2], "echo: go", "There is no result")
	has(t, fmt.Sprint(k.Lines(team.Parent)), "hold [] uncertain")

	nodetest.Must(n, api.DeleteRoom.At(string(k.Team)), api.None{})
	for table, rows := range n.Rows() {
		if strings.HasPrefix(table, "team") && table != "team-latest" && rows > 0 {
			t.Errorf("%s has %d rows left", table, rows)
		}
	}
	nodetest.Refused(n, api.ShowAgent.At("ash-of-lead"), api.None{}, agent.ErrUnknown)
	nodetest.Must(n, api.OpenTeam, team.Opening{})
	reads(t, k.Lines(team.Parent))
}
