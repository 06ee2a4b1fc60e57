package agent_test

import (
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestTheFirstModelChairsUntilTheOwnerChooses(t *testing.T) {
	n := start(t, testkit.Store(t))
	chairs := func(name agent.Name, why agent.ChairReason) {
		t.Helper()
		got, err := store.Read(n.db, n.DefaultChair)
		testkit.Must(t, err)
		equal(t, got, agent.Chairing{Agent: name, Why: why})
	}
	add := func(p agent.Profile) {
		n.elapsed.Add(int64(time.Second))
		n.add(p)
	}
	change := func(f func(*store.Tx, agent.Name) error, name agent.Name) {
		testkit.Must(t, n.db.Update(func(tx *store.Tx) error { return f(tx, name) }))
	}
	server := inquirium.Config{Runtime: "openai", URL: "http://127.0.0.1:1", Model: "m"}
	add(agent.Profile{Name: "notes", Runtime: inquirium.Config{Runtime: "notes", Notes: t.TempDir()}})
	add(agent.Profile{Name: "script", Runtime: inquirium.Config{Runtime: "command", Command: "true"}})
	add(agent.Profile{Name: "judge", Runtime: server, Classifier: true})
	add(agent.Profile{Name: "panelist", Runtime: server, Grants: []agent.Capability{agent.CapInfer, agent.CapTurn}})
	add(agent.Profile{Name: "coder", Runtime: inquirium.Config{Runtime: "harness", Tools: inquirium.Tools{Folder: t.TempDir(), Allow: []string{"Bash"}}}})
	chairs(agent.Chair, agent.ChairNoModel)

	add(agent.Profile{Name: "zed", Runtime: server})
	add(agent.Profile{Name: "abe", Runtime: inquirium.Config{Runtime: "harness"}})
	chairs("zed", agent.ChairFirstModel)
	change(n.Suspend, "zed")
	chairs("abe", agent.ChairFirstModel)

	change(n.SetDefaultChair, agent.Chair)
	chairs(agent.Chair, agent.ChairChosen)
	change(n.SetDefaultChair, "script")
	change(n.Suspend, "script")
	chairs(agent.Chair, agent.ChairUnfit)
}
