package guardian

import (
	"regexp"
	"slices"
	"strings"

	"moot/internal/text"
	"moot/node/inquirium"
)

// A Decider is who settled a request.
type Decider string

// The deciders.
const (
	ByOwner      Decider = "owner"
	ByClassifier Decider = "classifier"
	ByGuardian   Decider = "guardian"
	ByMode       Decider = "full-access"
	ByDefault    Decider = "default" // nobody could decide, which denies
)

// A Cause says why someone who was asked did not decide.
type Cause string

// The causes.
const (
	Unclear     Cause = "unclear"
	Malformed   Cause = "malformed"
	Oversized   Cause = "oversized"
	Failed      Cause = "provider-failure"
	Unsupported Cause = "unsupported-option"
	TimedOut    Cause = "timeout"
	NoBudget    Cause = "budget"
	InboxFailed Cause = "inbox-unavailable"
	Cancelled   Cause = "cancelled"
	StoreFailed Cause = "store-failure"
)

// A ruling is how a request ended.
type ruling struct {
	by       Decider
	allowed  bool
	reason   string // for the harness, on a denial; it may quote the action
	fallback Cause  // why the classifier passed the request on
	cause    Cause  // why nobody decided
}

func undecided(cause Cause) ruling {
	return ruling{by: ByDefault, cause: cause, reason: "Denied, because nobody approved it (" + string(cause) + ")."}
}

// verdict puts a ruling in the harness's terms. It never picks an "always"
// option, which would settle later requests that nobody has seen.
func (r ruling) verdict(p inquirium.Permission) inquirium.Verdict {
	if r.allowed {
		return inquirium.Verdict{Option: once(p, inquirium.AllowOnce).ID}
	}
	return inquirium.Verdict{Option: once(p, inquirium.RejectOnce).ID, Reason: r.reason}
}

// once returns the first option of a kind, or the zero Option. One that shares
// its id is passed over: the harness could take it for the other.
func once(p inquirium.Permission, kind inquirium.OptionKind) inquirium.Option {
	uses := map[string]int{}
	for _, o := range p.Options {
		uses[o.ID]++
	}
	for _, o := range p.Options {
		if o.Kind == kind && o.ID != "" && uses[o.ID] == 1 {
			return o
		}
	}
	return inquirium.Option{}
}

// Thresholds on a classifier's probabilities. They are not normalised first, so
// what a model gives to answers that were not offered counts as doubt.
const (
	decisive = 0.9
	coherent = 0.5 // with less on all options together, the model was not answering
	rounding = 0.01
)

// pick returns the index of the option that a distribution over n is decisive for.
func pick(d inquirium.Distribution, n int) (int, Cause) {
	var sum float64
	for _, p := range d {
		if !(p >= 0) { // or NaN
			return 0, Malformed
		}
		sum += p
	}
	if len(d) != n || sum < coherent || sum > 1+rounding {
		return 0, Malformed
	}
	if top := slices.Max(d); top >= decisive {
		return slices.Index(d, top), ""
	}
	return 0, Unclear
}

// A finding is an answer that the classifier must give, decisively, before its
// choice stands.
type finding struct {
	question question
	answer   int
}

// grounds returns what must back the classifier's choice of an option, or false
// if it may not choose that one at all.
func grounds(p inquirium.Permission, chosen inquirium.Option) ([]finding, bool) {
	switch chosen {
	case once(p, inquirium.AllowOnce):
		return []finding{{factsMissing, no}, {violation, no}}, true
	case once(p, inquirium.RejectOnce):
		return []finding{{violation, yes}}, true
	}
	return nil, false
}

const maxReason = 400 // characters

var denial = regexp.MustCompile(`(?is)^DENY\b[\s:*.-]*(\S.*)$`)

// readReview reads Guardian's reply. An approval is that one word alone, so a
// reply that quotes the action, or hedges, cannot pass for one.
func readReview(reply string) ruling {
	reply = strings.Trim(reply, " \t\r\n*`")
	if strings.EqualFold(strings.TrimRight(reply, ".*"), "APPROVE") {
		return ruling{by: ByGuardian, allowed: true}
	}
	if m := denial.FindStringSubmatch(reply); m != nil && strings.Trim(m[1], ":*.-") != "" {
		return ruling{by: ByGuardian, reason: "Guardian denied it: " + text.Line(m[1], maxReason)}
	}
	return undecided(Malformed)
}
