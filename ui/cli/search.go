package cli

import (
	"context"

	"github.com/spf13/cobra"

	"moot/internal/search"
	"moot/node/api"
	"moot/node/corpus"
)

func init() { register(sectionRooms, searchCommand) }

func searchCommand(s *session) *cobra.Command {
	var q api.SearchQuery
	cmd := s.command("search TEXT", "Find messages, questions, answers and findings", func(ctx context.Context, args []string) error {
		q.Text = args[0]
		return show(ctx, s, api.Search, q, s.printResults)
	})
	cmd.Long = `Find the messages, questions, answers and findings on this node that hold all the
words of TEXT, in any order and case, also as parts of longer words. The latest
50 are listed, newest first. Attachments are not searched.`
	cmd.Example = `  moot search "index rebuilt" --room design --since 7d`
	cmd.Flags().StringVar(&q.Room, "room", "", "only the messages of this `ROOM`")
	sinceFlag(cmd.Flags(), &q.Since)
	return cmd
}

func (s *session) printResults(all api.Results) {
	for _, r := range all.Results {
		where, id := r.From+" in "+r.Room, r.ID
		if r.Kind != search.Message {
			where = string(r.Kind) + " of round " + shortID(corpus.QueryID(r.Query))
		}
		if id == r.Query {
			id = ""
		}
		s.out.write(s.out.paint(bold, oneLine("%s", where)) + s.out.paint(dim, oneLine("  %s  %s", minute(r.At), id)) + "\n")
		s.out.quote(r.Text)
	}
	if len(all.Results) == 0 {
		s.hint("Nothing holds all those words.")
	} else if all.More {
		s.hint("There are older ones. Add a word, or --room.")
	}
}
