package dialog

import (
	"fmt"
	"slices"

	tea "charm.land/bubbletea/v2"

	"moot/node/api"
	"moot/node/permit/approval"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Unread lists the notices that the owner has yet to read, newest first.
func Unread(env Env) Dialog {
	u := &unread{box: newBox(env)}
	return u.open(u, func() tea.Cmd {
		return follow(u.box, watched(u.box, "inbox", api.GetInbox), func(inbox api.Inbox) tea.Cmd {
			u.now, u.loaded, u.layout = inbox.Unread, true, layout{}
			return nil
		})
	})
}

type unread struct {
	*box
	now    approval.Unread
	loaded bool
	view   viewport
	layout layout
}

func (u *unread) page(width int) page {
	p := page{title: "Unread", view: &u.view, body: u.layout.at(width, func() []grid.Row { return u.rows(width) })}
	if u.now.Count > 0 {
		p.keys = []hint{{"enter", "mark as read"}}
	}
	p.keys = append(p.keys, hint{"esc", "close"})
	return p
}

func (u *unread) rows(width int) (rows []grid.Row) {
	for _, n := range slices.Backward(u.now.Notices) {
		rows = append(rows, say(width, n.Summary, "")...)
		if n.Text != "" {
			rows = append(rows, say(width, n.Text, u.Faint)...)
		}
	}
	if earlier := u.now.Count - len(u.now.Notices); earlier > 0 {
		rows = append(rows, say(width, fmt.Sprintf("And %d earlier.", earlier), u.Faint)...)
	} else if u.loaded && u.now.Count == 0 {
		rows = say(width, "You have read everything.", u.Faint)
	}
	return rows
}

func (u *unread) press(key string) tea.Cmd {
	if key != "enter" || u.now.Count == 0 {
		return nil
	}
	return perform(u.box, "Marking", async.Call(u.Client, api.MarkRead, approval.Reading{UpTo: u.now.Latest}), func(api.None) tea.Cmd { return u.close("") })
}
