package toolbox

import (
	"cmp"
	"context"

	"moot/internal/text"
)

func init() {
	register("NoReply", "Pass on mail that needs no answer, without posting anything. "+
		"If you could not do what was asked, say so in a message instead.", caller.noParticipant, caller.noReply)
}

const maxReason = 160 // characters

type passing struct {
	Reason string `json:"reason" minLength:"1" doc:"A few words, for the sender."`
}

func (c caller) noReply(_ context.Context, in passing) (string, error) {
	if c.turn == nil {
		// A receipt is final once its mail is handed to a session that the owner runs.
		return "Nothing was posted. The sender sees that you were handed the mail, and not your reason.", nil
	}
	c.turn.noOp.Store(cmp.Or(text.Line(in.Reason, maxReason), "nothing to add"))
	return "Noted. End your turn now; your final text will not be posted.", nil
}
