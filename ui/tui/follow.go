package tui

import (
	"cmp"
	"context"
	"errors"
	"sync"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/async"
)

// A nodeState comes at first, after a reconnection, and with every change.
type nodeState struct {
	inbox  api.Inbox
	roles  []role.Role
	agents []agent.Agent
}

// followNode follows the inbox, the roles and the agents. It alone says whether the node is there.
func (m *model) followNode() tea.Cmd {
	client := m.client
	states := async.Watch(client, "inbox,role,agent", func(ctx context.Context) (nodeState, error) {
		inbox, errInbox := api.Call(ctx, client, api.GetInbox, api.None{})
		roster, errRoster := api.Call(ctx, client, api.GetRoster, api.None{})
		all, errAgents := api.Call(ctx, client, api.ListAgents, api.None{})
		return nodeState{inbox, roster.Roles, all.Agents}, cmp.Or(errInbox, errRoster, errAgents)
	})
	return async.Follow(m.runner, persistent(states), func(s nodeState, err error) tea.Cmd {
		if err == nil {
			return m.learn(s)
		}
		if m.away = errors.Is(err, api.ErrLost); m.away {
			return nil
		}
		cmd := m.fail(err)
		m.trouble = m.notice
		return cmd
	})
}

// followTeam follows the threads' states, which hold no content.
func (m *model) followTeam() tea.Cmd {
	states := async.Stream(m.client, api.FollowTeam.At(string(m.team.Name)))
	return async.Follow(m.teamRunner, persistent(states), func(t team.Team, err error) tea.Cmd {
		switch {
		case err == nil:
			m.team = t
		case refusal.Final(err): // its room was deleted
			return tea.Batch(m.switchTeam(team.Team{}), m.open())
		case !errors.Is(err, api.ErrLost):
			return m.fail(err)
		}
		return nil
	})
}

// A backlog is the updates that a pane has yet to take. A slow screen may skip
// a state, but never a line.
type backlog struct {
	sync.Mutex
	updates []team.Update
}

func (b *backlog) add(u team.Update) {
	b.Lock()
	defer b.Unlock()
	if last := len(b.updates) - 1; last >= 0 && len(b.updates[last].Lines) == 0 {
		b.updates = b.updates[:last] // live text, which u replaces
	}
	b.updates = append(b.updates, u)
}

func (b *backlog) take() (updates []team.Update) {
	b.Lock()
	defer b.Unlock()
	updates, b.updates = b.updates, nil
	return updates
}

// followThread follows a pane's transcript from where its copy ends.
func (m *model) followThread(p *pane) tea.Cmd {
	client, stream := m.client, api.FollowThread.At(string(m.team.Name), string(p.handle))
	cursor, due := p.cursor, new(backlog)
	return async.Follow(p.runner, persistent(func(ctx context.Context, emit func(struct{})) error {
		return api.Follow(ctx, client, stream, api.ThreadCursor{After: api.Count(cursor)}, func(u team.Update) (bool, error) {
			cursor = u.Cursor
			due.add(u)
			emit(struct{}{})
			return true, nil
		})
	}), func(_ struct{}, err error) tea.Cmd {
		var cmds []tea.Cmd
		if !errors.Is(err, api.ErrLost) {
			cmds = append(cmds, m.fail(err))
		}
		for _, u := range due.take() {
			p.cursor = u.Cursor
			p.transcript.Apply(u)
			for _, line := range u.Lines {
				if line.Key != "" {
					cmds = append(cmds, m.confirm(line.Key))
				}
			}
		}
		return tea.Batch(cmds...)
	})
}

// persistent has a source tried again after any end but that of what it follows. A node
// that has just restarted refuses its predecessor's token, for example. An internal
// error keeps its words, to be shown.
func persistent[T any](source async.Source[T]) async.Source[T] {
	return func(ctx context.Context, emit func(T)) error {
		err := source(ctx, emit)
		if errors.Is(err, team.ErrUnknown) || errors.Is(err, team.ErrNoThread) || refusal.From(refusal.CLI, err).Kind == refusal.Internal {
			return err
		}
		return api.ErrLost
	}
}
