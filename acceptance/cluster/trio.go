package cluster

import (
	"context"
	"net"

	"moot/internal/refusal"
)

// ErrAddresses refuses three addresses on a machine that has only 127.0.0.1.
var ErrAddresses = refusal.New(refusal.CLI, refusal.Unavailable, "no-loopback-aliases",
	"127.0.0.2 and 127.0.0.3 cannot be bound",
	"add them with `sudo ifconfig lo0 alias 127.0.0.2 up` and `sudo ifconfig lo0 alias 127.0.0.3 up` "+
		"(on Linux, `sudo ip address add 127.0.0.2/8 dev lo` gives both), or pass --single-address")

// A Profile names the network that a result was obtained on.
type Profile string

// The profiles. Both are one host, so neither tests a federation.
const (
	MultiAddress  Profile = "multi-address-single-host"
	SingleAddress Profile = "single-address-single-host"
)

func (p Profile) hosts() [3]string {
	if p == SingleAddress {
		return [3]string{"127.0.0.1", "127.0.0.1", "127.0.0.1"}
	}
	return [3]string{"127.0.0.1", "127.0.0.2", "127.0.0.3"}
}

// Check refuses a profile whose further addresses this machine lacks, as macOS
// does until they are added.
func (p Profile) Check() error {
	hosts := p.hosts()
	for _, host := range hosts[1:] {
		listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
		if err != nil {
			return ErrAddresses.Because("%s cannot be bound: %v", host, err)
		}
		listener.Close()
	}
	return nil
}

// A Trio is the smallest federation with a choice of providers: nodes a, b and
// c, and a relay process. A is the root.
type Trio struct {
	A, B, C *Node
	Relay   *Relay
	Profile Profile

	cluster *Cluster
}

// Nodes returns a, b and c.
func (t Trio) Nodes() []*Node { return []*Node{t.A, t.B, t.C} }

// StartGuest starts a further node, which only dials out and has joined nothing.
func (t Trio) StartGuest(ctx context.Context, name string) (*Node, error) {
	nodes, err := t.cluster.StartNodes(ctx, Spec{Name: name})
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

// StartTrio starts a trio and joins it into one federation.
func (c *Cluster) StartTrio(ctx context.Context, profile Profile) (Trio, error) {
	hosts := profile.hosts()
	nodes, err := c.StartNodes(ctx, Spec{Name: "a", Host: hosts[0]}, Spec{Name: "b", Host: hosts[1]}, Spec{Name: "c", Host: hosts[2]})
	if err != nil {
		return Trio{}, err
	}
	t := Trio{A: nodes[0], B: nodes[1], C: nodes[2], Profile: profile, cluster: c}
	if t.Relay, err = c.StartRelay(ctx, t.A, Spec{Name: "relay", Host: hosts[0]}); err != nil {
		return Trio{}, err
	}
	return t, t.A.Admit(ctx, t.B, t.C)
}
