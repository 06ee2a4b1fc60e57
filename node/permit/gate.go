// Package permit is the one gate that an agent's actions pass: a harness's use of
// a tool, a call of an MCP server, a proposed command or read, a question to the
// federation.
//
//	                          ┌ full ────────▶ allowed
//	Admit ─┬ the owner alone ─┼ auto-review ─▶ Guardian
//	       │                  └ manual ──┐
//	       └ anyone else's words ────────┴───▶ the inbox
//
// Whatever nobody has approved in time is denied, and an approval is good for
// one action, or if the owner says so for a turn's reads within its folder. The action and the reasons stay in memory: the trace and the log
// say only who decided, and why someone did not.
package permit

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
)

const (
	// maxAction is the longest action, in bytes, that anyone is asked to read.
	maxAction = 256 << 10
	// maxWait bounds a decision for a call that has no deadline, or a far one.
	maxWait = time.Hour
	// maxSpare is the most of a call's time that is kept back for the agent.
	maxSpare = time.Minute
)

// The inbox's kinds.
const (
	KindPermission approval.Kind = "permission"
	KindProposal   approval.Kind = "workbench" // to run or read under a profile
)

// An Action is exactly what an agent wants to do, and on whose words. Its Mode is the owner's policy for it.
type Action struct {
	agent.Asking
	Kind  approval.Kind
	Wants string        // follows the agent's name in the inbox: "asks to use a tool"
	Cause string        // the mail that led to it, if that is known: one inert line
	Wait  time.Duration // for a decision, if less than ctx allows
	// Holds, if set, refuses once the grant behind the action has gone. It is asked
	// whenever one of Changes is announced, and as the action is admitted.
	Holds   func(*store.Tx) error
	Changes []wake.Topic
}

func (a Action) holds(tx *store.Tx) error {
	if a.Holds == nil {
		return nil
	}
	return a.Holds(tx)
}

// Once describes an action of moot's own tools, which is taken once or not at all.
func Once(tool, action string) inquirium.Permission {
	return inquirium.Permission{Tool: tool, Action: action, Options: []inquirium.Option{
		{ID: "allow", Label: "Do it once", Kind: inquirium.AllowOnce}, {ID: "deny", Label: "Do not do it", Kind: inquirium.RejectOnce},
	}}
}

// Options are what a Gate needs.
type Options struct {
	DB       *store.DB
	Self     attestation.NodeID
	Agents   *agent.Service
	Guardian *guardian.Service
	Inbox    *approval.Inbox
	PeerName func(*store.Tx, attestation.NodeID) string
	Log      *slog.Logger
}

// A Gate admits actions. It starts no goroutines.
type Gate struct {
	o Options

	mu      sync.Mutex
	waiting map[string]*request // by the inbox's subject
}

// New registers the inbox's kinds.
func New(o Options) *Gate {
	g := &Gate{o: o, waiting: map[string]*request{}}
	for _, kind := range []approval.Kind{KindPermission, KindProposal} {
		o.Inbox.Register(kind, approval.Handler{Detail: g.detail, Decide: g.decide, AllowReads: g.allowReads})
	}
	return g
}

// Admit decides on an action. It answers before ctx ends, so that an agent that
// is denied can still finish its turn. Its error is that of Holds, and denies too.
func (g *Gate) Admit(ctx context.Context, a Action) (r guardian.Ruling, gone error) {
	if a.mode() != inquirium.FullAccess && a.mode() != inquirium.AutoReview {
		defer a.Work.Pause()()
	}
	wait := maxWait
	if a.Wait > 0 {
		wait = a.Wait
	}
	if deadline, ok := ctx.Deadline(); ok {
		left := time.Until(deadline)
		wait = min(wait, left-min(left/4, maxSpare))
	}
	deciding, cancel := context.WithTimeout(ctx, wait)
	defer cancel()

	r = g.rule(deciding, a)
	if r.Allowed && ctx.Err() != nil {
		r = guardian.Undecided(guardian.CauseOf(ctx, ctx.Err()))
	}
	if err := g.o.DB.Update(func(tx *store.Tx) error {
		if gone = a.holds(tx); gone != nil {
			r = guardian.Undecided(guardian.Withdrawn)
		}
		return g.o.Agents.TraceRuling(tx, a.Asking, agent.Ruling{Allowed: r.Allowed, By: string(r.By), Fallback: string(r.Fallback), Cause: string(r.Cause)})
	}); err != nil {
		r = guardian.Undecided(guardian.StoreFailed) // nothing is done that the owner cannot find later
	}
	g.o.Log.Info("permission decided", "agent", a.Agent, "binding", a.Binding,
		"allowed", r.Allowed, "by", r.By, "fallback", r.Fallback, "cause", r.Cause)
	return r, gone
}

// mode says who decides. The owner's policy holds only for the owner's own words.
func (a Action) mode() inquirium.ApprovalMode {
	if !a.Origin.OwnerAlone() {
		return inquirium.Manual
	}
	return a.Mode
}

func (g *Gate) rule(ctx context.Context, a Action) guardian.Ruling {
	mode := a.mode()
	switch {
	case guardian.Once(a.Permission, inquirium.AllowOnce).ID == "":
		return guardian.Undecided(guardian.Unsupported) // nobody's approval could be passed on
	case mode == inquirium.FullAccess:
		return guardian.Ruling{By: guardian.ByMode, Allowed: true}
	case len(a.Permission.Action) > maxAction:
		return guardian.Undecided(guardian.Oversized)
	case mode == inquirium.AutoReview:
		return g.o.Guardian.Review(ctx, a.Asking)
	case a.onlyReads() && a.Work.MayRead(a.Origin):
		return guardian.Ruling{By: guardian.ByOwner, Allowed: true}
	}
	return g.askOwner(ctx, a)
}

// Permit is Admit for a harness.
func (g *Gate) Permit(ctx context.Context, a agent.Asking) inquirium.Verdict {
	r, _ := g.Admit(ctx, Action{Asking: a, Kind: KindPermission, Wants: "asks to use a tool"}) // its grant ends with its call
	return r.Verdict(a.Permission)
}
