package dialog

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/node/agent/role"
	"moot/node/api"
	"moot/ui/asker"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Model is the picker for the controller's model.
func Model(env Env) Dialog {
	b := newBox(env)
	p := controllerPicker(b)
	return b.open(p, p.load)
}

// A control is a part of the picker that Tab stops at.
type control int

const (
	onModel control = iota
	onEffort
	onFast
	controlCount
)

// A picker chooses a model, its effort and its speed. Nothing changes before apply.
type picker struct {
	*box
	menu    menu
	name    string
	suits   func(role.Choice) bool
	current func(context.Context) (role.Binding, error)
	apply   func(role.Binding) tea.Cmd

	loaded  bool
	options []option
	focus   control
}

// An option is a choice, with its binding as the user has set it so far.
type option struct {
	role.Choice
	inUse bool
}

func controllerPicker(b *box) *picker {
	return &picker{
		box: b, name: "The controller's model",
		suits: func(c role.Choice) bool { return c.Binding.Offer == "" && !c.Classifier },
		current: func(ctx context.Context) (role.Binding, error) {
			thread, err := b.controller(ctx)
			return thread.Binding, err
		},
		apply: func(to role.Binding) tea.Cmd {
			return perform(b, "Changing the model", async.Call(b.Client, api.SetModel.At(string(b.Team)), to), func(api.None) tea.Cmd {
				return b.back("The controller now runs on " + describe(to) + ".")
			})
		},
	}
}

func rolePicker(b *box, r role.Role, apply func(role.Binding) tea.Cmd) *picker {
	return &picker{
		box: b, name: "The model for " + string(r.Name), apply: apply,
		suits: func(c role.Choice) bool {
			return c.Classifier == r.Name.Classifies() && (c.Binding.Offer == "" || r.Name.Speaks())
		},
		current: func(context.Context) (role.Binding, error) { return r.Binding, nil },
	}
}

func (p *picker) load() tea.Cmd {
	return follow(p.box, async.Once(func(ctx context.Context) ([]option, error) {
		current, err := p.current(ctx)
		if err != nil {
			return nil, err
		}
		all, err := api.Call(ctx, p.Client, api.ListModels, api.None{})
		return optionsOf(slices.DeleteFunc(all.Models, func(c role.Choice) bool { return !p.suits(c) }), current), err
	}), func(options []option) tea.Cmd {
		p.options, p.loaded = options, true
		p.menu.chosen = strconv.Itoa(slices.IndexFunc(options, func(o option) bool { return o.inUse }))
		return nil
	})
}

// optionsOf marks the choice that is in use, and gives it the effort and speed that it has there.
func optionsOf(choices []role.Choice, current role.Binding) (options []option) {
	inUse := slices.IndexFunc(choices, func(c role.Choice) bool {
		b := c.Binding // an agent's own model is its first
		return b.Agent == current.Agent && b.Offer == current.Offer && (current.Model == "" || b.Model == current.Model)
	})
	for i, c := range choices {
		if len(c.Efforts) > 0 && c.Binding.Effort == "" {
			c.Efforts = slices.Concat([]string{""}, c.Efforts) // the model's default
		}
		if i == inUse && current != (role.Binding{Agent: current.Agent}) {
			c.Binding.Effort, c.Binding.Fast = cmp.Or(current.Effort, c.Binding.Effort), current.Fast
		}
		options = append(options, option{c, i == inUse})
	}
	return options
}

func (o *option) has(c control) bool {
	return c == onModel || c == onEffort && len(o.Efforts) > 0 || c == onFast && o.CanFast
}

// describe puts a binding in a few words.
func describe(b role.Binding) string {
	if b.Offer != "" {
		return b.Offer + " · " + priced(b.MaxPrice)
	}
	parts := []string{b.Agent}
	if b.Model != "" && b.Model != b.Agent {
		parts[0] = b.Model + " (" + b.Agent + ")"
	}
	if b.Effort != "" {
		parts = append(parts, b.Effort)
	}
	if b.Fast {
		parts = append(parts, "fast")
	}
	return strings.Join(parts, " · ")
}

func priced(credits int64) string {
	if credits == 0 {
		return asker.Price(credits)
	}
	return asker.Price(credits) + " a message"
}

func (p *picker) entries() (entries []entry) {
	for i, o := range p.options {
		b := o.Binding
		name, about, heading := cmp.Or(b.Model, b.Agent), b.Agent+" · "+o.Runtime, "Your models"
		if b.Offer != "" {
			name, about, heading = b.Offer, priced(o.Price), "Other nodes' offers: their owners see what is sent"
		}
		if i == 0 || b.Offer != "" && p.options[i-1].Binding.Offer == "" {
			entries = append(entries, p.heading(heading))
		}
		if o.inUse {
			about += " · in use"
		}
		entries = append(entries, entry{strconv.Itoa(i), []grid.Span{span(name, ""), span(about, p.Faint)}})
	}
	switch {
	case !p.loaded:
		return []entry{p.heading("Looking for models …")}
	case len(entries) == 0:
		return []entry{p.heading("Nothing here suits. Add a model with /connect, or a classifier with `moot agent add --classifier`.")}
	}
	return entries
}

func (p *picker) page(width int) page {
	pg := p.menu.lay(p.ink, width, p.entries())
	pg.title, pg.keys = p.name, []hint{{"esc", "discard"}}
	if len(p.options) == 0 {
		return pg
	}
	o := &p.options[p.menu.at]
	if !o.has(p.focus) {
		p.focus = onModel
	}
	model := []button{p.label("Model", onModel), {spans: []grid.Span{span(cmp.Or(o.Binding.Offer, o.Binding.Model, o.Binding.Agent), "")}}}
	effort, fast := []button{p.label("Effort", onEffort)}, []button{p.label("Fast", onFast)}
	lacking := button{spans: []grid.Span{span("not for this model", p.Faint)}}
	pg.keys = []hint{{"enter", "apply"}, {"esc", "discard"}}
	if o.has(onEffort) || o.has(onFast) {
		pg.keys = append(pg.keys, hint{"tab", "next"})
	}
	if o.has(onEffort) {
		for _, level := range o.Efforts {
			effort = append(effort, p.setting(cmp.Or(level, "default"), level == o.Binding.Effort, func() { o.Binding.Effort, p.focus = level, onEffort }))
		}
		pg.keys = append(pg.keys, hint{"left", "less effort"}, hint{"right", "more"})
	} else {
		effort = append(effort, lacking)
	}
	if o.has(onFast) {
		fast = append(fast,
			p.setting("off", !o.Binding.Fast, func() { o.Binding.Fast, p.focus = false, onFast }),
			p.setting("on", o.Binding.Fast, func() { o.Binding.Fast, p.focus = true, onFast }))
		pg.keys = append(pg.keys, hint{"f", "fast"})
	} else {
		fast = append(fast, lacking)
	}
	pg.controls = [][]button{model, effort, fast}
	return pg
}

func (p *picker) label(name string, c control) button {
	if p.focus == c {
		return button{spans: []grid.Span{{Text: "▸ " + fit(name, 6), Style: p.Accent}}}
	}
	return button{spans: []grid.Span{{Text: "  " + fit(name, 6), Style: p.Faint}}}
}

func (p *picker) setting(name string, set bool, choose func()) button {
	s := grid.Span{Text: " " + oneLine(name) + " ", Style: p.Faint}
	if set {
		s = grid.Span{Text: "[" + oneLine(name) + "]", Style: p.Accent}
	}
	return button{[]grid.Span{s}, func() tea.Cmd { choose(); return nil }}
}

func (p *picker) press(key string) tea.Cmd {
	if len(p.options) == 0 {
		return nil
	}
	o := &p.options[p.menu.at]
	level := slices.Index(o.Efforts, o.Binding.Effort)
	switch {
	case key == "enter":
		return p.apply(o.Binding)
	case key == "tab":
		p.tab(o, 1)
	case key == "shift+tab":
		p.tab(o, controlCount-1)
	case o.has(onEffort) && key == "left":
		o.Binding.Effort = o.Efforts[max(level-1, 0)]
	case o.has(onEffort) && key == "right":
		o.Binding.Effort = o.Efforts[min(level+1, len(o.Efforts)-1)]
	case p.focus == onEffort && key == "space":
		o.Binding.Effort = o.Efforts[(level+1)%len(o.Efforts)]
	case o.has(onFast) && strings.EqualFold(key, "f"), p.focus == onFast && key == "space":
		o.Binding.Fast = !o.Binding.Fast
	}
	return nil
}

func (p *picker) tab(o *option, by control) {
	for p.focus = (p.focus + by) % controlCount; !o.has(p.focus); {
		p.focus = (p.focus + by) % controlCount
	}
}
