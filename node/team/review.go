package team

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
	"moot/node/round/repo"
	"moot/node/round/report"
	"moot/node/round/review"
)

// maxRecalled is how much of the reviewed change a follow-up is shown, in bytes.
const maxRecalled = 40 << 10

// A commission is the review that a reviewer's first message asks for.
type commission struct {
	Dir   string         `json:"dir"`
	Range string         `json:"range,omitzero"`
	Focus string         `json:"focus,omitzero"`
	Query corpus.QueryID `json:"query,omitzero"` // of its round, once that has begun
}

func (c commission) request(allowed []string) round.Request {
	return round.Request{Question: c.Focus, Repo: c.Dir, Review: &round.Reviewing{Scope: repo.Scope{Range: c.Range, Unborn: true}}, AllowSecrets: allowed}
}

// commission finds what there is to review, and words the reviewer's first message.
// Instructions without a change need no round, and are a message like any other.
func (s *Service) commission(ctx context.Context, a Assignment) (_ *commission, message string, _ error) {
	c := &commission{Dir: a.Dir, Range: "HEAD", Focus: strings.TrimSpace(a.Text)}
	message = "Review the uncommitted changes."
	err := s.o.Rounds.CheckRepo(ctx, c.request(a.AllowSecrets))
	if errors.Is(err, repo.ErrNoChange) {
		c.Range = ""
		if ofBranch := s.o.Rounds.CheckRepo(ctx, c.request(a.AllowSecrets)); ofBranch == nil || errors.Is(ofBranch, repo.ErrSize) || errors.Is(ofBranch, repo.ErrWithheld) {
			message, err = "Review this branch, since nothing is uncommitted.", ofBranch
		}
	}
	switch nothing := errors.Is(err, repo.ErrNoChange) || errors.Is(err, repo.ErrNone); {
	case nothing && c.Focus == "":
		return nil, "", repo.ErrNoChange.Because("%s", refusal.From(refusal.Repository, err).Message).Then("change something first, or say what to review: /review INSTRUCTIONS")
	case nothing:
		c, message, err = nil, "Review the following, and change nothing. There are no changes to show.", nil
	}
	return c, strings.TrimSpace(message + "\n\n" + strings.TrimSpace(a.Text)), err
}

func (t *ThreadTurn) reviews() bool { return t.thread.Review != nil && t.line.Seq == 1 }

// review takes the reviewer's first turn, as a round in which it is the panel.
func (t *ThreadTurn) review() (agent.Outcome, error) {
	req := t.thread.Review.request(t.thread.AllowSecrets)
	req.Key, req.Confirm = attestation.Nonce(), true // to bind a role is not to open every repository to it
	if err := t.s.change(t.thread, func(_ *store.Tx, th *thread) error {
		th.Review.Query = t.s.o.Rounds.IDFor(req.Key)
		return nil
	}); err != nil {
		return agent.Outcome{}, err
	}
	t.Say("Reviewing…\n")
	told, asked := 0, false
	v, err := t.hold(req, t.brief.attached, func(v round.View) {
		if v.State == corpus.StateConfirming && !asked {
			asked = true
			t.Say("\nIt is on another node, so it waits in your inbox until you let it into the repository.\n")
		}
		for ; told < len(v.Reads); told++ {
			t.Say(fmt.Sprintf("\n- %s %s", v.Reads[told].Tool, report.Span(v.Reads[told].Pattern+" "+v.Reads[told].Path)))
		}
	})
	if err != nil {
		return agent.Outcome{}, err
	}
	return agent.Outcome{Text: text.Cut(report.Brief(v), mailbox.MaxMessageChars)}, nil
}

// reviewed returns the change that a follow-up is about, if the repository still has it.
func (t *ThreadTurn) reviewed(ctx context.Context) []inquirium.Material {
	if t.thread.Review == nil || t.reviews() {
		return nil
	}
	if v, _ := t.s.o.Rounds.View(t.thread.Review.Query); len(v.Panel) == 0 { // its owner did not let it into the repository
		return nil
	}
	shown := "(From the node: the change can no longer be read.)"
	if change, err := t.s.o.Rounds.Change(ctx, t.thread.Review.Query); err == nil {
		if shown = review.Diff(change); len(shown) > maxRecalled {
			shown = strings.ToValidUTF8(shown[:maxRecalled], "") + "\n(From the node: the rest of the change is not shown.)"
		}
	}
	return []inquirium.Material{{Kind: inquirium.Attachment, Label: "reviewed.diff", Content: []byte(shown)}}
}
