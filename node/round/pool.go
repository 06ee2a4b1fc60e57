package round

import (
	"cmp"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
)

// A Pool is whom a round could have on its panel, and as its chair.
type Pool struct {
	Panelists []Available `json:"panelists" doc:"This node's agents that take part in rounds, then the offers that are open to it."`
	Chair     Available   `json:"chair" doc:"The default."`
}

// An Available is an agent that a request can name.
type Available struct {
	Name   string `json:"name" doc:"NODE/AGENT, for with."`
	Agent  string `json:"agent"`
	Own    bool   `json:"own,omitzero" doc:"It is this node's, so it can chair."`
	Quotes bool   `json:"quotes,omitzero" doc:"It is this node's, and has no model. As a chair it cannot follow a remark."`
	Lender string `json:"lender,omitzero" doc:"The member whose model this node's agent runs on, and who reads what it reads."`
	Price  int64  `json:"price"`
}

// Pool returns whom a request can name now.
func (s *Requester) Pool(tx *store.Tx) (pool Pool, _ error) {
	own := func(p agent.Profile) Available {
		lender, _ := s.o.Agents.LenderOf(tx, p) // its name is known even if it is no member
		name := corpus.Speaker{Provider: s.o.Federation.Name(), Agent: string(p.Name)}.Name()
		return Available{Name: name, Agent: string(p.Name), Own: true, Quotes: s.quotes(p), Lender: lender.Provider}
	}
	agents, err := s.o.Agents.List(tx)
	if err != nil {
		return pool, err
	}
	for _, a := range agents {
		if speaks(a) {
			pool.Panelists = append(pool.Panelists, own(a.Profile))
		}
	}
	listings, err := s.o.Federation.Catalog.List(tx, "")
	if err != nil {
		return pool, err
	}
	for _, l := range listings {
		if l.Node != s.self && l.OpenTo(s.self) {
			pool.Panelists = append(pool.Panelists, Available{Name: l.Provider + "/" + l.Agent, Agent: l.Agent, Price: l.Price})
		}
	}
	usual, err := s.o.Agents.DefaultChair(tx)
	if err != nil {
		return pool, err
	}
	pool.Chair.Agent = cmp.Or(s.o.Ask.Chair, string(usual.Agent))
	if chair, err := s.o.Agents.Get(tx, agent.Name(pool.Chair.Agent)); err == nil { // or asking will say what is wrong with it
		pool.Chair = own(chair.Profile)
	}
	return pool, nil
}

// speaks reports whether one of this node's agents can take part in a round now.
func speaks(a agent.Agent) bool { return a.State == agent.Running && a.Profile.Speaks() == nil }

// quotes reports whether an agent only picks passages from what it is given.
func (s *Requester) quotes(p agent.Profile) bool { return !s.o.Agents.HasModel(p) && !p.Independent() }
