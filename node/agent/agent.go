// Package agent is bounded execution: which agents this node has, what each
// may spend and for whom, and what it would like done.
//
//	Add ─▶ Bind ─▶ Invoke ─▶ Propose ─▶ Decide ─▶ Dispatch ─▶ Release
//	               look, reserve, call, settle
//
// An agent never causes an effect or publishes by itself: Invoke only returns
// text, and a proposal is inert until the host admits it. The store holds
// profiles, spend, digests and a trace. Prompts and replies stay in memory,
// and a terminal's screen only for the call that it is shown to.
package agent

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent/credential"
	"moot/node/inquirium"
)

// State is where an agent is in its life: running ⇄ suspended → stopped.
type State string

// The states of an agent.
const (
	Running   State = "running"
	Suspended State = "suspended"
	Stopped   State = "stopped"
)

// An Agent is a profile with an identity and a state.
type Agent struct {
	Profile     Profile                   `json:"profile"`
	Participant attestation.ParticipantID `json:"participant"`
	State       State                     `json:"state" enum:"running,suspended,stopped"`
	Added       time.Time                 `json:"added"`
	Borrows     *Model                    `json:"borrows,omitzero" doc:"Set for a participant in a team, which runs on another agent's model."`
}

var (
	agents = store.NewTable[Name, Agent]("agent")
	keys   = store.NewTable[Name, *attestation.Key]("agent-key")
)

// Topic is announced when the agent is added, changed or removed.
func Topic(name Name) wake.Topic { return agents.Row(name) }

// Options are what a Service needs.
type Options struct {
	DB       *store.DB
	Runtimes inquirium.Drivers // runtimes.All(), outside tests
	Home     home.Home         // holds scratch space, sessions' workspaces and credentials
	Permit   Permit            // without it, every request for a tool is denied
	Now      attestation.Clock
	Log      *slog.Logger
}

// A Service runs a node's agents. A call lives within its Invoke; Run only
// clears up after ended sessions.
type Service struct {
	db       *store.DB
	runtimes inquirium.Drivers
	home     home.Home
	host     inquirium.Host
	permit   Permit
	live     live
	now      attestation.Clock
	log      *slog.Logger
	landed   wake.Hub // announces landing when a call ends

	mu       sync.Mutex
	flights  map[stepKey]*flight
	engines  map[Name]engine
	failures map[Name]Failure
	toolless map[Name]bool
	memory   memory
}

// New returns the service, with the built-in chair in place.
func New(o Options) (*Service, error) {
	s := &Service{
		db: o.DB, runtimes: o.Runtimes, home: o.Home, permit: o.Permit, now: o.Now, log: o.Log,
		host:    inquirium.Host{Dir: o.Home.Scratch(), Secret: credential.In(o.Home).Get},
		live:    live{speaking: map[*speech]bool{}, watchers: map[*watcher]bool{}},
		flights: map[stepKey]*flight{}, engines: map[Name]engine{}, failures: map[Name]Failure{}, toolless: map[Name]bool{},
	}
	// A killed node leaves its commands' working directories behind.
	if err := errors.Join(home.RemoveAll(s.host.Dir), os.MkdirAll(s.host.Dir, 0o700), os.MkdirAll(s.workspaces(), 0o700)); err != nil {
		return nil, fmt.Errorf("prepare the agents' directories: %w", err)
	}
	chair := chairProfile()
	if _, err := s.runtimes.Check(chair.Runtime); err != nil {
		return nil, fmt.Errorf("set up the built-in chair: %w", err)
	}
	return s, s.db.Update(func(tx *store.Tx) error {
		tx.Urgent()
		_, err := s.put(tx, chair, true)
		return errors.Join(err, s.noteLogins(tx))
	})
}

// Credentials returns the keys that profiles may name.
func (s *Service) Credentials() credential.Store { return credential.In(s.home) }

// driver returns a config's driver, or the zero one if this build lacks it.
func (s *Service) driver(c inquirium.Config) inquirium.Driver {
	if i := slices.Index(s.runtimes.Names(), c.Runtime); i >= 0 {
		return s.runtimes[i]
	}
	return inquirium.Driver{}
}

// Get returns an agent.
func (s *Service) Get(tx *store.Tx, name Name) (Agent, error) {
	agent, found, err := agents.Get(tx, name)
	if err == nil && !found {
		err = ErrUnknown.Because("there is no agent %.64q", name)
	}
	if err == nil && agent.Borrows != nil {
		return borrow(tx, agent)
	}
	return agent, err
}

// List returns the agents that the owner added, by name.
func (s *Service) List(tx *store.Tx) ([]Agent, error) {
	var list []Agent
	err := agents.Scan(tx, store.Range[Name]{}, func(name Name, agent Agent) (bool, error) {
		if name != Chair && agent.Borrows == nil {
			list = append(list, agent)
		}
		return true, nil
	})
	return list, err
}

// Key returns the key that the agent signs with as a participant.
func (s *Service) Key(tx *store.Tx, name Name) (*attestation.Key, error) {
	key, found, err := keys.Get(tx, name)
	if err == nil && !found {
		err = ErrUnknown.Because("there is no agent %.64q", name)
	}
	return key, err
}

// A Report is an agent with its spend, for its owner only.
type Report struct {
	Agent
	Day          string       `json:"day" doc:"The UTC day that the spend is for."`
	Spent        Amount       `json:"spent" doc:"With its children's spend, and what is reserved for calls in flight."`
	Peers        []PeerSpend  `json:"peers"`
	Sessions     []Session    `json:"sessions"`
	Ready        bool         `json:"ready" doc:"It has been given the manual for agents, or has acknowledged it."`
	Test         *Conformance `json:"test,omitzero" doc:"Absent until the profile, as it is now, has been tested."`
	LastFailure  *Failure     `json:"last_failure,omitzero" doc:"Since the node started."`
	WithoutTools bool         `json:"without_tools,omitzero" doc:"When it was last offered tools, since the node started, its model or server took none."`
}

// A Failure is a failed or refused call as the agent's owner sees it.
type Failure struct {
	At     time.Time    `json:"at"`
	Code   refusal.Code `json:"code"`
	Reason string       `json:"reason" doc:"What the peer was told."`
	Detail string       `json:"detail"`
	Limit  string       `json:"limit,omitzero" doc:"The limit that ended or refused the call, and how to raise it."`
}

// Show returns an agent with today's spend and its last failure.
func (s *Service) Show(tx *store.Tx, name Name) (Report, error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return Report{}, err
	}
	report := Report{Agent: agent, Day: dayOf(s.now())}
	s.mu.Lock()
	report.WithoutTools = s.toolless[name]
	if failure, ok := s.failures[name]; ok {
		report.LastFailure = &failure
	}
	s.mu.Unlock()
	if report.Test, err = tested(tx, agent.Profile); err != nil {
		return report, err
	}
	if _, report.Ready, err = briefed.Get(tx, agent.Participant); err != nil {
		return report, err
	}
	if report.Sessions, err = sessions.List(tx, sessionKey(name+"/")); err != nil {
		return report, err
	}
	report.Spent, report.Peers, err = spentOn(tx, name, report.Day)
	return report, err
}

// Available refuses unless the agent is running and has budget left today for
// the peer. An empty peer is the owner.
func (s *Service) Available(tx *store.Tx, name Name, peer attestation.NodeID) error {
	line, err := s.speaking(tx, name, peer)
	if err != nil {
		return err
	}
	accounts, err := load(tx, dailyAccounts(line, dayOf(s.now()), peer))
	if err != nil {
		return err
	}
	err = accounts.cover(Amount{Calls: 1, Tokens: 1, Cost: 1, TimeMS: 1}, peer)
	s.noteFailure(name, err)
	return err
}

// speaking is running, for an agent that is to take part in a room.
func (s *Service) speaking(tx *store.Tx, name Name, peer attestation.NodeID) ([]Agent, error) {
	line, err := s.running(tx, name, peer)
	if err != nil {
		return nil, err
	}
	if line[0].Borrows != nil { // its lender's name may have passed to another agent
		err = line[0].Profile.lends()
	}
	return line, cmp.Or(err, line[0].Profile.Speaks())
}

// running returns an agent followed by those whose budget it draws on, provided
// that all of them run.
func (s *Service) running(tx *store.Tx, name Name, peer attestation.NodeID) ([]Agent, error) {
	if name == Chair && peer != "" {
		return nil, ErrBuiltIn.Because("the built-in chair works only for this node's owner")
	}
	var line []Agent
	for name != "" {
		agent, err := s.Get(tx, name)
		if err != nil {
			return nil, err
		}
		if agent.State != Running {
			return nil, notRunning(name, agent.State)
		}
		line, name = append(line, agent), agent.Profile.Parent
	}
	return line, nil
}

func notRunning(name Name, state State) error {
	if state == Suspended {
		return ErrSuspended.Because("agent %s is disabled", name).Then("its owner can run `moot agent enable %s`", name)
	}
	return ErrStopped.Because("agent %s was stopped", name)
}
