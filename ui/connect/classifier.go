package connect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/inquirium/runtimes"
)

// Classifies reports whether a runtime only weighs answers. Its agent plays the
// classifier roles, where another would become the chair.
func Classifies(c inquirium.Config) bool {
	return slices.ContainsFunc(runtimes.All(), func(d inquirium.Driver) bool { return d.Name == c.Runtime && d.OnlyClassifies })
}

// Roles are those that a classifier plays.
type Roles []role.Name

func (r Roles) String() string {
	if len(r) == 0 {
		return "It plays no role yet."
	}
	names := make([]string, len(r))
	for i, name := range r {
		names[i] = string(name)
	}
	return fmt.Sprintf("It plays %s.", strings.Join(names, " and "))
}

// BindClassifier gives a new agent the classifier roles that are vacant, and
// returns all that it plays. One that existed gets none: its owner, who is only
// changing its key, may have taken them away.
func BindClassifier(ctx context.Context, c *api.Client, name agent.Name, existed bool) (plays Roles, err error) {
	roster, err := api.Call(ctx, c, api.GetRoster, api.None{})
	for _, r := range roster.Roles {
		if r.Name.Classifies() && r.Binding == (role.Binding{}) && !existed {
			r.Binding.Agent = string(name)
			if _, err := api.Call(ctx, c, api.BindRole.At(string(r.Name)), r.Binding); err != nil {
				return plays, err
			}
		}
		if r.Name.Classifies() && r.Binding.Agent == string(name) {
			plays = append(plays, r.Name)
		}
	}
	return plays, err
}
