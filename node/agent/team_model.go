package agent

import (
	"slices"

	"moot/attestation"
	"moot/internal/store"
)

// A teamModel has an agent answer the mail of its teams on another model.
type teamModel struct {
	Room  attestation.RoomID   `json:"room"`
	More  []attestation.RoomID `json:"more,omitzero"` // of its other teams
	Model Model                `json:"model"`
}

func (m teamModel) rooms() []attestation.RoomID {
	return append([]attestation.RoomID{m.Room}, m.More...)
}

var teamModels = store.NewTable[Name, teamModel]("agent-recast")

// SetTeamModel has an agent answer some standing rooms' mail on another model, from its
// next call on. Its profile stays, and so do its offer and its other rooms. These
// are the rooms of the teams which it controls, of which there is one at least. Topic is announced.
func (s *Service) SetTeamModel(tx *store.Tx, name Name, m Model, rooms ...attestation.RoomID) error {
	was, err := s.ModelOf(tx, name)
	if err != nil {
		return err
	}
	if _, err := s.speaking(tx, name, ""); err != nil {
		return err
	}
	if err := s.CanLend(tx, m); err != nil {
		return err
	}
	if was.Agent != m.Agent {
		// No other harness can resume it. The next is told the room's history.
		if err := dropSessions(tx, sessionKey(name+"/"), func(old Session) bool { return slices.Contains(rooms, old.Room) }); err != nil {
			return err
		}
	}
	tx.Announce(Topic(name), ListTopic)
	return teamModels.Put(tx, name, teamModel{rooms[0], rooms[1:], m})
}

// ShareTeamModel puts a new team on the model of its controller's others.
func (s *Service) ShareTeamModel(tx *store.Tx, name Name, room attestation.RoomID) error {
	r, found, err := teamModels.Get(tx, name)
	if !found {
		return err
	}
	r.More = append(r.More, room)
	return teamModels.Put(tx, name, r)
}

// ModelOf returns the model that an agent works on in its team.
func (s *Service) ModelOf(tx *store.Tx, name Name) (Model, error) {
	if r, found, err := teamModels.Get(tx, name); err != nil || found {
		return r.Model, err
	}
	agent, err := s.Get(tx, name)
	if agent.Borrows != nil {
		return *agent.Borrows, err
	}
	return Model{Agent: name}, err
}

// onTeamModel returns who answers for an agent's mail in a room, once its model
// there is applied. A lender pays as a parent does.
func (s *Service) onTeamModel(tx *store.Tx, payers chain, room attestation.RoomID, peer attestation.NodeID) (chain, error) {
	r, found, err := teamModels.Get(tx, payers.name())
	if err != nil || !found || !slices.Contains(r.rooms(), room) {
		return payers, err
	}
	lenders, err := s.speaking(tx, r.Model.Agent, peer)
	if err == nil {
		err = lenders[0].Profile.lends()
	}
	if err != nil {
		return nil, err
	}
	speaker, lender := payers[0], lenders[0].Profile
	speaker.Profile.Runtime, speaker.Profile.Price = r.Model.on(lender.Runtime), lender.Price
	payers = chain{speaker}
	for _, a := range lenders {
		if a.Profile.Name != speaker.Profile.Name {
			payers = append(payers, a)
		}
	}
	return payers, nil
}

func dropTeamModel(tx *store.Tx, room attestation.RoomID) error {
	return teamModels.Scan(tx, store.Range[Name]{}, func(name Name, r teamModel) (bool, error) {
		switch left := slices.DeleteFunc(r.rooms(), func(other attestation.RoomID) bool { return other == room }); {
		case len(left) > len(r.More):
			return true, nil
		case len(left) > 0:
			return false, teamModels.Put(tx, name, teamModel{left[0], left[1:], r.Model})
		}
		return false, teamModels.Delete(tx, name)
	})
}
