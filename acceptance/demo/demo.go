// Package demo sets the stage for `moot demo`: a requester a, and providers b
// and c that each lend an agent with half of some notes. The round itself is
// an ordinary `moot ask`.
package demo

import (
	"context"
	"embed"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"moot/acceptance/cluster"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/notes"
)

// Question is what the built-in notes answer best. Each provider has half of the answer.
const Question = "Do fish drink water?"

// Agent is the name of each provider's agent.
const Agent agent.Name = "reader"

// ErrNotes refuses a folder that the providers could not quote from.
var ErrNotes = refusal.New(refusal.CLI, refusal.Invalid, "bad-notes",
	"the notes cannot be used", "pass --notes a folder of text or code, or leave it out for the built-in notes")

//go:embed notes
var builtIn embed.FS

// BuiltIn returns the demo's own notes. Dealt out in turn, fresh water goes to
// one provider and the sea to the other.
func BuiltIn() ([]notes.Page, error) {
	entries, err := builtIn.ReadDir("notes")
	var pages []notes.Page
	for _, entry := range entries {
		content, err := builtIn.ReadFile("notes/" + entry.Name())
		if err != nil {
			return nil, err
		}
		pages = append(pages, notes.Page{Path: entry.Name(), Text: string(content)})
	}
	return pages, err
}

// Read returns what a notes agent would take from a folder: no links, and no
// hidden, binary or huge files. It leaves out the file that the answer goes
// to, or a second run would quote the first.
func Read(ctx context.Context, dir, answer string) ([]notes.Page, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotes.Because("there is no folder %q", dir)
	} else if err != nil {
		return nil, ErrNotes.Because("cannot read the notes folder: %v", err)
	}
	defer root.Close()
	pages, err := notes.Pages(ctx, root)
	if earlier, err := os.Stat(answer); err == nil {
		pages = slices.DeleteFunc(pages, func(page notes.Page) bool {
			info, err := root.Stat(page.Path)
			return err == nil && os.SameFile(info, earlier)
		})
	}
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, ErrNotes.Because("%v", err)
	case len(pages) == 0:
		return nil, ErrNotes.Because("%q holds no text to quote; links and hidden, binary or very large files do not count", dir)
	}
	return pages, nil
}

// Stage deals the pages out to b and c in turn. Each offers an agent that quotes
// its share, on any topic and for nothing.
func Stage(ctx context.Context, trio cluster.Trio, pages []notes.Page) error {
	providers, share := []*cluster.Node{trio.B, trio.C}, map[*cluster.Node][]notes.Page{}
	for i, page := range pages {
		n := providers[i%len(providers)]
		share[n] = append(share[n], page)
	}
	return cluster.Each(ctx, providers, func(ctx context.Context, n *cluster.Node) error {
		if err := AddReader(ctx, n, share[n]); err != nil {
			return err
		}
		_, err := api.Call(ctx, n.Client, api.PublishOffer, api.NewOffer{Agent: Agent, Topics: []string{string(catalog.General)}})
		return err
	})
}

// AddReader writes pages into a node's home, and adds the agent that quotes them.
func AddReader(ctx context.Context, n *cluster.Node, pages []notes.Page) error {
	dir := n.Home.Path("notes")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	for _, page := range pages {
		path := filepath.Join(dir, page.Path)
		if err := errors.Join(ctx.Err(), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(page.Text), 0o600); err != nil {
			return err
		}
	}
	profile := agent.Profile{Name: Agent, Runtime: inquirium.Config{Runtime: notes.Driver().Name, Notes: dir}}
	_, err := api.Call(ctx, n.Client, api.AddAgent, api.NewAgent{Profile: profile})
	return err
}
