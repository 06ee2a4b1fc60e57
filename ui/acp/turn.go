package acp

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/node/api"
	"moot/node/permit/approval"
	"moot/node/round/report"
	"moot/node/team"
)

var errFailed = refusal.New(refusal.CLI, refusal.Conflict, "turn-failed",
	"the turn failed", "write again, or see `moot agent show`")

// A turn lasts from a prompt until nobody in the team is at work. Its goroutines
// only follow the node: what they learn is a step, which the prompt's own takes.
type turn struct {
	*session
	steps     chan func() error
	followers sync.WaitGroup

	team     team.Team
	inbox    []approval.Item
	followed map[team.Handle]bool
	asked    map[approval.ID]context.CancelFunc
}

func running(t team.Team) (handles []team.Handle) {
	for _, th := range t.Threads {
		if th.State == team.Running {
			handles = append(handles, th.Handle)
		}
	}
	return handles
}

// follow shows the team's work until it rests.
func (s *session) follow(ctx context.Context) error {
	t := &turn{session: s, steps: make(chan func() error), followed: map[team.Handle]bool{}, asked: map[approval.ID]context.CancelFunc{}}
	err := t.run(ctx)
	if ctx.Err() != nil {
		return s.stop(ctx)
	} else if err != nil {
		return err
	}
	if err := errors.Join(s.catchUp(ctx, t.team), s.showPatches(ctx, t.team, false)); err != nil {
		return err
	}
	if at := slices.IndexFunc(t.team.Threads, func(th team.Thread) bool { return th.Handle == s.focus }); at >= 0 && t.team.Threads[at].State == team.Failed {
		return errFailed.Because("%s", text.Line(t.team.Threads[at].Reason, 1000))
	}
	return nil
}

func (t *turn) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer t.followers.Wait()
	defer cancel()
	t.spawn(ctx, func() error {
		return api.Follow(ctx, t.Client, api.FollowTeam.At(string(t.name)), api.None{}, func(now team.Team) (bool, error) {
			return t.hand(ctx, func() error { t.team = now; return nil }), nil
		})
	})
	t.spawn(ctx, func() error {
		return t.Client.OnChange(ctx, "inbox", func() (bool, error) {
			now, err := api.Call(ctx, t.Client, api.GetInbox, api.None{})
			return err == nil && t.hand(ctx, func() error { t.inbox = now.Items; return nil }), err
		})
	})
	for t.team.Name == "" || len(running(t.team)) > 0 {
		t.followThreads(ctx)
		t.askEditor(ctx)
		select {
		case step := <-t.steps:
			if err := step(); err != nil {
				return err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (t *turn) hand(ctx context.Context, step func() error) bool {
	select {
	case t.steps <- step:
		return true
	case <-ctx.Done():
		return false
	}
}

// spawn runs a follower, whose failure ends the turn.
func (t *turn) spawn(ctx context.Context, follow func() error) {
	t.followers.Go(func() {
		if err := follow(); err != nil {
			t.hand(ctx, func() error { return err })
		}
	})
}

func (t *turn) followThreads(ctx context.Context) {
	for _, th := range t.team.Threads {
		if t.followed[th.Handle] {
			continue
		}
		t.followed[th.Handle] = true
		from := api.ThreadCursor{After: api.Count(t.placeOf(th.Handle).cursor)}
		t.spawn(ctx, func() error {
			return api.Follow(ctx, t.Client, api.FollowThread.At(string(t.name), string(th.Handle)), from, func(u team.Update) (bool, error) {
				return t.hand(ctx, func() error { t.show(ctx, th.Handle, u); return nil }), nil
			})
		})
	}
}

// askEditor puts the requests of the team's agents to the editor, and takes back those that no longer wait.
func (t *turn) askEditor(ctx context.Context) {
	for id, cancel := range t.asked {
		if !slices.ContainsFunc(t.inbox, func(item approval.Item) bool { return item.ID == id }) {
			cancel()
		}
	}
	for _, item := range t.inbox {
		if item.Room != t.team.Room || item.Room == "" || t.asked[item.ID] != nil {
			continue
		}
		waiting, cancel := context.WithCancel(ctx)
		t.asked[item.ID], t.inText = cancel, false
		t.spawn(ctx, func() error { return t.ask(ctx, waiting, item) })
	}
}

func (s *session) ask(ctx, waiting context.Context, item approval.Item) error {
	id, title, kind := sdk.ToolCallId(item.ID), text.Line(item.Summary, 400), sdk.ToolKindOther
	options := []sdk.PermissionOption{{OptionId: "allow", Name: "Allow once", Kind: sdk.PermissionOptionKindAllowOnce}}
	if item.Reads {
		kind, options = sdk.ToolKindRead, append(options, sdk.PermissionOption{OptionId: "reads", Name: "Allow this turn's reads", Kind: sdk.PermissionOptionKindAllowAlways})
	}
	content := []sdk.ToolCallContent{sdk.ToolContent(sdk.TextBlock(report.Fenced(item.Detail)))}
	s.send(ctx, sdk.StartToolCall(id, title, sdk.WithStartKind(kind), sdk.WithStartStatus(sdk.ToolCallStatusPending), sdk.WithStartContent(content)))
	said, err := s.conn.RequestPermission(waiting, sdk.RequestPermissionRequest{
		SessionId: s.id, Options: append(options, sdk.PermissionOption{OptionId: "deny", Name: "Deny", Kind: sdk.PermissionOptionKindRejectOnce}),
		ToolCall: sdk.ToolCallUpdate{ToolCallId: id, Title: sdk.PatchSet(title), Kind: sdk.PatchSet(kind), Content: sdk.PatchSet(content)},
	})
	if waiting.Err() != nil {
		s.send(ctx, sdk.UpdateToolCall(id, sdk.WithUpdateStatus(sdk.ToolCallStatusCompleted), sdk.WithUpdateTitle("No longer waits: "+title)))
		return nil
	}
	verdict, status := api.Deny, sdk.ToolCallStatusFailed
	switch picked := said.Outcome.Selected; {
	case err != nil || picked == nil: // it stays in the inbox
		s.send(ctx, sdk.UpdateToolCall(id, sdk.WithUpdateTitle("Waits in `moot inbox`: "+title)))
		return nil
	case picked.OptionId == "allow":
		verdict, status = api.Approve, sdk.ToolCallStatusCompleted
	case picked.OptionId == "reads":
		verdict, status = api.ApproveReads, sdk.ToolCallStatusCompleted
	}
	s.send(ctx, sdk.UpdateToolCall(id, sdk.WithUpdateStatus(status)))
	if _, err := api.Call(ctx, s.Client, verdict.At(string(item.ID)), api.None{}); !refusal.Final(err) { // or it was decided elsewhere meanwhile
		return err
	}
	return nil
}

const stopWait, stopPause, stopPasses = 30 * time.Second, 25 * time.Millisecond, 10

// stop interrupts the team for a prompt that was cancelled. An editor that has closed leaves it at work.
func (s *session) stop(ctx context.Context) error {
	select {
	case <-s.conn.Done():
		return nil
	default:
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	// Mail that is only queued cannot be interrupted, and may never be claimed.
	for pass := 0; ; pass++ {
		t, err := api.Call(ctx, s.Client, api.GetTeam.At(string(s.name)), api.None{})
		busy := running(t)
		if err != nil {
			return err
		} else if len(busy) == 0 || !wake.Sleep(ctx, time.Duration(pass)*stopPause, nil) || pass == stopPasses {
			return errors.Join(s.catchUp(ctx, t), s.showPatches(ctx, t, false))
		}
		for _, h := range slices.Backward(busy) { // the controller last, since the others' ends wake it
			if _, err := api.Call(ctx, s.Client, api.InterruptThread.At(string(s.name), string(h)), api.None{}); err != nil {
				return err
			}
		}
	}
}
