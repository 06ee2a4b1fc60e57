package toolbox

import (
	"cmp"
	"context"
	"slices"

	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/mailbox"
)

func init() {
	register("NoReply", "Close mail that needs no answer, without posting anything. Its sender is shown your reason. "+
		"If you could not do what was asked, say so in a message instead.", nil, caller.noReply)
}

// ErrNoMail refuses a no-op that has nothing to close.
var ErrNoMail = refusal.New(refusal.Agent, refusal.NotFound, "no-mail-in-hand",
	"no such mail is waiting for your answer", "there is nothing to close; go on")

const maxReason = 160 // characters

type passing struct {
	Reason  string            `json:"reason" minLength:"1" maxLength:"160" doc:"A few words."`
	Message mailbox.MessageID `json:"message,omitzero" maxLength:"256" doc:"Which message, if you were handed several."`
}

func (c caller) noReply(_ context.Context, in passing) (string, error) {
	reason := cmp.Or(text.Line(in.Reason, maxReason), "nothing to add")
	if c.turn != nil {
		c.turn.pass(reason)
		return "Noted. End your turn now; your final text will not be posted.", nil
	}
	return "Closed without a reply.", c.DB.Update(func(tx *store.Tx) error {
		held, err := c.inHand(tx)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(held, func(item mailbox.Item) bool { return in.Message == "" || item.Message == in.Message })
		if at < 0 {
			return ErrNoMail
		}
		return c.Mailbox.Mark(tx, held[at].ID, mailbox.Delivered, "no-op: "+reason)
	})
}
