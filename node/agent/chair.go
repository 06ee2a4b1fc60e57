package agent

import (
	"moot/internal/refusal"
	"moot/internal/store"
)

// roles names the agent that plays a part when nothing else says which.
var roles = store.NewTable[Consumer, Name]("agent-default")

// SetDefaultChair chooses who drafts answers. Chair restores the built-in one.
func (s *Service) SetDefaultChair(tx *store.Tx, name Name) error {
	if _, err := s.speaking(tx, name, ""); err != nil {
		return err
	}
	return roles.Put(tx, ChairConsumer, name)
}

// DefaultChair returns the chosen chair while it can speak, and else the built-in one.
func (s *Service) DefaultChair(tx *store.Tx) (Name, error) {
	name, chosen, err := roles.Get(tx, ChairConsumer)
	if err != nil || !chosen {
		return Chair, err
	}
	if _, err = s.speaking(tx, name, ""); refusal.Final(err) {
		return Chair, nil
	}
	return name, err
}

// unseat keeps a later agent of the same name from inheriting the chair.
func unseat(tx *store.Tx, name Name) error {
	if chair, _, err := roles.Get(tx, ChairConsumer); err != nil || chair != name {
		return err
	}
	return roles.Delete(tx, ChairConsumer)
}
