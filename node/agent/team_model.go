package agent

import (
	"moot/attestation"
	"moot/internal/store"
)

// A teamModel has an agent answer the mail of one room on another model.
type teamModel struct {
	Room  attestation.RoomID `json:"room"`
	Model Model              `json:"model"`
}

var teamModels = store.NewTable[Name, teamModel]("agent-recast")

// SetTeamModel has an agent answer one standing room's mail on another model, from its
// next call on. Its profile stays, and so do its offer and its other rooms. An
// agent has one such room: that of the team which it controls. Topic is announced.
func (s *Service) SetTeamModel(tx *store.Tx, name Name, room attestation.RoomID, m Model) error {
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
		if err := dropSessions(tx, sessionKey(name+"/"), func(old Session) bool { return old.Room == room }); err != nil {
			return err
		}
	}
	tx.Announce(Topic(name), ListTopic)
	return teamModels.Put(tx, name, teamModel{room, m})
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
	if err != nil || !found || r.Room != room {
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
		if r.Room != room {
			return true, nil
		}
		return false, teamModels.Delete(tx, name)
	})
}
