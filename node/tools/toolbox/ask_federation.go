package toolbox

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/permit"
	"moot/node/round"
)

const asksPanel = "Put a question to a panel of agents, who may be on other people's machines, and get their draft answer. " +
	"Nothing is published or paid. It can take minutes: if the draft is not ready in time, you get a ticket "

func init() {
	register("AskFederation", asksPanel+"to call again with.", caller.noParticipant, caller.askFederation)
}

// Asked is what Ask and AskFederation take. It is exported, as the next two are, since a schema leaves out any other that is embedded.
type Asked struct {
	Question string            `json:"question,omitzero" minLength:"1" doc:"With all that the panel needs to know. It sees nothing else but files and diff."`
	Files    []string          `json:"files,omitzero" maxItems:"63" maxLength:"4096" doc:"Paths of text files to send along, as they are in your owner's working tree."`
	Diff     string            `json:"diff,omitzero" maxLength:"1024" doc:"Send a change along, by its git range: HEAD for uncommitted work, REV for all since it, or BASE..HEAD."`
	Method   corpus.MethodName `json:"method,omitzero" enum:"panel,debate,vote,direct" doc:"panel (default): each answers alone, and one compares. debate: they also criticise each other. direct: one agent."`
	Choices  []string          `json:"choices,omitzero" maxItems:"26" doc:"Put these to a vote."`
	Topic    string            `json:"topic,omitzero" maxLength:"256" doc:"Without it, the question's words pick one."`
	Seating
}

// Seating is what every tool that starts a round takes.
type Seating struct {
	Panel []string `json:"panel,omitzero" maxItems:"14" maxLength:"128" doc:"Who sits on it, as NODE/AGENT, NODE or AGENT. Without it, the best who bid."`
	Patience
}

// Patience is what every tool that waits for a round takes.
type Patience struct {
	Seconds int `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long to wait. The default is 50."`
}

type asking struct {
	Asked
	Ticket string `json:"ticket,omitzero" maxLength:"64" doc:"Instead of a question: go on waiting for an earlier one."`
}

func (c caller) askFederation(ctx context.Context, in asking) (string, error) {
	if (in.Question == "") == (in.Ticket == "") {
		return "", shape.ErrShape.Because("give either a question or a ticket")
	}
	w := wait{ticket: cmp.Or(in.Ticket, attestation.Nonce()), tool: "AskFederation", first: in.Ticket == ""}
	waiting, cancel := within(ctx, in.Seconds)
	defer cancel()
	if w.first {
		if err := c.spend(asks, func() error {
			origin, err := c.admit(ctx, in.Seconds, "wants to ask the federation", permit.Once("AskFederation", in.action()))
			if err == nil {
				w.notes, err = c.start(ctx, in.Asked, round.Request{Key: c.roundKey(w.ticket), Origin: &origin})
			}
			return err
		}); err != nil {
			return "", err
		}
	}
	return c.await(ctx, waiting, w)
}

// action is the question as its owner is asked to approve it.
func (q Asked) action() string {
	words := q.Question
	q.Question, q.Seconds = "", 0
	rest, _ := json.Marshal(q) // it was read from JSON
	return strings.TrimPrefix(string(rest)+"\n", "{}\n") + words
}

// start begins a question's round, and says what it goes without.
func (c caller) start(ctx context.Context, q Asked, req round.Request) (notes string, err error) {
	var files []round.File
	if len(q.Files) > 0 || q.Diff != "" {
		if req.Place, err = c.project(); err != nil {
			return "", err
		}
		if files, notes, err = c.gather(ctx, req.Place, q); err != nil {
			return "", err
		}
	}
	req.Question, req.Topic, req.Method, req.Choices, req.With = q.Question, catalog.Term(q.Topic), q.Method, q.Choices, q.Panel
	if _, err = c.Rounds.Start(ctx, req, files); errors.Is(err, attachment.ErrSecret) {
		err = refusal.From(refusal.Attachment, err).Then("leave it out")
	}
	return notes, err
}
