package toolbox

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/internal/store"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

func init() {
	register("SendMessage", "Send a message to a room, as yourself. A member named in `to`, or as @name in the text, is asked to reply; "+
		"with neither, nobody is woken. The result says that the message is queued, not that it was delivered. "+
		"In a team, members are named by their handles, and `parent` is the controller.", anyone, caller.sendMessage)
}

type sending struct {
	Room    string            `json:"room,omitzero" maxLength:"512" doc:"Needed if you are in several."`
	Text    string            `json:"text" minLength:"1"`
	To      []string          `json:"to,omitzero" maxItems:"256" doc:"Members who are asked to reply."`
	Cc      []string          `json:"cc,omitzero" maxItems:"256" doc:"Members who are only informed."`
	Bcc     []string          `json:"bcc,omitzero" maxItems:"256" doc:"Members who are informed without anyone else knowing."`
	ReplyTo mailbox.MessageID `json:"reply_to,omitzero" maxLength:"256" doc:"The id of the message that this answers."`
}

func (c caller) sendMessage(_ context.Context, in sending) (string, error) {
	s, err := c.seat(in.Room)
	if err != nil {
		return "", err
	}
	letter := mailbox.Letter{As: c.name(), Text: in.Text, To: in.To, Cc: in.Cc, Bcc: in.Bcc, ReplyTo: in.ReplyTo, Origin: c.heard.Origin()}
	var sent mailbox.Sent
	err = c.spend(sends, func() error {
		return c.DB.Update(func(tx *store.Tx) (err error) {
			if s.team != nil {
				if letter, err = s.team.Address(tx, letter); err != nil {
					return err
				}
			}
			sent, err = c.post(tx, s, letter)
			for i, r := range sent.Receipts {
				sent.Receipts[i].Member = s.known(tx, r.Member)
			}
			return err
		})
	})
	if err != nil {
		return "", err
	}
	queued := fmt.Sprintf("Queued as message %q.", sent.Message)
	if len(sent.Receipts) == 0 {
		return queued + " It addresses nobody, so it wakes nobody.", nil
	}
	var lines []string
	for _, r := range sent.Receipts {
		lines = append(lines, text.Line(fmt.Sprintf("%s: %s %s", r.Member, r.State, r.Reason), 400))
	}
	fence := inquirium.NewFence()
	fence.Block("peer text: receipts so far", strings.Join(lines, "\n"))
	return fence.Then(queued + " That is not delivery. What is pending needs no second message; a reply comes as new mail."), nil
}

// post counts a turn's message from the furthest hop that the turn has reached,
// or mail steered into it would start the count again. Outside a turn, the
// mailbox counts from what the agent was last asked.
func (c caller) post(tx *store.Tx, s membership, letter mailbox.Letter) (mailbox.Sent, error) {
	if c.turn == nil {
		return c.Sender.Post(tx, s.ID, letter, nil)
	}
	held, err := c.inHand(tx)
	if err != nil {
		return mailbox.Sent{}, err
	}
	cause := slices.MaxFunc(held, func(a, b mailbox.Item) int { return a.Hops - b.Hops })
	return c.Sender.Post(tx, s.ID, letter, &cause)
}
