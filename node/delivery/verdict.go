package delivery

import (
	"unicode/utf8"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// An ending is the facts of a finished turn.
type ending struct {
	text    string
	failure error
	sent    bool // the agent sent a message through its tools
	passed  bool // it used the no-op tool
	why     string
	blind   bool // it was not shown every image
}

// A verdict is what becomes of a turn's items.
type verdict struct {
	state  mailbox.State
	code   refusal.Code
	reason string
	reply  string // to post, if not empty
}

var uncertain = verdict{state: mailbox.Failed, code: mailbox.CodeUncertain, reason: "uncertain: the node stopped while the agent had it; `moot mail retry` hands it over again"}

const maxWhy = 160 // characters

const unseenImage = "the agent was not shown every image"

func judge(e ending) verdict {
	v := judgeWords(e)
	if !e.blind || v.state != mailbox.Delivered {
		return v
	}
	v.reason += "; " + unseenImage
	if noted := v.reply + "\n\n(From the node: " + unseenImage + ".)"; v.reply != "" && utf8.RuneCountInString(noted) <= mailbox.MaxMessageChars {
		v.reply = noted
	}
	return v
}

func judgeWords(e ending) verdict {
	switch {
	case e.failure != nil:
		return refused(e.failure)
	case e.sent:
		return verdict{state: mailbox.Delivered, reason: "answered"}
	case e.passed && e.why != "":
		return verdict{state: mailbox.Delivered, code: mailbox.CodeNoOp, reason: "no-op: " + text.Line(e.why, maxWhy)}
	case e.passed || inquirium.Passes(e.text):
		return verdict{state: mailbox.Delivered, code: mailbox.CodeNoOp, reason: "no-op: the agent had nothing to add"}
	case e.text == "":
		return verdict{state: mailbox.Delivered, code: mailbox.CodeNoOp, reason: "no-op: the agent's reply was empty"}
	}
	return verdict{state: mailbox.Delivered, reason: "answered", reply: e.text}
}

// refused tells the sender only the refusal, which holds no detail of this machine.
// The agent's owner also learns which limit to raise.
func refused(err error) verdict {
	v := verdict{state: mailbox.Failed, code: refusal.From(refusal.Agent, err).Code, reason: agent.Reason(err)}
	switch agent.EndingOf(err) {
	case agent.Interrupted:
		return uncertain
	case agent.Gone:
		v.state = mailbox.Dropped
	case agent.Blocked:
		v.state = mailbox.Blocked
	default:
	}
	return v
}
