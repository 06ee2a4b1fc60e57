package tui

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"github.com/dustin/go-humanize/english"

	"moot/internal/text"
	"moot/node/team"
	"moot/ui/tui/grid"
)

const footerGap = 2

// A segment is one item of the footer.
type segment struct {
	grid.Span
	rank  int  // in a narrow window, the highest goes first
	right bool // it is set from the right
	click func() tea.Cmd
	x     int
}

func (m *model) footer() []segment {
	var all []segment
	add := func(rank int, right bool, style grid.Style, click func() tea.Cmd, label string) {
		all = append(all, segment{Span: span(label, style), rank: rank, right: right, click: click})
	}
	command := func(v verb) func() tea.Cmd { return func() tea.Cmd { return m.run(order{verb: v}) } }
	switch {
	case m.preview != 0:
		add(0, false, m.theme.Accent, nil, fmt.Sprintf("Divider at %d%%", m.preview))
		if !m.dragging.divider {
			add(1, false, m.theme.Faint, nil, "Arrows move it · Enter saves · Esc cancels")
		}
		return fit(all, m.window.X)
	case m.away:
		add(0, false, m.theme.Warn, nil, "! The node is not running. Reconnecting…")
		add(1, false, m.theme.Faint, nil, "`moot up` starts it")
		return fit(all, m.window.X)
	}
	if m.team.Dir != "" {
		add(0, false, m.theme.Title, nil, shortDir(m.team.Dir, m.window.X/4))
	}
	if waiting := len(m.inbox.Items); waiting > 0 {
		add(0, false, m.theme.Warn+grid.Bold, command(verbInbox), "! "+english.Plural(waiting, "approval", "")+" (F8)")
	}
	if m.inbox.Count > 0 {
		add(0, false, m.theme.Accent, command(verbUnread), fmt.Sprintf("%d unread (/unread)", m.inbox.Count))
	}
	if n := len(slices.DeleteFunc(slices.Clone(m.team.Threads), func(t team.Thread) bool { return t.Patch == "" })); n > 0 {
		add(0, false, m.theme.Accent, command(verbDiff), "± "+english.Plural(n, "patch", "")+" (/diff)")
	}
	if m.team.Name != "" {
		for _, c := range []struct {
			state team.State
			glyph string
			style grid.Style
		}{{team.Running, "●", m.theme.Accent}, {team.Done, "✓", m.theme.Good}, {team.Failed, "✗", m.theme.Bad}} {
			n := len(m.participants(c.state))
			if n == 0 {
				c.style = m.theme.Faint
			}
			if n > 0 || c.state != team.Failed {
				add(1, false, c.style, func() tea.Cmd { return m.pickFrom(c.state) }, fmt.Sprintf("%s %d %s", c.glyph, n, c.state))
			}
		}
	}
	switch controller, _ := m.directory().thread(team.Parent); {
	case controller.State == team.Running && !m.onSide:
		add(4, false, m.theme.Faint, nil, "Esc interrupts")
	case m.shown:
		add(4, false, m.theme.Faint, nil, "F6 switches · F7 hides")
	case len(m.team.Threads) > 1:
		add(4, false, m.theme.Faint, nil, "F6 opens a participant")
	}
	add(5, false, m.theme.Faint, command(verbHelp), "/help")
	if t, ok := m.directory().thread(m.focused().handle); ok {
		var change func() tea.Cmd
		if t.Handle == team.Parent {
			change = command(verbModel)
		}
		add(2, true, "", change, modelOf(t))
		if t.Context.Used > 0 {
			style := m.theme.Faint
			if t.Context.Window > 0 && t.Context.Used*5 >= t.Context.Window*4 {
				style = m.theme.Warn
			}
			add(3, true, style, nil, contextUse(t.Context))
		}
	}
	return fit(all, m.window.X)
}

// shortDir gives a directory from the user's home, or as much of its end as there is room for.
func shortDir(dir string, cells int) string {
	if user, err := os.UserHomeDir(); err == nil && strings.HasPrefix(dir, user+"/") {
		dir = "~" + dir[len(user):]
	}
	if dir = text.Line(dir, len(dir)); grid.Width(dir) > cells {
		return ansi.TruncateLeft(dir, grid.Width(dir)-cells+1, "…")
	}
	return dir
}

func modelOf(t team.Thread) string {
	b := t.Binding
	words := []string{text.Line(cmp.Or(b.Model, b.Offer, b.Agent, t.Agent), 32)}
	if b.Effort != "" {
		words = append(words, b.Effort)
	}
	if b.Fast {
		words = append(words, "fast")
	}
	return strings.Join(words, " · ")
}

// contextUse gives a share only of a window that was reported.
func contextUse(c team.Context) string {
	tokens := func(n int64) string {
		if n < 1000 {
			return fmt.Sprint(n)
		}
		return strings.TrimSuffix(fmt.Sprintf("%.1f", float64(n)/1000), ".0") + "k"
	}
	if c.Window == 0 {
		return "context " + tokens(c.Used)
	}
	return fmt.Sprintf("context %d%% of %s", (c.Used*100+c.Window-1)/c.Window, tokens(c.Window))
}

// fit leaves out what there is no room for, and places the rest.
func fit(all []segment, width int) []segment {
	spare := width - 2*margin + footerGap
	for _, s := range all {
		spare -= grid.Width(s.Text) + footerGap
	}
	for spare < 0 && len(all) > 1 {
		worst := 0
		for i, s := range all {
			if s.rank >= all[worst].rank {
				worst = i
			}
		}
		spare += grid.Width(all[worst].Text) + footerGap
		all = slices.Delete(all, worst, worst+1)
	}
	x := max(0, margin+min(spare, 0))
	for i := range all {
		if all[i].right {
			x, spare = x+max(spare, 0), 0
		}
		all[i].x = x
		x += grid.Width(all[i].Text) + footerGap
	}
	return all
}

func drawFooter(segments []segment, width int) string {
	var r grid.Row
	for _, s := range segments {
		r.Spans = append(r.Spans, span(strings.Repeat(" ", s.x-r.Width()), ""), s.Span)
	}
	return r.Draw(width)
}
