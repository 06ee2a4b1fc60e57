// Package terminal shows a granted terminal's live screen in a pane. It only
// looks: no key reaches the program. The screen comes as cells, so none of the
// program's escape codes reach the workspace.
package terminal

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/api"
	"moot/node/sensorium"
	"moot/node/sensorium/workbench/screen"
	"moot/ui/paint"
	"moot/ui/tui/async"
	"moot/ui/tui/dialog"
	"moot/ui/tui/grid"
	"moot/ui/tui/theme"
)

// How far a notch of the wheel, and a key to the side, move the view.
const (
	wheelRows = 3
	sideCols  = 8
)

// A Model is one terminal in a pane.
type Model struct {
	env         dialog.Env
	owner, name string
	runner      *async.Runner

	sight   sensorium.Sight  // its screen is clean, and zero unless it may be shown
	refused *refusal.Refusal // why it may not
	ended   bool

	top, left int
	panned    bool // the view no longer follows the cursor
	rows      int  // as last drawn
}

// New returns a view of OWNER/NAME, which starts watching at Init.
func New(env dialog.Env, owner, name string) *Model {
	return &Model{env: env, owner: owner, name: name, runner: async.New(env.Ctx)}
}

// SetTheme changes the look of what is not the program's.
func (m *Model) SetTheme(t theme.Theme) { m.env.Theme = t }

// Init starts watching, which goes on across restarts of the node.
func (m *Model) Init() tea.Cmd {
	client, feed := m.env.Client, api.WatchFeed.At(m.owner, m.name)
	return async.Follow(m.runner, func(ctx context.Context, emit func(api.FeedUpdate)) error {
		return api.Follow(ctx, client, feed, api.Viewing{}, func(u api.FeedUpdate) (bool, error) {
			emit(u)
			return !u.Ended, nil
		})
	}, m.note)
}

// Close stops watching, so that the owner no longer sees a viewer.
func (m *Model) Close() { m.runner.Stop() }

func (m *Model) note(u api.FeedUpdate, err error) tea.Cmd {
	if err != nil {
		u = api.FeedUpdate{Refused: refusal.From(refusal.CLI, err), Ended: refusal.Final(err)}
	}
	// A screen left up would look current, or show what its owner has hidden.
	m.refused, m.ended, m.sight.Screen = u.Refused, u.Ended, screen.Screen{}
	if u.Sight != nil {
		m.sight, m.ended = *u.Sight, u.Ended || u.Sight.Ended
		m.sight.Screen = m.sight.Screen.Clean()
	}
	return nil
}

// Update takes the feed's messages. The arrows, the page keys and the wheel move
// over a screen that is larger than the pane; End follows the cursor again.
func (m *Model) Update(msg tea.Msg) tea.Cmd {
	var down, right int
	switch msg := msg.(type) {
	case tea.KeyPressMsg:
		key := msg.String()
		down = map[string]int{"up": -1, "down": 1, "pgup": -m.rows, "pgdown": m.rows}[key]
		right = map[string]int{"left": -sideCols, "right": sideCols}[key]
		if key == "end" {
			m.panned, m.left = false, 0
		}
	case tea.MouseWheelMsg:
		down = map[tea.MouseButton]int{tea.MouseWheelUp: -wheelRows, tea.MouseWheelDown: wheelRows}[msg.Button]
	}
	m.top, m.left, m.panned = m.top+down, m.left+right, m.panned || down != 0
	return m.runner.Take(msg)
}

// View returns exactly h rows of w cells: a part of the screen, above its status.
func (m *Model) View(w, h int) string {
	if w < 1 || h < 1 {
		return ""
	}
	s := m.sight.Screen
	if m.rows = h - 1; !m.panned {
		m.top = paint.Top(s, m.rows)
	}
	m.top, m.left = max(min(m.top, s.Rows-m.rows), 0), max(min(m.left, s.Cols-w), 0)
	rows := make([]grid.Row, h)
	if s.Rows == 0 {
		copy(rows, m.why(w))
	}
	for y := range min(m.rows, s.Rows-m.top) {
		rows[y] = m.row(m.top + y)
	}
	rows[h-1] = m.status(w)
	lines := make([]string, h)
	for y, row := range rows {
		lines[y] = row.Draw(w)
	}
	return strings.Join(lines, "\n")
}

// row returns a line of the screen from the left edge of the view, with the cursor in reverse.
func (m *Model) row(y int) (row grid.Row) {
	s := m.sight.Screen
	line, cursor := s.Lines[y], -1
	if s.Cursor.Row == y && !s.Cursor.Hidden && !m.ended {
		line, cursor = append(slices.Clip(line), screen.Span{Text: strings.Repeat(" ", s.Cols)}), s.Cursor.Col
	}
	x := 0
	for _, span := range line {
		codes := grid.Style(paint.Codes(span.Style))
		for cell, width := range screen.Cells(span.Text) {
			drawn := grid.Span{Text: cell, Style: codes}
			if x == cursor {
				style := span.Style
				style.Attrs ^= screen.Reverse
				drawn.Style = grid.Style(paint.Codes(style))
			}
			if x += width; x-width < m.left { // all of it, or half of a wide one
				drawn.Text = strings.Repeat(" ", max(x-m.left, 0))
			}
			row.Spans = append(row.Spans, drawn)
		}
	}
	return row
}

// maxWords bounds a peer's reason or summary, in characters.
const maxWords = 400

func (m *Model) why(w int) []grid.Row {
	if m.refused == nil {
		return nil
	}
	return append(
		grid.Wrap(w, grid.Span{Text: text.Line(m.refused.Message, maxWords), Style: m.env.Theme.Warn}),
		grid.Wrap(w, grid.Span{Text: "Next: " + text.Line(m.refused.Next, maxWords)})...)
}

func (m *Model) status(w int) grid.Row {
	s, th := m.sight.Screen, m.env.Theme
	state, style := "live", th.Good
	switch {
	case m.ended && s.Rows > 0:
		state, style = "the program has ended", th.Warn
	case m.ended:
		state, style = "ended", th.Warn
	case m.refused != nil && errors.Is(m.refused, sensorium.ErrPaused):
		state, style = "paused", th.Warn
	case m.refused != nil:
		state, style = "reconnecting", th.Warn
	case s.Rows == 0:
		state, style = "connecting", th.Faint
	}
	var about string
	if m.sight.Impact != "" {
		about += " · " + string(m.sight.Impact)
	}
	if s.Rows > m.rows || s.Cols > w {
		about += fmt.Sprintf(" · part of %d×%d", s.Cols, s.Rows)
	}
	if m.sight.Summary != "" {
		about += " · " + text.Line(m.sight.Summary, maxWords)
	}
	return grid.Row{Spans: []grid.Span{{Text: state, Style: style}, {Text: about, Style: th.Faint}}}
}
