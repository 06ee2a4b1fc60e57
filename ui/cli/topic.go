package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/catalog"
	"moot/internal/text"
	"moot/node/api"
)

func init() { register(sectionFederation, topicCommand) }

func topicCommand(s *session) *cobra.Command {
	list := operation(s, "list", "List the federation's topics", api.ListTopics, nil, func(all api.Topics) {
		var rows table
		for _, topic := range all.Topics {
			parent := catalog.Term("-")
			if topic.Parent != nil {
				parent = *topic.Parent
			}
			rows.add(topic.Term, parent, text.Line(joined(topic.Labels), 48))
		}
		s.out.table(rows, "TOPIC", "UNDER", "WORDS")
	})
	var topic catalog.NewTopic
	add := s.command("add TOPIC", "Add a topic (root only)", func(ctx context.Context, args []string) error {
		topic.Term = catalog.Term(args[0])
		return show(ctx, s, api.AddTopic, topic, func(api.Topics) {
			s.out.done("Added the topic %s.", topic.Term)
			s.hint("Next: `moot offer publish --agent NAME --topic %s`.", topic.Term)
		})
	})
	add.Annotations = map[string]string{fieldAnnotation: "term"}
	add.Example = "  moot topic add billing --label invoice,refund"
	add.Flags().StringVar((*string)(&topic.Parent), "parent", "", "put it under this `TOPIC` (default general)")
	add.Flags().StringSliceVar(&topic.Labels, "label", nil, "`WORDS` in a question that pick this topic")
	return group("topic", "List or add the topics that offers and questions meet on", list, add)
}
