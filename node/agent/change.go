package agent

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"moot/internal/shape"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Setting is one field of a profile, by its path in JSON: "budget.day.calls".
type Setting string

// Schema implements huma.SchemaProvider.
func (Setting) Schema(huma.Registry) *huma.Schema {
	return shape.Enum(slices.Sorted(maps.Keys(new(Profile).fields()))...)
}

// fields returns where a profile holds each setting. They are read off the type,
// so that a new one cannot be forgotten here.
func (p *Profile) fields() map[Setting]reflect.Value {
	all := map[Setting]reflect.Value{}
	var visit func(prefix string, group reflect.Value)
	visit = func(prefix string, group reflect.Value) {
		for field, value := range group.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); value.Kind() == reflect.Struct {
				visit(prefix+name+".", value)
			} else {
				all[Setting(prefix+name)] = value
			}
		}
	}
	visit("", reflect.ValueOf(p).Elem())
	delete(all, "name")
	delete(all, "runtime.dir")
	return all
}

// Settings returns every setting, and whether the profile has a value for it.
func (p Profile) Settings() map[Setting]bool {
	given := map[Setting]bool{}
	for setting, value := range p.fields() {
		given[setting] = !isEmpty(value)
	}
	return given
}

func isEmpty(v reflect.Value) bool { return v.IsZero() || v.Kind() == reflect.Slice && v.Len() == 0 }

// A Change names an agent, with the settings to give it. The rest stay as they are.
type Change struct {
	Profile
	Clear []Setting `json:"clear,omitzero" maxItems:"64" doc:"Settings that go back to their defaults."`
}

// applied returns a profile with the change made.
func (c Change) applied(p Profile) (Profile, error) {
	p.Runtime = c.remaining(p.Runtime)
	fields, given := p.fields(), c.fields()
	for _, setting := range c.Clear {
		switch field, known := fields[setting]; {
		case !known:
			return p, ErrProfile.Because("there is no setting %.64q", setting).About("clear")
		case !isEmpty(given[setting]):
			return p, ErrProfile.Because("a setting cannot be both given and cleared").About(string(setting))
		default:
			field.SetZero()
		}
	}
	for setting, value := range given {
		if !isEmpty(value) {
			fields[setting].Set(value)
		}
	}
	tools := &p.Runtime.Tools
	if tools.Folder == "" && len(tools.Allow) == 0 {
		*tools = c.Runtime.Tools // the rest was for the grant that has gone
	}
	*tools = anchored(*tools, c.Runtime.Dir)
	// A command that was typed elsewhere must not pick up the files of this directory.
	if p.Runtime.Command == "" || c.Runtime.Command != "" {
		p.Runtime.Dir = c.Runtime.Dir
	}
	return p, nil
}

// remaining returns an agent's config without what the change takes the place of.
func (c Change) remaining(old inquirium.Config) inquirium.Config {
	to := c.Runtime
	if to.Runtime != "" && to.Runtime != old.Runtime {
		// Kept, one vendor's key would go to another, or one harness be run as another.
		return inquirium.Config{}
	}
	if to.Adapter != "" && to.Adapter != old.Adapter {
		return inquirium.Config{Runtime: old.Runtime}
	}
	if to.KeyEnv != "" || to.Credential != "" {
		old.KeyEnv, old.Credential = "", ""
	}
	return old
}

var errOvertaken = errors.New("the profile changed meanwhile")

// Set changes some of an agent's settings, on the terms of Replace. Its children
// follow its runtime and price, and their budgets shrink with its own. allow may
// refuse the new profile of any of them.
func (s *Service) Set(ctx context.Context, c Change, allow func(*store.Tx, Profile) error) (Agent, error) {
	for {
		// Checking a runtime may run a program, which no transaction should wait for.
		agent, err := s.trySet(c, allow)
		if !errors.Is(err, errOvertaken) {
			return agent, err
		}
		if err := ctx.Err(); err != nil {
			return Agent{}, err
		}
	}
}

func (s *Service) trySet(c Change, allow func(*store.Tx, Profile) error) (Agent, error) {
	old, err := store.Read(s.db, func(tx *store.Tx) (Profile, error) { return s.settable(tx, c.Name) })
	if err != nil {
		return Agent{}, err
	}
	p, err := c.applied(old)
	if err == nil {
		p, err = p.checked()
	}
	if err != nil {
		return Agent{}, err
	}
	// A budget can be changed also while the runtime's program or key is missing.
	bare := p.Runtime
	if bare.Dir = ""; same(bare, old.Runtime) && p.Classifier == old.Classifier {
		p.Runtime = bare
	} else if p.Runtime, err = s.checkRuntime(p); err != nil {
		return Agent{}, err
	}
	return store.Write(s.db, func(tx *store.Tx) (Agent, error) {
		switch now, err := s.settable(tx, c.Name); {
		case err != nil:
			return Agent{}, err
		case !same(now, old):
			return Agent{}, errOvertaken
		}
		if err := s.carryChildren(tx, p.withDefaults(), allow); err != nil {
			return Agent{}, err
		}
		p, err := s.fit(tx, p)
		if err == nil {
			err = allow(tx, p)
		}
		if err != nil {
			return Agent{}, err
		}
		return s.put(tx, p, true)
	})
}

func (s *Service) settable(tx *store.Tx, name Name) (Profile, error) {
	agent, err := s.Get(tx, name)
	switch {
	case err != nil:
	case name == Chair:
		err = ErrBuiltIn.Because("the built-in chair has no settings")
	case agent.Borrows != nil:
		err = errDelegate(name)
	case agent.State == Stopped:
		err = notRunning(name, Stopped)
	}
	return agent.Profile, err
}

// carryChildren keeps children within a parent's new profile. Without it, neither
// could change its model before the other had.
func (s *Service) carryChildren(tx *store.Tx, parent Profile, allow func(*store.Tx, Profile) error) error {
	children, err := s.Children(tx, parent.Name)
	if err != nil {
		return err
	}
	for _, child := range children {
		p := child.Profile
		p.Runtime, p.Price, p.Budget = parent.Runtime, parent.Price, p.Budget.least(parent.Budget)
		p.Runtime.Tools = child.Profile.Runtime.Tools
		if child.State == Stopped { // which put would start anew
			child.Profile = p
			err = agents.Put(tx, p.Name, child)
		} else if err = allow(tx, p); err == nil {
			_, err = s.put(tx, p, true)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
