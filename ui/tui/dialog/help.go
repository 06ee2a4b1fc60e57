package dialog

import (
	tea "charm.land/bubbletea/v2"

	"moot/ui/tui/grid"
)

// A Shortcut is something to press or type, and what it does.
type Shortcut struct{ Keys, Does string }

// Help lists its caller's shortcuts.
func Help(env Env, shortcuts []Shortcut) Dialog {
	h := &help{box: newBox(env), title: "Keys", shortcuts: shortcuts}
	return h.open(h, func() tea.Cmd { return nil })
}

type help struct {
	*box
	title     string
	shortcuts []Shortcut
	view      viewport
}

func (h *help) page(width int) page {
	column := 0
	for _, s := range h.shortcuts {
		column = max(column, grid.Width(s.Keys)+2)
	}
	p := page{title: h.title, view: &h.view, keys: []hint{{"esc", "close"}}}
	for _, s := range h.shortcuts {
		p.body = append(p.body, grid.Hang(width, grid.Span{Text: fit(s.Keys, column), Style: h.Accent}, func(width int) []grid.Row {
			return say(width, s.Does, "")
		})...)
	}
	return p
}

func (h *help) press(key string) tea.Cmd {
	if key == "enter" || key == "f1" || key == "q" {
		return h.close("")
	}
	return nil
}
