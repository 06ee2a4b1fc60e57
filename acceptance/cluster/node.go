package cluster

import (
	"context"
	"net"

	"golang.org/x/sync/errgroup"

	"moot/node/api"
	"moot/node/federation"
)

// A Node is a process of `moot up --foreground`.
type Node struct {
	*Process
	Client *api.Client
	Status api.Status // as of its last start or join
}

// StartNodes starts a node for each spec, side by side. Each is the root of its
// own federation.
func (c *Cluster) StartNodes(ctx context.Context, specs ...Spec) ([]*Node, error) {
	nodes := make([]*Node, len(specs))
	for i, spec := range specs {
		p, err := c.add(spec)
		if err != nil {
			return nil, err
		}
		nodes[i] = &Node{Process: p, Client: api.NewClient(p.Home)}
	}
	return nodes, Each(ctx, nodes, func(ctx context.Context, n *Node) error {
		if n.Host == "" {
			return n.up(ctx, "--name", n.Name, "--no-listen")
		}
		return n.up(ctx, "--name", n.Name, "--listen", net.JoinHostPort(n.Host, "0"))
	})
}

func (n *Node) up(ctx context.Context, flags ...string) error {
	return n.start(ctx, &n.Status, append([]string{"up", "--foreground", "--keep-log"}, flags...)...)
}

// Restart kills the node if it runs, and starts it on the same home, which
// remembers its name and address.
func (n *Node) Restart(ctx context.Context) error {
	n.Kill()
	return n.up(ctx)
}

// Admit has the others join the federation whose root is n, side by side.
func (n *Node) Admit(ctx context.Context, others ...*Node) error {
	return Each(ctx, others, func(ctx context.Context, other *Node) error {
		invitation, err := api.Call(ctx, n.Client, api.Invite, federation.InviteRequest{})
		if err == nil {
			other.Status, err = api.Call(ctx, other.Client, api.Join, federation.JoinRequest{Ticket: invitation.Ticket})
		}
		return err
	})
}

// Each does something on every node, side by side. The first failure cancels the rest.
func Each(ctx context.Context, nodes []*Node, do func(context.Context, *Node) error) error {
	all, ctx := errgroup.WithContext(ctx)
	for _, n := range nodes {
		all.Go(func() error { return do(ctx, n) })
	}
	return all.Wait()
}

// awaited is the broker's topics for the state that callers wait on.
const awaited = "round,round-content,engagement,inbox,relay,root,mail-room,mail-ledger"

// Await reads an endpoint about rounds, invites, relays, keepers, rooms or the inbox until its
// answer is as wanted. In between it waits on the node's broker. On failure it
// returns the last answer too.
func Await[Out any](ctx context.Context, n *Node, e api.Endpoint[api.None, Out], wanted func(Out) bool) (out Out, err error) {
	err = n.Client.OnChange(ctx, awaited, func() (bool, error) {
		latest, err := api.Call(ctx, n.Client, e, api.None{})
		if err == nil {
			out = latest
		}
		return err == nil && !wanted(out), err
	})
	return out, err
}
