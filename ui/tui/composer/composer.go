// Package composer is where the owner writes: an editor of a few rows, with a
// history and attached images. Enter, Tab and Esc are left to its caller.
//
// It is not built on the textarea of Bubbles, which drops the lines of a paste
// beyond the ten thousandth, turns tabs into spaces and draws all of its text
// for every key.
package composer

import (
	"slices"

	tea "charm.land/bubbletea/v2"
	"github.com/dustin/go-humanize"

	"moot/internal/refusal"
	"moot/node/attachment"
	"moot/ui/tui/theme"
)

const maxHistory = 100

// An Image is an attachment that is yet to be sent.
type Image struct {
	Name string
	Data []byte

	report attachment.Report
}

// A Model is a draft and the means to edit it.
type Model struct {
	theme        theme.Theme
	width, limit int // limit is the most rows, as Height was last told
	focused      bool
	placeholder  string
	notice       string // until the next key

	draft  draft
	images []Image
	killed string // what Ctrl+Y puts back

	history  []draft
	recalled int   // how far back in history the draft is from; 0 if it is new
	stash    draft // the new draft, meanwhile

	rows      []row // of the draft; nil when they must be laid out again
	top       int   // the first of them in view
	column    int   // that Up and Down aim for, or -1
	selection selection
}

// New returns an empty composer, without the focus.
func New(th theme.Theme) *Model { return &Model{theme: th, limit: 1, column: -1} }

// SetTheme changes the styles.
func (m *Model) SetTheme(th theme.Theme) { m.theme, m.rows = th, nil }

// SetWidth sets the cells of each row.
func (m *Model) SetWidth(width int) {
	if width = max(width, 0); width != m.width {
		m.width, m.rows = width, nil
	}
}

// SetPlaceholder sets what an empty composer shows.
func (m *Model) SetPlaceholder(s string) { m.placeholder = s }

// Focus makes the composer take keys and show its cursor.
func (m *Model) Focus() { m.focused = true }

// Blur undoes Focus.
func (m *Model) Blur() { m.focused, m.selection = false, selection{} }

// Value returns the whole text, with what its placeholders stand for.
func (m *Model) Value() string { return m.draft.value() }

// SetValue replaces the text, and puts the cursor at its end.
func (m *Model) SetValue(s string) {
	m.draft = draft{}
	m.draft.insert(clean(s))
	m.changed()
}

// Take empties the composer and returns what it held. Up recalls the text, and
// before it any draft that was put aside to recall this one.
func (m *Model) Take() (string, []Image) {
	text, images := m.Value(), m.images
	m.remember(m.stash)
	m.remember(m.draft)
	m.draft, m.stash, m.recalled = draft{}, draft{}, 0
	m.images, m.notice = nil, ""
	m.changed()
	return text, images
}

func (m *Model) remember(d draft) {
	if last := len(m.history) - 1; d.shown == "" || last >= 0 && m.history[last].value() == d.value() {
		return
	}
	if m.history = append(m.history, d); len(m.history) > maxHistory {
		m.history = slices.Delete(m.history, 0, 1)
	}
}

// Attach adds an image, or says why agents would not get it.
func (m *Model) Attach(image Image) {
	image.report = attachment.Examine(image.Name, image.Data)
	size, reports := len(image.Data), []attachment.Report{}
	for _, other := range m.images {
		size, reports = size+len(other.Data), append(reports, other.report)
	}
	if size > attachment.MaxBytes {
		m.notice = "Not attached: a message carries at most " + humanize.IBytes(attachment.MaxBytes) + "."
	} else if err := attachment.CheckReadable(append(reports, image.report)); err != nil {
		m.notice = "Not attached: " + refusal.From(refusal.CLI, err).Message + "."
	} else {
		m.images = append(m.images, image)
	}
}

// Update takes a key or a paste if the composer has the focus, and a Clipboard
// in any case.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		if m.focused {
			m.notice = ""
			return m.key(msg)
		}
	case tea.PasteMsg:
		if m.focused {
			m.paste(msg.Content)
		}
	case Clipboard:
		msg.Deliver()
	}
	return nil
}

func (m *Model) paste(s string) {
	m.notice = ""
	m.draft.paste(s)
	m.changed()
}

func (m *Model) changed() { m.rows, m.column, m.selection = nil, -1, selection{} }
