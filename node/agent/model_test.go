package agent_test

import (
	"errors"
	"testing"

	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

// mail answers one item in a room, and returns the model that the trace names.
func (n *node) mail(name agent.Name, room attestation.RoomID) (model, reply string, err error) {
	job := agent.Job{Origin: agent.FromOwner(), Task: agent.MailTurn{Agent: name, Room: room, Write: func(agent.Reader) (inquirium.Request, agent.Place) {
		return inquirium.Request{Purpose: inquirium.Mail, Question: "hello"}, agent.Place{}
	}}}
	if err := do(n, n.Accept, &job); err != nil {
		return "", "", err
	}
	outcome, err := n.Do(testkit.Context(n.t), job)
	events, errTrace := store.Read(n.db, func(tx *store.Tx) ([]agent.Event, error) { return n.Trace(tx, name, store.Window{Last: 1}) })
	return events[0].Model, outcome.Text, errors.Join(err, errTrace)
}

func (n *node) runsOn(name agent.Name, room attestation.RoomID, want string) {
	n.t.Helper()
	model, _, err := n.mail(name, room)
	testkit.Must(n.t, err)
	equal(n.t, model, want)
}

func TestADelegateBorrowsItsModelAndBudget(t *testing.T) {
	n := start(t, testkit.Store(t))
	lender := fake("lender", agent.Budget{Day: agent.Amount{Calls: 2}})
	n.add(lender)
	delegate := func(name agent.Name, m agent.Model) error {
		_, err := store.Write(n.db, func(tx *store.Tx) (agent.Agent, error) { return n.Delegate(tx, name, m, "Test.") })
		return err
	}
	is(t, delegate("d", agent.Model{Agent: "lender", Fast: true}), inquirium.ErrConfig)
	testkit.Must(t, delegate("d", agent.Model{Agent: "lender", Name: "large"}))
	is(t, delegate("d", agent.Model{Agent: "lender"}), agent.ErrExists)
	is(t, delegate("e", agent.Model{Agent: "d"}), agent.ErrProfile)
	listed, err := store.Read(n.db, n.List)
	testkit.Must(t, err)
	equal(t, len(listed), 1)

	n.runsOn("d", "room", "large")
	n.runsOn("lender", "room", "")
	_, _, err = n.mail("d", "room")
	is(t, err, agent.ErrBudget)

	lender.Budget.Day.Calls, lender.Instructions = 10, "Be brief."
	_, err = n.Replace(t.Context(), lender)
	testkit.Must(t, errors.Join(err, do(n, n.Suspend, "d"), do(n, n.Resume, "d")))
	equal(t, n.show("d").Profile.Instructions, "Be brief.\n\nTest.")
	n.bind("b", "d", "")
	cut := n.hang("b", "step")
	testkit.Must(t, do(n, n.Remove, "lender"))
	is(t, <-cut, agent.ErrStopped)
	is(t, n.available("d", ""), agent.ErrUnknown)
	testkit.Must(t, do(n, n.Remove, "d"))
}

func TestATeamsModelHoldsInOneRoom(t *testing.T) {
	n := start(t, testkit.Store(t))
	a := n.add(fake("a", agent.Budget{}))
	n.add(harness("h", inquirium.Config{}))
	setModel := func(m agent.Model) {
		testkit.Must(t, n.db.Update(func(tx *store.Tx) error { return n.SetTeamModel(tx, "a", m, "team") }))
	}
	setModel(agent.Model{Agent: "a", Name: "large"})
	n.runsOn("a", "team", "large")
	n.runsOn("a", "other", "")
	equal(t, n.show("a").Profile.Runtime.Model, a.Profile.Runtime.Model)
	equal(t, n.show("a").Spent.Calls, 2)

	setModel(agent.Model{Agent: "h"})
	n.runsOn("a", "team", "")
	equal(t, n.show("h").Spent.Calls, 1)
	id := n.show("a").Sessions[0].ID
	setModel(agent.Model{Agent: "h"})
	_, reply, err := n.mail("a", "team")
	testkit.Must(t, err)
	equal(t, reply, "resumed:"+id)

	testkit.Must(t, do(n, n.Suspend, "h"))
	_, _, err = n.mail("a", "team")
	is(t, err, agent.ErrSuspended)

	testkit.Must(t, do(n, n.ForgetRoom, "team"))
	m, err := store.Read(n.db, func(tx *store.Tx) (agent.Model, error) { return n.ModelOf(tx, "a") })
	testkit.Must(t, err)
	equal(t, m, agent.Model{Agent: "a"})
}
