package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/ops/probe"
)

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
