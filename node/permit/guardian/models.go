package guardian

import (
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
)

// Models names the agents whose models do auto-review on this node. It
// is a view of two roles.
type Models struct {
	Model      agent.Name `json:"model" doc:"Guardian's model. If empty, each agent's own."`
	Classifier agent.Name `json:"classifier" doc:"Asked before Guardian. If empty, there is none."`
}

// A Change sets the fields of Models that it has. An empty name unbinds.
type Change struct {
	Model      *agent.Name `json:"model,omitzero"`
	Classifier *agent.Name `json:"classifier,omitzero"`
}

type bindings struct{ model, classifier role.Binding }

func (s *Service) bindings(tx *store.Tx) (b bindings, err error) {
	if b.model, err = s.o.Roles.Bound(tx, role.Guardian); err == nil {
		b.classifier, err = s.o.Roles.Bound(tx, role.GuardianClassifier)
	}
	return b, err
}

// Models returns what is bound.
func (s *Service) Models(tx *store.Tx) (Models, error) {
	b, err := s.bindings(tx)
	return Models{agent.Name(b.model.Agent), agent.Name(b.classifier.Agent)}, err
}

// Bind makes a change, unless it names an agent that cannot do the job.
func (s *Service) Bind(tx *store.Tx, c Change) (Models, error) {
	for _, job := range []struct {
		role   role.Name
		wanted *agent.Name
	}{{role.Guardian, c.Model}, {role.GuardianClassifier, c.Classifier}} {
		if job.wanted == nil {
			continue
		}
		if err := s.o.Roles.Bind(tx, job.role, role.Binding{Agent: string(*job.wanted)}); err != nil {
			return Models{}, err
		}
	}
	return s.Models(tx)
}
