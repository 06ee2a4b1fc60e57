// Package acp is the runtime for any agent that speaks the Agent Client
// Protocol on standard input and output. Each call is one run of its program.
//
//	initialize ─▶ session/new, resume or load ─▶ options and mode ─▶ session/prompt
//	    Observer.Text ◀─ session/update        Observer.Permit ◀─ session/request_permission
//	    Request.Steer ─▶ _session/steering, if the agent offers it
//
// The protocol cannot switch an agent's own tools off. An adapter in the
// catalog therefore runs on the private configuration that its harness's
// runtime writes. Any other agent gets the most careful mode that it offers and
// an escaped prompt, and loses its reply if it is seen to use a tool unasked.
package acp

import (
	"cmp"
	"context"
	"errors"
	"os/exec"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"moot/node/inquirium"
	"moot/node/inquirium/command"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/process"
)

const name = "acp"

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name: name,
		Takes: []inquirium.Setting{
			inquirium.SetAdapter, inquirium.SetCommand, inquirium.SetEnv, inquirium.SetURL, inquirium.SetKeyEnv, inquirium.SetCredential,
			inquirium.SetModel, inquirium.SetEffort, inquirium.SetFast, inquirium.SetFolder, inquirium.SetTools, inquirium.SetApproval,
			inquirium.SetRead, inquirium.SetUnconfined,
		},
		Sessions: true, Images: true, Tooling: inquirium.MCPTools, Find: find, Models: models, Check: check, Login: login, Unasked: unasked,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime { return runtime{c, host} },
	}
}

func unasked(c inquirium.Config) []string {
	a, _ := adapterFor(c)
	return slices.DeleteFunc(slices.Clone(c.Tools.Allow), func(tool string) bool { return !slices.Contains(a.unasking, tool) })
}

func models(ctx context.Context, c inquirium.Config, host inquirium.Host) []inquirium.Model {
	a, _ := adapterFor(c) // of a stranger, nothing is known
	return a.cli.Models(ctx, c, host)
}

// login is that of the adapter's harness, whose own driver lists the variables.
func login(c inquirium.Config) (inquirium.Login, error) {
	if a, known := lookUp(func(a adapter) bool { return a.name == c.Adapter }); known {
		return a.cli.Login(c)
	}
	return inquirium.Login{}, nil
}

func find(context.Context, string) (found []inquirium.Config) {
	for _, a := range catalog {
		if _, err := exec.LookPath(a.program); err == nil {
			found = append(found, inquirium.Config{Runtime: name, Adapter: a.name})
		}
	}
	return found
}

func check(c inquirium.Config) (_ inquirium.Config, err error) {
	c.Command = strings.TrimSpace(c.Command)
	a, err := adapterFor(c)
	if err != nil {
		return c, err
	}
	if c.Adapter = a.name; c.Command == "" {
		path, err := exec.LookPath(a.program)
		if err != nil {
			return c, inquirium.ErrConfig.Because("the node finds no program %q", a.program).
				Then("install it with `npm install -g %s`, or say how to start it with --command", a.pack)
		}
		c.Command = process.Quote(path)
	}
	if c, err = command.Driver().Check(c); err != nil {
		return c, err
	}
	return a.check(c)
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
}

// A recognized error stops an agent that turned out to be in the catalog.
type recognized struct{ adapter adapter }

func (r recognized) Error() string { return "the agent is " + r.adapter.program }

// Generate runs the agent for one turn.
func (r runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	a, _ := lookUp(func(a adapter) bool { return a.name == r.config.Adapter })
	reply, err := r.run(ctx, a, call)
	// A wrapper script hides an adapter from the command line, but not its greeting.
	if known, ok := errors.AsType[recognized](err); ok {
		if _, err := known.adapter.check(r.config); err != nil {
			return reply, inquirium.Fail(inquirium.Misconfigured, "%v", err)
		}
		if err := call.CheckLogin(func() (inquirium.Login, error) { return known.adapter.cli.Login(r.config) }); err != nil {
			return reply, err
		}
		return r.run(ctx, known.adapter, call)
	}
	return reply, err
}

func (r runtime) run(ctx context.Context, a adapter, call inquirium.Call) (reply inquirium.Reply, err error) {
	reply.Usage = inquirium.Unspent
	t, err := a.cli.Furnish(call, r.config, r.host)
	defer t.Release()
	if err != nil {
		return reply, err
	}
	t.Programs = command.Files(r.config.Command)
	l, err := a.launch(ctx, t)
	if err != nil {
		return reply, err
	}
	a.mode = cmp.Or(l.mode, a.mode)
	line := r.config.Command
	if len(l.args) > 0 {
		line += ` "$@"`
	}
	spec := t.Spec(append([]string{process.Shell, "-c", "--", line, "sh"}, l.args...), append([]string{"NO_BROWSER=true"}, l.env...))
	c, err := start(ctx, r.config, a, spec, call)
	if err != nil {
		return reply, err
	}
	defer c.close()
	if reply, err = c.hold(call, t.Dir, l.meta); err == nil {
		// A model that quotes code would copy our word joiners into it.
		reply.Text = strings.ReplaceAll(reply.Text, inertDollar, "$")
		return reply, nil
	}
	if _, ok := errors.AsType[recognized](err); ok {
		return reply, err
	}
	failure := c.explain(err)
	a.cli.Advise(t, failure)
	return reply, failure
}

// hold takes a conversation from the greeting to the reply.
func (c *conversation) hold(call inquirium.Call, dir string, meta sdk.Meta) (inquirium.Reply, error) {
	unspent := inquirium.Reply{Usage: inquirium.Unspent}
	greeting, err := c.greet()
	if err != nil {
		return unspent, err
	}
	switch known, _ := lookUp(func(a adapter) bool { return a.greeting.MatchString(greeting) }); {
	case known.name == c.adapter.name:
	case c.adapter.name == "":
		return unspent, recognized{known}
	default: // one adapter's protections do nothing for another agent
		return unspent, inquirium.Fail(inquirium.Misconfigured, "the command starts %q, not %s; correct --command or --adapter", greeting, c.adapter.program)
	}
	modes, err := c.open(dir, meta, call.Resume)
	if err == nil {
		err = c.configure(c.ctx, modes)
	}
	if err != nil {
		return unspent, err
	}
	prompt := call.Prompt
	if len(prompt.Images) > 0 && !c.can.PromptCapabilities.Image {
		if prompt, err = call.WithoutImages(); err != nil {
			return unspent, err
		}
	}
	blocks := []sdk.ContentBlock{sdk.TextBlock(c.adapter.render(prompt))}
	for _, image := range prompt.Images {
		blocks = append(blocks, sdk.ImageBlock(image.Base64(), image.MediaType))
	}
	return c.prompt(blocks, call.Steer)
}

// classify sorts a complaint by its words, as ACP has a code for a missing login alone.
func classify(complaint string) *inquirium.Failure { return new(harness.Invocation).Explain(complaint) }
