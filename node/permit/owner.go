package permit

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/node/inquirium"
	"moot/node/permit/approval"
	"moot/node/permit/guardian"
)

// maxWaiting bounds one agent's requests in the inbox. The inbox has its own
// bound for each peer, but none for the owner's own work.
const maxWaiting = 32

const maxLabel = 400 // characters

// A request waits for the owner. What it would do is held only here.
type request struct {
	Action
	words    string // of the action, as the owner reads it
	reads    bool   // within its folder, and does nothing else
	approved atomic.Pointer[bool]
}

// askOwner files a request in the inbox, and withdraws it when ctx or its grant ends.
func (g *Gate) askOwner(ctx context.Context, a Action) guardian.Ruling {
	// A fresh subject each time: an approval must not fit a later request.
	subject, r := attestation.Nonce(), &request{Action: a, words: a.shown(), reads: a.onlyReads()}
	if !g.hold(subject, r) {
		return guardian.Undecided(guardian.InboxFailed)
	}
	defer g.drop(subject)
	if err := g.o.DB.Update(func(tx *store.Tx) error {
		deadline, _ := ctx.Deadline()
		whose, peer := g.whose(tx, a)
		return g.o.Inbox.File(tx, approval.Item{
			Kind: a.Kind, Subject: subject, Agent: string(a.Agent), Peer: peer, Room: a.Work.Room(), Reads: r.reads,
			Summary: fmt.Sprintf("%s %s in its work for %s; you have until %s", a.Agent, a.Wants, whose, deadline.Format("15:04:05 MST")),
		})
	}); err != nil {
		return guardian.Undecided(guardian.InboxFailed)
	}
	ended := g.o.DB.Until(ctx, func(tx *store.Tx) (bool, error) {
		return r.approved.Load() != nil, a.holds(tx)
	}, append([]wake.Topic{wake.Topic(subject)}, a.Changes...)...)
	if ended != nil {
		if err := g.o.DB.Update(func(tx *store.Tx) error { return g.o.Inbox.Withdraw(tx, a.Kind, subject) }); err != nil {
			g.o.Log.Warn("permission request not withdrawn", "agent", a.Agent, "err", err)
		}
	}
	// A decision that beat the withdrawal was acknowledged to the owner, so it stands.
	if approved := r.approved.Load(); approved != nil {
		return guardian.Ruling{By: guardian.ByOwner, Allowed: *approved, Reason: "The agent's owner denied it."}
	}
	return guardian.Undecided(guardian.CauseOf(ctx, ended))
}

// whose says for whom an agent works and who else's words it has read. peer is
// the node whose share of the inbox the request takes.
func (g *Gate) whose(tx *store.Tx, a Action) (words string, peer attestation.NodeID) {
	words, peer = "you", a.Origin.Payer
	if peer != "" {
		words = g.o.PeerName(tx, peer)
	}
	var others []string
	for _, node := range a.Origin.Peers {
		switch node {
		case a.Origin.Payer:
		case g.o.Self:
			others = append(others, "your agents on a panel")
		default:
			peer, others = cmp.Or(peer, node), append(others, g.o.PeerName(tx, node))
		}
	}
	if !a.Origin.Known {
		others = append(others, "an unknown source")
	}
	if len(others) > 0 {
		words += ", after reading words from " + strings.Join(others, " and ")
	}
	return words, peer
}

func (g *Gate) hold(subject string, r *request) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	held := 0
	for _, other := range g.waiting {
		if other.Agent == r.Agent {
			held++
		}
	}
	if held < maxWaiting {
		g.waiting[subject] = r
	}
	return held < maxWaiting
}

func (g *Gate) drop(subject string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.waiting, subject)
}

func (g *Gate) held(subject string) *request {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.waiting[subject]
}

func (g *Gate) detail(_ *store.Tx, subject string) (string, error) {
	r := g.held(subject)
	if r == nil {
		return "", nil
	}
	// The node's own lines come first, so that the action's text cannot pass for them.
	var lines []string
	if r.Cause != "" {
		lines = append(lines, "Caused by: "+r.Cause)
	}
	if r.Mode == inquirium.AutoReview || r.Mode == inquirium.FullAccess {
		lines = append(lines, "You are asked because the agent has read words that are not yours.")
	}
	p := r.Permission
	return strings.Join(append(lines, "Tool: "+text.Line(p.Tool, maxLabel),
		"Approving picks: "+text.Line(guardian.Once(p, inquirium.AllowOnce).Label, maxLabel), r.words), "\n"), nil
}

func (g *Gate) decide(tx *store.Tx, subject string, approved bool) error {
	r := g.held(subject)
	if r == nil || r.holds(tx) != nil {
		return approval.ErrUnknown
	}
	tx.OnCommit(func() {
		r.approved.Store(&approved)
		g.o.DB.Hub.Announce(wake.Topic(subject))
	})
	return nil
}

func (g *Gate) allowReads(tx *store.Tx, subject string) {
	if r := g.held(subject); r != nil {
		tx.OnCommit(func() { r.Work.AllowReads(r.Origin) })
	}
}

// Clear withdraws the requests whose agents died with the node.
func (g *Gate) Clear(tx *store.Tx) error {
	tx.Urgent()
	items, err := g.o.Inbox.List(tx)
	for _, item := range items {
		if err == nil && (item.Kind == KindPermission || item.Kind == KindProposal) {
			err = g.o.Inbox.Withdraw(tx, item.Kind, item.Subject)
		}
	}
	return err
}
