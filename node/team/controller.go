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

// Remote returns the agents whose mail in the team holds another node's words.
func (at *Seat) Remote(tx *store.Tx) (remote []agent.Name, err error) {
	t, err := inRoom(tx, at.room)
	if err != nil {
		return nil, err
	}
	all, err := t.threads(tx)
	for _, th := range all {
		if th.Binding.Offer != "" {
			remote = append(remote, th.Agent)
		}
	}
	return remote, err
}
