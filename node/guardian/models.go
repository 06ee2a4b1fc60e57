package guardian

import (
	"moot/internal/store"
	"moot/node/agent"
)

// Models names the agents whose models do auto-review on this node.
type Models struct {
	Model      agent.Name `json:"model" doc:"Guardian's model. If empty, each agent's own."`
	Classifier agent.Name `json:"classifier" doc:"Asked before Guardian. If empty, there is none."`
}

// A Change sets the fields of Models that it has. An empty name unbinds.
type Change struct {
	Model      *agent.Name `json:"model,omitzero"`
	Classifier *agent.Name `json:"classifier,omitzero"`
}

var models = store.NewTable[string, Models]("guardian")

const modelsRow = "models"

// Models returns what is bound.
func (s *Service) Models(tx *store.Tx) (Models, error) {
	bound, _, err := models.Get(tx, modelsRow)
	return bound, err
}

// Bind makes a change, unless it names an agent that cannot do the job.
func (s *Service) Bind(tx *store.Tx, c Change) (Models, error) {
	bound, err := s.Models(tx)
	if err != nil {
		return Models{}, err
	}
	for _, job := range []struct {
		wanted, bound *agent.Name
		check         func(*store.Tx, agent.Name) error
	}{
		{c.Model, &bound.Model, s.o.Agents.CanConsult},
		{c.Classifier, &bound.Classifier, s.o.Agents.CanClassify},
	} {
		if job.wanted == nil {
			continue
		}
		if *job.bound = *job.wanted; *job.bound == "" {
			continue
		}
		if err := job.check(tx, *job.bound); err != nil {
			return Models{}, err
		}
	}
	return bound, models.Put(tx, modelsRow, bound)
}
