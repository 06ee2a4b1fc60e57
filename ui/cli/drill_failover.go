package cli

import (
	"cmp"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"moot/acceptance"
	"moot/acceptance/cluster"
	"moot/internal/refusal"
	"moot/node/ops/probe"
	"moot/relay"
)

func failoverCommand(s *session) *cobra.Command {
	var (
		fault acceptance.Fault
		live  bool
	)
	cmd := s.standalone("relay-failover", "Take a room's relay away, and count what is lost", func(ctx context.Context, _ []string) error {
		drill := s.throwawayFailover
		switch {
		case live && fault != "":
			return errUsage.Because("--live harms none of your relays, so it takes no --fault")
		case live:
			drill, fault = s.liveFailover, acceptance.Move
		case fault == "":
			fault = acceptance.Kill
		}
		result, err := drill(ctx, fault)
		if err != nil {
			return err
		}
		return s.printFailover(result, fault)
	})
	cmd.Long = `Send numbered messages through a room, break its relay, and count at every
node what arrives. It runs on three throwaway nodes and two relay processes.

With --live it runs on your own federation instead: a test room with the members
that answer moves from one of your relays to another. Nothing is broken, no
agent is called, and nothing is kept.`
	cmd.Flags().Var(parsed(func(text string) error {
		if fault = acceptance.Fault(text); fault != acceptance.Kill && fault != acceptance.Blackhole {
			return errors.New("give kill or blackhole")
		}
		return nil
	}), "fault", "the `FAULT`: kill ends the relay, blackhole silences it (default kill)")
	cmd.Flags().BoolVar(&live, "live", false, "move a test room between your own relays")
	return cmd
}

func (s *session) liveFailover(ctx context.Context, fault acceptance.Fault) (probe.Failover, error) {
	if err := s.findHome(); err != nil {
		return probe.Failover{}, err
	}
	return acceptance.Failover(ctx, s.client, fault, func(url relay.URL) error {
		s.progress.done("A test room's messages flow through %s. Moving it.", url.Address())
		return nil
	})
}

func (s *session) throwawayFailover(ctx context.Context, fault acceptance.Fault) (result probe.Failover, err error) {
	c, err := cluster.New(cluster.Options{})
	if err != nil {
		return result, err
	}
	defer func() { err = cmp.Or(ctx.Err(), err, c.Close()) }()
	team, err := c.StartOutbound(ctx, 2, "a", "b", "c")
	if err != nil {
		return result, err
	}
	s.progress.done("Three nodes that only dial out and two relays are up, each a process of its own.")
	s.hint("  It is all one host, so this is no federation test.")
	return acceptance.Failover(ctx, team.Nodes[0].Client, fault, func(url relay.URL) error {
		victim := team.RelayAt(string(url))
		s.progress.done("A test room's messages flow through %s. Fault: %s, process %d.", url.Address(), fault, victim.PID())
		return fault.Inflict(victim)
	})
}

func (s *session) printFailover(f probe.Failover, fault acceptance.Fault) error {
	failure := f.Verdict()
	return s.judge(struct {
		probe.Failover
		Fault acceptance.Fault `json:"fault"`
		Error *refusal.Refusal `json:"error,omitzero"`
	}{f, fault, failure}, failure, func() {
		for _, a := range f.Absent {
			s.out.warn("%s took no part: %s", a.Name, a.Error.Message)
		}
		var rows table
		rows.add("members", joined(f.Members))
		rows.add("relay", f.From.Address()+" → "+f.To.Address())
		rows.add("epochs", f.Epochs)
		rows.add("sent", f.Sent)
		rows.add("lost", f.Lost)
		rows.add("duplicated", f.Duplicated)
		rows.add("gap", oneLine("%s (a node sends every %s)", millis(f.GapMS), probe.Pace))
		if s.out.fields(rows); failure == nil {
			s.out.done("The room changed relay, and every node heard every message once.")
		}
	})
}
