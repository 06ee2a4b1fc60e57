package role

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
)

func refuse(kind refusal.Kind, code refusal.Code, message, next string) *refusal.Refusal {
	return refusal.New(refusal.Agent, kind, code, message, next)
}

// Refusals about roles, bindings and sets.
var (
	ErrUnknown = refuse(refusal.NotFound, "unknown-role",
		"there is no such role", "see `moot role list`, or add one with `moot role add`")
	ErrDefinition = refuse(refusal.Invalid, "bad-role",
		"the role is not valid", "use up to 32 lower-case letters, digits, - and _, such as test-writer")
	ErrBuiltIn = refuse(refusal.Denied, "built-in-role",
		"the role is built in", "choose another name, or change its model with `moot role bind`")
	ErrBinding = refuse(refusal.Invalid, "bad-role-binding",
		"the role cannot be bound to that", "see `moot role models`")
	ErrUnbound = refuse(refusal.Conflict, "role-unbound",
		"the role has no model", "bind it with `moot role bind`, or with /team in the workspace")
	ErrNoOffer = refuse(refusal.NotFound, "offer-gone",
		"no such offer is open to you", "see `moot offer list`, and bind the role to one of those")
	ErrPrice = refuse(refusal.Conflict, "offer-dearer",
		"the offer costs more than was agreed", "bind the role anew, at the new price")
	ErrUnknownSet = refuse(refusal.NotFound, "unknown-binding-set",
		"there is no such binding set", "see `moot role list`")
	ErrTooMany = refuse(refusal.TooLarge, "too-many-roles",
		"there is no room for more", "remove one first")
)

// Bounds on the roster, all of which a controller is told.
const (
	maxCustom      = 64
	maxSets        = 32
	maxDescription = 2000 // characters
)

const controllers = "the controller's model"

var builtIn = []Role{
	{Name: Self, Kind: Profile, Description: "Works like the controller: its model, effort, speed and approval mode.", Default: controllers},
	{Name: Breeze, Kind: Profile, Description: "Quick and cheap, for small, well-defined tasks.", Default: "the agent named breeze"},
	{Name: Orbit, Kind: Profile, Description: "Balanced, for everyday work.", Default: "the agent named orbit"},
	{Name: Zenith, Kind: Profile, Description: "The most capable, for the hardest problems.", Default: "the agent named zenith"},
	{Name: Guardian, Kind: System, Description: "Decides on the use of tools under auto-review.", Default: "the asking agent's model"},
	{Name: GuardianClassifier, Kind: System, Description: "Asked before Guardian; decides only when it is sure.", Default: "none"},
	{Name: Reviewer, Kind: System, Description: "Reviews uncommitted changes, for /review.", Default: controllers},
	{Name: ToolSearch, Kind: System, Description: "Picks tools from the granted MCP servers.", Default: controllers},
	{Name: ToolSearchClassifier, Kind: System, Description: "Picks tools by probability, in place of a written reply.", Default: "none"},
}

// Classifies reports whether the role takes a classifier, and nothing else.
func (n Name) Classifies() bool { return n == GuardianClassifier || n == ToolSearchClassifier }

// Speaks reports whether participants play the role. Only those may be bound to an offer.
func (n Name) Speaks() bool { return !n.Classifies() && n != Guardian && n != ToolSearch }

// A book is all that the owner has decided about roles.
type book struct {
	Custom   map[Name]string              `json:"custom"` // descriptions
	Bindings map[Name]Binding             `json:"bindings"`
	Sets     map[SetName]map[Name]Binding `json:"sets"`
}

var books = store.NewTable[string, book]("role")

const bookRow = "book"

// Topic is announced when a role, a binding or a set changes.
var Topic = books.Topic()

func open(tx *store.Tx) (book, error) {
	b, found, err := books.Get(tx, bookRow)
	if !found {
		b = book{map[Name]string{}, map[Name]Binding{}, map[SetName]map[Name]Binding{}}
	}
	return b, err
}

func edit(tx *store.Tx, change func(*book) error) error {
	b, err := open(tx)
	if err != nil {
		return err
	}
	if err := change(&b); err != nil {
		return err
	}
	return books.Put(tx, bookRow, b)
}

// roles returns the profiles, the custom roles by name, and the system roles.
func (b book) roles() []Role {
	var custom []Role
	for _, name := range slices.Sorted(maps.Keys(b.Custom)) {
		custom = append(custom, Role{Name: name, Kind: Custom, Description: b.Custom[name], Default: controllers})
	}
	system := slices.IndexFunc(builtIn, func(r Role) bool { return r.Kind == System })
	all := slices.Concat(builtIn[:system], custom, builtIn[system:])
	for i := range all {
		all[i].Binding = b.Bindings[all[i].Name]
	}
	return all
}

func (b book) role(name Name) (Role, error) {
	for _, r := range b.roles() {
		if r.Name == name {
			return r, nil
		}
	}
	return Role{}, ErrUnknown.Because("there is no role %.64q", name)
}

// Options are what a Service needs.
type Options struct {
	DB      *store.DB
	Agents  *agent.Service
	Catalog *catalog.Catalog
	Self    attestation.NodeID
}

// A Service keeps a node's roles, which all its teams share.
type Service struct{ o Options }

// New returns the service.
func New(o Options) *Service { return &Service{o} }

// Roster returns every role, with what keeps it from being used, and every set.
func (s *Service) Roster(tx *store.Tx) (Roster, error) {
	b, err := open(tx)
	if err != nil {
		return Roster{}, err
	}
	roster := Roster{Roles: b.roles()}
	for i, r := range roster.Roles {
		if r.Binding == (Binding{}) && !r.hasNamesake() {
			continue
		}
		if _, err := s.resolve(tx, r, ""); refusal.Final(err) {
			roster.Roles[i].Trouble = refusal.From(refusal.Agent, err).Message
		} else if err != nil {
			return Roster{}, err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(b.Sets)) {
		roster.Sets = append(roster.Sets, Set{name, maps.Equal(b.Sets[name], b.Bindings)})
	}
	return roster, nil
}

var label = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,31}$`)

// Define adds a custom role, or changes its description.
func (s *Service) Define(tx *store.Tx, d Definition) error {
	description := strings.TrimSpace(d.Description)
	return edit(tx, func(b *book) error {
		old, err := b.role(d.Name)
		switch {
		case !label.MatchString(string(d.Name)):
			return ErrDefinition.Because("%.64q is not a name for a role", d.Name)
		case err == nil && old.Kind != Custom:
			return ErrBuiltIn.Because("the role %s is built in", d.Name)
		case description == "" || utf8.RuneCountInString(description) > maxDescription:
			return ErrDefinition.Because("a role needs a description of up to %d characters", maxDescription).
				Then("say what the role is for: the controller chooses by that")
		case err != nil && len(b.Custom) >= maxCustom:
			return ErrTooMany.Because("there are %d custom roles already", maxCustom)
		}
		b.Custom[d.Name] = description
		return nil
	})
}

// Remove deletes a custom role, also from the sets. Its participants go on.
func (s *Service) Remove(tx *store.Tx, name Name) error {
	return edit(tx, func(b *book) error {
		if r, err := b.role(name); err != nil {
			return err
		} else if r.Kind != Custom {
			return ErrBuiltIn.Because("the role %s is built in", name).Then("restore its default with `moot role bind %s --default`", name)
		}
		delete(b.Custom, name)
		delete(b.Bindings, name)
		for _, set := range b.Sets {
			delete(set, name)
		}
		return nil
	})
}

// Bind gives a role a binding that can play it now. The zero one restores its default.
func (s *Service) Bind(tx *store.Tx, name Name, to Binding) error {
	return edit(tx, func(b *book) error {
		_, err := b.role(name)
		switch {
		case err != nil:
			return err
		case to == Binding{}:
			delete(b.Bindings, name)
			return nil
		case name == Self:
			return ErrBinding.Because("self is always the controller's model").Then("change that with /model in the workspace, or bind another role")
		}
		if to.Offer != "" {
			// A name may pass to another node, which the owner has not chosen.
			offer, err := s.offer(tx, to.Offer)
			if err != nil {
				return err
			}
			to.Node = cmp.Or(to.Node, offer.Node)
		}
		if _, err := s.player(tx, name, to); err != nil {
			return err
		}
		b.Bindings[name] = to
		return nil
	})
}

// Bound returns a role's binding, which is zero while it has its default.
func (s *Service) Bound(tx *store.Tx, name Name) (Binding, error) {
	b, err := open(tx)
	return b.Bindings[name], err
}

// SaveSet keeps the present bindings under a name, in place of what it had.
func (s *Service) SaveSet(tx *store.Tx, name SetName) error {
	return edit(tx, func(b *book) error {
		switch _, exists := b.Sets[name]; {
		case !label.MatchString(string(name)):
			return ErrDefinition.Because("%.64q is not a name for a binding set", name)
		case !exists && len(b.Sets) >= maxSets:
			return ErrTooMany.Because("there are %d binding sets already", maxSets)
		}
		b.Sets[name] = b.Bindings
		return nil
	})
}

// ApplySet replaces all bindings with a set's. Those that no longer work show as trouble.
func (s *Service) ApplySet(tx *store.Tx, name SetName) error {
	return editSet(tx, name, func(b *book) { b.Bindings = b.Sets[name] })
}

// RemoveSet deletes a set. The bindings stay as they are.
func (s *Service) RemoveSet(tx *store.Tx, name SetName) error {
	return editSet(tx, name, func(b *book) { delete(b.Sets, name) })
}

func editSet(tx *store.Tx, name SetName, change func(*book)) error {
	return edit(tx, func(b *book) error {
		if _, exists := b.Sets[name]; !exists {
			return ErrUnknownSet.Because("there is no binding set %.64q", name)
		}
		change(b)
		return nil
	})
}
