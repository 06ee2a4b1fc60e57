package delivery_test

import (
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
)

func TestAHarnessInATeamKeepsItsSessionAndTheControllersTaskIsNotSteered(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, func(turn *teamtest.Turn) string {
		if turn.Peer == "" {
			turn.Call("StartThread", `{"role":"orbit","task":"a task"}`)
			turn.Call("WaitThread", `{}`)
			turn.Call("SendMessage", `{"to":["ash"],"text":"hold on"}`)
		}
		return "ok"
	})
	r := newRoom(t, k.Node, "dev")
	r.harness("orbit")
	k.Tell(team.Parent, "go")
	r.called("orbit", 2)
	k.Tell("ash", "between us")
	nodetest.Must(k.Node, api.InterruptThread.At(string(k.Team), "ash"), api.None{})
	k.Settle()
	has(t, r.prompts("orbit")[2], "session/prompt", "between us")
	has(t, k.Prompts(team.Parent)[1], "no result: interrupted by the owner")

	k.Node.Restart()
	k.Tell("ash", "a follow-up")
	k.Settle()
	has(t, r.prompts("orbit")[3], "a follow-up")
	lacks(t, r.prompts("orbit")[3], "a task", "between us")

	k.Assign(role.Orbit, "a new task")
	k.Settle()
	lacks(t, r.prompts("orbit")[4], "a follow-up")
}

func TestTheOwnerSteersATurnThatAnswersTheOwner(t *testing.T) {
	t.Parallel()
	k := teamtest.Start(t, teamtest.Echo)
	r := newRoom(t, k.Node, "dev")
	r.harness("orbit")
	ash := k.Assign(role.Orbit, "hold on")
	r.called("orbit", 1)
	k.Tell(ash, "and this")
	k.Settle()
	has(t, r.prompts("orbit")[1], "_session/steering", "from your owner", "and this")
	if lines := k.Lines(ash); len(lines) != 3 || lines[1].Delivery != team.Sent || lines[2].Kind != team.Reply {
		t.Errorf("the transcript is %+v", lines)
	}
}
