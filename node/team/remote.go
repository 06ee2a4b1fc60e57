package team

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize/english"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/round"
)

// ErrRemote is how a turn ends when its round gives no answer.
var ErrRemote = refuse(refusal.Conflict, "no-remote-answer",
	"the other node gave no answer", "write to the thread again, or see `moot doctor`")

// ErrUnpaid is how a turn ends when others' words led to it, and the owner will not pay.
var ErrUnpaid = refuse(refusal.Denied, "not-approved",
	"the owner did not approve paying for it", "write to the thread yourself, or run `moot mail retry` and approve it")

// errAnswered stops the watch on a round, which then settles by itself.
var errAnswered = errors.New("answered")

// The names under which a thread's words are examined: as they are sent to it, and in a round.
const (
	messageName      = "message"
	conversationName = "conversation.md"
	requestName      = "request.md"
)

// admit refuses a secret for a participant on another node, while its sender can
// still take it out. Once in the conversation, it would stop every later round.
func (th thread) admit(tx *store.Tx, l mailbox.Letter) error {
	if th.Binding.Offer == "" {
		return nil
	}
	th.AllowSecrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(th.AllowSecrets, l.AllowSecrets))))
	if err := attachment.CheckSecrets([]attachment.Report{attachment.ExamineWords(messageName, l.Text)}, th.AllowSecrets, th.Binding.Offer); err != nil {
		return err
	}
	return th.put(tx)
}

// admitPayment takes an agent's mail for a paid participant to the gate. Binding
// the role allows the owner's own wishes to cost that much, and nobody else's.
func (t *ThreadTurn) admitPayment() error {
	o, bound := t.s.o, t.thread.Binding
	if bound.MaxPrice == 0 || t.line.Kind == Input {
		return nil
	}
	_, name, _ := strings.Cut(t.item.From, "/")
	sender, _ := store.Read(o.DB, func(tx *store.Tx) (agent.Agent, error) { return o.Agents.Get(tx, agent.Name(name)) }) // one that is gone has no trace
	ruling, err := o.Gate.Admit(t.ctx, permit.Action{
		Kind: permit.KindPermission, Wants: fmt.Sprintf("wants to pay %s up to %s", bound.Offer, english.Plural(int(bound.MaxPrice), "credit", "")),
		Asking: agent.Asking{
			Agent: agent.Name(name), Participant: sender.Participant, Origin: t.item.Origin, Mode: inquirium.FullAccess,
			Permission: permit.Once("a message to "+string(t.thread.Handle), t.item.Text),
		},
		Changes: []wake.Topic{teams.Row(t.thread.Room)},
		Holds: func(tx *store.Tx) error {
			if turn, err := t.s.running(tx, t.thread); turn != nil || err != nil {
				return err
			}
			return ErrUnpaid
		},
	})
	if err == nil && !ruling.Allowed {
		return cmp.Or(context.Cause(t.ctx), error(ErrUnpaid))
	}
	return err
}

// remote takes the turn of a participant on another node's offer. An offer is
// consent to rounds and not to rooms, so each message is a round of its own,
// which is shown this thread and nothing else of the team.
func (t *ThreadTurn) remote() (agent.Outcome, error) {
	roster, err := store.Read(t.s.o.DB, t.s.o.Roles.Roster)
	if err != nil {
		return agent.Outcome{}, err
	}
	var part string
	if i := slices.IndexFunc(roster.Roles, func(r role.Role) bool { return r.Name == t.thread.Role && r.Kind == role.Custom }); i >= 0 {
		part = fmt.Sprintf("Your role is %s: %s\n\n", t.thread.Role, roster.Roles[i].Description)
	}
	question, shown := t.brief.asRound(part)
	v, err := t.hold(round.Request{Key: attestation.Nonce(), Question: question, Method: corpus.MethodDirect}, shown, func(round.View) {})
	return agent.Outcome{Text: v.Answer, Digest: v.Digest}, err
}

// hold holds a round whose panel is the thread's participant, and returns it once it is
// published. It leaves no round open.
func (t *ThreadTurn) hold(req round.Request, shown []inquirium.Material, watch func(round.View)) (answered round.View, _ error) {
	o, bound := t.s.o, t.thread.Binding
	// The owner agreed to this provider and this price by binding the role. The
	// answer is signed so that it can be paid for, and goes to nobody.
	req.MaxPrice, req.Yes, req.AllowSecrets = &bound.MaxPrice, true, t.thread.AllowSecrets
	if bound.Offer == "" {
		req.Delegate = t.thread.Agent
	} else if _, err := store.Read(o.DB, func(tx *store.Tx) (catalog.Listing, error) { return o.Roles.Offer(tx, bound) }); err != nil {
		return answered, err
	} else if err := t.admitPayment(); err != nil {
		return answered, err
	}
	who := cmp.Or(bound.Offer, string(t.thread.Agent))
	req.With = []string{who}
	if slices.Contains(req.AllowSecrets, messageName) {
		req.AllowSecrets = append([]string{round.QuestionName, conversationName, requestName}, req.AllowSecrets...)
	}
	for _, m := range shown {
		req.Attachments = append(req.Attachments, round.Attachment{Name: m.Label, Digest: attestation.DigestOf(m.Content), Size: len(m.Content)})
	}
	err := o.Rounds.Ask(t.ctx, req, func(v round.View) (err error) {
		t.spent = v.Spent
		switch watch(v); {
		case v.Published:
			answered = v
			return errAnswered
		case v.Failure != nil && v.Review != nil && len(v.Panel) == 1 && v.Panel[0].Reason != "":
			return ErrRemote.Because("%s gave no review: %s", who, v.Panel[0].Reason)
		case v.Failure != nil:
			return ErrRemote.Because("%s gave no answer: %s", who, v.Failure.Message)
		case v.State.Final():
			return ErrRemote.Because("the round with %s was cancelled", who)
		}
		for _, m := range shown {
			if slices.Contains(v.Unsupplied, attestation.DigestOf(m.Content)) {
				err = errors.Join(err, o.Rounds.Attach(v.Query, m.Content))
			}
		}
		return err
	})
	if errors.Is(err, errAnswered) {
		return answered, nil
	}
	// Nobody would read its answer. A refusal means that it never began or is over.
	if failure := o.Rounds.Cancel(o.Rounds.IDFor(req.Key)); failure != nil && !refusal.Final(failure) {
		return answered, failure
	}
	if t.ctx.Err() != nil {
		err = context.Cause(t.ctx)
	}
	if errors.Is(err, attachment.ErrSecret) {
		err = refusal.From(refusal.Attachment, err).Then("take it out and start a new participant, or bind the role to an agent of your own")
	}
	return answered, err
}

// asRound puts a thread's mail as a question with attachments. A round forgets,
// so every one is given the conversation anew.
func (b briefing) asRound(preface string) (question string, shown []inquirium.Material) {
	var past strings.Builder
	for _, m := range b.history {
		if m.Label != (Line{Kind: Notice}).About() {
			fmt.Fprintf(&past, "## Message %s\n\n%s\n\n", m.Label, m.Content)
		}
	}
	if past.Len() > 0 {
		preface += "This continues the conversation that is attached as conversation.md.\n\n"
		shown = append(shown, inquirium.Material{Label: conversationName, Content: []byte(past.String())})
	}
	question = preface + b.question
	if strings.TrimSpace(b.question) == "" {
		question = preface + "Respond to what is attached."
	} else if utf8.RuneCountInString(question) > corpus.MaxQuestionChars {
		question = preface + "The request is too long to stand here. It is attached as request.md: answer that."
		shown = append(shown, inquirium.Material{Label: requestName, Content: []byte(b.question)})
	}
	return question, slices.Concat(shown, b.earlier, b.attached)
}
