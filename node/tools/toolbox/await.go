package toolbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
	"moot/node/round/report"
)

// ErrTicket refuses to go on waiting for a round that the caller did not start.
var ErrTicket = refusal.New(refusal.Agent, refusal.NotFound, "no-such-question",
	"you asked no question with that ticket", "give the ticket exactly as you got it")

type progressKey struct{}

// WithProgress has a long call say what it waits for, in lines that hold no peer's words.
func WithProgress(ctx context.Context, tell func(line string)) context.Context {
	return context.WithValue(ctx, progressKey{}, tell)
}

// A wait is for one of the caller's rounds.
type wait struct {
	ticket string
	tool   string // that takes the ticket
	first  bool   // the round has just begun
	notes  string
}

// roundKey ties a ticket to its agent or its directory, so that no other round can be read with it.
func (c caller) roundKey(ticket string) string {
	if c.agent.Participant == "" {
		return "session " + c.dir + "\x00" + ticket
	}
	return "tool " + string(c.agent.Participant) + " " + ticket
}

// await returns a round's result, or how to go on once waiting has ended.
func (c caller) await(ctx, waiting context.Context, w wait) (string, error) {
	id := c.Rounds.IDFor(c.roundKey(w.ticket))
	if _, err := c.Rounds.Find(string(id)); err != nil {
		return "", ErrTicket
	}
	tell, _ := ctx.Value(progressKey{}).(func(string))
	var told string
	v, err := c.Rounds.Await(waiting, id, func(v round.View) (bool, error) {
		if line := progressOf(v); tell != nil && line != told {
			tell(line)
			told = line
		}
		return w.first && v.State == corpus.StateConfirming, nil // the owner may not know of it yet
	})
	again := fmt.Sprintf("call %s with ticket %s.", w.tool, w.ticket)
	var result string
	switch late := errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil; {
	case err != nil && !late:
		return "", err
	case v.State == corpus.StateConfirming:
		result = fmt.Sprintf("No file has left yet. They would go to %s, whom your owner has not allowed them. Ask your owner to run `moot approve %s`, which is not for you to run. Then %s",
			strings.Join(v.Confirm, ", "), v.Inbox, again)
	case late:
		result = "The panel is still at work. To go on waiting, " + again
	default:
		if result, err = c.present(v); err != nil {
			return "", err
		}
	}
	return strings.TrimSpace(w.notes + "\n\n" + result), nil
}

func progressOf(v round.View) string {
	answered := len(slices.DeleteFunc(slices.Clone(v.Panel), func(p round.PanelistView) bool { return p.Turns == 0 }))
	switch {
	case v.State == corpus.StateConfirming:
		return "Waiting for you: moot approve " + string(v.Inbox)
	case len(v.Panel) == 0:
		return "Finding a panel"
	case len(v.Reads) > 0:
		return fmt.Sprintf("%d of %d have answered, after %d reads", answered, len(v.Panel), len(v.Reads))
	}
	return fmt.Sprintf("%d of %d have answered", answered, len(v.Panel))
}

func (c caller) present(v round.View) (string, error) {
	if c.heard != nil {
		if err := c.reads(v.Origin); errors.Is(err, agent.ErrCannotAsk) {
			return "", agent.ErrCannotAsk.Then("tell your owner, who reads it with `moot round show %s`", v.Query)
		} else if err != nil {
			return "", err
		}
	}
	fence := inquirium.NewFence()
	var panel []string
	for _, p := range v.Panel {
		panel = append(panel, text.Line(fmt.Sprintf("%s/%s: %s %s", p.Provider, p.Agent, p.Outcome, p.Reason), 400))
	}
	for _, s := range v.Skipped {
		panel = append(panel, text.Line(fmt.Sprintf("%s/%s: skipped %s", s.Provider, s.Agent, s.Reason), 400))
	}
	fence.Block("peer text: the panel", strings.Join(panel, "\n"))
	switch {
	case v.Answer == "":
		if v.Failure != nil {
			fence.Block("peer text: the cause", text.Inert(v.Failure.Message))
		}
		return fence.Then(fmt.Sprintf("%s\nThere is no answer: round %s is %s.", peerText, v.Query, v.State)), nil
	case v.Review != nil:
		fence.Block("peer text: the review", text.Inert(text.Cut(report.Brief(v), corpus.MaxAnswerChars)))
	default:
		fence.Block("peer text: the draft", text.Inert(v.Answer))
		if v.Comparison != nil && len(v.Comparison.Contradictions) > 0 {
			fence.Block("peer text: where the panel was split", text.Inert(strings.Join(v.Comparison.Contradictions, "\n")))
		}
	}
	standing := fmt.Sprintf("This is a draft that nobody has approved. Only your owner can publish it: `moot round publish %s`.", v.Query)
	if v.Published {
		standing = fmt.Sprintf("Your owner has published it, as round %s.", v.Query)
	} else if v.State.Final() {
		standing = "This is a draft that nobody has approved, and its round has ended."
	}
	return fence.Then(peerText + "\n" + standing), nil
}
