package agent

import (
	"errors"
	"slices"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/inquirium"
)

// roles names the agent that plays a part when nothing else says which.
var roles = store.NewTable[Consumer, Name]("agent-default")

// writingChair is the row of roles that names the chair if it could write when it was chosen.
const writingChair = ChairConsumer + "/writes"

// SetDefaultChair chooses who drafts answers. Chair restores the built-in one.
func (s *Service) SetDefaultChair(tx *store.Tx, name Name) error {
	line, err := s.speaking(tx, name, "")
	if err != nil {
		return err
	}
	var writer Name
	if line[0].Profile.Writes() {
		writer = name
	}
	return errors.Join(roles.Put(tx, ChairConsumer, name), roles.Put(tx, writingChair, writer))
}

// A ChairReason says why an agent is the default chair.
type ChairReason string

// The reasons. With the last two, the built-in chair drafts.
const (
	ChairChosen     ChairReason = "chosen"
	ChairFirstModel ChairReason = "first-model"
	ChairNoModel    ChairReason = "no-model"
	ChairUnfit      ChairReason = "chosen-unfit"
)

// Chairing is who drafts answers by default.
type Chairing struct {
	Agent Name        `json:"agent" doc:"The name chair is the built-in one."`
	Why   ChairReason `json:"why" enum:"chosen,first-model,no-model,chosen-unfit"`
}

// DefaultChair returns the chosen chair while it can speak, and else the built-in
// one. One that has become able to write must be chosen again. Until the owner
// chooses, the first model chairs.
func (s *Service) DefaultChair(tx *store.Tx) (Chairing, error) {
	name, chosen, err := roles.Get(tx, ChairConsumer)
	writer, _, errWriter := roles.Get(tx, writingChair)
	if err = errors.Join(err, errWriter); err != nil {
		return Chairing{}, err
	}
	if !chosen {
		return s.firstModel(tx)
	}
	line, err := s.speaking(tx, name, "")
	if refusal.Final(err) || err == nil && line[0].Profile.Writes() && writer != name {
		return Chairing{Chair, ChairUnfit}, nil
	}
	return Chairing{name, ChairChosen}, err
}

// firstModel finds the earliest added model server or harness that can draft, and cannot write.
func (s *Service) firstModel(tx *store.Tx) (Chairing, error) {
	all, err := s.List(tx)
	if err != nil {
		return Chairing{}, err
	}
	slices.SortStableFunc(all, func(a, b Agent) int { return a.Added.Compare(b.Added) })
	for _, a := range all {
		p, driver := a.Profile, s.driver(a.Profile.Runtime)
		_, ungranted := beyond([]Capability{CapInfer, CapDraft}, p.Grants)
		if driver.Tooling != inquirium.NativeTools && !driver.Sessions || p.Writes() || ungranted {
			continue
		}
		if _, err := s.speaking(tx, p.Name, ""); !refusal.Final(err) {
			return Chairing{p.Name, ChairFirstModel}, err
		}
	}
	return Chairing{Chair, ChairNoModel}, nil
}

// unseat keeps a later agent of the same name from inheriting the chair.
func unseat(tx *store.Tx, name Name) error {
	if chair, _, err := roles.Get(tx, ChairConsumer); err != nil || chair != name {
		return err
	}
	return roles.Delete(tx, ChairConsumer)
}
