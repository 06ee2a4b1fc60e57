package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"moot/node/api"
	"moot/node/ops/doctor"
)

func init() { register(sectionTools, doctorCommand) }

// answerWait is how long a node may take over its status before it counts as hung.
const answerWait = 5 * time.Second

func doctorCommand(s *session) *cobra.Command {
	var req doctor.Request
	var all bool
	cmd := s.command("doctor [QUERY]", "Find out what is wrong, and what to do next", func(ctx context.Context, args []string) error {
		if len(args) > 0 {
			req.Query = args[0]
		}
		report, err := s.diagnose(ctx, req)
		if err != nil {
			return err
		}
		if err := s.result(report, func() { s.printDiagnosis(report, all) }); err != nil || report.OK {
			return err
		}
		return errReported
	})
	cmd.Long = "Check the node from authority toward the carrier, and name the first layer that refuses.\n" +
		"Without QUERY it looks at the open rounds and the latest one. It exits with 1 if a check fails."
	cmd.Example = "  moot doctor\n  moot doctor 3f9a\n  moot doctor --topic general --all\n  moot doctor --term ana/build"
	cmd.Flags().StringVar((*string)(&req.Topic), "topic", "", "check that someone offers the topic `T`")
	cmd.Flags().StringVar(&req.Term, "term", "", "check why a shared terminal cannot be seen or controlled: your `NAME`, or OWNER/NAME")
	cmd.Flags().BoolVar(&all, "all", false, "also show the checks that pass")
	return cmd
}

func (s *session) diagnose(ctx context.Context, req doctor.Request) (doctor.Report, error) {
	prompt, cancel := context.WithTimeout(ctx, answerWait)
	defer cancel()
	_, answer := api.Call(prompt, s.client, api.GetStatus, api.None{})
	findings := doctor.Home(s.home, answer)
	if answer != nil {
		return doctor.NewReport(findings), ctx.Err()
	}
	report, err := api.Call(ctx, s.client, api.Diagnose, req)
	return doctor.NewReport(append(findings, report.Checks...)), err
}

func (s *session) printDiagnosis(report doctor.Report, all bool) {
	var checks []string
	notes := 0
	for _, f := range report.Checks {
		checks = append(checks, f.Check)
		subject := f.Check
		if f.Query != "" {
			subject += ", round " + shortID(f.Query)
		}
		switch f.Verdict {
		case doctor.OK:
			if all {
				s.out.done("%s: %s", subject, f.Message)
			}
			continue
		case doctor.Note:
			notes++
			s.out.warn("%s: %s", subject, f.Message)
		case doctor.Fail:
			s.out.marked(red, "✗", "%s: %s", subject, f.Message)
		}
		s.out.line("  next: %s", f.Next)
	}
	first := slices.IndexFunc(report.Checks, func(f doctor.Finding) bool { return f.Verdict == doctor.Fail })
	if all || notes > 0 || first >= 0 {
		s.out.blank()
	}
	if first >= 0 {
		f := report.Checks[first]
		s.out.heading("Start with the %s check. The first layer to refuse is %s (%s).", f.Check, f.Layer, f.Code)
		return
	}
	s.out.done("Nothing is broken: %s, %s.", count(len(slices.Compact(checks)), "check"), count(notes, "note"))
}
