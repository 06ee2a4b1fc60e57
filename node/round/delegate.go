package round

import (
	"cmp"
	"errors"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
)

// delegate seats a team's participant, which no list holds. What it earns goes to
// the agent that it borrows from, unless it runs on another model than that one.
func (s finder) delegate(tx *store.Tx, name agent.Name, terms *corpus.Terms) ([]corpus.Speaker, error) {
	self, errSelf := s.federation.Directory.Member(tx, s.self)
	a, err := s.agents.Get(tx, name)
	if err := cmp.Or(errSelf, err); err != nil {
		return nil, err
	}
	speaker := func(a agent.Agent) corpus.Speaker {
		return corpus.Speaker{Provider: self.Name, Agent: string(a.Profile.Name), Node: s.self, Participant: a.Participant}
	}
	if a.Borrows != nil {
		lender, err := s.agents.Get(tx, a.Borrows.Agent)
		if err != nil && !errors.Is(err, agent.ErrUnknown) { // its bid says so
			return nil, err
		} else if err == nil && lender.Profile.Runtime.Model == a.Profile.Runtime.Model {
			terms.Credited = speaker(lender)
		}
	}
	return []corpus.Speaker{speaker(a)}, nil
}
