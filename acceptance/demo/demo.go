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

	"moot/catalog"
	"moot/internal/cluster"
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

// Shares are the pages of b and of c.
type Shares [2][]notes.Page

// Share deals out a folder's pages in turn, or without a folder the built-in
// ones. It takes what a notes agent would: no links, and no hidden, binary or
// huge files.
func Share(ctx context.Context, dir string) (shares Shares, err error) {
	var pages []notes.Page
	if dir == "" {
		pages, err = builtInPages()
	} else {
		pages, err = pagesIn(ctx, dir)
	}
	for i, page := range pages {
		shares[i%2] = append(shares[i%2], page)
	}
	return shares, err
}

func builtInPages() (pages []notes.Page, err error) {
	entries, err := builtIn.ReadDir("notes")
	for _, entry := range entries {
		content, err := builtIn.ReadFile("notes/" + entry.Name())
		if err != nil {
			return nil, err
		}
		pages = append(pages, notes.Page{Path: entry.Name(), Text: string(content)})
	}
	return pages, err
}

func pagesIn(ctx context.Context, dir string) ([]notes.Page, error) {
	root, err := os.OpenRoot(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotes.Because("there is no folder %q", dir)
	} else if err != nil {
		return nil, ErrNotes.Because("cannot read the notes folder: %v", err)
	}
	defer root.Close()
	pages, err := notes.Pages(ctx, root)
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

// Stage has b and c offer an agent each, on any topic and for nothing.
func Stage(ctx context.Context, trio cluster.Trio, shares Shares) error {
	share := map[*cluster.Node][]notes.Page{trio.B: shares[0], trio.C: shares[1]}
	return cluster.Each(ctx, []*cluster.Node{trio.B, trio.C}, func(ctx context.Context, n *cluster.Node) error {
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
