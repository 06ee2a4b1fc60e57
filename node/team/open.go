package team

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
	"moot/node/round/repo"
)

// Open returns the team that a controller last had in a repository, and makes it if there is none.
func (s *Service) Open(o Opening) (Team, error) {
	if o.Dir != "" && !filepath.IsAbs(o.Dir) {
		return Team{}, repo.ErrNone.Because("%.200q is not an absolute path", o.Dir).Then("give the directory's whole path")
	}
	dir := repo.Project(o.Dir)
	v, err := store.Write(s.o.DB, func(tx *store.Tx) (Team, error) {
		all, err := teams.List(tx, "")
		if err != nil {
			return Team{}, err
		}
		slices.SortFunc(all, func(a, b team) int { return cmp.Compare(b.Opened, a.Opened) })
		t, err := s.pick(tx, o, dir, all)
		if err != nil {
			return Team{}, err
		}
		name := t.controller()
		if len(all) > 0 && all[0].Room != t.Room {
			t.Opened = all[0].Opened + 1
			err = teams.Put(tx, t.Room, t)
		}
		// Also for an old team: its controller may have been removed and added anew.
		last, _, errLast := latest.Get(tx, latestKey)
		if err = errors.Join(err, errLast, s.o.Mailbox.Admin.AddAgent(tx, t.Room, string(name), true)); err == nil && last != name {
			err = latest.Put(tx, latestKey, name)
		}
		if err != nil {
			return Team{}, err
		}
		return s.view(tx, t)
	})
	if err == nil && o.New {
		_ = s.tidy() // or else when the node next starts
	}
	return v, err
}

// pick finds or makes the team that is asked for. All are given, the one last opened first.
func (s *Service) pick(tx *store.Tx, o Opening, dir string, all []team) (t team, err error) {
	name := agent.Name(o.Controller)
	if o.Team != "" {
		if t, err = named(tx, o.Team); err != nil {
			return t, err
		} else if name != "" && name != t.controller() {
			return t, ErrUnknown.Because("the controller of %s is %s", t.Name, t.controller()).Then("name the team or the controller, and not both")
		}
		name, dir = t.controller(), t.Dir
	}
	if at := slices.IndexFunc(all, func(t team) bool { return t.Dir == dir }); name == "" && at >= 0 && s.canControl(tx, all[at].controller()) == nil {
		name = all[at].controller()
	}
	if name, err = s.choose(tx, name); err != nil {
		return t, err
	}
	if at := slices.IndexFunc(all, func(t team) bool { return t.controller() == name && t.Dir == dir }); t.Name == "" && at >= 0 {
		t = all[at]
	}
	if t.Name != "" {
		threads, err := t.threads(tx)
		if unused := len(threads) == 1 && threads[0].Lines == 0; err != nil || !o.Beside && (unused || !o.New) {
			return t, err
		}
		if o.New {
			if err := s.disband(tx, t, threads); err != nil {
				return t, err
			}
		}
	}
	return s.found(tx, name, dir)
}

// disband retires a team's participants. Transcripts and patches stay.
func (s *Service) disband(tx *store.Tx, t team, all []thread) (err error) {
	for _, th := range all {
		if th.state() == Running {
			return ErrBusy.Because("%s is still at work", th.Handle).Then("wait until it is done, or stop it")
		}
	}
	for _, th := range all[1:] {
		err = errors.Join(err, s.notice(tx, &th, "Retired, since a new conversation has begun."), th.put(tx), s.dismiss(tx, th.Agent))
	}
	t.Members = t.Members[:1]
	return errors.Join(err, teams.Put(tx, t.Room, t))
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

var unfitForName = regexp.MustCompile(`[^a-z0-9]+`)

func (s *Service) found(tx *store.Tx, controller agent.Name, dir string) (t team, err error) {
	stem := "team-" + string(controller)
	if project := unfitForName.ReplaceAllString(strings.ToLower(filepath.Base(dir)), "-"); dir != "" {
		stem = strings.TrimRight(stem+"-"+strings.TrimLeft(project[:min(len(project), 20)], "-"), "-")
	}
	t = team{Name: Name(stem), Dir: dir, Members: []member{{Parent, controller}}}
	for n := 2; ; n++ { // the name must find this room, among others' too
		if _, err := s.o.Mailbox.Rooms.Find(tx, string(t.Name)); errors.Is(err, mailbox.ErrUnknownRoom) {
			break
		} else if err != nil && !refusal.Final(err) {
			return t, err
		}
		t.Name = Name(fmt.Sprintf("%s-%d", stem, n))
	}
	if t.Room, err = s.o.Mailbox.Admin.CreateLocal(tx, string(t.Name), Hops); err != nil {
		return t, err
	}
	return t, errors.Join(teams.Put(tx, t.Room, t), s.o.Agents.ShareTeamModel(tx, controller, t.Room), thread{Room: t.Room, Handle: Parent, Agent: controller}.put(tx))
}
