package dialog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/round/patch"
	"moot/node/round/report"
	"moot/node/team"
	"moot/ui/tui/async"
	"moot/ui/tui/grid"
)

// A Wish is what the patches are opened for.
type Wish int

// The wishes. Where it is not plain which patch is meant, the list is shown.
const (
	Show Wish = iota
	Apply
	Undo
)

// Patches lists those of a team's repository, and shows, applies or takes back one. The
// patch of the pane's thread is meant, or else the only one that the team has waiting.
func Patches(env Env, t team.Team, pane team.Handle, wish Wish) Dialog {
	l := &patchList{box: newBox(env), team: t}
	return l.open(l, func() tea.Cmd {
		return follow(l.box, watched(l.box, "patch", api.ListPatches), func(all api.Patches) tea.Cmd {
			l.all = slices.DeleteFunc(all.Patches, func(k patch.Kept) bool { return k.Repository != t.Dir })
			if slices.Reverse(l.all); l.loaded {
				return nil
			}
			l.loaded = true
			if id := l.meant(pane, wish); id != "" {
				return l.show(id, wish, true)
			} else if wish == Undo {
				l.refused = patch.ErrUnknown.Because("no patch has been applied here").Then("/diff lists those that wait")
			}
			return nil
		})
	})
}

type patchList struct {
	*box
	team   team.Team
	all    []patch.Kept // the newest first
	loaded bool
	menu   menu
}

func (l *patchList) meant(pane team.Handle, wish Wish) string {
	if wish == Undo {
		last, _ := patch.LastApplied(l.all, l.team.Dir)
		return string(last.ID)
	}
	waiting := slices.DeleteFunc(slices.Clone(l.team.Threads), func(t team.Thread) bool { return t.Patch == "" })
	for _, t := range waiting {
		if len(waiting) == 1 && pane == team.Parent || t.Handle == pane && pane != team.Parent {
			return string(t.Patch)
		}
	}
	return ""
}

func (l *patchList) author(k patch.Kept) string {
	if at := slices.IndexFunc(l.team.Threads[1:], func(t team.Thread) bool { return t.Agent == k.Agent }); at >= 0 {
		return string(l.team.Threads[1+at].Handle)
	}
	return k.Agent
}

func (l *patchList) page(width int) page {
	var entries []entry
	for _, k := range l.all {
		state := span("waits", l.Accent)
		if !k.Applied.IsZero() {
			state = span("applied", l.Good)
		}
		entries = append(entries, entry{string(k.ID), []grid.Span{
			span(string(k.ID), l.Faint), span(l.author(k), l.Peer), state, span(report.Size(k.Patch), ""), span(k.Task, l.Faint),
		}})
	}
	if len(entries) == 0 && l.loaded {
		entries = append(entries, l.heading("No agent has changed anything here."))
	}
	p := l.menu.lay(l.ink, width, entries)
	p.title, p.keys = "Patches", []hint{{"enter", "show"}, {"esc", "close"}}
	return p
}

func (l *patchList) press(key string) tea.Cmd {
	if key != "enter" || len(l.all) == 0 {
		return nil
	}
	return l.show(l.menu.chosen, Show, false)
}

// show opens a patch, over the list or alone.
func (l *patchList) show(id string, wish Wish, alone bool) tea.Cmd {
	return perform(l.box, "Reading", async.Call(l.Client, api.GetPatch.At(id), api.None{}), func(shown api.ShownPatch) tea.Cmd {
		s := &patchScreen{box: l.box, shown: shown, author: l.author(shown.Kept)}
		if alone {
			l.screens = nil
		}
		l.push(s)
		if !slices.ContainsFunc(l.team.Threads, func(t team.Thread) bool { return t.Agent == shown.Agent }) {
			return nil // another's patch is only shown
		}
		return s.press(map[Wish]string{Apply: "y", Undo: "u"}[wish])
	})
}

// A patchScreen shows one patch, which never changes: further work makes another.
type patchScreen struct {
	*box
	shown    api.ShownPatch
	author   string
	dropping bool // d has been pressed once
	view     viewport
	layout   layout
}

func (s *patchScreen) page(width int) page {
	k, leave := s.shown.Kept, hint{"esc", "back"}
	if len(s.screens) == 1 {
		leave.does = "close"
	}
	p := page{title: fmt.Sprintf("Patch %s, by %s", k.ID, s.author), view: &s.view, keys: []hint{{"y", "apply"}, {"d", "drop"}, leave}}
	if !k.Applied.IsZero() {
		p.keys = []hint{{"u", "undo"}, leave}
	} else if s.dropping {
		p.keys = []hint{{"d", "again, to drop it for good"}, leave}
	}
	p.body = s.layout.at(width, func() []grid.Row {
		rows := say(width, strings.TrimSuffix(report.Size(k.Patch)+"; "+report.Marks(k.Patch, !k.Applied.IsZero()), "; "), s.Faint)
		for _, file := range s.shown.Change.Files {
			rows = append(rows, say(width, strings.TrimSuffix(file.Path+", "+file.Status+": "+file.Note, ": "), grid.Bold)...)
			for _, h := range file.Hunks {
				rows = append(rows, s.diff(width, append([]string{fmt.Sprint("@@ line ", h.New)}, h.Lines...))...)
			}
		}
		return rows
	})
	return p
}

func (s *patchScreen) press(key string) tea.Cmd {
	id, applied, sure := string(s.shown.ID), !s.shown.Applied.IsZero(), s.dropping
	switch s.dropping = key == "d" && !applied; {
	case key == "y" && !applied:
		return s.change(api.ApplyPatch.At(id), "Applied")
	case key == "u" && applied:
		return s.change(api.UndoPatch.At(id), "Took it back")
	case s.dropping && sure:
		return perform(s.box, "Dropping", async.Call(s.Client, api.DropPatch.At(id), api.None{}), func(patch.Kept) tea.Cmd { return s.back("Dropped " + id + ".") })
	}
	return nil
}

func (s *patchScreen) change(e api.Endpoint[api.None, patch.Applied], did string) tea.Cmd {
	client, author := s.Client, s.author
	return perform(s.box, "Writing", func(ctx context.Context) (patch.Applied, error) {
		a, err := api.Call(ctx, client, e, api.None{})
		if errors.Is(err, patch.ErrConflict) && did == "Applied" {
			err = refusal.From(refusal.CLI, err).Then("drop it and ask %s again, who then starts from your files as they are", author)
		}
		return a, err
	}, func(a patch.Applied) tea.Cmd {
		s.shown.Kept, s.layout, s.done = a.Kept, layout{}, a.Told(did)
		return nil
	})
}
