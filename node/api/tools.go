package api

import (
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/permit/guardian"
	"moot/node/tools/profile"
	"moot/node/tools/toolbox"
	"moot/node/tools/toolsearch"
)

// IssueToken is the owner's way to let a session act as one agent.
var IssueToken = Endpoint[TokenScope, toolbox.Pass]{post, "/v1/tokens", "Get a token that reaches only one agent's tools, or a session's"}

// The only endpoints that an agent's token reaches. The owner's does not, since
// it names no agent.
var (
	ListTools  = Endpoint[None, Tools]{get, "/v1/tools", "List the tools of an agent's token"}
	CallTool   = Endpoint[ToolCall, ToolResult]{post, "/v1/tools/{tool}", "Call a tool as the token's agent"}
	FollowTool = Stream[ToolCall, ToolResult]{post, "/v1/tools/{tool}/watch", "Call a tool, and hear of its progress before its result"}
)

// TokenScope is what a token is for.
type TokenScope struct {
	As   agent.Name `json:"as,omitzero" doc:"Without it, the tools are Ask, Review and Result."`
	Dir  string     `json:"dir,omitzero" maxLength:"4096" doc:"Where the session runs. Its files come from the repository around it."`
	Room string     `json:"room,omitzero" doc:"Without it, all of the agent's rooms."`
}

// Tools is the tools that a token may call.
type Tools struct {
	Tools []toolbox.Spec `json:"tools"`
	Round bool           `json:"round,omitzero" doc:"They are for rounds, and not those for standing rooms."`
}

// A ToolCall is a model's input to a tool.
type ToolCall struct {
	Arguments shape.Object `json:"arguments,omitzero"`
}

// A ToolResult is text for a model, with peers' words fenced.
type ToolResult struct {
	Text     string `json:"text"`
	Progress string `json:"progress,omitzero" doc:"Set on every value of a stream but the last."`
}

// What agents may propose to run or read.
var (
	ListProfiles  = Endpoint[None, profile.Listing]{get, "/v1/profiles", "List what agents may propose to run or read, and the isolation in force"}
	PutProfile    = Endpoint[profile.Profile, profile.Profile]{post, "/v1/profiles", "Give an agent a command or file profile, in place of any of that name"}
	RemoveProfile = Endpoint[None, None]{del, "/v1/agents/{name}/profiles/{profile}", "Take a profile away"}
)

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

// The models that review requests for tools.
var (
	GetGuardian  = Endpoint[None, guardian.Models]{get, "/v1/guardian", "Show which agents' models do auto-review"}
	BindGuardian = Endpoint[guardian.Change, guardian.Models]{post, "/v1/guardian", "Choose Guardian's model or its classifier"}
)
