package toolbox

import (
	"context"
	"sync"
	"time"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// What one turn may do. The hop limit bounds how deep an exchange goes, and
// these how wide.
const (
	MaxSends  = 16
	MaxAsks   = 2
	MaxStarts = 8
)

// ErrTurnSpent refuses a turn that has used up a tool.
var ErrTurnSpent = refusal.New(refusal.Agent, refusal.Limited, "turn-limit",
	"this turn has used the tool as often as it may", "end the turn")

// An ItemWork is an agent's work on one item, and what it did with its tools.
type ItemWork struct {
	Item  mailbox.Item     // what is sent counts as an answer to it
	Began time.Time        // by the machine's clock, as the call's timeout is
	Heard *agent.Influence // whose words it has read

	mu                  sync.Mutex
	sends, asks, starts int
	noOp                string
}

// Sent reports whether the agent sent a message. Ask once its tools are revoked.
func (t *ItemWork) Sent() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.sends > 0
}

// NoOp returns why the agent chose not to reply, if it did.
func (t *ItemWork) NoOp() (reason string, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.noOp, t.noOp != ""
}

func (t *ItemWork) pass(reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.noOp = reason
}

// spend runs do if one of the turn's counters is under its limit. The use is
// counted first, since calls run in parallel, and given back if it fails.
func (t *ItemWork) spend(counter *int, limit int, what string, do func() error) error {
	add := func(n int) bool {
		t.mu.Lock()
		defer t.mu.Unlock()
		if *counter+n > limit {
			return false
		}
		*counter += n
		return true
	}
	if !add(1) {
		return ErrTurnSpent.Because("a turn may send at most %d %s", limit, what)
	}
	err := do()
	if err != nil {
		add(-1)
	}
	return err
}

// inTime shortens a wait for approval, to leave the turn time to end after a denial.
func inTime(ctx context.Context, wait time.Duration) time.Duration {
	if deadline, ok := ctx.Deadline(); ok {
		return min(wait, time.Until(deadline)*3/4)
	}
	return wait
}
