package toolbox

import (
	"context"
	"sync/atomic"
	"time"

	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// What one turn may do. The hop limit bounds how deep an exchange goes, and
// these how wide.
const (
	MaxSends  = 16
	MaxAsks   = 2
	MaxStarts = 8
)

const sends, asks, starts = 0, 1, 2

var allowances = [...]struct {
	limit int32
	what  string
}{sends: {MaxSends, "messages"}, asks: {MaxAsks, "questions"}, starts: {MaxStarts, "tasks to new participants"}}

// ErrTurnSpent refuses a turn that has used up a tool.
var ErrTurnSpent = refusal.New(refusal.Agent, refusal.Limited, "turn-limit",
	"this turn has used the tool as often as it may", "end the turn")

// An ItemWork is an agent's work on one item, and what it did with its tools.
type ItemWork struct {
	Item  mailbox.Item     // what is sent counts as an answer to it
	Began time.Time        // by the machine's clock, as the call's timeout is
	Heard *agent.Influence // whose words it has read
	Work  *agent.Work
	Files []inquirium.Tool // over its copy of a team's repository

	used [len(allowances)]atomic.Int32
	noOp atomic.Value // the reason
}

// Sent reports whether the agent sent a message. Ask once its tools are revoked.
func (t *ItemWork) Sent() bool { return t.used[sends].Load() > 0 }

// NoOp returns why the agent chose not to reply, if it did.
func (t *ItemWork) NoOp() (reason string, ok bool) {
	reason, ok = t.noOp.Load().(string)
	return reason, ok
}

// spend runs do, unless the caller's turn has used up that allowance. The use is
// counted first, since calls run in parallel, and given back if it fails.
func (c caller) spend(allowance int, do func() error) (err error) {
	if c.turn == nil {
		return do()
	}
	if of := allowances[allowance]; c.turn.used[allowance].Add(1) > of.limit {
		err = ErrTurnSpent.Because("a turn may send at most %d %s", of.limit, of.what)
	} else {
		err = do()
	}
	if err != nil {
		c.turn.used[allowance].Add(-1)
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
