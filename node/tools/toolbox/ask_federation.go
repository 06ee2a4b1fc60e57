package toolbox

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
)

func init() {
	register("AskFederation", "Put a question to a panel of agents, who may be on other people's machines, and get their draft answer. "+
		"Nothing is published or paid. It can take minutes: if the draft is not ready in time, you get a ticket to call again with.",
		caller.mayAsk, caller.askFederation)
}

// Refusals of AskFederation.
var (
	ErrPeerCaused = refusal.New(refusal.Agent, refusal.Denied, "asked-for-a-peer",
		"the mail that you are on may come from another node, and the federation is not asked on its behalf", "answer from what you know; your owner can ask you in the room, and anyone can run `moot ask`")
	ErrTicket = refusal.New(refusal.Agent, refusal.NotFound, "no-such-question",
		"you asked no question with that ticket", "give the ticket exactly as you got it")
)

type asking struct {
	Question string `json:"question,omitzero" minLength:"1" doc:"With all that the panel needs to know. It sees nothing else."`
	Topic    string `json:"topic,omitzero" maxLength:"256" doc:"Without it, the question's words pick one."`
	Ticket   string `json:"ticket,omitzero" maxLength:"64" doc:"Instead of a question: go on waiting for an earlier one."`
	Seconds  int    `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait. The default is 50."`
}

// mayAsk keeps the owner's agents and standing from being spent by peers.
func (c caller) mayAsk() error {
	if c.turn != nil && c.peerCaused(c.turn.Item) {
		return ErrPeerCaused
	}
	return c.noParticipant()
}

// ownMail refuses a caller who may be acting for another node.
func (c caller) ownMail(tx *store.Tx) error {
	held, err := c.prompting(tx)
	if err != nil {
		return err
	}
	for _, item := range held {
		remote, err := c.remoteTeammates(tx, item)
		if err != nil {
			return err
		}
		if len(remote) > 0 || c.peerCaused(item) {
			return ErrPeerCaused
		}
	}
	return nil
}

func (c caller) askFederation(ctx context.Context, in asking) (string, error) {
	if (in.Question == "") == (in.Ticket == "") {
		return "", shape.ErrShape.Because("give either a question or a ticket")
	}
	if in.Ticket == "" {
		in.Ticket = attestation.Nonce()
		if err := c.startRound(ctx, in); err != nil {
			return "", err
		}
	}
	id := c.Rounds.IDFor(c.roundKey(in.Ticket))
	if _, err := c.Rounds.Find(string(id)); err != nil {
		return "", ErrTicket
	}
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	var view round.View
	err := c.DB.Hub.Until(waiting, func() (done bool, err error) {
		view, err = c.Rounds.View(id)
		return view.Answer != "" || view.State == corpus.StateStalled || view.State.Final(), err
	}, round.Topics(id)...)
	switch {
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		return fmt.Sprintf("The panel is still at work. To go on waiting, call AskFederation with ticket %s.", in.Ticket), nil
	case err != nil:
		return "", err
	}
	return presentRound(view), nil
}

// roundKey ties a ticket to its agent, so that no other round can be read with it.
func (c caller) roundKey(ticket string) string {
	return "tool " + string(c.agent.Participant) + " " + ticket
}

func (c caller) startRound(ctx context.Context, in asking) error {
	if err := c.DB.View(c.ownMail); err != nil {
		return err
	}
	start := func() error {
		_, err := c.Rounds.Create(ctx, round.Request{
			Key: c.roundKey(in.Ticket), Question: in.Question, Topic: catalog.Term(in.Topic), MaxPrice: new(int64), Drive: true,
		})
		return err
	}
	if c.turn == nil {
		return start()
	}
	return c.turn.spend(&c.turn.asks, MaxAsks, "questions", start)
}

func presentRound(v round.View) string {
	fence := inquirium.NewFence()
	var panel []string
	for _, p := range v.Panel {
		panel = append(panel, text.Line(fmt.Sprintf("%s/%s: %s %s", p.Provider, p.Agent, p.Outcome, p.Reason), 400))
	}
	for _, s := range v.Skipped {
		panel = append(panel, text.Line(fmt.Sprintf("%s/%s: skipped %s", s.Provider, s.Agent, s.Reason), 400))
	}
	fence.Block("peer text: the panel", strings.Join(panel, "\n"))
	if v.Answer == "" {
		if v.Failure != nil {
			fence.Block("peer text: the cause", text.Inert(v.Failure.Message))
		}
		return fence.Then(fmt.Sprintf("%s\nThere is no answer: round %s is %s.", peerText, v.Query, v.State))
	}
	fence.Block("peer text: the draft", text.Inert(v.Answer))
	if v.Published {
		return fence.Then(fmt.Sprintf("%s\nYour owner has published it, as round %s.", peerText, v.Query))
	}
	return fence.Then(fmt.Sprintf("%s\nThis is a draft that nobody has approved. Only your owner can publish it: `moot round publish %s`.", peerText, v.Query))
}
