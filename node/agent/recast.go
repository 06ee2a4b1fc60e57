package agent

import (
	"moot/attestation"
	"moot/internal/store"
)

// A recast has an agent answer the mail of one room on another model.
type recast struct {
	Room  attestation.RoomID `json:"room"`
	Model Model              `json:"model"`
}

var recasts = store.NewTable[Name, recast]("agent-recast")

// Recast has an agent answer one standing room's mail on another model, from its
// next call on. Its profile stays, and so do its offer and its other rooms. An
// agent has one such room: that of the team which it controls. Topic is announced.
func (s *Service) Recast(tx *store.Tx, name Name, room attestation.RoomID, m Model) error {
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
	return recasts.Put(tx, name, recast{room, m})
}

// ModelOf returns the model that an agent works on in its team.
func (s *Service) ModelOf(tx *store.Tx, name Name) (Model, error) {
	if r, found, err := recasts.Get(tx, name); err != nil || found {
		return r.Model, err
	}
	agent, err := s.Get(tx, name)
	if agent.Borrows != nil {
		return *agent.Borrows, err
	}
	return Model{Agent: name}, err
}

// recastLine returns who answers for a binding once a recast is applied. A
// lender pays as a parent does.
func (s *Service) recastLine(tx *store.Tx, b Binding, line []Agent) ([]Agent, error) {
	r, found, err := recasts.Get(tx, b.Agent)
	if err != nil || !found || b.Consumer != MailConsumer || r.Room != b.Room {
		return line, err
	}
	lenders, err := s.speaking(tx, r.Model.Agent, b.Peer)
	if err == nil {
		err = lenders[0].Profile.lends()
	}
	if err != nil {
		return nil, err
	}
	speaker, lender := line[0], lenders[0].Profile
	speaker.Profile.Runtime, speaker.Profile.Price = r.Model.on(lender.Runtime), lender.Price
	line = []Agent{speaker}
	for _, a := range lenders {
		if a.Profile.Name != b.Agent {
			line = append(line, a)
		}
	}
	return line, nil
}

func dropRecast(tx *store.Tx, room attestation.RoomID) error {
	return recasts.Scan(tx, store.Range[Name]{}, func(name Name, r recast) (bool, error) {
		if r.Room != room {
			return true, nil
		}
		return false, recasts.Delete(tx, name)
	})
}
