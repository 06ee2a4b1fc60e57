package api

import "moot/node/tools/toolsearch"

// The MCP servers that agents may search and call.
var (
	ListServers  = Endpoint[None, ServerGrants]{get, "/v1/mcp/grants", "List the MCP servers that agents are granted"}
	GrantServer  = Endpoint[toolsearch.Grant, toolsearch.Granted]{post, "/v1/mcp/grants", "Try an MCP server and grant it to an agent, in place of any of that name"}
	RevokeServer = Endpoint[None, None]{del, "/v1/agents/{name}/mcp/{server}", "Take an MCP server away, and stop it"}
)

// ServerGrants is every grant of an MCP server.
type ServerGrants struct {
	Grants []toolsearch.Grant `json:"grants"`
}
