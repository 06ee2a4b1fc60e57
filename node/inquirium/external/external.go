// Package external is the runtime of a session that its owner runs, and moot
// never starts. Such an agent fetches its own mail, through `moot mail wait` or
// the MCP bridge.
package external

import (
	"context"

	"moot/node/inquirium"
)

// Name is the runtime's name.
const Name = "external"

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:  Name,
		Check: func(c inquirium.Config) (inquirium.Config, error) { return c, nil },
		Open:  func(inquirium.Config, inquirium.Host) inquirium.Runtime { return runtime{} },
	}
}

type runtime struct{}

func (runtime) Generate(context.Context, inquirium.Call) (inquirium.Reply, error) {
	return inquirium.Reply{Usage: inquirium.Unspent}, inquirium.Fail(inquirium.Misconfigured, "moot never starts an external agent")
}
