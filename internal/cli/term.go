package cli

import "github.com/spf13/cobra"

func init() { register(sectionRooms, termCommand) }

var termBuilders []builder

// registerTerm adds subcommands to `moot term`. Call it from a file's init.
func registerTerm(commands ...builder) { termBuilders = append(termBuilders, commands...) }

func termCommand(s *session) *cobra.Command {
	cmd := group("term", "Share a terminal with people and agents in a room")
	for _, build := range termBuilders {
		cmd.AddCommand(build(s))
	}
	cmd.Long = `Share a terminal with people and agents in a room.

Nobody sees it without a grant, and nobody but you types without a second one.
Your own terminals go by NAME, those that others granted you by OWNER/NAME.`
	cmd.Example = `  moot term share build --room design -- bash
  moot term grant build bob --for 30m
  moot term watch ana/build            # on bob's node
  moot term revoke build bob`
	return cmd
}
