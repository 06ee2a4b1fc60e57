package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"moot/internal/text"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/credential"
	"moot/node/inquirium"
)

// providers are the hosted services that take a key, with their defaults.
var providers = []inquirium.Config{
	{Runtime: "anthropic", URL: "https://api.anthropic.com", Model: "claude-sonnet-5-6"},
	{Runtime: "openai", URL: "https://api.openai.com/v1", Model: "gpt-5.5"},
}

func keyCommands(s *session) (commands []*cobra.Command) {
	for _, usual := range providers {
		commands = append(commands, providerCommand(s, usual))
	}
	list := s.command("keys", "List the names of the stored keys", func(ctx context.Context, _ []string) error {
		return show(ctx, s, api.ListCredentials, api.None{}, func(all api.Credentials) {
			var rows table
			for _, name := range all.Names {
				rows.add(name)
			}
			s.list(rows, "No keys are stored.", "NAME")
		})
	})
	forget := s.command("forget NAME", "Delete a stored key", func(ctx context.Context, args []string) error {
		return show(ctx, s, api.RemoveCredential.At(args[0]), api.None{}, func(api.None) {
			s.out.done("Deleted the key %s. An agent that uses it fails until you connect again, or remove it.", args[0])
		})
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
		p, exists, err := s.providerProfile(ctx, given, usual)
		if err != nil {
			return err
		}
		s.progress.faint("Testing the key with %s …", p.Runtime.Model)
		if err := s.connectKey(ctx, p, exists, key); err != nil {
			return err
		}
		return s.concludeConnect(ctx, []finding{{Agent: p.Name, Runtime: p.Runtime, State: findingAdded}})
	})
	cmd.Long = "Take an API key from a hidden prompt, or from stdin, and keep it in the node's home.\nIt is tested with one short call first. Run this again to change the key."
	f := cmd.Flags()
	f.StringVar(&given.Credential, "name", usual.Runtime, "the `NAME` of the agent and of its key")
	f.StringVar(&given.Model, "model", "", "the `MODEL` (default "+usual.Model+")")
	f.StringVar(&given.URL, "url", "", "the base `URL` (default "+usual.URL+")")
	return cmd
}

// providerProfile returns the agent that a key is for: the one of its name, or a new one.
func (s *session) providerProfile(ctx context.Context, given, usual inquirium.Config) (p agent.Profile, exists bool, err error) {
	have, err := call(ctx, s, api.ListAgents, api.None{})
	if err != nil {
		return p, false, err
	}
	p = agent.Profile{Name: agent.Name(given.Credential), Runtime: usual}
	if at := slices.IndexFunc(have.Agents, func(a agent.Agent) bool { return a.Profile.Name == p.Name }); at >= 0 {
		p, exists = have.Agents[at].Profile, true
	}
	c := &p.Runtime
	clash := exists && (c.Runtime != given.Runtime || c.Credential != given.Credential)
	c.Credential, c.URL, c.Model = given.Credential, cmp.Or(given.URL, c.URL), cmp.Or(given.Model, c.Model)
	// An agent at another server would send this key there.
	if clash || slices.ContainsFunc(have.Agents, func(a agent.Agent) bool {
		return a.Profile.Runtime.Credential == c.Credential && hostOf(cmp.Or(a.Profile.Runtime.URL, usual.URL)) != hostOf(cmp.Or(c.URL, usual.URL))
	}) {
		return p, exists, agent.ErrExists.Because("the name %s is in use for something else", p.Name).Then("choose another with --name")
	}
	return p, exists, nil
}

// connectKey stores a key and its agent if they work, and otherwise leaves all as it was.
func (s *session) connectKey(ctx context.Context, p agent.Profile, exists bool, key string) error {
	stored, err := call(ctx, s, api.ListCredentials, api.None{})
	if err != nil {
		return err
	}
	if !exists && !slices.Contains(stored.Names, p.Runtime.Credential) {
		return s.addWithKey(ctx, p, key)
	}
	// A mistyped key must not replace one that works, so it is tried under another name.
	name := "new-key-" + strings.ToLower(rand.Text()[:8])
	trial := agent.Profile{Name: agent.Name(name), Runtime: p.Runtime}
	trial.Runtime.Credential = name
	if err := s.addWithKey(ctx, trial, key); err != nil {
		return err
	}
	kept := context.WithoutCancel(ctx)
	_, agentErr := call(kept, s, api.RemoveAgent.At(name), api.None{})
	_, keyErr := call(kept, s, api.RemoveCredential.At(name), api.None{})
	_, err = call(kept, s, api.PutCredential.At(p.Runtime.Credential), api.Credential{Key: key})
	if err := errors.Join(agentErr, keyErr, err); err != nil {
		return err
	}
	if _, err := call(kept, s, api.AddAgent, api.NewAgent{Profile: p, Replace: exists}); err != nil {
		return err
	}
	_, err = call(ctx, s, api.TestAgent.At(string(p.Name)), api.None{})
	return err
}

func (s *session) addWithKey(ctx context.Context, p agent.Profile, key string) error {
	if _, err := call(ctx, s, api.PutCredential.At(p.Runtime.Credential), api.Credential{Key: key}); err != nil {
		return err
	}
	err := s.addTested(ctx, p)
	if err != nil {
		_, removal := call(context.WithoutCancel(ctx), s, api.RemoveCredential.At(p.Runtime.Credential), api.None{})
		err = cmp.Or(removal, err)
	}
	return err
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

// readUnseen reads a line from a terminal without its echo.
func readUnseen(ctx context.Context, tty *os.File, out *printer, prompt string) ([]byte, error) {
	fd := int(tty.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer out.blank()
	defer func() { _ = term.Restore(fd, before) }() // an interrupt leaves the read, and the echo off
	out.write(prompt)
	return interruptible(ctx, func() ([]byte, error) { return term.ReadPassword(fd) })
}
