package toolbox

import (
	"cmp"
	"context"

	"moot/attestation"
	"moot/internal/shape"
	"moot/node/round"
	"moot/node/round/repo"
)

// sessionTools are those of a session that its owner runs as no agent. Every harness
// that has them pays for their words in each of its prompts.
var sessionTools = []tool{
	newTool("Ask", asksPanel+"for Result. Use it for a second opinion on a hard call.", anyone, caller.ask),
	newTool("Review", "Have a panel of agents review a change in this git repository, and get their checked findings. "+
		"They read the repository themselves. If they are not done in time, you get a ticket for Result.", anyone, caller.review),
	newTool("Result", "Go on waiting for an Ask or a Review.", anyone, caller.result),
}

// begin returns the wait for a session's new round.
func (c caller) begin() (wait, round.Request) {
	w := wait{ticket: attestation.Nonce()[:16], tool: "Result", first: true}
	return w, round.Request{Key: c.roundKey(w.ticket), Quiet: true}
}

func (c caller) ask(ctx context.Context, in Asked) (_ string, err error) {
	if in.Question == "" {
		return "", shape.ErrShape.Because("give a question")
	}
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	w, req := c.begin()
	if w.notes, err = c.start(ctx, in, req); err != nil {
		return "", err
	}
	c.box.latest.Store(c.dir, w.ticket)
	return c.await(ctx, waiting, w)
}

type reviewing struct {
	Range  string `json:"range,omitzero" maxLength:"1024" doc:"HEAD for uncommitted work, REV for all since it, or BASE..HEAD. Without it, all since the default branch, uncommitted work included."`
	Staged bool   `json:"staged,omitzero" doc:"Only what is staged."`
	Focus  string `json:"focus,omitzero" doc:"What to look for."`
	Seating
}

func (c caller) review(ctx context.Context, in reviewing) (_ string, err error) {
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	w, req := c.begin()
	if req.Place, err = c.project(); err != nil {
		return "", err
	}
	req.Repo, req.Question, req.With, req.Review = req.Place, in.Focus, in.Panel, &round.Reviewing{Scope: repo.Scope{Range: in.Range, Staged: in.Staged}}
	if _, err := c.Rounds.Start(ctx, req, nil); err != nil {
		return "", err
	}
	c.box.latest.Store(c.dir, w.ticket)
	return c.await(ctx, waiting, w)
}

type resuming struct {
	Ticket string `json:"ticket,omitzero" maxLength:"64" doc:"Without it, the latest, such as one whose call timed out."`
	Patience
}

func (c caller) result(ctx context.Context, in resuming) (string, error) {
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	stored, _ := c.box.latest.Load(c.dir)
	latest, _ := stored.(string)
	return c.await(ctx, waiting, wait{ticket: cmp.Or(in.Ticket, latest), tool: "Result"})
}
