package team

import (
	"moot/internal/store"
	"moot/node/agent"
)

// ControllerOf returns the controller of the team that an agent is a participant
// in, or "" if it is none.
func ControllerOf(tx *store.Tx, name agent.Name) (agent.Name, error) {
	t, found, err := find(tx, func(t team) bool {
		h, in := t.handleOf(string(name))
		return in && h != Parent
	})
	if !found {
		return "", err
	}
	return t.controller(), err
}
