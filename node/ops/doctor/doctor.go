// Package doctor says why something does not work. It walks from authority
// toward the carrier, and names the first layer that refuses.
//
//	gather (reads, pings) ─▶ facts ─▶ checks (pure) ─▶ findings ─▶ Report
//
// A Domain pairs one way to gather facts with the checks over them. The node
// lists its domains in the order of the walk, so a new domain is one more entry
// there. Home needs no running node, and the CLI puts it first.
package doctor

import (
	"context"
	"fmt"

	"moot/catalog"
	"moot/internal/refusal"
	"moot/node/corpus"
)

// A Verdict is how a check came out.
type Verdict string

// The verdicts. A note is worth knowing, and needs no repair on this node.
const (
	OK   Verdict = "ok"
	Note Verdict = "note"
	Fail Verdict = "fail"
)

// A Request narrows the examination.
type Request struct {
	Query string       `json:"query,omitzero" maxLength:"256" doc:"A round's id, or its start. Without it, the open rounds and the latest."`
	Topic catalog.Term `json:"topic,omitzero" pattern:"." maxLength:"256" doc:"Check that someone offers this topic."`
	Term  string       `json:"term,omitzero" maxLength:"256" doc:"Check a shared terminal: NAME of this node's, or OWNER/NAME."`
}

// A Finding is one thing that a check saw. Its text may come from peers: make
// it inert before showing it.
type Finding struct {
	Check   string         `json:"check"`
	Layer   refusal.Layer  `json:"layer" doc:"The layer that refused, or else the one that was checked."`
	Verdict Verdict        `json:"verdict" enum:"ok,note,fail"`
	Code    refusal.Code   `json:"code,omitzero"`
	Message string         `json:"message"`
	Next    string         `json:"next,omitzero"`
	Query   corpus.QueryID `json:"query,omitzero"`
}

// A Check is a pure function over facts. Finding nothing means that all is well.
type Check[F any] struct {
	Name  string
	Layer refusal.Layer
	Run   func(F) []Finding
}

// A Domain examines one part of the node.
type Domain func(context.Context, Request) ([]Finding, error)

// Examine makes a domain of checks, and of a way to gather their facts.
func Examine[F any](gather func(context.Context, Request) (F, error), checks []Check[F]) Domain {
	return func(ctx context.Context, req Request) ([]Finding, error) {
		facts, err := gather(ctx, req)
		if err != nil {
			return nil, err
		}
		return apply(facts, checks), nil
	}
}

// apply returns at least one finding for each check.
func apply[F any](facts F, checks []Check[F]) (all []Finding) {
	for _, check := range checks {
		findings := check.Run(facts)
		if len(findings) == 0 {
			findings = fine("nothing wrong")
		}
		for _, f := range findings {
			if f.Check = check.Name; f.Layer == "" {
				f.Layer = check.Layer
			}
			all = append(all, f)
		}
	}
	return all
}

func fine(format string, args ...any) []Finding {
	return []Finding{{Verdict: OK, Message: fmt.Sprintf(format, args...)}}
}

func found(verdict Verdict, r *refusal.Refusal) Finding {
	return Finding{Verdict: verdict, Layer: r.Layer, Code: r.Code, Message: r.Message, Next: r.Next}
}

func one(verdict Verdict, r *refusal.Refusal) []Finding { return []Finding{found(verdict, r)} }

// cause declares a finding that no layer has a refusal of its own for.
func cause(layer refusal.Layer, code refusal.Code, next string) *refusal.Refusal {
	return refusal.New(layer, refusal.Unavailable, code, "", next)
}

func failIf(broken bool) Verdict {
	if broken {
		return Fail
	}
	return Note
}

// A Report is every check, in the order of the walk.
type Report struct {
	OK     bool             `json:"ok" doc:"No check failed."`
	Error  *refusal.Refusal `json:"error,omitzero" doc:"The first check that failed."`
	Checks []Finding        `json:"checks"`
}

// NewReport judges findings.
func NewReport(findings []Finding) Report {
	for _, f := range findings {
		if f.Verdict == Fail {
			return Report{Error: refusal.New(f.Layer, refusal.Conflict, f.Code, f.Message, f.Next), Checks: findings}
		}
	}
	return Report{OK: true, Checks: findings}
}

// A Doctor is a node's domains, from authority toward the carrier.
type Doctor []Domain

// Run examines each domain in turn.
func (d Doctor) Run(ctx context.Context, req Request) (Report, error) {
	var all []Finding
	for _, domain := range d {
		findings, err := domain(ctx, req)
		if err != nil {
			return Report{}, err
		}
		all = append(all, findings...)
	}
	return NewReport(all), nil
}
