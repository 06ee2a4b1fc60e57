package profile

import (
	"sync"

	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/permit"
)

// Options are the node's parts that profiles need.
type Options struct {
	DB     *store.DB
	Home   home.Home
	Agents *agent.Service
	Gate   *permit.Gate
}

// A Service keeps the profiles, and the proposals under way.
type Service struct {
	o Options

	mu      sync.Mutex
	pending map[agent.Name]int
}

// A profile belongs to an agent's key, so a later agent of the same name starts without.
var profiles = store.NewTable[string, Profile]("workbench-profile")

func keyOf(a agent.Agent, name string) string { return string(a.Participant) + "/" + name }

// New returns the service.
func New(o Options) *Service { return &Service{o: o, pending: map[agent.Name]int{}} }

// Put gives an agent a profile, in place of any of that name.
func (s *Service) Put(p Profile) (Profile, error) {
	p, err := p.settled(s.o.Home)
	if err != nil {
		return p, err
	}
	return p, s.o.DB.Update(func(tx *store.Tx) error {
		a, err := s.o.Agents.Get(tx, p.Agent)
		if err != nil {
			return err
		}
		return profiles.Put(tx, keyOf(a, p.Name), p)
	})
}

// Remove takes a profile away, and denies what waits under it.
func (s *Service) Remove(tx *store.Tx, of agent.Name, name string) error {
	_, key, err := s.get(tx, of, name)
	if err != nil {
		return err
	}
	return profiles.Delete(tx, key)
}

func (s *Service) get(tx *store.Tx, of agent.Name, name string) (p Profile, key string, err error) {
	a, err := s.o.Agents.Get(tx, of)
	if err != nil {
		return p, "", err
	}
	p, found, err := profiles.Get(tx, keyOf(a, name))
	if err == nil && !found {
		err = ErrUnknown.Because("agent %s has no profile %.64q", of, name)
	}
	return p, keyOf(a, name), err
}

// Of returns an agent's profiles, by name.
func Of(tx *store.Tx, a agent.Agent) ([]Profile, error) { return profiles.List(tx, keyOf(a, "")) }

// A Listing is every agent's profiles.
type Listing struct {
	Profiles  []Profile         `json:"profiles"`
	Isolation sandbox.Isolation `json:"isolation" enum:"none,landlock,seatbelt" doc:"What confines a command on this system. With none, only an unconfined one runs."`
}

// List returns every agent's profiles.
func (s *Service) List(tx *store.Tx) (Listing, error) {
	policy := sandbox.Policy{Home: s.o.Home}
	listing := Listing{Isolation: policy.Isolation()}
	if policy.Check() != nil {
		listing.Isolation = sandbox.None
	}
	agents, err := s.o.Agents.List(tx)
	for i := 0; err == nil && i < len(agents); i++ {
		var own []Profile
		own, err = Of(tx, agents[i])
		listing.Profiles = append(listing.Profiles, own...)
	}
	return listing, err
}
