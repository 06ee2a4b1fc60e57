package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mailbox"
	"moot/node/team/role"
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

const maxAgentName = 32

// agentFor names a participant's agent so that an item in the inbox says whose it is.
func agentFor(h Handle, controller agent.Name) agent.Name {
	name := string(h) + "-of-" + string(controller)
	return agent.Name(name[:min(len(name), maxAgentName)])
}

// starts holds the owner's assignments by their idempotency keys.
var starts = store.NewTable[string, started]("team-start")

type started struct {
	Assignment attestation.Digest `json:"assignment"`
	Handle     Handle             `json:"handle"`
}

// Tell queues the owner's words for one thread. Whatever they mention, nobody else gets them.
func (s *Service) Tell(name Name, h Handle, w Words) (Line, error) {
	return store.Write(s.o.DB, func(tx *store.Tx) (Line, error) {
		t, err := named(tx, name)
		if err != nil {
			return Line{}, err
		}
		th, err := t.thread(tx, h)
		if err != nil {
			return Line{}, err
		}
		l, err := s.post(tx, th, mailbox.Letter{Key: w.Key, Text: w.Text, Attachments: w.Attachments}, nil)
		if err != nil {
			return Line{}, err
		}
		return th.shown(tx, l)
	})
}

// post sends a letter to a thread, and returns its line there.
func (s *Service) post(tx *store.Tx, to thread, l mailbox.Letter, cause *mailbox.Item) (line, error) {
	l.To, l.Exact = []string{s.o.Mailbox.FullName(tx, string(to.Agent))}, true
	sent, err := s.o.Mailbox.Post(tx, to.Room, l, cause)
	if errors.Is(err, mailbox.ErrUnknownName) {
		err = agent.ErrUnknown.Because("agent %s is no longer in the team", to.Agent).Then("start a new participant, or open the workspace anew")
	}
	if err != nil {
		return line{}, err
	}
	return to.lineOf(tx, sent.Message)
}

// Start gives the owner's words to a new participant. Its answer is the owner's alone.
func (s *Service) Start(ctx context.Context, name Name, a Assignment) (Thread, error) {
	digest, err := attestation.DigestJSON(a)
	if err != nil {
		return Thread{}, err
	}
	var t team
	repeated := func(tx *store.Tx) (_ Thread, err error) {
		if t, err = named(tx, name); err != nil {
			return Thread{}, err
		}
		earlier, found, err := starts.Get(tx, string(t.Room)+" "+a.Key)
		switch {
		case !found:
			return Thread{}, err
		case earlier.Assignment != digest:
			return Thread{}, mailbox.ErrKeyReused
		}
		return s.showAt(tx, t.Room, earlier.Handle)
	}
	if th, err := store.Read(s.o.DB, repeated); err != nil || th.Handle != "" {
		return th, err
	}
	letter := mailbox.Letter{Key: a.Key, Text: a.Text, Attachments: a.Attachments}
	if a.Role == role.Reviewer {
		if letter.Text, err = role.ReviewScene(ctx, a.Dir, a.Text); err != nil {
			return Thread{}, err
		}
	}
	return store.Write(s.o.DB, func(tx *store.Tx) (Thread, error) {
		if th, err := repeated(tx); err != nil || th.Handle != "" {
			return th, err
		}
		th, err := s.enlist(tx, t, a.Role, true)
		if err != nil {
			return Thread{}, err
		}
		l, err := s.post(tx, th, letter, nil)
		if err == nil && a.Role == role.Reviewer {
			l.Caption = strings.TrimSpace("Review the uncommitted changes.\n\n" + a.Text)
			err = lines.Put(tx, th.at(l.Seq), l)
		}
		if err != nil {
			return Thread{}, err
		}
		if err := starts.Put(tx, string(t.Room)+" "+a.Key, started{digest, th.Handle}); err != nil {
			return Thread{}, err
		}
		return s.showAt(tx, t.Room, th.Handle)
	})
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
	return th, errors.Join(teams.Put(tx, t.Room, t), th.put(tx), s.o.Mailbox.Seat(tx, t.Room, string(m.Agent), false))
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
		m := member{h, agentFor(h, t.controller())}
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

func (s *Service) showAt(tx *store.Tx, room attestation.RoomID, h Handle) (Thread, error) {
	th, err := threadOf(tx, room, h)
	if err != nil {
		return Thread{}, err
	}
	return s.show(tx, th)
}

func (s *Service) show(tx *store.Tx, th thread) (_ Thread, err error) {
	v := Thread{Handle: th.Handle, Role: th.Role, Agent: cmp.Or(th.Binding.Offer, string(th.Agent)), Binding: th.Binding, State: th.state(), Context: th.Context}
	if v.State == Failed {
		v.Reason = th.Reason
	}
	if th.Handle == Parent {
		v.Binding, err = s.o.Roles.ModelOf(tx, th.Agent)
	}
	return v, err
}
