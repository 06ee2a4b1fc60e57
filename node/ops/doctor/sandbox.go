package doctor

import (
	"context"
	"fmt"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/internal/store"
	"moot/node/tools/profile"
)

type sandboxFacts struct {
	broken               error
	confined, unconfined []string // the grants
}

// Sandbox tries the sandbox, and examines the grants that need it or go without.
func (n Node) Sandbox(h home.Home) Domain {
	return Examine(func(context.Context, Request) (f sandboxFacts, err error) {
		f.broken = sandbox.Policy{Home: h}.Check()
		err = n.DB.View(func(tx *store.Tx) error {
			agents, err := n.Agents.List(tx)
			for i := 0; err == nil && i < len(agents); i++ {
				a := agents[i].Profile
				if tools := a.Runtime.Tools; tools.Approval != "" {
					f.add("agent "+string(a.Name), tools.Unconfined)
				}
				var profiles []profile.Profile
				profiles, err = profile.Of(tx, agents[i])
				for _, p := range profiles {
					if p.Runs() {
						f.add(fmt.Sprintf("profile %s of %s", p.Name, a.Name), p.Unconfined)
					}
				}
			}
			return err
		})
		return f, err
	}, []Check[sandboxFacts]{{"sandbox", refusal.Workbench, checkSandbox}})
}

func (f *sandboxFacts) add(grant string, unconfined bool) {
	if unconfined {
		f.unconfined = append(f.unconfined, grant)
	} else {
		f.confined = append(f.confined, grant)
	}
}

var errUnconfined = cause(refusal.Workbench, "unconfined", "unless that is meant, use `moot agent set NAME --clear unconfined`, or give the profile again without the flag")

func checkSandbox(f sandboxFacts) (all []Finding) {
	switch {
	case f.broken == nil:
		all = fine("a forbidden read fails in it")
	case len(f.confined) == 0:
		all = fine("no grant needs it, and %s", refusal.From(refusal.Workbench, f.broken).Message)
	default:
		r := refusal.From(refusal.Workbench, f.broken)
		all = one(Fail, r.Because("%s cannot run: %s", some(f.confined), r.Message))
	}
	if len(f.unconfined) > 0 {
		all = append(all, found(Note, errUnconfined.Because("%s may use all your files, the node's keys among them", some(f.unconfined))))
	}
	return all
}
