package cli_test

import (
	"slices"
	"testing"

	"moot/node/api"
	"moot/node/tools/toolsearch"
)

// usesServers grants the agent a server, which is another agent's bridge, and
// returns a bridge that has the tools for it.
func usesServers(t *testing.T, ana user, b bridge) bridge {
	server := ana.launch("--as", "other")
	grant := func(flags ...string) []string {
		return slices.Concat([]string{"mcp", "grant", "helper", "rooms"}, flags, []string{"--", server.Command}, server.Args)
	}
	ana.refused(toolsearch.ErrGrant.Code, "mcp", "grant", "helper", "rooms", "no-such-program")
	contains(t, ana.must(grant("--approval", "full")...).Stdout, "helper has MCP server rooms")
	contains(t, ana.must("mcp", "grants").Stdout, "rooms", "approval: full")
	ana.must("mcp", "revoke", "helper", "rooms")
	if left := get[api.ServerGrants](ana, "grants", "mcp", "grants").Grants; len(left) > 0 {
		t.Errorf("still granted: %+v", left)
	}
	ana.must(grant("--approval", "full")...)

	granted := connect(t, ana.launch("--as", "helper"))
	granted.called = b.called
	granted.refused("ToolSearch", `{"need":"list rooms"}`, toolsearch.ErrSearch.Code) // moot has no model of an external agent's
	ana.agent("picker", "echo rooms/ListThreads")
	ana.must("role", "bind", "toolsearch", "picker")
	granted.must("ToolSearch", `{"need":"list rooms"}`, "Name: rooms/ListThreads", `""" `)
	granted.must("CallFoundTool", `{"tool":"rooms/ListThreads"}`, "closed", `""" `)
	return granted
}
