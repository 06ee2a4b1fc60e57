package dialog

import (
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/node/api"
	"moot/node/sensorium"
	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// Picked is the participant picker's choice. Closed follows it.
type Picked struct {
	Handle   team.Handle
	Terminal string // OWNER/NAME, in place of a handle
}

// Participants is the picker for what the pane shows. It starts with the threads
// given and keeps them current. Terminals join them once their owners have answered.
func Participants(env Env, threads []team.Thread) Dialog {
	p := &participants{box: newBox(env), team: threads}
	return p.open(p, func() tea.Cmd {
		return tea.Batch(
			follow(p.box, p.teamStates(), func(t team.Team) tea.Cmd { p.team = t.Threads; return nil }),
			follow(p.box, async.Once(async.Call(p.Client, api.ListFeeds, api.None{})), func(feeds sensorium.Feeds) tea.Cmd { p.feeds = feeds; return nil }),
		)
	})
}

type participants struct {
	*box
	menu  menu
	team  []team.Thread
	feeds sensorium.Feeds
}

func (p *participants) page(width int) page {
	var entries []entry
	notes := map[string]string{}
	for _, t := range p.team {
		if t.Handle == team.Parent {
			continue
		}
		state := map[team.State]grid.Style{team.Running: p.Accent, team.Done: p.Good, team.Failed: p.Bad}[t.State]
		notes[string(t.Handle)] = t.Reason
		entries = append(entries, entry{string(t.Handle), []grid.Span{
			span(string(t.Handle), p.Peer), span(string(t.State), state), span(string(t.Role), ""), span(describe(t.Binding), p.Faint),
		}})
	}
	if len(entries) == 0 {
		entries = append(entries, p.heading("No participants yet. Start one with /ROLE task, such as /self or /review."))
	}
	for i, f := range p.feeds.Terminals {
		if i == 0 {
			entries = append(entries, p.heading("Terminals"))
		}
		notes[f.Terminal] = f.Summary
		entries = append(entries, entry{f.Terminal, []grid.Span{span(f.Terminal, p.Peer), span(string(f.State), ""), span(string(f.Impact), p.Faint)}})
	}
	if len(p.feeds.Unanswered) > 0 {
		entries = append(entries, p.heading("No answer about terminals from "+strings.Join(p.feeds.Unanswered, ", ")+"."))
	}
	pg := p.menu.lay(p.ink, width, entries)
	pg.title, pg.keys = "Participants", []hint{{"enter", "open"}, {"esc", "close"}}
	if note := notes[p.menu.chosen]; note != "" {
		pg.note = say(width, note, "")
	}
	return pg
}

func (p *participants) press(key string) tea.Cmd {
	switch {
	case key == "ctrl+g":
		return p.close("")
	case key != "enter" || len(p.menu.items) == 0:
		return nil
	}
	picked := Picked{Handle: team.Handle(p.menu.chosen)}
	if strings.Contains(p.menu.chosen, "/") {
		picked = Picked{Terminal: p.menu.chosen}
	}
	return tea.Sequence(func() tea.Msg { return picked }, p.close(""))
}
