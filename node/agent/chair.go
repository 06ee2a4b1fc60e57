package agent

import (
	"errors"

	"moot/internal/refusal"
	"moot/internal/store"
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

// DefaultChair returns the chosen chair while it can speak, and else the built-in
// one. One that has become able to write must be chosen again.
func (s *Service) DefaultChair(tx *store.Tx) (Name, error) {
	name, chosen, err := roles.Get(tx, ChairConsumer)
	writer, _, errWriter := roles.Get(tx, writingChair)
	if err = errors.Join(err, errWriter); err != nil || !chosen {
		return Chair, err
	}
	line, err := s.speaking(tx, name, "")
	if refusal.Final(err) || err == nil && line[0].Profile.Writes() && writer != name {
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
