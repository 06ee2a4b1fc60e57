package cli

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"moot/node/api"
)

// completionWait keeps a node that hangs from freezing the shell.
const completionWait = 2 * time.Second

// Peers choose some names, and a shell may expand what it is offered.
var plainWord = regexp.MustCompile(`^[\w][\w./-]*$`)

// complete offers values for an argument, going by its name in the command's usage.
func (s *session) complete(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	names := strings.Fields(cmd.Use)[1:]
	if len(args) >= len(names) {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	name := strings.Trim(names[len(args)], "[].")
	if name == "NAME" && cmd.Parent().Name() == "agent" && cmd.Name() != "add" {
		name = "AGENT"
	}
	if name == "FILE" || name == "COMMAND" {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if s.findHome() != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionWait)
	defer cancel()
	return slices.DeleteFunc(s.known(ctx, name), func(value string) bool {
		return !strings.HasPrefix(value, typed) || !plainWord.MatchString(value)
	}), cobra.ShellCompDirectiveNoFileComp
}

// known returns the node's values for an argument. A node that does not answer has none.
func (s *session) known(ctx context.Context, argument string) (values []string) {
	switch argument {
	case "AGENT":
		all, _ := call(ctx, s, api.ListAgents, api.None{})
		for _, a := range all.Agents {
			values = append(values, string(a.Profile.Name))
		}
	case "ROOM":
		all, _ := call(ctx, s, api.ListRooms, api.None{})
		for _, r := range all.Rooms {
			values = append(values, r.Name)
		}
	case "QUERY":
		all, _ := call(ctx, s, api.ListRounds, api.None{})
		for _, r := range all.Rounds {
			values = append(values, shortID(r.Query))
		}
	case "ID":
		inbox, _ := call(ctx, s, api.GetInbox, api.None{})
		for _, item := range inbox.Items {
			values = append(values, string(item.ID))
		}
	}
	return values
}
