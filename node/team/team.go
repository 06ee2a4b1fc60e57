// Package team is a standing room with a controller, and the participants that
// it or the owner starts. It sends no mail and calls no model in a way of its
// own, and stores no message: a thread is an index over the room's ledger.
//
//	Tell, Start, Send ─▶ mailbox's Post ─ Add ─▶ a line in the sender's thread and in each addressee's
//	                          │
//	    delivery ─ Begin ─▶ item ─── Update ───▶ the thread's state, and any notice
//	        └─ Run ─▶ Conclude ─▶ a reply to the owner, or a result for the controller
//
// The room's ledger is the owner's. An agent is only ever shown lines of its
// own thread, so what was not addressed to it cannot reach it.
package team

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/round"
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
	Agents  *agent.Service
	Mailbox *mailbox.Parts
	Roles   *role.Service
	Rounds  *round.Requester // for reviews, and participants on other nodes
	Gate    *permit.Gate     // before those that are paid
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

// Open returns a controller's team, and makes it if there is none.
func (s *Service) Open(o Opening) (Team, error) {
	return store.Write(s.o.DB, func(tx *store.Tx) (Team, error) {
		name, err := s.choose(tx, agent.Name(o.Controller))
		if err != nil {
			return Team{}, err
		}
		t, found, err := find(tx, func(t team) bool { return t.controller() == name })
		if err == nil && !found {
			t, err = s.found(tx, name)
		}
		if err != nil {
			return Team{}, err
		}
		// Also for an old team: its controller may have been removed and added anew.
		if err := s.o.Mailbox.Admin.AddAgent(tx, t.Room, string(name), true); err != nil {
			return Team{}, err
		}
		if last, _, err := latest.Get(tx, latestKey); err != nil {
			return Team{}, err
		} else if last != name {
			if err := latest.Put(tx, latestKey, name); err != nil {
				return Team{}, err
			}
		}
		return s.view(tx, t)
	})
}

// choose returns the agent that was asked for, or else the likeliest.
func (s *Service) choose(tx *store.Tx, asked agent.Name) (agent.Name, error) {
	if asked != "" {
		return asked, s.canControl(tx, asked)
	}
	last, _, errLast := latest.Get(tx, latestKey)
	chair, errChair := s.o.Agents.DefaultChair(tx)
	all, errAll := s.o.Agents.List(tx)
	if err := errors.Join(errLast, errChair, errAll); err != nil {
		return "", err
	}
	candidates := []agent.Name{last, chair.Agent}
	for _, a := range all {
		if s.o.Agents.HasModel(a.Profile) {
			candidates = append(candidates, a.Profile.Name)
		}
	}
	for _, name := range slices.DeleteFunc(candidates, func(name agent.Name) bool { return name == "" }) {
		if err := s.canControl(tx, name); !refusal.Final(err) {
			return name, err
		}
	}
	return "", ErrNoController
}

func (s *Service) canControl(tx *store.Tx, name agent.Name) error {
	if a, err := s.o.Agents.Get(tx, name); err != nil {
		return err
	} else if a.Borrows != nil {
		return ErrNoController.Because("agent %s is a participant, and cannot have a team of its own", name).Then("name an agent from `moot agent list`")
	}
	if err := s.o.Agents.CanConsult(tx, name); errors.Is(err, agent.ErrNoModel) || errors.Is(err, agent.ErrClassifier) {
		return ErrNoController.Because("agent %s has no model that can lead a team", name)
	} else if !errors.Is(err, agent.ErrExternal) {
		return err
	}
	return nil
}

func (s *Service) found(tx *store.Tx, controller agent.Name) (t team, err error) {
	t = team{Name: Name("team-" + controller), Members: []member{{Parent, controller}}}
	for n := 2; ; n++ { // the name must find this room, among others' too
		if _, err := s.o.Mailbox.Rooms.Find(tx, string(t.Name)); errors.Is(err, mailbox.ErrUnknownRoom) {
			break
		} else if err != nil && !refusal.Final(err) {
			return t, err
		}
		t.Name = Name(fmt.Sprintf("team-%s-%d", controller, n))
	}
	if t.Room, err = s.o.Mailbox.Admin.CreateLocal(tx, string(t.Name), Hops); err != nil {
		return t, err
	}
	return t, errors.Join(teams.Put(tx, t.Room, t), thread{Room: t.Room, Handle: Parent, Agent: controller}.put(tx))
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

// SetModel changes what a team's controller runs on, from its next turn.
func (s *Service) SetModel(tx *store.Tx, name Name, to role.Binding) error {
	t, err := named(tx, name)
	if err != nil {
		return err
	}
	th, err := threadOf(tx, t.Room, Parent)
	if err != nil {
		return err
	}
	th.Context = Context{} // that was another model's window
	return errors.Join(th.put(tx), s.o.Roles.SetModel(tx, t.controller(), t.Room, to))
}

func (s *Service) view(tx *store.Tx, t team) (_ Team, err error) {
	v := Team{Name: t.Name, Room: t.Room, Threads: make([]Thread, len(t.Members))}
	for i := 0; err == nil && i < len(t.Members); i++ {
		v.Threads[i], err = s.show(tx, t.Room, t.Members[i].Handle)
	}
	return v, err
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
