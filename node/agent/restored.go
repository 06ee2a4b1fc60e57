package agent

import "moot/internal/store"

// A Hold says for whom the day's budgets count as spent. A restored node cannot
// know what its agents spent after the backup, so it takes the worst until the
// day is over or its owner says otherwise.
type Hold string

// The holds.
const (
	HeldForAll   Hold = "everyone"
	HeldForPeers Hold = "peers"
)

type heldDay struct {
	Day  string `json:"day"`
	Hold Hold   `json:"hold"`
}

// holds has one row for all agents: one that is added now may bear the name of
// one that the backup lacks.
var holds = store.NewTable[string, heldDay]("agent-hold")

const holdRow = "restore"

var errHeld = ErrBudget.Because("the agent may have spent today's budget before its node was restored from a backup").
	Then("daily budgets start anew at 00:00 UTC; the agent's owner can go on sooner with `moot agent renew`")

// HoldBudgets counts today's budgets as spent.
func (s *Service) HoldBudgets(tx *store.Tx) error {
	return holds.Put(tx, holdRow, heldDay{dayOf(s.now()), HeldForAll})
}

// A Renewal gives agents what the backup had left of today's budgets.
type Renewal struct {
	Peers bool `json:"peers,omitzero" doc:"Also for other members. Without it, agents work only for their owner until 00:00 UTC."`
}

// Renew lifts the hold on today's budgets, and returns the hold before and after.
// It never gives back what the node knows to be spent.
func (s *Service) Renew(tx *store.Tx, r Renewal) (was, now Hold, err error) {
	day := dayOf(s.now())
	if was, err = holdOn(tx, day); was == "" || err != nil {
		return was, was, err
	}
	if r.Peers {
		return was, "", holds.Delete(tx, holdRow)
	}
	return was, HeldForPeers, holds.Put(tx, holdRow, heldDay{day, HeldForPeers})
}

func holdOn(tx *store.Tx, day string) (Hold, error) {
	held, _, err := holds.Get(tx, holdRow)
	if day > held.Day {
		return "", err
	}
	return held.Hold, err
}

// refuse returns the refusal of a call that the hold forbids, or nil.
func (h Hold) refuse(own bool) error {
	switch {
	case h == HeldForAll && own:
		return &overLimit{errHeld, "run `moot agent renew` to spend it again, or wait until 00:00 UTC", true}
	case h != "" && !own:
		return &overLimit{errHeld, "run `moot agent renew --peers` to let other members spend it again, or wait until 00:00 UTC", false}
	}
	return nil
}
