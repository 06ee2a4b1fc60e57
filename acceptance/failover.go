package acceptance

import (
	"context"

	"moot/acceptance/cluster"
	"moot/node/api"
	"moot/node/ops/probe"
	"moot/relay"
)

// A Fault is what happens to a test room's relay.
type Fault string

// The faults. Only Move leaves the relay as it is.
const (
	Kill      Fault = "kill"      // kill -9
	Blackhole Fault = "blackhole" // SIGSTOP: connections stay open, and nothing passes
	Move      Fault = "move"      // the room's authority picks another
)

// Inflict does the fault to a relay process.
func (f Fault) Inflict(r *cluster.Relay) error {
	if f == Blackhole {
		return r.Freeze()
	}
	r.Kill()
	return nil
}

// Failover has a node conduct a failover drill. Once the traffic flows, it
// calls strike with the relay that carries it.
func Failover(ctx context.Context, node *api.Client, fault Fault, strike func(relay.URL) error) (result probe.Failover, err error) {
	err = api.Follow(ctx, node, api.DrillFailover, probe.Plan{Move: fault == Move}, func(e probe.Event) (bool, error) {
		if e.Result != nil {
			result = *e.Result
			return false, nil
		}
		return true, strike(e.Flowing)
	})
	return result, err
}
