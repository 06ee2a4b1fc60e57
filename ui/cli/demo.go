package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"moot/acceptance/cluster"
	"moot/acceptance/demo"
	"moot/attestation"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/inquirium/notes"
	"moot/node/round"
)

func init() { register(sectionRounds, demoCommand) }

type demoOptions struct {
	trioFlags
	question string
	notes    string
	files    roundFiles
}

// A demoResult is the round's result, and where it was held.
type demoResult struct {
	roundResult
	Federation attestation.ParticipantID `json:"federation"`
	Network    cluster.Profile           `json:"network"`
	Nodes      []processInfo             `json:"nodes"`
	Relay      processInfo               `json:"relay"`
	RoomRelay  string                    `json:"room_relay"` // the URL of the relay that carried the room

	verified bundle.Report
}

func demoCommand(s *session) *cobra.Command {
	var o demoOptions
	cmd := s.standalone("demo [QUESTION]", "Watch a whole round, on three throwaway nodes", func(ctx context.Context, args []string) error {
		o.question = append(args, demo.Question)[0]
		return s.demo(ctx, o)
	})
	cmd.Long = `Start three nodes and a relay, each a process of its own. Node a asks; b and c
each lend an agent that quotes from half of the notes. No model is needed,
nothing leaves this machine, and your own node is not touched.`
	cmd.Example = "  moot demo\n  moot demo \"How do I configure logging?\" --notes ./docs"
	cmd.Flags().StringVar(&o.notes, "notes", "", "split the files in `DIR` between b and c (default: a few pages about nature)")
	cmd.Flags().StringVar(&o.files.bundle, "out", "moot-answer.json", "write the answer bundle to `FILE`")
	o.bind(cmd)
	return cmd
}

// prepare refuses what is wrong before any process starts, and returns the notes.
func (o *demoOptions) prepare(ctx context.Context) ([]notes.Page, error) {
	if err := cmp.Or(corpus.CheckText("question", o.question), o.files.prepare()); err != nil {
		return nil, err
	}
	if o.notes != "" {
		return demo.Read(ctx, o.notes, o.files.bundle)
	}
	return demo.BuiltIn()
}

func (s *session) demo(ctx context.Context, o demoOptions) error {
	pages, err := o.prepare(ctx)
	if err != nil {
		return err
	}
	if o.profile().Check() != nil {
		s.progress.warn("This machine cannot bind 127.0.0.2 and 127.0.0.3, so all nodes share 127.0.0.1.")
		o.single = true
	}
	var result demoResult
	trio, err := s.withTrio(ctx, o.trioFlags, func(trio cluster.Trio) (err error) {
		if err := demo.Stage(ctx, trio, pages); err != nil {
			return err
		}
		s.progress.done("b and c share %s of notes, and each offers an agent that quotes its own.", count(len(pages), "file"))
		result, err = s.at(trio.A.Home).demoRound(ctx, o, trio)
		return err
	})
	if err != nil {
		return err
	}
	defer s.printKept(o.trioFlags, trio)
	return s.result(result, func() { s.printDemo(result) })
}

// demoRound asks as `moot ask --yes` does, and verifies the file as `moot verify` does.
func (s *session) demoRound(ctx context.Context, o demoOptions, trio cluster.Trio) (r demoResult, err error) {
	r.Federation, r.Network = trio.A.Status.Federation, trio.Profile
	r.Nodes, r.Relay = describeTrio(trio)
	s.progress.blank()
	s.progress.heading("a asks: %s", o.question)
	// Bidding ends as soon as both have bid. A long window only spares a busy machine half an answer.
	request := round.Request{Question: o.question, Yes: true, BidWindowMS: time.Minute.Milliseconds()}
	if r.roundResult, err = s.ask(ctx, askOptions{request: request, files: o.files}); err != nil {
		return r, err
	}
	v, err := call(ctx, s, api.GetRound.At(string(r.Query)), api.None{})
	if err != nil {
		return r, err
	}
	r.RoomRelay = v.Relay
	saved, err := s.read(ctx, r.Bundle, bundle.MaxBytes)
	if err == nil {
		r.verified, err = bundle.Verify(saved, bundle.Options{Federation: r.Federation})
	}
	return r, err
}

func (s *session) printDemo(r demoResult) {
	p, moot := s.progress, program()
	p.blank()
	p.heading("The answer, drafted by a's chair and signed by a")
	s.out.document(r.Answer)
	p.blank()
	if r.RoomRelay == r.Relay.URL {
		p.done("The relay at %s carried the room, and saw only ciphertext.", r.Relay.Address)
	}
	p.done("The bundle verifies offline, with %s. To check it yourself:", count(len(r.verified.Turns), "signed turn"))
	p.line("  %s verify %s", moot, pasteable(r.Bundle))
	p.blank()
	p.heading("Next, with your own agents:")
	p.line("  %s connect", moot)
	p.line("  %s review   # in a git repository", moot)
	p.faint("  Without a model: %s up, then %s agent add docs --runtime notes --notes DIR", moot, moot)
	p.faint("  To bring in other people's: %s invite", moot)
}
