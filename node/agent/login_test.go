package agent_test

import (
	"os"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

func TestAnAgentWithNoLoginKeptTakesThatOfTheNextStart(t *testing.T) {
	n := start(t, testkit.Store(t))
	// restart runs a runtime that knows nothing of logins if account is empty.
	restart := func(account string) {
		driver := inquirium.Driver{
			Name:  "fake",
			Check: func(c inquirium.Config) (inquirium.Config, error) { return c, nil },
			Open:  func(inquirium.Config, inquirium.Host) inquirium.Runtime { return n },
			Login: func(inquirium.Config) (l inquirium.Login, _ error) {
				l.Choose("ACCOUNT", account)
				return l, nil
			},
		}
		var err error
		n.Service, err = agent.New(agent.Options{DB: n.db, Runtimes: append(runtimes.All(), driver), Home: n.home, Now: n.now, Log: n.log})
		testkit.Must(t, err)
	}
	restart("")
	n.add(fake("old", agent.Budget{}))
	n.bind("b", "old", bob)
	restart("work")
	restart("home")
	is(t, n.ask("b", "1", "hello"), inquirium.LoginChanged.Refusal())
	_, err := n.consult(t.Context(), agent.Model{Agent: "old"}, "", agent.PurposeReview, inquirium.Prompt{User: "hello"})
	is(t, err, inquirium.LoginChanged.Refusal())
	if calls := n.calls.Load(); calls != 0 {
		t.Errorf("the runtime got %d calls", calls)
	}
	restart("work")
	testkit.Must(t, n.ask("b", "2", "hello"))
}

func TestAVariableThatEnvNamesMustStay(t *testing.T) {
	n := start(t, testkit.Store(t))
	t.Setenv("TEAM_KEY", "one")
	n.add(agent.Profile{Name: "script", Runtime: inquirium.Config{Runtime: "command", Command: "echo yes", Env: []string{"TEAM_KEY"}}})
	t.Setenv("TEAM_KEY", "two")
	_, err := n.Test(t.Context(), "script")
	testkit.Must(t, err)
	testkit.Must(t, os.Unsetenv("TEAM_KEY"))
	if _, err := n.Test(t.Context(), "script"); err == nil || !strings.Contains(err.Error(), "whether TEAM_KEY is set has changed") {
		t.Errorf("got %v", err)
	}
}
