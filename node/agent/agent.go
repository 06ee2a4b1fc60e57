// Package agent is bounded execution: which agents this node has, what each
// may spend and for whom, and what it would like done.
//
//	any job:      Do = reserve ─▶ call ─▶ settle ─▶ trace
//	in a round:   Bind ─▶ Do ─▶ Propose ─▶ Decide ─▶ Dispatch ─▶ Release
//
// An agent never causes an effect or publishes by itself: Do only returns
// text, and a proposal is inert until the host admits it. The store holds
// profiles, spend, digests and a trace. Prompts and replies stay in memory,
// and a terminal's screen only for the call that it is shown to.
package agent

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/home"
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

// ListTopic is announced when any agent is added, changed or removed.
var ListTopic = agents.Topic()

// Options are what a Service needs.
type Options struct {
	DB       *store.DB
	Runtimes inquirium.Drivers // runtimes.All(), outside tests
	Home     home.Home         // holds scratch space, sessions' workspaces and credentials
	Lenders  Lenders
	Now      attestation.Clock
	Log      *slog.Logger
}

// A Service runs a node's agents. A call lives within its Do; Run only
// clears up after ended sessions.
type Service struct {
	db       *store.DB
	runtimes inquirium.Drivers
	home     home.Home
	host     inquirium.Host
	lenders  Lenders
	live     live
	now      attestation.Clock
	log      *slog.Logger
	ended    wake.Hub // announces jobEnded

	mu       sync.Mutex
	jobs     []*active
	settled  uint64 // how many have ended that had a reservation
	engines  map[Name]engine
	failures map[Name]Failure
	toolless map[Name]bool
	pace     map[Name]time.Duration
	memory   memory
}

// New returns the service, with the built-in chair in place.
func New(o Options) (*Service, error) {
	s := &Service{
		db: o.DB, runtimes: o.Runtimes, home: o.Home, lenders: o.Lenders, now: o.Now, log: o.Log,
		host:    inquirium.Host{Home: o.Home, Dir: o.Home.Scratch(), Secret: credential.In(o.Home).Get, Lenders: o.Lenders},
		live:    live{open: map[*liveCall]bool{}, watchers: map[*watcher]bool{}},
		engines: map[Name]engine{}, failures: map[Name]Failure{}, toolless: map[Name]bool{}, pace: map[Name]time.Duration{},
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
	d, _ := s.runtimes.Named(c.Runtime)
	return d
}

// An engine is kept between calls for its connections and its index.
type engine struct {
	*inquirium.Engine
	config inquirium.Config
}

func (s *Service) engine(p Profile) (*inquirium.Engine, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e, ok := s.engines[p.Name]; ok && same(e.config, p.Runtime) {
		return e.Engine, nil
	}
	opened, err := s.runtimes.Open(p.Runtime, s.host)
	if err == nil {
		s.engines[p.Name] = engine{opened, p.Runtime}
	}
	return opened, err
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
