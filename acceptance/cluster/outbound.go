package cluster

import (
	"context"
	"fmt"
	"slices"

	"moot/node/api"
	"moot/node/federation"
)

// An Outbound is a federation whose nodes only dial out, as if behind NATs, so
// that its relay processes carry everything. The first node is the root.
type Outbound struct {
	Nodes  []*Node
	Relays []*Relay
}

// StartOutbound starts so many relays at 127.0.0.1, and a node of each name.
// It returns once every node is on every relay.
func (c *Cluster) StartOutbound(ctx context.Context, relays int, names ...string) (o Outbound, err error) {
	specs := make([]Spec, len(names))
	for i, name := range names {
		specs[i].Name = name
	}
	if o.Nodes, err = c.StartNodes(ctx, specs...); err != nil {
		return o, err
	}
	for i := range relays {
		r, err := c.StartRelay(ctx, o.Nodes[0], Spec{Name: fmt.Sprint("relay-", i+1), Host: "127.0.0.1"})
		if err != nil {
			return o, err
		}
		o.Relays = append(o.Relays, r)
	}
	if err := o.Nodes[0].Admit(ctx, o.Nodes[1:]...); err != nil {
		return o, err
	}
	return o, o.AwaitRelays(ctx)
}

// AwaitRelays waits until every node is on every relay.
func (o Outbound) AwaitRelays(ctx context.Context) error {
	return Each(ctx, o.Nodes, func(ctx context.Context, n *Node) error {
		_, err := Await(ctx, n, api.GetStatus, func(s api.Status) bool {
			return len(s.Relays) == len(o.Relays) && !slices.ContainsFunc(s.Relays, func(r federation.RelayStatus) bool { return !r.Connected })
		})
		return err
	})
}

// RelayAt returns the relay that has this URL, or nil.
func (o Outbound) RelayAt(url string) *Relay {
	for _, r := range o.Relays {
		if r.URL == url {
			return r
		}
	}
	return nil
}
