package toolbox

import (
	"cmp"
	"context"
	"errors"
	"time"

	"moot/internal/refusal"
	"moot/internal/store"
)

func init() {
	register("WaitForMessages", "Wait until mail arrives for you, and take it. Each message is handed over once. "+
		"If none comes in time, the result says so.", caller.mayWait, caller.waitForMessages)
}

// ErrNotExternal refuses to hand mail to an agent that moot itself wakes.
var ErrNotExternal = refusal.New(refusal.Agent, refusal.Denied, "not-waiting",
	"moot starts this agent for each message, so it cannot wait for them", "end the turn; only an agent with `--runtime external` fetches its own mail")

// defaultWait is under a minute, which is when harnesses begin to give up on a tool.
const defaultWait = 50

type waiting struct {
	Seconds int `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait. The default is 50."`
}

func waitOf(seconds int) time.Duration {
	return time.Duration(cmp.Or(seconds, defaultWait)) * time.Second
}

func within(ctx context.Context, seconds int) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, waitOf(seconds))
}

func (c caller) mayWait() error {
	if c.turn != nil || !c.agent.Profile.External() {
		return ErrNotExternal
	}
	return nil
}

func (c caller) waitForMessages(ctx context.Context, in waiting) (string, error) {
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	items, err := c.box.Collect(waiting, c.agent.Profile.Name, c.only)
	switch {
	case len(items) > 0:
		_ = c.DB.View(func(tx *store.Tx) error { // the mail is handed over, so it is shown whatever happens
			for i, item := range items {
				if s, err := c.seat(string(item.Room)); err == nil {
					items[i].From = s.known(tx, item.From)
				}
			}
			return nil
		})
		return Present(items), nil
	case err == nil, errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return "No mail has come. Call again to go on waiting.", nil
	}
	return "", err
}
