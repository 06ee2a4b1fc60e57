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
	Withdrawn   Cause = "grant-withdrawn"
	StoreFailed Cause = "store-failure"
)

// A Ruling is how a request ended.
type Ruling struct {
	By       Decider
	Allowed  bool
	Reason   string // for the agent, on a denial; it may quote the action
	Fallback Cause  // why the classifier passed the request on
	Cause    Cause  // why nobody decided
}

// Undecided denies a request that nobody decided.
func Undecided(cause Cause) Ruling {
	return Ruling{By: ByDefault, Cause: cause, Reason: "Denied, because nobody approved it (" + string(cause) + ")."}
}

// Verdict puts a ruling in a harness's terms. It never picks an "always"
// option, which would settle later requests that nobody has seen.
func (r Ruling) Verdict(p inquirium.Permission) inquirium.Verdict {
	if r.Allowed {
		return inquirium.Verdict{Option: Once(p, inquirium.AllowOnce).ID}
	}
	return inquirium.Verdict{Option: Once(p, inquirium.RejectOnce).ID, Reason: r.Reason}
}

// Once returns the first option of a kind, or the zero Option. One that shares
// its id is passed over: the harness could take it for the other.
func Once(p inquirium.Permission, kind inquirium.OptionKind) inquirium.Option {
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
	case Once(p, inquirium.AllowOnce):
		return []finding{{factsMissing, no}, {violation, no}}, true
	case Once(p, inquirium.RejectOnce):
		return []finding{{violation, yes}}, true
	}
	return nil, false
}

const maxReason = 400 // characters

var denial = regexp.MustCompile(`(?is)^DENY\b[\s:*.-]*(\S.*)$`)

// readReview reads Guardian's reply. An approval is that one word alone, so a
// reply that quotes the action, or hedges, cannot pass for one.
func readReview(reply string) Ruling {
	reply = strings.Trim(reply, " \t\r\n*`")
	if strings.EqualFold(strings.TrimRight(reply, ".*"), "APPROVE") {
		return Ruling{By: ByGuardian, Allowed: true}
	}
	if m := denial.FindStringSubmatch(reply); m != nil && strings.Trim(m[1], ":*.-") != "" {
		return Ruling{By: ByGuardian, Reason: "Guardian denied it: " + text.Line(m[1], maxReason)}
	}
	return Undecided(Malformed)
}
