package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit"
)

// ErrDenied refuses what an agent may do unasked only on its owner's words.
var ErrDenied = refusal.New(refusal.Agent, refusal.Denied, "not-approved",
	"you have read words that are not your owner's, so your owner decides, and has not approved it", "answer from what you know, and say what you wanted to do")

// reads notes whose words a tool is about to return.
func (c caller) reads(origins ...agent.Origin) error {
	return c.DB.Update(func(tx *store.Tx) error { return c.heard.Add(tx, origins...) })
}

// action begins a request to the gate: who asks, on whose words, and for what
// task. A session that the owner runs has no turns that we can see, so its task
// is taken to be its latest mail.
func (c caller) action(tx *store.Tx) (permit.Action, error) {
	var items []mailbox.Item
	var err error
	if c.turn == nil {
		items, err = c.Mailboxes.Items(tx, c.name(), mailbox.ItemQuery{Window: store.Window{Last: 1}})
	} else {
		items, err = c.inHand(tx)
	}
	p, origin := c.agent.Profile, c.heard.Origin()
	var tasks, senders []string
	for _, item := range items {
		origin, tasks = origin.With(item.Origin), append(tasks, item.Text)
		senders = append(senders, fmt.Sprintf("mail from %+q in room %+q", text.Line(item.From, maxName), text.Line(item.RoomName, maxName)))
	}
	senders = slices.Compact(senders)
	var work *agent.Work
	if c.turn == nil {
		senders = slices.Insert(senders, 0, "the session that you run")
	} else {
		work = c.turn.Work
	}
	return permit.Action{Kind: permit.KindPermission, Cause: strings.Join(senders, "; "), Asking: agent.Asking{
		Agent: p.Name, Participant: c.agent.Participant, Origin: origin, Folder: p.Runtime.Tools.Folder, Work: work,
		Request: inquirium.Request{Instructions: p.Instructions, Question: strings.Join(slices.Compact(tasks), "\n\n")},
	}}, err
}

// admit takes to the gate what the owner's own words may always lead to, and
// returns whose words did.
func (c caller) admit(ctx context.Context, seconds int, wants string, what inquirium.Permission) (agent.Origin, error) {
	ask, err := store.Read(c.DB, c.action)
	if err != nil {
		return ask.Origin, err
	}
	ask.Mode, ask.Wants, ask.Permission, ask.Wait = inquirium.FullAccess, wants, what, waitOf(seconds)
	ask.Holds = func(tx *store.Tx) error { return c.Agents.Enabled(tx, ask.Agent) }
	ask.Changes = []wake.Topic{agent.ListTopic}
	ruling, err := c.Gate.Admit(ctx, ask)
	if err == nil && !ruling.Allowed {
		err = ErrDenied.Because("nothing was done. %s", ruling.Reason)
	}
	return ask.Origin, err
}
