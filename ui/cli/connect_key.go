package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"moot/internal/refusal"
	"moot/internal/text"
	"moot/node/agent/credential"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/ui/connect"
)

func keyCommands(s *session) (commands []*cobra.Command) {
	for _, usual := range connect.Providers {
		commands = append(commands, providerCommand(s, usual))
	}
	list := operation(s, "keys", "List the names of the stored keys", api.ListCredentials, nil, func(all api.Credentials) {
		var rows table
		for _, name := range all.Names {
			rows.add(name)
		}
		s.list(rows, "No keys are stored.", "NAME")
	})
	forget := operation(s, "forget NAME", "Delete a stored key", api.RemoveCredential, nil, func(api.None) {
		s.out.done("Deleted the key %s. An agent that uses it fails until you connect again, or remove it.", s.args[0])
	})
	return append(commands, list, forget)
}

func providerCommand(s *session, usual inquirium.Config) *cobra.Command {
	given := inquirium.Config{Runtime: usual.Runtime}
	cmd := s.command(usual.Runtime, "Store your "+usual.Runtime+" API key, and add an agent that uses it", func(ctx context.Context, _ []string) error {
		key, err := s.readKey(ctx)
		if err != nil {
			return err
		}
		if err := s.ensureNode(ctx); err != nil {
			return err
		}
		have, err := api.Call(ctx, s.client, api.ListAgents, api.None{})
		if err != nil {
			return err
		}
		p, exists, err := connect.KeyProfile(have.Agents, given, usual)
		if err != nil {
			return refusal.From(refusal.CLI, err).Then("choose another with --name")
		}
		s.progress.faint("Testing the key with %s …", p.Runtime.Model)
		if err := connect.AddWithKey(ctx, s.client, p, exists, key); err != nil {
			return err
		}
		added := connect.Finding{Agent: p.Name, Runtime: p.Runtime, State: connect.Added}
		if p.Classifier {
			if added.Roles, err = connect.BindClassifier(ctx, s.client, p.Name, exists); err != nil {
				return err
			}
			return s.result(connectResult{Found: []connect.Finding{added}}, func() {
				s.out.done("%s is ready: %s. %s", p.Name, added, added.Roles)
				s.hint("It writes no text. `moot role list` shows who weighs Guardian's and ToolSearch's questions.")
			})
		}
		return s.concludeConnect(ctx, []connect.Finding{added})
	})
	cmd.Long = "Take an API key from a hidden prompt, or from stdin, and keep it in the node's home.\nIt is tested with one short call first. Run this again to change the key."
	if connect.Classifies(usual) {
		cmd.Long += "\n\nThe agent writes no text. It becomes the classifier of Guardian and of ToolSearch, where\nthey have none; the requests and actions that they weigh then go to this service."
	}
	f := cmd.Flags()
	f.StringVar(&given.Credential, "name", usual.Runtime, "the `NAME` of the agent and of its key")
	f.StringVar(&given.Model, "model", "", "the `MODEL` (default "+usual.Model+")")
	f.StringVar(&given.URL, "url", "", "the base `URL` (default "+usual.URL+")")
	return cmd
}

// readKey takes a key from a pipe, or from the terminal without showing it.
func (s *session) readKey(ctx context.Context) (string, error) {
	typed, err := s.readHidden(ctx)
	if err != nil {
		return "", err
	}
	if typed, err = text.Decode(typed); err != nil {
		return "", credential.ErrKey
	}
	key := strings.TrimSpace(string(typed))
	if key == "" {
		return "", credential.ErrKey.Because("no key was given").Then("paste it at the prompt, or pipe it in")
	}
	return key, nil
}

func (s *session) readHidden(ctx context.Context) ([]byte, error) {
	if !isTerminal(s.stdin) {
		return s.read(ctx, "-", 4*credential.MaxKey) // room for UTF-16
	}
	return readUnseen(ctx, s.stdin, s.progress, "API key (not shown): ")
}
