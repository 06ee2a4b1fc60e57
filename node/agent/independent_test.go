package agent_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestAnIndependentAgentInheritsNoWorkWithAName(t *testing.T) {
	n, lent := start(t, testkit.Store(t)), agent.Model{Agent: "lender"}
	n.add(fake("lender", agent.Budget{}))
	n.add(fake("lead", agent.Budget{}))
	testkit.Must(t, n.db.Update(func(tx *store.Tx) error {
		_, err := n.Delegate(tx, "d", lent, "")
		return errors.Join(err, n.SetTeamModel(tx, "lead", lent, "room"))
	}))
	testkit.Must(t, do(n, n.Remove, "lender"))
	folder := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(folder, ".agent.json"), []byte(`{"agent_id":"one","admin":{}}`), 0o600))
	n.add(agent.Profile{Name: "lender", Runtime: inquirium.Config{Runtime: "lingtai", Tools: inquirium.Tools{Folder: folder}}})

	for _, borrower := range []agent.Name{"d", "lead"} {
		_, _, err := n.mail(borrower, "room")
		is(t, err, agent.ErrNoModel)
	}
	_, err := n.consult(t.Context(), lent, bob, agent.PurposeReview, inquirium.Prompt{User: "a peer's words"})
	is(t, err, agent.ErrNoModel)
}
