package api

import (
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/tools/toolbox"
)

// IssueToken is the owner's way to let a session act as one agent.
var IssueToken = Endpoint[TokenScope, toolbox.Pass]{post, "/v1/tokens", "Get a token that reaches only one agent's tools"}

// The only endpoints that an agent's token reaches. The owner's does not, since
// it names no agent.
var (
	ListTools = Endpoint[None, Tools]{get, "/v1/tools", "List the tools of an agent's token"}
	CallTool  = Endpoint[ToolCall, ToolResult]{post, "/v1/tools/{tool}", "Call a tool as the token's agent"}
)

// TokenScope is what a token is for.
type TokenScope struct {
	As   agent.Name `json:"as"`
	Room string     `json:"room,omitzero" doc:"Without it, all of the agent's rooms."`
}

// Tools is the tools that a token may call.
type Tools struct {
	Tools []toolbox.Spec `json:"tools"`
}

// A ToolCall is a model's input to a tool.
type ToolCall struct {
	Arguments shape.Object `json:"arguments,omitzero"`
}

// A ToolResult is text for a model, with peers' words fenced.
type ToolResult struct {
	Text string `json:"text"`
}
