package team

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/role"
)

// handles are short, differ in their first letter as far as they can, and are
// no command of the workspace.
var handles = []Handle{"ash", "birch", "cedar", "elm", "fir", "hazel", "ivy", "juniper", "larch", "maple", "oak", "pine", "rowan", "spruce", "teak", "willow", "yew"}

// nthHandle counts from 0. No handle is used twice, so an old label keeps its meaning.
func nthHandle(n int) Handle {
	if round := n / len(handles); round > 0 {
		return Handle(fmt.Sprint(handles[n%len(handles)], round+1))
	}
	return handles[n]
}

// agentFor names a participant's agent so that an item in the inbox says whose it is.
func agentFor(h Handle, of Name) agent.Name {
	name := string(h) + "-of-" + strings.TrimPrefix(string(of), "team-")
	return agent.Name(strings.TrimSuffix(name[:min(len(name), agent.MaxName)], "."))
}

// enlist adds a thread in a role, with an agent of its own in the room.
func (s *Service) enlist(tx *store.Tx, t team, name role.Name, byOwner bool) (thread, error) {
	if !name.Speaks() || name == role.Reviewer && !byOwner {
		return thread{}, ErrRole.Because("%s is a system role, and takes no task by name", name)
	}
	cast, err := s.o.Roles.Resolve(tx, name, t.controller())
	if err != nil {
		return thread{}, err
	}
	all, err := t.threads(tx)
	if err != nil {
		return thread{}, err
	}
	if err := s.makeRoom(tx, &t, all[1:]); err != nil {
		return thread{}, err
	}
	m, err := s.draw(tx, &t)
	if err != nil {
		return thread{}, err
	}
	if err := s.hire(tx, m.Agent, cast); err != nil {
		return thread{}, err
	}
	th := thread{Room: t.Room, Handle: m.Handle, Agent: m.Agent, Role: name, Binding: cast.Binding, Since: all[0].Lines}
	t.Members = append(t.Members, m)
	return th, errors.Join(teams.Put(tx, t.Room, t), th.put(tx), s.o.Mailbox.Admin.AddAgent(tx, t.Room, string(m.Agent), false))
}

// hire makes the agent that holds a participant's seat and gets its mail.
func (s *Service) hire(tx *store.Tx, name agent.Name, cast role.Resolved) error {
	if cast.Offer != nil {
		return s.o.Agents.Placeholder(tx, name)
	}
	var instructions string
	if cast.Role.Kind == role.Custom {
		instructions = fmt.Sprintf("Your role in the team is %s: %s", cast.Role.Name, cast.Role.Description)
	}
	_, err := s.o.Agents.Delegate(tx, name, cast.Model, instructions)
	return err
}

// dismiss removes a participant's agent, unless the owner has done so already.
// The mailbox then takes it out of the room.
func (s *Service) dismiss(tx *store.Tx, name agent.Name) error {
	switch a, err := s.o.Agents.Get(tx, name); {
	case errors.Is(err, agent.ErrUnknown), err == nil && a.Borrows == nil:
		return nil
	case err != nil:
		return err
	}
	return s.o.Agents.Remove(tx, name)
}

// makeRoom refuses a further participant, or retires one if the team is full.
func (s *Service) makeRoom(tx *store.Tx, t *team, participants []thread) error {
	idle := slices.DeleteFunc(slices.Clone(participants), func(th thread) bool { return th.state() == Running })
	switch running := len(participants) - len(idle); {
	case running >= MaxRunning:
		return ErrBusy.Because("the team has %d participants at work, and starts no more until one is done", running)
	case len(participants) < MaxParticipants:
		return nil
	}
	oldest := slices.MinFunc(idle, func(a, b thread) int { return a.Active.Compare(b.Active) })
	t.Members = slices.DeleteFunc(t.Members, func(m member) bool { return m.Handle == oldest.Handle })
	return errors.Join(s.notice(tx, &oldest, "Retired, to make room for newer participants."), oldest.put(tx), s.dismiss(tx, oldest.Agent))
}

// draw returns the next handle that is no role's name, with a free name for its agent.
func (s *Service) draw(tx *store.Tx, t *team) (member, error) {
	roster, err := s.o.Roles.Roster(tx)
	for err == nil {
		h := nthHandle(t.Drawn)
		m := member{h, agentFor(h, t.Name)}
		t.Drawn++
		if slices.ContainsFunc(roster.Roles, func(r role.Role) bool { return string(r.Name) == string(h) }) {
			continue
		}
		if _, err = s.o.Agents.Get(tx, m.Agent); errors.Is(err, agent.ErrUnknown) {
			return m, nil
		}
	}
	return member{}, err
}
