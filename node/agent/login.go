package agent

import (
	"context"
	"errors"
	"strings"

	"moot/internal/store"
	"moot/node/inquirium"
)

// A loginKey is "AGENT/SOURCE".
type loginKey string

// A keptLogin is the account that an agent was set up with. A node's environment
// depends on who started it, so without this a restart could move the agent to
// another. It outlives changes to the profile, which say nothing of accounts.
type keptLogin struct {
	Login inquirium.Login `json:"login"`
	Told  bool            `json:"told,omitzero"` // of its subscription's terms
}

var logins = store.NewTable[loginKey, keptLogin]("agent-login")

// holder returns the agent whose login a child or a delegate runs on.
func (s *Service) holder(tx *store.Tx, name Name) (Agent, error) {
	agent, err := s.Get(tx, name)
	if err != nil || agent.Profile.Parent == "" {
		return agent, err
	}
	return s.holder(tx, agent.Profile.Parent)
}

// compareLogin returns the row that a login comes to, and whether that is news.
// It fails with LoginChanged if the login is not the agent's.
func (s *Service) compareLogin(tx *store.Tx, name Name, now inquirium.Login) (key loginKey, row keptLogin, news bool, err error) {
	agent, err := s.holder(tx, name)
	if err != nil || agent.State == Stopped {
		return key, row, false, err
	}
	key = loginKey(string(agent.Profile.Name) + "/" + now.Source)
	then, found, err := logins.Get(tx, key)
	if changes := now.Since(then.Login); found && len(changes) > 0 {
		return key, row, false, inquirium.Fail(inquirium.LoginChanged,
			"since agent %s was set up, %s; undo that, restarting the node from the right shell if need be, or accept the present login with `moot agent relogin %[1]s`",
			agent.Profile.Name, strings.Join(changes, ", "))
	}
	row = keptLogin{now.After(then.Login), then.Told}
	return key, row, err == nil && !same(row, then), err
}

func (s *Service) keepLogin(tx *store.Tx, name Name, now inquirium.Login) error {
	key, row, news, err := s.compareLogin(tx, name, now)
	if !news {
		return err
	}
	return logins.Put(tx, key, row)
}

// admit returns the Admit of a call on an agent's runtime.
func (s *Service) admit(name Name) func(inquirium.Login) error {
	return func(now inquirium.Login) error {
		news, err := store.Read(s.db, func(tx *store.Tx) (news bool, err error) {
			_, _, news, err = s.compareLogin(tx, name, now)
			return news, err
		})
		if !news {
			return err
		}
		return s.db.Update(func(tx *store.Tx) error { return s.keepLogin(tx, name, now) })
	}
}

// noteLogin keeps an agent's present login, unless it has one. What is wrong
// with the login is for its calls to report.
func (s *Service) noteLogin(tx *store.Tx, p Profile) error {
	now, err := s.runtimes.Login(p.Runtime)
	if err == nil {
		err = s.keepLogin(tx, p.Name, now)
	}
	if _, ok := errors.AsType[*inquirium.Failure](err); ok {
		return nil
	}
	return err
}

// noteLogins is for the agents that have none kept when the node starts.
func (s *Service) noteLogins(tx *store.Tx) error {
	all, err := s.List(tx)
	for _, agent := range all {
		err = errors.Join(err, s.noteLogin(tx, agent.Profile))
	}
	return err
}

func eachLogin(tx *store.Tx, name Name, do func(loginKey, keptLogin) error) error {
	return logins.Scan(tx, store.Range[loginKey]{Prefix: loginKey(name + "/")}, func(key loginKey, row keptLogin) (bool, error) {
		return true, do(key, row)
	})
}

func dropLogins(tx *store.Tx, name Name) error {
	return eachLogin(tx, name, func(key loginKey, _ keptLogin) error { return logins.Delete(tx, key) })
}

// Relogin moves an agent, and all who share its login, to the one that the node
// has now, and tests it.
func (s *Service) Relogin(ctx context.Context, name Name) (Conformance, error) {
	if err := s.db.Update(func(tx *store.Tx) error {
		payers, err := s.running(tx, name, "")
		if err != nil {
			return err
		}
		holder := payers[len(payers)-1].Profile
		return errors.Join(dropLogins(tx, holder.Name), s.noteLogin(tx, holder))
	}); err != nil {
		return Conformance{}, err
	}
	s.mu.Lock()
	delete(s.failures, name)
	s.mu.Unlock()
	return s.Test(ctx, name)
}

// OfferNotice returns what the owner should know before others use an agent
// that runs on a subscription. It does so once for each login.
func (s *Service) OfferNotice(tx *store.Tx, name Name) (notice string, err error) {
	agent, err := s.holder(tx, name)
	if err != nil {
		return "", err
	}
	// A wrapper script's harness is known only to the calls that have run it.
	now, _ := s.runtimes.Login(agent.Profile.Runtime)
	hidden := now.Source == "" && s.driver(agent.Profile.Runtime).Login != nil
	err = eachLogin(tx, agent.Profile.Name, func(key loginKey, row keptLogin) error {
		if row.Told || row.Login.Subscription == "" || row.Login.Source != now.Source && !hidden {
			return nil
		}
		row.Told = true
		notice = string(name) + " runs on your " + row.Login.Subscription +
			", whose terms may forbid using it to serve other people. Check them, or give the agent an API key of its own."
		return logins.Put(tx, key, row)
	})
	return notice, err
}
