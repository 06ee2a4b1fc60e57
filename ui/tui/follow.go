package tui

import (
	"context"
	"errors"
	"sync"

	tea "charm.land/bubbletea/v2"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/errand"
)

// A nodeState comes at first, after a reconnection, and with every change.
type nodeState struct {
	waiting int // items in the inbox
	roles   []role.Role
	agents  []agent.Agent
}

// followNode follows the inbox, the roles and the agents. It alone says whether the node is there.
func (m *model) followNode() tea.Cmd {
	client := m.client
	states := errand.Watch(client, "inbox,role,agent", func(ctx context.Context, emit func(nodeState)) error {
		return readNode(ctx, client, emit)
	})
	return errand.Follow(m.errands, func(ctx context.Context, emit func(nodeState)) error {
		_ = states(ctx, emit) // whatever ends it, the node may come back
		return api.ErrLost
	}, func(s nodeState, err error) tea.Cmd {
		if err != nil {
			m.away = true
			return nil
		}
		return m.learn(s)
	})
}

func readNode(ctx context.Context, client *api.Client, emit func(nodeState)) error {
	inbox, err := api.Call(ctx, client, api.GetInbox, api.None{})
	if err != nil {
		return err
	}
	roster, err := api.Call(ctx, client, api.GetRoster, api.None{})
	if err != nil {
		return err
	}
	all, err := api.Call(ctx, client, api.ListAgents, api.None{})
	if err == nil {
		emit(nodeState{len(inbox.Items), roster.Roles, all.Agents})
	}
	return err
}

// followTeam follows the threads' states, which hold no content.
func (m *model) followTeam() tea.Cmd {
	client, stream := m.client, api.FollowTeam.At(string(m.team.Name))
	return errand.Follow(m.teamErrands, func(ctx context.Context, emit func(team.Team)) error {
		return passing(api.Follow(ctx, client, stream, api.None{}, func(t team.Team) (bool, error) {
			emit(t)
			return true, nil
		}))
	}, func(t team.Team, err error) tea.Cmd {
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
	return errand.Follow(p.errands, func(ctx context.Context, emit func(struct{})) error {
		return passing(api.Follow(ctx, client, stream, api.ThreadCursor{After: api.Count(cursor)}, func(u team.Update) (bool, error) {
			cursor = u.Cursor
			due.add(u)
			emit(struct{}{})
			return true, nil
		}))
	}, func(_ struct{}, err error) tea.Cmd {
		var cmds []tea.Cmd
		if err != nil && !errors.Is(err, api.ErrLost) {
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

// passing has a stream tried again after any end but that of what it follows.
// An internal error keeps its words, to be shown.
// A node that has just restarted refuses its predecessor's token, for example.
func passing(err error) error {
	if errors.Is(err, team.ErrUnknown) || errors.Is(err, team.ErrNoThread) || refusal.From(refusal.CLI, err).Kind == refusal.Internal {
		return err
	}
	return api.ErrLost
}
