// Package team is a standing room with a controller, and the participants that
// it or the owner starts. It sends no mail and calls no model in a way of its
// own, and stores no message: a thread is an index over the room's ledger.
//
//	Tell, Start, Send ─▶ mailbox's Post ─ Add ─▶ a line in the sender's thread and in each addressee's
//	                          │
//	    delivery ─ Begin ─▶ item ─── Update ───▶ the thread's state, and any notice
//	        └─ Run ─▶ Conclude ─▶ a reply to the owner, or a result for the controller
//
// The room's ledger is the owner's. An agent is shown lines of its own thread,
// and can ask for the mail between agents that the controller's tasks led to.
//
// In a repository each thread works on a copy of its own, and its changes come
// back as a patch.
package team

import (
	"cmp"
	"errors"
	"slices"
	"sync"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/round"
	"moot/node/round/patch"
)

// Limits of a team.
const (
	MaxParticipants = 32 // beyond that, the one that has been idle longest is retired
	MaxRunning      = 8  // no participant starts while so many are at work
	MaxQueued       = 64 // messages that wait for one thread
	// Hops is the room's hop limit. A result counts none, so it allows as many
	// rounds of delegation after the owner's words.
	Hops = 16
)

// Options are what a Service needs.
type Options struct {
	DB      *store.DB
	Home    home.Home
	Agents  *agent.Service
	Mailbox *mailbox.Parts
	Roles   *role.Service
	Rounds  *round.Requester // for reviews, and participants on other nodes
	Patches *patch.Service
	Gate    *permit.Gate // before those that are paid
	Now     attestation.Clock
}

// A Service keeps a node's teams.
type Service struct {
	o Options
	// speech announces a thread's key when its live text grows. It is not the
	// store's hub, whose every announcement is an event of the API.
	speech wake.Hub
	turns  sync.Map // by threadKey, the *ThreadTurn that runs
}

// New returns the service, as the mailbox's index.
func New(o Options) *Service {
	s := &Service{o: o}
	o.Mailbox.SetIndex(index{s})
	return s
}

// A team is a Team as stored.
type team struct {
	Name    Name               `json:"name"`
	Room    attestation.RoomID `json:"room"`
	Members []member           `json:"members"` // the controller, then those not retired
	Drawn   int                `json:"drawn"`   // handles used up
	Dir     string             `json:"dir,omitzero"`
	Opened  uint64             `json:"opened,omitzero"` // greatest in the one last opened
}

type member struct {
	Handle Handle     `json:"handle"`
	Agent  agent.Name `json:"agent"`
}

var (
	teams = store.NewTable[attestation.RoomID, team]("team")
	// latest holds the controller that was last opened.
	latest = store.NewTable[string, agent.Name]("team-latest")
)

const latestKey = "controller"

func (t team) controller() agent.Name { return t.Members[0].Agent }

func (t team) handleOf(name string) (Handle, bool) {
	if i := slices.IndexFunc(t.Members, func(m member) bool { return string(m.Agent) == name }); i >= 0 {
		return t.Members[i].Handle, true
	}
	return "", false
}

func find(tx *store.Tx, match func(team) bool) (team, bool, error) {
	all, err := teams.List(tx, "")
	if i := slices.IndexFunc(all, match); i >= 0 {
		return all[i], true, err
	}
	return team{}, false, err
}

func named(tx *store.Tx, name Name) (team, error) {
	t, found, err := find(tx, func(t team) bool { return t.Name == name })
	if err == nil && !found {
		err = ErrUnknown.Because("there is no team %.80q", name)
	}
	return t, err
}

func inRoom(tx *store.Tx, id attestation.RoomID) (team, error) {
	t, found, err := teams.Get(tx, id)
	if err == nil && !found {
		err = ErrUnknown
	}
	return t, err
}

// Get returns a team.
func (s *Service) Get(tx *store.Tx, name Name) (Team, error) {
	t, err := named(tx, name)
	if err != nil {
		return Team{}, err
	}
	return s.view(tx, t)
}

// List returns all teams, by name.
func (s *Service) List(tx *store.Tx) ([]Team, error) {
	all, err := teams.List(tx, "")
	slices.SortFunc(all, func(a, b team) int { return cmp.Compare(a.Name, b.Name) })
	views := make([]Team, len(all))
	for i := 0; err == nil && i < len(all); i++ {
		views[i], err = s.view(tx, all[i])
	}
	return views, err
}

// SetModel changes what a team's controller runs on, in all of its teams, from its next turn.
func (s *Service) SetModel(tx *store.Tx, name Name, to role.Binding) error {
	t, err := named(tx, name)
	if err != nil {
		return err
	}
	rooms, err := roomsOf(tx, t.controller())
	for _, room := range rooms {
		th, failure := threadOf(tx, room, Parent)
		th.Context = Context{} // that was another model's window
		err = errors.Join(err, failure, th.put(tx))
	}
	return errors.Join(err, s.o.Roles.SetModel(tx, t.controller(), rooms, to))
}

// roomsOf returns the rooms of a controller's teams.
func roomsOf(tx *store.Tx, controller agent.Name) (rooms []attestation.RoomID, _ error) {
	all, err := teams.List(tx, "")
	for _, t := range all {
		if t.controller() == controller {
			rooms = append(rooms, t.Room)
		}
	}
	return rooms, err
}

func (s *Service) view(tx *store.Tx, t team) (_ Team, err error) {
	v := Team{Name: t.Name, Room: t.Room, Dir: t.Dir, Threads: make([]Thread, len(t.Members))}
	for i := 0; err == nil && i < len(t.Members); i++ {
		v.Threads[i], err = s.show(tx, t.Room, t.Members[i].Handle)
	}
	parent, errParent := threadOf(tx, t.Room, Parent)
	v.Unused = len(t.Members) == 1 && parent.Lines == 0
	return v, errors.Join(err, errParent)
}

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
