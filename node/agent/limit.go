package agent

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/inquirium"
)

// A unit is one of the things that an Amount counts.
type unit struct {
	name  string // as in its flags
	field string // of Amount, in JSON
	value string // what its flags take
	words func(int64) string
}

var (
	inCalls  = unit{"calls", "calls", "N", func(n int64) string { return counted(n, "call") }}
	inTokens = unit{"tokens", "tokens", "N", func(n int64) string { return counted(n, "token") }}
	inCost   = unit{"cost", "cost_micros", "DOLLARS", func(n int64) string {
		return "$" + strconv.FormatFloat(float64(n)/microsPerDollar, 'f', -1, 64)
	}}
	inTime = unit{"time", "time_ms", "DURATION", func(n int64) string { return (time.Duration(n) * time.Millisecond).String() }}

	// units are in the order of an Amount's parts.
	units = [4]unit{inCalls, inTokens, inCost, inTime}
)

func counted(n int64, thing string) string {
	if n != 1 {
		thing += "s"
	}
	return humanize.Comma(n) + " " + thing
}

// A scope is what an account is kept for.
type scope struct {
	name    string // as in its flags, and in Budget
	current string // completes "its budget of calls …"
	each    string // completes "500 calls …"
}

var (
	perRound = scope{"round", "for this round", "a round"}
	perDay   = scope{"day", "for today", "a day"}
	perPeer  = scope{"peer", "for this peer today", "a day for each member"}
)

// A limit is one number of an agent's budget.
type limit struct {
	agent Name // whose setting it is
	flag  string
	unit  unit
	most  int64
	each  string
}

func (l limit) String() string { return l.unit.words(l.most) + " " + l.each }

func (l limit) advice() string {
	return fmt.Sprintf("the limit is %s; raise it with `moot agent set %s --%s %s`", l, l.agent, l.flag, l.unit.value)
}

// ownerOfLimits is the agent whose settings an agent runs under.
func (a Agent) ownerOfLimits() Name {
	if a.Borrows != nil {
		return a.Borrows.Agent
	}
	return a.Profile.Name
}

func (a Agent) timeLimit() limit {
	return limit{a.ownerOfLimits(), "timeout", inTime, a.Profile.Budget.TimeoutMS, "a call"}
}

func (a Agent) replyLimit() limit {
	return limit{a.ownerOfLimits(), "reply-tokens", inTokens, a.Profile.Budget.replyTokens(), "a reply, thinking included"}
}

// explain adds to a call's failure the limit that ended it, if one did.
func (r reservation) explain(failure error, usage inquirium.Usage, own bool) error {
	f, _ := errors.AsType[*inquirium.Failure](failure)
	var advice string
	switch {
	case f == nil || r.timeLimit.agent == Chair:
		return failure
	case f.Class == inquirium.Timeout && r.timeLimit.most > r.TimeMS:
		advice = "the budget had only " + inTime.words(r.TimeMS) + " left for the call: " + r.timeLimit.advice()
		failure = cutShort{failure}
	case f.Class == inquirium.Timeout:
		advice = r.timeLimit.advice()
	case f.Class != inquirium.TokenLimit:
		return failure
	case r.maxTokens == 0:
		advice = fmt.Sprintf("it stopped at a limit of its own; if its runtime takes another, give that with `moot agent set %s --reply-tokens N`", r.replyLimit.agent)
	case usage.Known && usage.Output > 0 && usage.Output < r.maxTokens*9/10:
		advice = fmt.Sprintf("it stopped after %s, so its window or its server is what is too small; --reply-tokens and the budget allowed %s",
			inTokens.words(usage.Output), humanize.Comma(r.maxTokens))
	case r.shortened:
		advice = "the budget had only " + inTokens.words(r.maxTokens) + " to spare for the reply: " + r.replyLimit.advice()
		failure = cutShort{failure}
	default:
		advice = r.replyLimit.advice()
	}
	return &overLimit{failure, advice, own}
}

func pastDeadline(peer attestation.NodeID) error {
	return &overLimit{
		inquirium.Fail(inquirium.Timeout, "the round's deadline passed"),
		"the limit was the round's time, not the agent's; whoever asks can raise it with `moot ask --timeout DURATION`", peer == "",
	}
}

// An overLimit is a failure or a refusal with the limit behind it. The numbers
// are the owner's business, so for a peer's call it unwraps to the fixed words alone.
type overLimit struct {
	cause  error
	advice string
	own    bool // the call was for the owner
}

func (e *overLimit) Error() string { return e.cause.Error() }

func (e *overLimit) Unwrap() []error {
	if e.own {
		return []error{refusal.From(refusal.Agent, e.cause).Then("%s", e.advice), e.cause}
	}
	return []error{e.cause}
}

// adviceFor says which limit ended or refused a call of the owner's own, and how to
// raise it. It is empty for a peer's call, and if no limit did.
func adviceFor(err error) string {
	if over, ok := errors.AsType[*overLimit](err); ok && over.own {
		return over.advice
	}
	return ""
}

// Reason says in one sentence why a call failed, to whoever it was for: only the
// owner learns which limit to raise.
func Reason(err error) string {
	if adviceFor(err) != "" {
		return forOwner(err)
	}
	return refusal.From(refusal.Agent, err).Message
}

// forOwner is a failure's reason with the limit behind it, whoever the call was for.
func forOwner(failure error) string {
	why := refusal.From(refusal.Agent, failure).Message
	if over, ok := errors.AsType[*overLimit](failure); ok {
		why += ": " + over.advice
	}
	return why
}
