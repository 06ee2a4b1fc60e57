package agent

import (
	"fmt"
	"time"

	"moot/attestation"
	"moot/internal/store"
)

// An accountKey is "round/BINDING", "day/AGENT/DAY/" or "day/AGENT/DAY/PEER".
type accountKey string

var spend = store.NewTable[accountKey, Amount]("agent-spend")

// An account is one limit and what has been spent against it.
type account struct {
	key          accountKey
	agent        Name
	setBy        Name // the agent whose settings hold the limit
	scope        scope
	day          string // empty for a round
	keep         time.Duration
	hold         Hold
	limit, spent Amount
}

// accounts are all the limits that one call is charged to.
type accounts []account

// retention is how long rows outlive the day or the binding they belong to.
const retention = 7 * 24 * time.Hour

func dayOf(t time.Time) string { return t.UTC().Format(time.DateOnly) }

func dayKey(name Name, day string, peer attestation.NodeID) accountKey {
	return accountKey(fmt.Sprintf("day/%s/%s/%s", name, day, peer))
}

// dailyAccounts names the day's limits of an agent and of its parent: what a
// child spends, its parent has spent.
func dailyAccounts(payers chain, day string, peer attestation.NodeID) accounts {
	var list accounts
	for _, agent := range payers {
		name, budget := agent.Profile.Name, agent.Profile.Budget
		list = append(list, account{key: dayKey(name, day, ""), agent: name, setBy: agent.ownerOfLimits(), scope: perDay, day: day, keep: retention, limit: budget.Day})
		if peer != "" {
			list = append(list, account{key: dayKey(name, day, peer), agent: name, setBy: agent.ownerOfLimits(), scope: perPeer, day: day, keep: retention, limit: budget.Peer})
		}
	}
	return list
}

// roundAccount is kept with a binding. Without one it limits a single call, and is not stored.
func roundAccount(a Agent, b *binding, now time.Time) account {
	round := account{agent: a.Profile.Name, setBy: a.ownerOfLimits(), scope: perRound, limit: a.Profile.Budget.Round}
	if b != nil {
		round.key, round.keep = accountKey("round/"+b.ID), b.keep(now)
	}
	return round
}

// load reads what has been spent.
func load(tx *store.Tx, list accounts) (accounts, error) {
	for i := range list {
		var err error
		if list[i].spent, _, err = spend.Get(tx, list[i].key); err != nil {
			return nil, err
		}
		if list[i].day != "" && list[i].setBy != Chair { // which costs nothing
			if list[i].hold, err = holdOn(tx, list[i].day); err != nil {
				return nil, err
			}
		}
	}
	return list, nil
}

func (a account) left() Amount { return a.limit.minus(a.spent) }

func (a account) limitOn(u unit, most int64) limit {
	return limit{a.setBy, u.name + "-per-" + a.scope.name, u, most, a.scope.each}
}

// cover refuses an amount that some account has no room for.
func (list accounts) cover(need Amount, peer attestation.NodeID) error {
	for _, a := range list {
		if err := a.hold.refuse(peer == ""); err != nil {
			return err
		}
		left := a.left().parts()
		for i, n := range need.parts() {
			if n <= 0 || n <= left[i] {
				continue
			}
			u := units[i]
			advice := a.limitOn(u, a.limit.parts()[i]).advice()
			if left[i] > 0 {
				advice = fmt.Sprintf("the call needs %s, with %s left: %s", u.words(n), u.words(left[i]), advice)
			}
			if a.scope != perRound {
				advice += ", or wait until 00:00 UTC"
			}
			refused := ErrBudget.Because("agent %s has too little left of its budget of %s %s", a.agent, u.name, a.scope.current)
			if a.setBy == Chair {
				return refused
			}
			return &overLimit{refused, advice, peer == ""}
		}
	}
	return nil
}

// setAside charges the most that a call may use, or refuses it.
func (s *Service) setAside(tx *store.Tx, list accounts, a Agent, peer attestation.NodeID, inputTokens int64) (reservation, error) {
	if _, err := load(tx, list); err != nil {
		return reservation{}, err
	}
	r := s.size(a, inputTokens, list)
	// Without a price nothing is reserved, but a runtime may yet report a cost.
	if err := list.cover(r.or(Amount{Cost: 1}), peer); err != nil {
		return r, err
	}
	return r, list.charge(tx, r.Amount)
}

// charge adds an amount, which is negative for a refund, to every account.
func (list accounts) charge(tx *store.Tx, amount Amount) error {
	for _, a := range list {
		if a.key == "" {
			continue
		}
		spent, _, err := spend.Get(tx, a.key)
		if err != nil {
			return err
		}
		if err := spend.PutFor(tx, a.key, spent.plus(amount), a.keep); err != nil {
			return err
		}
	}
	return nil
}

// PeerSpend is what an agent has spent for one peer.
type PeerSpend struct {
	Peer  attestation.NodeID `json:"peer"`
	Spent Amount             `json:"spent"`
	Used  Amount             `json:"used" doc:"Spent, without what is reserved."`
}

func spentOn(tx *store.Tx, name Name, day string) (total Amount, peers []PeerSpend, err error) {
	prefix := dayKey(name, day, "")
	err = spend.Scan(tx, store.Range[accountKey]{Prefix: prefix}, func(key accountKey, spent Amount) (bool, error) {
		if key == prefix {
			total = spent
		} else {
			peers = append(peers, PeerSpend{Peer: attestation.NodeID(key[len(prefix):]), Spent: spent})
		}
		return true, nil
	})
	return total, peers, err
}
