package doctor

import (
	"context"
	"time"

	"moot/internal/refusal"
	"moot/internal/wake"
)

var errInternal = cause(refusal.Node, "internal", "read the node's log and report it; the node keeps trying")

// Work examines what the node does in the background, where no caller would see
// an internal error.
func (n Node) Work() Domain {
	return Examine(func(context.Context, Request) ([]wake.Fault, error) { return n.DB.Hub.Faults(), nil },
		[]Check[[]wake.Fault]{{"work", refusal.Node, checkWork}})
}

func checkWork(faults []wake.Fault) (findings []Finding) {
	for _, f := range faults {
		findings = append(findings, found(Fail, errInternal.Because("cannot %s (attempt %d since %s): %s",
			f.What, f.Attempts, f.Since.UTC().Format(time.RFC3339), f.Err)))
	}
	return findings
}
