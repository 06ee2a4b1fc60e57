package role

import (
	"errors"
	"strings"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
)

// Resolved is who plays a role now: a local model, or else an offer.
type Resolved struct {
	Role    Role
	Binding Binding // in effect, with model, effort and speed spelt out

	// Model is for the agent service's delegates and jobs.
	Model  agent.Model
	Config inquirium.Config

	Offer *catalog.Listing
}

// Resolve returns who plays a role for a controller. A binding that cannot be
// used is refused, and nothing stands in for it. A role with neither a binding
// nor a default, as the classifiers are at first, gives ErrUnbound.
func (s *Service) Resolve(tx *store.Tx, name Name, controller agent.Name) (Resolved, error) {
	b, err := open(tx)
	if err != nil {
		return Resolved{}, err
	}
	r, err := b.role(name)
	if err != nil {
		return Resolved{}, err
	}
	resolved, err := s.resolve(tx, r, controller)
	if refusal.Final(err) && !errors.Is(err, ErrUnbound) {
		cause := refusal.From(refusal.Agent, err)
		err = cause.Because("the role %s cannot be used: %s", name, cause.Message)
	}
	return resolved, err
}

// hasNamesake reports whether the role's default is the agent of its name.
func (r Role) hasNamesake() bool { return r.Kind == Profile && r.Name != Self }

func (s *Service) resolve(tx *store.Tx, r Role, controller agent.Name) (Resolved, error) {
	to := r.Binding
	switch {
	case to != Binding{}:
	case r.Name.Classifies():
		return Resolved{}, ErrUnbound.Because("the role %s has no classifier", r.Name)
	case r.hasNamesake():
		to.Agent = string(r.Name)
		if _, err := s.o.Agents.Get(tx, agent.Name(r.Name)); errors.Is(err, agent.ErrUnknown) {
			return Resolved{}, ErrUnbound.Because("the role %[1]s is not bound, and no agent is named %[1]s", r.Name).
				Then("run `moot role bind %s AGENT`, or use /team in the workspace", r.Name)
		}
	default:
		m, err := s.o.Agents.ModelOf(tx, controller)
		if err != nil {
			return Resolved{}, err
		}
		to = bindingOf(m)
	}
	resolved, err := s.player(tx, r.Name, to)
	resolved.Role = r
	return resolved, err
}

// Local returns a binding to a local agent as the agent service takes it.
func (b Binding) Local() agent.Model {
	return agent.Model{Agent: agent.Name(b.Agent), Name: b.Model, Effort: b.Effort, Fast: b.Fast}
}

func bindingOf(m agent.Model) Binding {
	return Binding{Agent: string(m.Agent), Model: m.Name, Effort: m.Effort, Fast: m.Fast}
}

func spelt(name agent.Name, c inquirium.Config) Binding {
	return Binding{Agent: string(name), Model: c.Model, Effort: c.Effort, Fast: c.Fast}
}

// player returns who would play a role under a binding, or refuses one that cannot now.
func (s *Service) player(tx *store.Tx, name Name, to Binding) (Resolved, error) {
	m := to.Local()
	switch {
	case to.Offer != "" && m == agent.Model{}:
		return s.offerPlayer(tx, name, to)
	case to.Agent == "" || to != bindingOf(m):
		return Resolved{}, ErrBinding.Because("a binding is either an agent, with its model, effort and speed, or an offer, with its price").About("max_price")
	}
	var err error
	switch {
	case name.Classifies():
		err = s.o.Agents.CanClassify(tx, m.Agent)
	case name.Speaks() && name != Reviewer:
		err = s.o.Agents.CanLend(tx, m)
	default:
		err = s.o.Agents.CanConsult(tx, m.Agent)
	}
	if err != nil {
		return Resolved{}, err
	}
	config, err := s.o.Agents.Config(tx, m)
	if !name.Speaks() && (agent.Profile{Runtime: config}).Lent() {
		return Resolved{}, agent.ErrLentJudge
	}
	return Resolved{Binding: spelt(m.Agent, config), Model: m, Config: config}, err
}

func (s *Service) offerPlayer(tx *store.Tx, name Name, to Binding) (Resolved, error) {
	if !name.Speaks() {
		return Resolved{}, ErrBinding.Because("%s decides what happens on this machine, so no other node may play it", name).Then("bind it to an agent of your own")
	}
	offer, err := s.Offer(tx, to)
	return Resolved{Binding: to, Offer: &offer}, err
}

// Offer returns the offer of a binding, while it is the same node's and no dearer.
func (s *Service) Offer(tx *store.Tx, b Binding) (catalog.Listing, error) {
	offer, err := s.offer(tx, b.Offer)
	switch {
	case err != nil:
	case offer.Node != b.Node:
		err = ErrNoOffer.Because("%s is now another node than the one that was bound", offer.Provider)
	case offer.Price > b.MaxPrice:
		err = ErrPrice.Because("%s asks %d credits a message, and the binding allows %d", b.Offer, offer.Price, b.MaxPrice).
			Then("bind the role with --max-price %d, or pick the offer again in /team", offer.Price)
	}
	return offer, err
}

func (s *Service) offer(tx *store.Tx, name string) (catalog.Listing, error) {
	provider, offered, _ := strings.Cut(name, "/")
	listings, err := s.o.Catalog.From(tx, provider)
	if err != nil {
		return catalog.Listing{}, err
	}
	for _, l := range listings {
		if l.Agent == offered && s.open(l) {
			return l, nil
		}
	}
	return catalog.Listing{}, ErrNoOffer.Because("no other node offers you %.80q", name)
}

func (s *Service) open(l catalog.Listing) bool { return l.Node != s.o.Self && l.OpenTo(s.o.Self) }

// SetModel changes what a controller runs on in its teams' rooms, and so what
// self means. The conversation goes on. The agent's profile, its offer and its
// other rooms stay as they are.
func (s *Service) SetModel(tx *store.Tx, controller agent.Name, rooms []attestation.RoomID, to Binding) error {
	m := to.Local()
	if to != bindingOf(m) {
		return ErrBinding.Because("a controller runs on this node").Then("choose one of your own models, or bind a role to the offer")
	}
	if m.Agent == "" {
		m.Agent = controller
	}
	if err := s.o.Agents.CanConsult(tx, m.Agent); err != nil {
		return err
	}
	return s.o.Agents.SetTeamModel(tx, controller, m, rooms...)
}

// ModelOf returns what a controller or a local participant runs on, spelt out.
// It answers also while that cannot run.
func (s *Service) ModelOf(tx *store.Tx, name agent.Name) (Binding, error) {
	m, err := s.o.Agents.ModelOf(tx, name)
	if err == nil {
		var config inquirium.Config
		if config, err = s.o.Agents.Config(tx, m); err == nil {
			return spelt(m.Agent, config), nil
		}
	}
	return bindingOf(m), refusal.UnlessFinal(err)
}
