package team

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/permit"
	"moot/node/round/repo"
)

const (
	maxResult = 16 << 10 // bytes of one read, so that a few fit a small model's window
	maxUses   = 500      // calls of tools that one turn's transcript shows
	maxPaths  = 100_000  // for completion
)

// ErrFiles refuses a file tool to a turn that others' words have reached.
var ErrFiles = refuse(refusal.Denied, "not-approved",
	"you have read words that are not your owner's, so your owner decides, and has not approved it", "answer from what you know, and say what you wanted to do")

// Tools returns the file tools over the thread's copy, for an agent that has no folder. A team without a repository has none.
func (t *ThreadTurn) Tools(reader agent.Reader) (tools []inquirium.Tool) {
	if t.dir == "" || reader.HasFolder {
		return nil
	}
	for _, tool := range slices.Concat(repo.Tools, repo.Edits) {
		tools = append(tools, inquirium.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.Schema,
			Call: func(ctx context.Context, arguments jsontext.Value) (string, error) {
				if err := t.admit(ctx, reader, tool.Name, arguments); err != nil {
					return "", err
				}
				result, err := t.use(ctx, tool, arguments)
				if err != nil {
					return "", repo.ForPanelist(err)
				}
				return result, nil
			}})
	}
	return tools
}

// admit asks the owner once others' words have reached the turn. On the owner's own, a
// read needs no leave, and neither does an edit, which changes nothing of the owner's.
func (t *ThreadTurn) admit(ctx context.Context, reader agent.Reader, tool string, arguments jsontext.Value) error {
	origin := reader.Heard.Origin()
	if origin.OwnerAlone() {
		return nil
	}
	asker, err := store.Read(t.s.o.DB, func(tx *store.Tx) (agent.Agent, error) { return t.s.o.Agents.Get(tx, t.thread.Agent) })
	if err != nil {
		return err
	}
	what, folder := permit.Once(tool, string(arguments)), ""
	if tool != repo.EditFile && tool != repo.WriteFile {
		what.Reads, folder = []string{t.dir}, t.dir // no path leads out of a tree
	}
	what.Edits = repo.EditsIn(tool, arguments)
	ruling, err := t.s.o.Gate.Admit(ctx, permit.Action{Kind: permit.KindPermission, Wants: "asks to use a file tool", Asking: agent.Asking{
		Agent: t.thread.Agent, Participant: asker.Participant, Origin: origin, Mode: inquirium.FullAccess, Folder: folder, Permission: what, Work: reader.Work,
	}})
	if err == nil && !ruling.Allowed {
		return ErrFiles
	}
	return err
}

func (t *ThreadTurn) use(ctx context.Context, tool repo.Tool, arguments jsontext.Value) (_ string, err error) {
	t.working.Lock()
	defer t.working.Unlock()
	if err := errors.Join(context.Cause(t.ctx), t.open(ctx)); err != nil {
		return "", err
	}
	if t.collected || t.work.Folder {
		return "", repo.ErrEdit.Because("your copy is in other hands").Then("end the turn")
	}
	if t.files == nil || t.files.Tree != t.work.Tree {
		if t.files, err = repo.Open(ctx, corpus.Snapshot{Dir: t.dir, Code: corpus.Code{Tree: t.work.Tree}}); err != nil {
			t.files = nil
			return "", err
		}
	}
	out := repo.Result{Most: maxResult}
	if err := tool.Run(ctx, t.files, arguments, &out); err != nil {
		return "", err
	}
	if w := t.work; out.Tree != "" {
		w.Tree, w.Stuck = out.Tree, false
		return "Done.", t.keep(w)
	}
	return repo.Fenced(out.String()), nil
}

// ownLines are the tools whose effect a transcript shows anyway, or that have none. A harness puts a prefix to their names.
var ownLines = []string{"SendMessage", "StartThread", "WaitThread", "ReadThread", "ListThreads", "ReadMessages", "NoReply"}

// used writes a tool's call in the transcript.
func (t *ThreadTurn) used(u inquirium.Use) {
	t.mu.Lock()
	t.uses++
	uses, root := t.uses, t.root
	t.mu.Unlock()
	if root != "" {
		u.Subject, u.Tool = strings.ReplaceAll(u.Subject, root+"/", ""), strings.ReplaceAll(u.Tool, root+"/", "")
	}
	words := text.Line(strings.TrimPrefix(u.Tool, "mcp__"+inquirium.MCPName+"__")+" "+u.Subject, 200)
	switch {
	case uses > maxUses, uses < maxUses && slices.ContainsFunc(ownLines, func(name string) bool { return strings.HasSuffix(u.Tool, name) }):
		return
	case uses == maxUses:
		words = "Further calls of this turn are not shown."
	}
	_ = t.s.change(t.thread, func(tx *store.Tx, th *thread) error { return t.s.tell(tx, th, Used, words) }) // a turn does not fail for want of a line
}

// Files lists the paths in a team's repository.
func (s *Service) Files(ctx context.Context, name Name) ([]string, error) {
	t, err := store.Read(s.o.DB, func(tx *store.Tx) (team, error) { return named(tx, name) })
	if err != nil || t.Dir == "" {
		return nil, err
	}
	return repo.Paths(ctx, t.Dir, maxPaths)
}
