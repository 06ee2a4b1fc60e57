package agent

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"time"

	"moot/internal/home"
	"moot/internal/store"
	"moot/internal/wake"
)

func (s *Service) workspaces() string { return s.home.Path("sessions") }

// enter returns a session's directory, which Run leaves alone until the job ends.
func (s *Service) enter(a *active, workspace string) (string, error) {
	s.mu.Lock()
	a.workspace = workspace
	s.mu.Unlock()
	dir := filepath.Join(s.workspaces(), workspace)
	return dir, os.MkdirAll(dir, 0o700)
}

// workspaceLeft is announced when a call leaves a workspace.
const workspaceLeft wake.Topic = "agent-workspace"

// Run removes the workspaces of ended sessions, where a harness may have left
// what was said, until ctx ends. It begins with those that a crash left.
func (s *Service) Run(ctx context.Context) error {
	expired := func(session Session) bool { return !session.Expires.IsZero() && !s.now().Before(session.Expires) }
	if err := s.db.Insist(ctx, func(tx *store.Tx) error { return dropSessions(tx, "", expired) }); err != nil {
		return err
	}
	wake.Retry{
		What: "remove an ended session's workspace", Hub: s.db.Hub, Topics: []wake.Topic{sessions.Topic(), workspaceLeft}, First: time.Second, Limit: time.Minute,
	}.Keep(ctx, s.sweep)
	return ctx.Err()
}

// sweep lists the directories before it reads the rows. A row is written
// before its directory, so one that is listed without a row has ended.
func (s *Service) sweep() error {
	entries, err := os.ReadDir(s.workspaces())
	if err != nil {
		return err
	}
	kept, err := store.Read(s.db, func(tx *store.Tx) ([]Session, error) { return sessions.List(tx, "") })
	if err != nil {
		return err
	}
	used := map[string]bool{}
	for _, session := range kept {
		used[session.Workspace] = true
	}
	s.mu.Lock()
	for _, a := range s.jobs {
		used[a.workspace] = true
	}
	s.mu.Unlock()
	for _, entry := range slices.DeleteFunc(entries, func(e os.DirEntry) bool { return used[e.Name()] }) {
		err = errors.Join(err, home.RemoveAll(filepath.Join(s.workspaces(), entry.Name())))
	}
	return err
}
