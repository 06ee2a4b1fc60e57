package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"moot/node/agent"
	"moot/node/api"
	"moot/node/permit/guardian"
)

func init() { register(sectionAgents, guardianCommand) }

func guardianCommand(s *session) *cobra.Command {
	var (
		model, classifier      agent.Name
		ownModel, noClassifier bool
	)
	describe := func(bound guardian.Models) {
		s.out.line("model       %s", cmp.Or(bound.Model, "each agent's own"))
		s.out.line("classifier  %s", cmp.Or(bound.Classifier, "none"))
	}
	cmd := s.command("guardian", "Show or choose the models that review agents' use of tools", func(ctx context.Context, _ []string) error {
		var change guardian.Change
		if model != "" || ownModel {
			change.Model = &model
		}
		if classifier != "" || noClassifier {
			change.Classifier = &classifier
		}
		if change == (guardian.Change{}) {
			return show(ctx, s, api.GetGuardian, api.None{}, describe)
		}
		return show(ctx, s, api.BindGuardian, change, describe)
	})
	cmd.Long = "Show or choose the models that decide for agents with --approval auto-review.\n" +
		"The classifier is asked first, and decides only when it is sure. Guardian's\nmodel decides the rest. What neither approves in time is denied."
	cmd.Example = "  moot guardian --model careful\n  moot guardian --classifier quick\n  moot guardian --own-model --no-classifier"
	f := cmd.Flags()
	f.StringVar((*string)(&model), "model", "", "review with this `AGENT`'s model")
	f.BoolVar(&ownModel, "own-model", false, "review with the model of the agent that asks, as at first")
	f.StringVar((*string)(&classifier), "classifier", "", "ask this `AGENT` first; it was added with --classifier")
	f.BoolVar(&noClassifier, "no-classifier", false, "ask no classifier, as at first")
	exclude(cmd, "model", "own-model")
	exclude(cmd, "classifier", "no-classifier")
	return cmd
}
