// Package tui is the terminal workspace: one person's view of a controller and
// its participants. It is a client of the local API and holds no rule of a
// team, so closing it stops nobody.
//
// Asynchronous calls follow the node and bring what they learn to the model. Keys and
// clicks go to an open dialog, else to the pane with the focus. After each
// message the model arranges the screen and follows exactly the transcripts that
// are on it; View only draws that arrangement.
package tui

import (
	"cmp"
	"context"
	"errors"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"

	"moot/internal/home"
	"moot/node/api"
	"moot/node/team"
)

// A Background is the kind of terminal that colours are chosen for.
type Background string

// The backgrounds. Auto asks the terminal, and is dark until it answers.
const (
	Auto  Background = "auto"
	Dark  Background = "dark"
	Light Background = "light"
)

// Options say what a workspace shows.
type Options struct {
	Home       home.Home
	Controller string    // without it, the node chooses
	Dir        string    // whose repository the team works on
	Team       team.Name // in place of that repository's
	Background Background
	NoColor    bool
}

// Run holds a workspace on the process's terminal until the owner leaves it or
// ctx ends. The node must be running.
func Run(ctx context.Context, o Options) error {
	if o.NoColor { // this also takes the colours out of a shared terminal's screen
		return run(ctx, o, tea.WithColorProfile(colorprofile.ASCII))
	}
	return run(ctx, o)
}

func run(ctx context.Context, o Options, options ...tea.ProgramOption) error {
	client := api.NewClient(o.Home)
	first, err := api.Call(ctx, client, api.OpenTeam, team.Opening{Controller: o.Controller, Dir: o.Dir, Team: o.Team})
	if err != nil && (o.Controller != "" || o.Team != "" || !errors.Is(err, team.ErrNoController)) {
		return err
	}
	working, stop := context.WithCancel(ctx)
	defer stop()
	m := newModel(working, client, o, first)
	program := tea.NewProgram(m, append(options, tea.WithoutSignalHandler())...)
	defer context.AfterFunc(ctx, func() { program.Send(tea.Quit()) })()
	if _, err = program.Run(); ctx.Err() != nil {
		err = nil // the terminal may have gone first
	}
	return cmp.Or(err, m.memory.save(m.snapshot()))
}
