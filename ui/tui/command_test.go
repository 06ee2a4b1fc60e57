package tui

import (
	"errors"
	"strings"
	"testing"

	"moot/node/agent/role"
	"moot/node/team"
)

var crowded = directory{
	roles: []role.Role{
		{Name: role.Self, Kind: role.Profile}, {Name: role.Reviewer, Kind: role.System},
		{Name: "review", Kind: role.Custom}, {Name: "exit", Kind: role.Custom}, {Name: "ash", Kind: role.Custom},
	},
	threads: []team.Thread{{Handle: team.Parent}, {Handle: "ash", Role: role.Self}, {Handle: "birch", Role: role.Reviewer}},
}

func TestPrecedence(t *testing.T) {
	for line, want := range map[string]order{
		"hello":               {text: "hello"},
		" /quit":              {text: " /quit"},
		"/usr/bin is full":    {text: "/usr/bin is full"},
		"/exit":               {verb: verbQuit},
		"/Subagent ":          {verb: verbTeam},
		"/review":             {verb: verbReview},
		"/review\na\n b":      {verb: verbReview, text: "a\n b"},
		"/review() it":        {role: "review", text: "it"},
		"/ash it":             {role: "ash", text: "it"},
		"/self(ash) it":       {handle: "ash", text: "it"},
		"/birch":              {handle: "birch"},
		"/reviewer(birch) it": {handle: "birch", text: "it"},
		"/parent it":          {handle: team.Parent, text: "it"},
	} {
		if got, err := crowded.parse(line); got != want || err != nil {
			t.Errorf("%q is %+v, %v; want %+v", line, got, err, want)
		}
	}
	for _, line := range []string{"/nobody", "/self", "/ask", "/quit now", "/exit now", "/reviewer it", "/self(birch) it", "/self(elm) it", "/birch() it"} {
		if got, err := crowded.parse(line); !errors.Is(err, errCommand) {
			t.Errorf("%q is %+v, %v", line, got, err)
		}
	}
	if got := crowded.clashes(); len(got) != 2 {
		t.Errorf("the warnings are %q", got)
	}
}

func TestCompletionReachesEverythingOnce(t *testing.T) {
	reached := map[order]bool{}
	for _, c := range crowded.complete("/") {
		line := c.command
		if c.args != "" {
			line += " text"
		}
		o, err := crowded.parse(line)
		if err != nil || reached[o] || strings.HasPrefix(o.text, "/") {
			t.Errorf("%q is %+v, %v", line, o, err)
		}
		reached[o] = true
	}
	if want := len(builtIns) + 4 + 2; len(reached) != want {
		t.Errorf("%d commands, want %d: %v", len(reached), want, reached)
	}
}

func TestContextUseIsOnlyWhatWasReported(t *testing.T) {
	for c, want := range map[team.Context]string{
		{Used: 950}:                     "context 950",
		{Used: 12_340}:                  "context 12.3k",
		{Used: 24_000, Window: 200_000}: "context 12% of 200k",
	} {
		if got := contextUse(c); got != want {
			t.Errorf("%+v is %q, want %q", c, got, want)
		}
	}
}
