package dialog

import (
	"strconv"

	tea "charm.land/bubbletea/v2"

	"moot/ui/tui/grid"
)

// An Option is one answer to a Choice.
type Option struct {
	Label, About string
	Msg          tea.Msg // sent if it is picked; Closed follows
}

// Choice is a short menu of its caller's, with the cursor on one option. The key
// that opened it, if any, moves the cursor on, and a digit picks at once.
func Choice(env Env, title, opener string, options []Option, at int) Dialog {
	c := &choice{box: newBox(env), heading: title, opener: opener, options: options, menu: menu{at: at}}
	return c.open(c, func() tea.Cmd { return nil })
}

type choice struct {
	*box
	heading, opener string
	options         []Option
	menu            menu
}

func (c *choice) page(width int) page {
	var entries []entry
	for i, o := range c.options {
		number := strconv.Itoa(i + 1)
		entries = append(entries, entry{number, []grid.Span{span(number, c.Faint), span(o.Label, ""), span(o.About, c.Faint)}})
	}
	p := c.menu.lay(c.ink, width, entries)
	p.title, p.keys = c.heading, []hint{{"enter", "choose"}, {"esc", "close"}}
	return p
}

func (c *choice) press(key string) tea.Cmd {
	switch key {
	case c.opener:
		c.menu.step((c.menu.at+1)%len(c.options) - c.menu.at)
		return nil
	case "enter":
		key = c.menu.chosen
	}
	n, err := strconv.Atoi(key)
	if err != nil || n < 1 || n > len(c.options) {
		return nil
	}
	return tea.Sequence(func() tea.Msg { return c.options[n-1].Msg }, c.close(""))
}
