package cli

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/corpus/bundle"
	"moot/node/ops/records"
	"moot/node/round/repo"
)

func init() { register(sectionTools, verifyCommand, recordCommand) }

func verifyCommand(s *session) *cobra.Command {
	var federation, transcript, commit string
	cmd := s.standalone("verify FILE", "Check an answer bundle, offline and without a node", func(ctx context.Context, args []string) (err error) {
		var options bundle.Options
		if federation != "" {
			if options.Federation, err = parseFederation(federation); err != nil {
				return err
			}
		}
		raw, err := s.read(ctx, args[0], bundle.MaxBytes)
		if err != nil {
			return err
		}
		if transcript != "" {
			if options.Transcript, err = s.read(ctx, transcript, bundle.MaxBytes); err != nil {
				return err
			}
		}
		if commit != "" {
			dir, err := os.Getwd()
			if err != nil {
				return err
			}
			if options.Tree, err = repo.TreeOf(ctx, dir, commit); err != nil {
				return err
			}
		}
		report, err := bundle.Verify(raw, options)
		if err != nil {
			return err
		}
		return s.result(report, func() { s.printReport(report) })
	})
	cmd.Example = "  moot verify answer.json --federation participant:did:key:z6Mk…"
	cmd.Flags().StringVar(&federation, "federation", "", "require the federation with this `ID`")
	cmd.Flags().StringVar(&transcript, "transcript", "", "check the turns' text in `FILE` too")
	cmd.Flags().StringVar(&commit, "commit", "", "require that `REV` of this repository is the code that the round was about")
	return cmd
}

func (s *session) printReport(r bundle.Report) {
	var about table
	about.add("query", r.Query)
	about.add("requester", r.Requester.Name)
	about.add("published", r.Published.UTC().Format(time.RFC3339))
	if r.Pinned {
		about.add("federation", r.Federation+" (pinned)")
	} else {
		about.add("federation", r.Federation+" (not pinned)")
	}
	about.add("method", r.Method)
	about.addIf("base", string(r.Base))
	about.addIf("tree", string(r.Tree))
	if r.Choice != "" {
		about.add("recount", oneLine("%d of %d chose %s", r.Agreement.For, r.Agreement.Of, r.Choice))
	}
	about.addIf("chair", r.Chair)
	turns := map[attestation.ParticipantID]int{}
	for _, turn := range r.Turns {
		turns[turn.Participant]++
	}
	for _, panelist := range r.Panel {
		about.add("panelist", panelist.Name()+": "+count(turns[panelist.Participant], "signed turn"))
	}
	for _, missing := range r.Missing {
		about.add("missing", oneLine("turn %d, of %s: %s", missing.Turn, missing.Speaker, text.Line(missing.Reason, maxReason)))
	}
	s.out.done("The bundle verifies.")
	if r.SameCode {
		s.out.done("That commit is the code that it is about.")
	}
	s.out.fields(about)
	for _, part := range [][2]string{{"Question", r.Question}, {"Answer", r.Answer}} {
		s.out.blank()
		s.out.heading("%s", part[0])
		s.out.quote(part[1])
	}
	s.printSentences("It proves", r.Proves)
	s.printSentences("It does not prove", r.Unproven)
}

func (s *session) printSentences(heading string, sentences []string) {
	s.out.blank()
	s.out.heading("%s", heading)
	for _, sentence := range sentences {
		lead := "  - "
		for _, part := range wrap(sentence, s.out.columns-len(lead)) {
			s.out.line("%s%s", lead, part)
			lead = "    "
		}
	}
}

func recordCommand(s *session) *cobra.Command {
	var result struct {
		Schema    string `json:"schema"`
		Valid     bool   `json:"valid"`
		Signature bool   `json:"signature_checked"`
	}
	check := s.standalone("check FILE", "Validate one record against its schema", func(ctx context.Context, args []string) error {
		raw, err := s.read(ctx, args[0], records.MaxBytes(result.Schema))
		if err != nil {
			return err
		}
		if err := records.Check(result.Schema, raw, result.Signature); err != nil {
			return err
		}
		result.Valid = true
		return s.result(result, func() {
			if result.Signature {
				s.out.done("A valid %s, with a good signature.", result.Schema)
			} else {
				s.out.done("A valid %s. No signature was checked.", result.Schema)
			}
		})
	})
	check.Example = "  moot record check --schema capability-passport.v1 --signature passport.json"
	check.Flags().StringVar(&result.Schema, "schema", "", "the schema's `NAME`; an unknown one lists them all")
	check.Flags().BoolVar(&result.Signature, "signature", false, "check the record's signature too")
	require(check, "schema")
	return group("record", "Check a single record, offline and without a node", check)
}
