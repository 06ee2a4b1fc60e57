package toolbox

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/internal/text"
	"moot/node/inquirium"
	"moot/node/permit"
	"moot/node/tools/toolsearch"
)

func init() {
	register("ToolSearch", "Find further tools, on the MCP servers that your owner has granted you. Use it when a task needs something that "+
		"your other tools cannot do. You get the few that fit, with their arguments, for CallFoundTool.", caller.hasServers, caller.toolSearch)
	register("CallFoundTool", "Call a tool that ToolSearch found. The call is made once, if it is approved in time.",
		caller.hasServers, caller.callFoundTool)
}

type searching struct {
	Need   string `json:"need" minLength:"1" maxLength:"2000" doc:"What you want to do, in a sentence. Whoever picks the tools sees nothing else."`
	Server string `json:"server,omitzero" maxLength:"32" doc:"Search only this server. The default is all."`
}

type callingFound struct {
	Tool      string       `json:"tool" minLength:"1" maxLength:"200" doc:"SERVER/TOOL, as ToolSearch gave it."`
	Arguments shape.Object `json:"arguments,omitzero" doc:"As the tool's schema says."`
	Seconds   int          `json:"seconds,omitzero" minimum:"1" maximum:"600" doc:"How long approval and call may take together. The default is 120."`
}

const defaultCall = 120 // seconds

func (c caller) hasServers() error {
	if c.Servers == nil {
		return toolsearch.ErrNotGranted
	}
	held, err := store.Read(c.DB, func(tx *store.Tx) ([]toolsearch.Grant, error) { return c.Servers.Held(tx, c.agent.Profile.Name) })
	switch {
	case err != nil:
		return err
	case len(held) == 0:
		return toolsearch.ErrNotGranted.Because("agent %s has no MCP server", c.name()).Then("its owner can give it one with `moot mcp grant`")
	}
	return nil
}

func (c caller) toolSearch(ctx context.Context, in searching) (string, error) {
	// A search starts servers, shows their tools and spends the owner's budget.
	if _, err := c.admit(ctx, 0, "asks to search your MCP servers", permit.Once("ToolSearch", in.Need)); err != nil {
		return "", err
	}
	found, err := c.Servers.Search(ctx, c.agent.Profile.Name, toolsearch.ServerName(in.Server), in.Need)
	if err != nil {
		return "", err
	}
	lines := []string{fmt.Sprintf("Servers searched: %v. Tools there: %d. Tools that fit: %d.", found.Servers, found.Among, len(found.Tools))}
	for _, failure := range found.Failed {
		lines = append(lines, "Not searched: "+refusal.From(refusal.Agent, failure).Message+".")
	}
	if len(found.Tools) == 0 {
		return strings.Join(lines, "\n"), nil
	}
	fence := inquirium.NewFence()
	for _, t := range found.Tools {
		fence.Block("server text: a tool", fmt.Sprintf("Name: %s\nDescription: %s\nArguments: %s", t.Name, t.Description, text.Inert(string(t.Schema))))
	}
	return fence.Then(peerText + "\n" + strings.Join(lines, "\n") + "\nCall one with CallFoundTool."), nil
}

func (c caller) callFoundTool(ctx context.Context, in callingFound) (string, error) {
	ask, err := store.Read(c.DB, c.action)
	if err != nil {
		return "", err
	}
	wish := toolsearch.Wish{Tool: in.Tool, Arguments: jsontext.Value("{}"), Within: inTime(ctx, waitOf(cmp.Or(in.Seconds, defaultCall)))}
	if jsontext.Value(in.Arguments).Kind() == '{' {
		wish.Arguments = jsontext.Value(in.Arguments)
	}
	result, err := c.Servers.Call(ctx, ask, wish)
	if err != nil {
		return "", err
	}
	heading, end := "server text: the tool's result", ""
	if result.Failed {
		heading, end = "server text: the tool's error", "\nThe server says that the call failed."
	}
	if result.Dropped > 0 {
		heading += fmt.Sprintf(", without its last %d bytes", result.Dropped)
	}
	fence := inquirium.NewFence()
	fence.Block(heading, result.Text)
	return fence.Then(peerText + end), nil
}
