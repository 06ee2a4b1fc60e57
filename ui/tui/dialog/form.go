package dialog

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/ui/tui/grid"
)

var errTooLong = refusal.New(refusal.CLI, refusal.TooLarge, "field-too-long",
	"that is more than the field holds", "shorten it; nothing was added")

// A confirmation asks before something that cannot be undone. Enter does not
// answer it, since that key has often just opened it.
type confirmation struct {
	*box
	view     viewport
	question string
	effects  []string
	verb     string
	yes      func() tea.Cmd
}

func (b *box) confirm(question, verb string, yes func() tea.Cmd, effects ...string) tea.Cmd {
	return b.push(&confirmation{box: b, question: question, effects: effects, verb: verb, yes: yes})
}

func (c *confirmation) page(width int) page {
	p := page{title: c.question, view: &c.view, keys: []hint{{"y", c.verb}, {"n", "go back"}}}
	for _, effect := range c.effects {
		p.body = append(p.body, say(width, effect, "")...)
	}
	return p
}

func (c *confirmation) press(key string) tea.Cmd {
	switch key {
	case "y":
		c.back("")
		return c.yes()
	case "n":
		return c.back("")
	}
	return nil
}

// A field is one line of text that is being typed.
type field struct {
	label  string
	usual  string // what serves if it is left empty; without that it must be filled
	limit  int    // characters
	hidden bool

	runes  []rune
	cursor int
}

func (f *field) value() string { return strings.TrimSpace(string(f.runes)) }

func (f *field) insert(s string) error {
	if len(f.runes)+utf8.RuneCountInString(s) > f.limit {
		return errTooLong.Because("%s holds at most %d characters", f.label, f.limit)
	}
	added := []rune(strings.Map(func(r rune) rune {
		switch {
		case unicode.IsSpace(r):
			return ' '
		case r == '\ufeff' || unicode.IsControl(r):
			return -1
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n")))
	f.runes, f.cursor = slices.Insert(f.runes, f.cursor, added...), f.cursor+len(added)
	return nil
}

func (f *field) cut(from, to int) { f.runes, f.cursor = slices.Delete(f.runes, from, to), from }

func (f *field) press(key string) {
	before, after := max(f.cursor-1, 0), min(f.cursor+1, len(f.runes))
	switch key {
	case "left":
		f.cursor = before
	case "right":
		f.cursor = after
	case "home", "ctrl+a":
		f.cursor = 0
	case "end", "ctrl+e":
		f.cursor = len(f.runes)
	case "backspace":
		f.cut(before, f.cursor)
	case "delete":
		f.cut(f.cursor, after)
	case "ctrl+u":
		f.cut(0, f.cursor)
	case "ctrl+w":
		head := strings.TrimRight(string(f.runes[:f.cursor]), " ")
		f.cut(utf8.RuneCountInString(head[:strings.LastIndex(head, " ")+1]), f.cursor)
	}
}

// caret is reverse video, which every theme has.
const caret = grid.Reverse

func (f *field) spans(k ink, focused bool) []grid.Span {
	shown, style := f.runes, grid.Style("")
	switch {
	case len(f.runes) == 0:
		shown, style = []rune(oneLine(f.usual)), k.Faint
	case f.hidden:
		shown = slices.Repeat([]rune{'•'}, len(f.runes))
	}
	if !focused {
		return []grid.Span{{Text: string(shown), Style: style}}
	}
	shown = append(slices.Clip(shown), ' ')
	return []grid.Span{
		{Text: string(shown[:f.cursor]), Style: style},
		{Text: string(shown[f.cursor]), Style: caret},
		{Text: string(shown[f.cursor+1:]), Style: style},
	}
}

// A form is fields to fill. It stays, with what was typed, if submit is refused.
type form struct {
	*box
	view   viewport
	name   string
	fields []*field
	focus  int
	about  func() string
	verb   string
	submit func() tea.Cmd
}

func (f *form) page(width int) page {
	p := page{title: f.name, view: &f.view, note: say(width, f.about(), f.Faint), keys: []hint{{"enter", f.verb}}}
	if len(f.fields) > 1 {
		p.keys = append(p.keys, hint{"tab", "next field"})
	}
	p.keys = append(p.keys, hint{"esc", "cancel"})
	labels := 0
	for _, field := range f.fields {
		labels = max(labels, len(field.label))
	}
	for i, field := range f.fields {
		label := grid.Span{Text: "  " + fit(field.label, labels) + "  ", Style: f.Faint}
		if i == f.focus {
			label = grid.Span{Text: "›" + label.Text[1:], Style: f.Accent}
		}
		p.body = append(p.body, grid.Hang(width, label, func(width int) []grid.Row {
			return grid.Wrap(max(width-1, 1), field.spans(f.ink, i == f.focus)...) // a cell for the caret after a space
		})...)
	}
	row := slices.IndexFunc(p.body, func(r grid.Row) bool {
		return slices.ContainsFunc(r.Spans, func(s grid.Span) bool { return s.Style == caret })
	})
	p.cursor = &row
	return p
}

func (f *form) edit(msg tea.Msg) tea.Cmd {
	field := f.fields[f.focus]
	if key, ok := msg.(tea.KeyPressMsg); ok && key.Text != "" {
		msg = tea.PasteMsg{Content: key.Text}
	}
	switch msg := msg.(type) {
	case tea.PasteMsg:
		f.refused = field.insert(msg.Content)
	case fmt.Stringer:
		return f.press(msg.String())
	}
	return nil
}

func (f *form) press(key string) tea.Cmd {
	switch key {
	case "tab", "down":
		f.focus = (f.focus + 1) % len(f.fields)
	case "shift+tab", "up":
		f.focus = (f.focus + len(f.fields) - 1) % len(f.fields)
	case "enter":
		missing := slices.IndexFunc(f.fields, func(f *field) bool { return f.value() == "" && f.usual == "" })
		if missing < 0 {
			return f.submit()
		}
		f.focus = missing
	default:
		f.fields[f.focus].press(key)
	}
	return nil
}
