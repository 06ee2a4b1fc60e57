package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"moot/acceptance"
	"moot/acceptance/cluster"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/ops/probe"
)

func init() { register(sectionTools, drillCommand) }

var errDrill = refusal.New(refusal.CLI, refusal.Conflict, "drill-failed",
	"a step of the drill failed", "run it with --keep DIR, and read the node.log in each home")

func drillCommand(s *session) *cobra.Command {
	cmd := group("drill", "Check moot on throwaway nodes, or check your own federation", failoverCommand(s), surveyCommand(s))
	for _, story := range acceptance.Stories() {
		cmd.AddCommand(storyCommand(s, story))
	}
	return cmd
}

func storyCommand(s *session, story acceptance.Story) *cobra.Command {
	var flags trioFlags
	cmd := s.standalone(story.Name, story.Summary, func(ctx context.Context, _ []string) error {
		if err := flags.profile().Check(); err != nil {
			return err
		}
		if err := story.Preflight(); err != nil {
			return err
		}
		var report acceptance.Report
		trio, err := s.withTrio(ctx, flags, func(trio cluster.Trio) (err error) {
			report, err = story.Run(ctx, trio, s.printOutcome)
			return err
		})
		if err != nil {
			return err
		}
		defer s.printKept(flags, trio)
		return s.printDrill(report, trio)
	})
	flags.bind(cmd)
	return cmd
}

// printOutcome shows a step. Steps are the result, unless that is JSON.
func (s *session) printOutcome(step acceptance.Outcome) {
	p := s.out
	if s.json {
		p = s.progress
	}
	switch {
	case step.OK:
		p.done("%s", step.Name)
	case step.Skipped:
		p.faint("- %s (skipped)", step.Name)
	default:
		p.marked(red, "✗", "%s", step.Name)
		p.quote(step.Error)
	}
}

func (s *session) printDrill(report acceptance.Report, trio cluster.Trio) error {
	result := struct {
		acceptance.Report
		Nodes []processInfo    `json:"nodes"`
		Relay processInfo      `json:"relay"`
		Error *refusal.Refusal `json:"error,omitzero"`
	}{Report: report}
	result.Nodes, result.Relay = describeTrio(trio)
	if !report.OK {
		result.Error = errDrill
	}
	return s.judge(result, result.Error, func() {
		if s.out.blank(); report.OK {
			s.out.heading("%s passed: %s, network profile %s.", report.Story, count(len(report.Steps), "step"), report.Network)
		}
	})
}

// judge prints a drill's result, which holds its failure if it has one, and then fails with that.
func (s *session) judge(result any, failure *refusal.Refusal, human func()) error {
	if err := s.result(result, human); err != nil || failure == nil {
		return err
	}
	s.json = false // stdout has had its one value
	return failure
}

func surveyCommand(s *session) *cobra.Command {
	return s.command("federation", "Ask every member and relay of your federation for an answer", func(ctx context.Context, _ []string) error {
		survey, err := call(ctx, s, api.DrillFederation, api.None{})
		if err != nil {
			return err
		}
		failure := survey.Verdict()
		return s.judge(struct {
			probe.Survey
			Error *refusal.Refusal `json:"error,omitzero"`
		}{survey, failure}, failure, func() { s.printSurvey(survey) })
	})
}

func roundTrip(ms float64, silence *refusal.Refusal) string {
	if silence != nil {
		return "no answer: " + silence.Message
	}
	return fmt.Sprintf("%.1f ms", ms)
}

func (s *session) printSurvey(survey probe.Survey) {
	var peers, relays table
	for _, p := range survey.Peers {
		host := fmt.Sprint("host ", p.Host)
		switch p.Host {
		case 0:
			host = "-"
		case 1:
			host = "this one"
		}
		peers.add(p.Name, host, p.Path, roundTrip(p.RTTMS, p.Error))
	}
	for _, r := range survey.Relays {
		relays.add(r.URL.Address(), cmp.Or(r.Member, "(standalone)"), roundTrip(r.RTTMS, r.Error))
	}
	s.list(peers, "There is no other member. Bring one in with `moot invite`.", "PEER", "HOST", "PATH", "ROUND TRIP")
	s.out.blank()
	s.list(relays, "There is no relay. Add one with `moot relay add URL`.", "RELAY", "HOSTED BY", "ROUND TRIP")
	s.out.blank()
	if survey.FederationTest {
		s.out.done("The nodes that answered are on %d distinct hosts.", survey.Hosts)
	} else {
		s.out.warn("The nodes that answered are all on one host, so this is no federation test.")
	}
}
