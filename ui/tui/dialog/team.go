package dialog

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"moot/node/agent/role"
	"moot/node/api"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Team is the overlay of roles, their bindings and the binding sets.
func Team(env Env) Dialog {
	r := &roles{box: newBox(env)}
	return r.open(r, r.watch)
}

type roles struct {
	*box
	menu     menu
	roster   role.Roster
	watching *async.Runner
}

func (r *roles) watch() tea.Cmd {
	r.watching = r.runner.Part()
	return async.Follow(r.watching, watched(r.box, "role,agent,offer", api.GetRoster), func(roster role.Roster, err error) tea.Cmd {
		if r.offline = err; err == nil {
			r.roster = roster
		}
		return nil
	})
}

func roleID(name role.Name) string   { return "role " + string(name) }
func setID(name role.SetName) string { return "set " + string(name) }

func (r *roles) role(id string) *role.Role {
	if at := slices.IndexFunc(r.roster.Roles, func(x role.Role) bool { return roleID(x.Name) == id }); at >= 0 {
		return &r.roster.Roles[at]
	}
	return nil
}

func (r *roles) set(id string) *role.Set {
	if at := slices.IndexFunc(r.roster.Sets, func(x role.Set) bool { return setID(x.Name) == id }); at >= 0 {
		return &r.roster.Sets[at]
	}
	return nil
}

func bound(x role.Role) bool { return x.Binding != role.Binding{} }

func (r *roles) entries() []entry {
	players, system := []entry{r.heading("Roles")}, []entry{r.heading("System roles")}
	for _, x := range r.roster.Roles {
		plays := span(x.Default, r.Faint)
		switch {
		case bound(x) && x.Trouble != "":
			plays = span(describe(x.Binding)+" · unavailable", r.Warn)
		case bound(x):
			plays = span(describe(x.Binding), "")
		case x.Trouble != "":
			plays = span("not set", r.Faint)
		}
		if e := (entry{roleID(x.Name), []grid.Span{span(string(x.Name), ""), plays}}); x.Kind == role.System {
			system = append(system, e)
		} else {
			players = append(players, e)
		}
	}
	entries := append(players, system...)
	for i, s := range r.roster.Sets {
		if i == 0 {
			entries = append(entries, r.heading("Binding sets"))
		}
		state := span("", "")
		if s.Current {
			state = span("in use", r.Good)
		}
		entries = append(entries, entry{setID(s.Name), []grid.Span{span(string(s.Name), ""), state}})
	}
	return entries
}

func (r *roles) page(width int) page {
	p := r.menu.lay(r.ink, width, r.entries())
	p.title = "Team"
	if x := r.role(r.menu.chosen); x != nil {
		if x.Trouble != "" {
			p.note = say(width, x.Trouble, r.Warn)
		}
		p.note, p.keys = append(p.note, say(width, x.Description, "")...), []hint{{"enter", "model"}}
		if bound(*x) {
			p.keys = append(p.keys, hint{"r", "reset"})
		}
		if x.Kind == role.Custom {
			p.keys = append(p.keys, hint{"e", "edit"}, hint{"d", "remove"})
		}
	} else if r.set(r.menu.chosen) != nil {
		p.note, p.keys = say(width, "A snapshot of every role's binding.", ""), []hint{{"enter", "apply"}, {"d", "delete"}}
	}
	p.keys = append(p.keys, hint{"a", "add role"}, hint{"s", "save set"}, hint{"esc", "close"})
	return p
}

func (r *roles) press(key string) tea.Cmd {
	x, set := r.role(r.menu.chosen), r.set(r.menu.chosen)
	switch {
	case key == "a":
		return r.add()
	case key == "s":
		return r.save()
	case x != nil:
		return r.pressOnRole(key, *x)
	case set != nil && key == "enter":
		return r.applySet(set.Name)
	case set != nil && key == "d":
		return r.confirm(fmt.Sprintf("Delete the set %s?", set.Name), "delete", func() tea.Cmd {
			return change(r, api.RemoveSet.At(string(set.Name)), api.None{}, "", fmt.Sprintf("Deleted the set %s.", set.Name))
		}, "The bindings stay as they are.")
	}
	return nil
}

// change edits the roster, and comes back to the list with the cursor on id, if that is given.
func change[In any](r *roles, e api.Endpoint[In, role.Roster], in In, id, done string) tea.Cmd {
	return perform(r.box, "Saving", async.Call(r.Client, e, in), func(roster role.Roster) tea.Cmd {
		r.roster, r.screens, r.done = roster, r.screens[:1], done
		if id != "" {
			r.menu.chosen = id
		}
		// A roster from before the change may be on its way, and would undo it on the screen.
		r.watching.Stop()
		r.offline = nil
		return r.watch()
	})
}

func (r *roles) pressOnRole(key string, x role.Role) tea.Cmd {
	bind := api.BindRole.At(string(x.Name))
	switch {
	case key == "enter":
		p := rolePicker(r.box, x, func(to role.Binding) tea.Cmd {
			return change(r, bind, to, "", fmt.Sprintf("%s now runs on %s.", x.Name, describe(to)))
		})
		if x.Name == role.Self {
			p = controllerPicker(r.box)
		}
		r.push(p)
		return p.load()
	case key == "r" && bound(x):
		return change(r, bind, role.Binding{}, "", fmt.Sprintf("Reset %s, which was %s.", x.Name, describe(x.Binding)))
	case key == "e" && x.Kind == role.Custom:
		description := descriptionField(x.Description)
		return r.describeRole("The role "+string(x.Name), func() tea.Cmd { return r.define(x.Name, description) }, description)
	case key == "d" && x.Kind == role.Custom:
		return r.confirm(fmt.Sprintf("Remove the role %s?", x.Name), "remove", func() tea.Cmd {
			return change(r, api.RemoveRole.At(string(x.Name)), api.None{}, "", fmt.Sprintf("Removed the role %s.", x.Name))
		}, "Its description and its binding are deleted, also from the sets. Participants that play it go on.")
	}
	return nil
}

// maxName is more than the node takes, which says why it refuses one.
const maxName = 64

func descriptionField(old string) *field {
	runes := []rune(old)
	return &field{label: "Description", limit: 2000, runes: runes, cursor: len(runes)}
}

func (r *roles) add() tea.Cmd {
	name, description := &field{label: "Name", limit: maxName}, descriptionField("")
	return r.describeRole("A new role", func() tea.Cmd {
		if old := r.role(roleID(role.Name(name.value()))); old != nil {
			r.refused = role.ErrDefinition.Because("there is a role %s already", old.Name).Then("choose another name")
			return nil
		}
		return r.define(role.Name(name.value()), description)
	}, name, description)
}

func (r *roles) describeRole(title string, submit func() tea.Cmd, fields ...*field) tea.Cmd {
	return r.push(&form{box: r.box, name: title, fields: fields, verb: "save", submit: submit, about: func() string {
		return "The description tells the controller when to use the role, and the participant what it is."
	}})
}

func (r *roles) define(name role.Name, description *field) tea.Cmd {
	return change(r, api.DefineRole, role.Definition{Name: name, Description: description.value()}, roleID(name), fmt.Sprintf("Saved the role %s.", name))
}

func (r *roles) save() tea.Cmd {
	name := &field{label: "Name", limit: maxName}
	return r.push(&form{
		box: r.box, name: "Save the bindings as a set", fields: []*field{name}, verb: "save",
		about: func() string { return "Applying the set later puts every role back as it is now." },
		submit: func() tea.Cmd {
			id := setID(role.SetName(name.value()))
			save := func() tea.Cmd {
				return change(r, api.SaveSet.At(name.value()), api.None{}, id, "Saved the set "+name.value()+".")
			}
			if old := r.set(id); old != nil && !old.Current {
				return r.confirm(fmt.Sprintf("Replace the set %s?", old.Name), "replace", save, "The bindings that it has now are lost.")
			}
			return save()
		},
	})
}

func (r *roles) applySet(name role.SetName) tea.Cmd {
	apply := func() tea.Cmd {
		return change(r, api.ApplySet.At(string(name)), api.None{}, "", fmt.Sprintf("Applied the set %s.", name))
	}
	if slices.ContainsFunc(r.roster.Roles, bound) && !slices.ContainsFunc(r.roster.Sets, func(s role.Set) bool { return s.Current }) {
		return r.confirm(fmt.Sprintf("Apply the set %s?", name), "apply", apply, "The present bindings are in no set, and would be lost.")
	}
	return apply()
}
