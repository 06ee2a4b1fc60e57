package role

import (
	"context"
	"slices"
	"sync"

	"moot/catalog"
	"moot/internal/store"
	"moot/node/agent"
)

// maxOffers bounds how much of a large federation's catalog a picker is sent.
// Any other offer can be bound by name.
const maxOffers = 256

// Choices lists what a role can be bound to: the models of each running agent,
// its own first, and then other nodes' offers. Servers are asked side by side,
// and one that does not answer leaves its agent with its own model.
func (s *Service) Choices(ctx context.Context) ([]Choice, error) {
	var (
		agents []agent.Agent
		offers []catalog.Listing
	)
	if err := s.o.DB.View(func(tx *store.Tx) (err error) {
		if agents, err = s.o.Agents.List(tx); err != nil {
			return err
		}
		agents = slices.DeleteFunc(agents, func(a agent.Agent) bool {
			return !s.o.Agents.HasModel(a.Profile) || s.o.Agents.Enabled(tx, a.Profile.Name) != nil
		})
		offers, err = s.o.Catalog.List(tx, "")
		return err
	}); err != nil {
		return nil, err
	}
	local := make([][]Choice, len(agents))
	var asking sync.WaitGroup
	for i, a := range agents {
		asking.Go(func() { local[i] = s.choicesOf(ctx, a.Profile) })
	}
	asking.Wait()

	choices := slices.Concat(local...)
	offers = slices.DeleteFunc(offers, func(l catalog.Listing) bool { return !s.open(l) })
	for _, l := range offers[:min(len(offers), maxOffers)] {
		choices = append(choices, Choice{Binding: Binding{Offer: l.Provider + "/" + l.Agent, Node: l.Node, MaxPrice: l.Price}, Price: l.Price})
	}
	return choices, ctx.Err()
}

func (s *Service) choicesOf(ctx context.Context, p agent.Profile) (choices []Choice) {
	for i, m := range s.o.Agents.Models(ctx, p) {
		c := Choice{
			Binding: Binding{Agent: string(p.Name), Model: m.Name},
			Runtime: p.Runtime.Runtime, Efforts: m.Efforts, CanFast: m.Fast, Classifier: p.Classifier,
		}
		if i == 0 {
			c.Binding = spelt(p.Name, p.Runtime)
			if own := p.Runtime.Effort; own != "" && !slices.Contains(c.Efforts, own) {
				c.Efforts = append(slices.Clip(c.Efforts), own)
			}
			// Without Fast this binding would be bare, which means the agent as it is.
			c.CanFast = c.CanFast && c.Binding != Binding{Agent: string(p.Name), Fast: true}
		}
		choices = append(choices, c)
	}
	return choices
}
