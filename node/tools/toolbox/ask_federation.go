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
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/permit"
	"moot/node/round"
)

func init() {
	register("AskFederation", "Put a question to a panel of agents, who may be on other people's machines, and get their draft answer. "+
		"Nothing is published or paid. It can take minutes: if the draft is not ready in time, you get a ticket to call again with.",
		caller.noParticipant, caller.askFederation)
}

// ErrTicket refuses to go on waiting for a round that the agent did not start.
var ErrTicket = refusal.New(refusal.Agent, refusal.NotFound, "no-such-question",
	"you asked no question with that ticket", "give the ticket exactly as you got it")

type asking struct {
	Question string `json:"question,omitzero" minLength:"1" doc:"With all that the panel needs to know. It sees nothing else."`
	Topic    string `json:"topic,omitzero" maxLength:"256" doc:"Without it, the question's words pick one."`
	Ticket   string `json:"ticket,omitzero" maxLength:"64" doc:"Instead of a question: go on waiting for an earlier one."`
	Seconds  int    `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait. The default is 50."`
}

func (c caller) askFederation(ctx context.Context, in asking) (string, error) {
	if (in.Question == "") == (in.Ticket == "") {
		return "", shape.ErrShape.Because("give either a question or a ticket")
	}
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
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
	if err := c.reads(view.Origin); errors.Is(err, agent.ErrCannotAsk) {
		return "", agent.ErrCannotAsk.Then("tell your owner, who reads it with `moot round show %s`", id)
	} else if err != nil {
		return "", err
	}
	return presentRound(view), nil
}

// roundKey ties a ticket to its agent, so that no other round can be read with it.
func (c caller) roundKey(ticket string) string {
	return "tool " + string(c.agent.Participant) + " " + ticket
}

func (c caller) startRound(ctx context.Context, in asking) error {
	return c.spend(asks, func() error {
		origin, err := c.admit(ctx, in.Seconds, "wants to ask the federation", permit.Once("AskFederation", strings.TrimSpace(in.Topic+"\n"+in.Question)))
		if err != nil {
			return err
		}
		_, err = c.Rounds.Create(ctx, round.Request{
			Key: c.roundKey(in.Ticket), Question: in.Question, Topic: catalog.Term(in.Topic), MaxPrice: new(int64), Drive: true, Origin: &origin,
		})
		return err
	})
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
