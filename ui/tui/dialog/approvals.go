package dialog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"moot/node/api"
	"moot/node/permit"
	"moot/node/permit/approval"
	"moot/node/round"
	"moot/node/team"
	"moot/ui/asker"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Approvals is the one queue of all that waits for the owner.
func Approvals(env Env) Dialog {
	q := &queue{box: newBox(env)}
	return q.open(q, func() tea.Cmd {
		return tea.Batch(
			follow(q.box, watched(q.box, "inbox", api.GetInbox), q.update),
			// The team only lends its handles, so the queue works without one.
			async.Follow(q.runner, q.teamStates(), func(t team.Team, err error) tea.Cmd {
				if err == nil {
					q.team, q.layout = t.Threads, layout{}
				}
				return nil
			}),
		)
	})
}

// A queue shows one item, and only a key puts another in its place. Otherwise a
// y that was on its way, or pressed twice, would approve something unread.
type queue struct {
	*box
	team      []team.Thread
	items     []approval.Item
	loaded    bool
	published string // where the last answer's bundle is

	shown  approval.Item // zero if there is none
	seen   bool          // it has been drawn
	result string        // what was decided about it here
	view   viewport
	layout layout
}

func (q *queue) update(inbox api.Inbox) tea.Cmd {
	if q.items = inbox.Items; !q.loaded && len(q.items) > 0 {
		q.show(q.items[0])
	}
	q.loaded = true
	return nil
}

func (q *queue) show(item approval.Item) {
	q.shown, q.seen, q.result, q.view, q.layout = item, false, "", viewport{}, layout{}
}

// place returns where the item on the screen is among those that wait, or -1.
func (q *queue) place() int {
	return slices.IndexFunc(q.items, func(it approval.Item) bool {
		return q.result == "" && it.ID == q.shown.ID && it.Summary == q.shown.Summary && it.Detail == q.shown.Detail
	})
}

// others returns what waits besides the item that was decided here, of which the inbox may not have told yet.
func (q *queue) others() []approval.Item {
	return slices.DeleteFunc(slices.Clone(q.items), func(it approval.Item) bool { return q.result != "" && it.ID == q.shown.ID })
}

func (q *queue) who() string {
	for _, t := range q.team {
		switch {
		case t.Agent != q.shown.Agent:
		case t.Handle == team.Parent:
			return t.Agent + " (controller)"
		default:
			return fmt.Sprintf("%s (%s)", t.Handle, t.Role)
		}
	}
	switch {
	case q.shown.Agent != "":
		return q.shown.Agent
	case q.shown.Peer != "":
		return "Another member"
	}
	return "Your round"
}

func (q *queue) page(width int) page {
	p := page{title: "Approvals", view: &q.view, ownsEsc: true}
	if q.shown.ID != "" {
		p.body, p.drawn = q.layout.at(width, func() []grid.Row { return q.rows(width) }), func() { q.seen = true }
	}
	at, waiting := q.place(), len(q.others())
	switch {
	case at >= 0:
		p.title, p.keys = fmt.Sprintf("Approval %d of %d: %s", at+1, waiting, q.who()), []hint{{"y", "approve"}, {"n", "deny"}}
		if q.shown.Reads {
			p.keys = append(p.keys, hint{"a", "allow this turn's reads"})
		}
		if waiting > 1 {
			p.keys = append(p.keys, hint{"left", "previous"}, hint{"right", "next"})
		}
	case q.busy != "": // the inbox may tell of the decision before the call returns
	case q.result != "":
		p.controls = [][]button{{{spans: []grid.Span{span("✓ "+q.result, q.Good)}}}}
	case q.shown.ID != "":
		p.controls = [][]button{{{spans: []grid.Span{span("This no longer waits: it was decided, withdrawn or replaced.", q.Warn)}}}}
	case waiting > 0:
		p.body = say(width, "A request has come.", q.Warn)
	case q.loaded:
		p.body = say(width, "Nothing waits for you.", q.Faint)
	}
	if at < 0 && waiting > 0 {
		p.keys = []hint{{"enter", fmt.Sprintf("show the next (%d waiting)", waiting)}}
	}
	p.keys = append(p.keys, hint{"esc", "close"})
	return p
}

func (q *queue) rows(width int) []grid.Row {
	about := grid.Span{Text: oneLine(fmt.Sprintf("· %s · %s", q.shown.Kind, q.shown.Filed.Local().Format(time.TimeOnly))), Style: q.Faint}
	rows := slices.Concat(grid.Wrap(width, span(q.who(), q.Peer), grid.Span{Text: " "}, about), say(width, q.shown.Summary, ""))
	if q.shown.Question != "" {
		reply := "The reply:"
		if !q.shown.Lapses.IsZero() {
			reply = "The reply, which lapses at " + q.shown.Lapses.Local().Format(time.TimeOnly) + ":"
		}
		rows = slices.Concat(rows, q.verbatim(width, q.shown.Question), say(width, reply, q.Faint))
	}
	if q.shown.Detail != "" {
		rows = append(rows, q.detail(width, q.shown.Detail)...)
	}
	return rows
}

// detail is verbatim, with the lines of an edit's diff in colour.
func (q *queue) detail(width int, s string) []grid.Row {
	before, diff, isEdit := strings.Cut(s, "\n@@\n")
	if !isEdit || q.shown.Kind != permit.KindPermission {
		return q.verbatim(width, s)
	}
	return append(q.verbatim(width, before), q.diff(width, strings.Split(diff, "\n"))...)
}

func (q *queue) press(key string) tea.Cmd {
	at, others := q.place(), q.others()
	step, steps := map[string]int{"right": 1, "tab": 1, "left": -1, "shift+tab": -1}[key]
	switch {
	case at >= 0 && q.seen && (key == "y" || key == "n" || key == "a" && q.shown.Reads):
		return q.decide(q.shown, key)
	case key == "esc":
		return q.close(q.published)
	case at >= 0 && steps:
		q.show(others[(at+step+len(others))%len(others)])
	case at < 0 && len(others) > 0 && (steps || key == "enter"):
		q.show(others[0])
	}
	return nil
}

func (q *queue) decide(item approval.Item, key string) tea.Cmd {
	e, result, approve := api.Approve, "Approved.", key != "n"
	switch key {
	case "n":
		e, result = api.Deny, "Denied."
	case "a":
		e, result = api.ApproveReads, "Approved, with this turn's further reads in its folder."
	}
	id, publishes := round.Publishes(item)
	publishes = publishes && approve
	return perform(q.box, "Deciding", func(ctx context.Context) (string, error) {
		var notice string
		_, err := api.Call(ctx, q.Client, e.At(string(item.ID)), api.None{})
		if err == nil && publishes {
			var path string
			path, err = asker.KeepBundle(ctx, q.Client, q.Home, id)
			notice = "Published as " + path
		}
		return notice, err
	}, func(notice string) tea.Cmd {
		// The dialog stays, or a key that was meant for it would land in the composer.
		q.result, q.done, q.published = result, notice, cmp.Or(notice, q.published)
		q.items = q.others()
		return nil
	})
}
