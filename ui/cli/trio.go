package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"moot/acceptance/cluster"
	"moot/attestation"
	"moot/internal/home"
)

// trioFlags are those of a command that runs on throwaway nodes.
type trioFlags struct {
	keep   string
	single bool
}

func (f *trioFlags) bind(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.keep, "keep", "", "leave the nodes and the relay running, with their homes in `DIR`")
	cmd.Flags().BoolVar(&f.single, "single-address", false, "put every node at 127.0.0.1, instead of 127.0.0.1, .2 and .3")
}

func (f trioFlags) profile() cluster.Profile {
	if f.single {
		return cluster.SingleAddress
	}
	return cluster.MultiAddress
}

// withTrio starts three nodes and a relay from this binary, and calls use. They
// are gone when it returns, unless all went well and they are to be kept.
func (s *session) withTrio(ctx context.Context, flags trioFlags, use func(cluster.Trio) error) (trio cluster.Trio, err error) {
	c, err := cluster.New(cluster.Options{Keep: flags.keep})
	if err != nil {
		return trio, err
	}
	if trio, err = c.StartTrio(ctx, flags.profile()); err == nil {
		s.printTrio(trio)
		err = use(trio)
	}
	if err == nil && flags.keep != "" {
		return trio, nil
	}
	closed := c.Close()
	// Ctrl-C reaches the nodes too, so err may only say that they went away.
	return trio, cmp.Or(ctx.Err(), err, closed)
}

// processInfo is a throwaway process, as --json gives it.
type processInfo struct {
	Name    string             `json:"name"`
	Node    attestation.NodeID `json:"node,omitzero"`
	URL     string             `json:"url,omitzero"`
	Address string             `json:"address"`
	PID     int                `json:"pid"`
	Home    home.Home          `json:"home"`
}

func describeTrio(trio cluster.Trio) (nodes []processInfo, relay processInfo) {
	for _, n := range trio.Nodes() {
		nodes = append(nodes, processInfo{Name: n.Name, Node: n.Status.Node, Address: n.Status.Address, PID: n.PID(), Home: n.Home})
	}
	r := trio.Relay
	return nodes, processInfo{Name: r.Name, URL: r.URL, Address: r.Address, PID: r.PID(), Home: r.Home}
}

func (s *session) printTrio(trio cluster.Trio) {
	nodes, relay := describeTrio(trio)
	var rows table
	for _, n := range nodes {
		rows.add("node "+n.Name, n.Address, fmt.Sprint("process ", n.PID))
	}
	rows.add("relay", relay.Address, fmt.Sprint("process ", relay.PID))
	s.progress.done("Three nodes and a relay are up, each with its own keys and home.")
	s.progress.fields(rows)
	s.hint("  Network profile: %s. It is all one host, so this is no federation test.", trio.Profile)
	s.progress.blank()
}

// printKept says how to use and stop what --keep has left running.
func (s *session) printKept(flags trioFlags, trio cluster.Trio) {
	if flags.keep == "" {
		return
	}
	p := s.progress
	p.blank()
	p.heading("The nodes and the relay are still running. To use one, name its home:")
	p.line("  %s --home %s status", program(), pasteable(string(trio.A.Home)))
	p.line("  %s --home %s offer list", program(), pasteable(string(trio.A.Home)))
	p.heading("To stop them:")
	for _, n := range trio.Nodes() {
		p.line("  %s --home %s down", program(), pasteable(string(n.Home)))
	}
	p.line("  kill %d  # the relay", trio.Relay.PID())
}
