package team_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/node/agent"
	"moot/node/team"
)

type turn = teamtest.Turn

// A story plays with a team of its own, on a node that it shares.
type story func(*testing.T, *teamtest.Kit)

func play(t *testing.T, stories map[string]story) {
	n, count := nodetest.Morning(t, "ana")[0], 0
	for name, s := range stories {
		count++
		t.Run(name, func(t *testing.T) { s(t, teamtest.On(t, n, agent.Name(fmt.Sprint("lead-4.", count)), teamtest.Echo)) })
	}
}

// reads checks a transcript, whose lines are given as "kind peer delivery: text".
func reads(t *testing.T, lines []team.Line, want ...string) {
	t.Helper()
	var got []string
	for _, l := range lines {
		got = append(got, strings.Join(strings.Fields(fmt.Sprint(l.Kind, " ", l.Peer, " ", l.Delivery)), " ")+": "+l.Text)
	}
	if !slices.Equal(got, want) {
		t.Errorf("the transcript is\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func has(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Errorf("no %q in:\n%s", part, s)
		}
	}
}

func lacks(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(s, part) {
			t.Errorf("%q in:\n%s", part, s)
		}
	}
}

func turns(t *testing.T, k *teamtest.Kit, h team.Handle, want int) []string {
	t.Helper()
	prompts := k.Prompts(h)
	if len(prompts) != want {
		t.Fatalf("%s had %d turns, want %d", h, len(prompts), want)
	}
	return prompts
}

func start(c *turn, task string) string {
	return c.Call("StartThread", fmt.Sprintf(`{"role":"self","task":%q}`, task))
}

func send(c *turn, to team.Handle, text string) string {
	return c.Call("SendMessage", fmt.Sprintf(`{"to":[%q],"text":%q}`, to, text))
}
