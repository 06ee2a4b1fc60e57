package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

func init() { register(sectionRooms, termCommand) }

func termCommand(s *session) *cobra.Command {
	cmd := group("term", "Share a terminal with people and agents in a room",
		termListCommand(s), termGrantCommand(s), termRevokeCommand(s), termWhoCommand(s),
		termPauseCommand(s), termResumeCommand(s), termImpactCommand(s), termStopCommand(s), termReadCommand(s),
		termShareCommand(s), termAttachCommand(s), termTypeCommand(s), termSignalCommand(s), termResizeCommand(s), termWatchCommand(s))
	cmd.Long = `Share a terminal with people and agents in a room.

Nobody sees it without a grant, and nobody but you types without a second one.
Your own terminals go by NAME, those that others granted you by OWNER/NAME.`
	cmd.Example = `  moot term share build --room design -- bash
  moot term grant build bob --for 30m
  moot term watch ana/build            # on bob's node
  moot term revoke build bob`
	return cmd
}

func splitTerminal(typed string) (owner, name string, err error) {
	if owner, name, _ = strings.Cut(typed, "/"); owner == "" || name == "" {
		err = errUsage.Because("%.80q is not of the form OWNER/NAME, such as ana/build", typed)
	}
	return owner, name, err
}
