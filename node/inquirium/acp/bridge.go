package acp

import (
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"

	"moot/node/inquirium"
)

// servers returns the MCP servers to name when a session is opened. A known
// adapter has the bridge in its harness's configuration, which also approves it.
func servers(a adapter, bridge *inquirium.MCPServer) []sdk.McpServer {
	if bridge == nil || a.name != "" {
		return []sdk.McpServer{}
	}
	return []sdk.McpServer{{Stdio: &sdk.McpServerStdio{Name: inquirium.MCPName, Command: bridge.Command, Args: bridge.Args}}}
}

// bridgeName matches the ways in which agents name a server's tool, such as
// mcp__moot__T, moot/T and "T (moot MCP Server)". ACP has no field for the server.
var bridgeName = regexp.MustCompile(`^(?:(?:mcp[_.]+)?` + inquirium.MCPName + `(?:__|[_./]|: ?)(\w+)|(\w+) \(` + inquirium.MCPName + ` MCP Server\))$`)

// bridged reports whether a call is of one of the bridge's tools.
func bridged(a adapter, bridge *inquirium.MCPServer, call toolCall) bool {
	if bridge == nil {
		return false
	}
	if a.bridged != nil {
		return a.bridged(bridge, call)
	}
	name := call.Name
	// The title of a command or an edit is the model's to choose.
	if name == "" && (call.Kind == "" || call.Kind == sdk.ToolKindOther) {
		name = call.Title
	}
	found := bridgeName.FindStringSubmatch(name)
	return found != nil && slices.Contains(bridge.Tools, found[1]+found[2])
}

// Codex adds these once it has a server. They read its resources, and the bridge has none.
var codexResourceTools = []string{"list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource"}

func codexBridged(bridge *inquirium.MCPServer, call toolCall) bool {
	var input struct {
		Server string `json:"server"`
		Tool   string `json:"tool"`
	}
	return json.Unmarshal(call.Input, &input, lenient) == nil &&
		(input.Server == inquirium.MCPName && slices.Contains(bridge.Tools, input.Tool) || slices.Contains(codexResourceTools, input.Tool))
}

// Gemini CLI names a tool only at the start of the call's id.
func geminiBridged(bridge *inquirium.MCPServer, call toolCall) bool {
	name, _, _ := strings.Cut(string(call.id), "__")
	tool, ours := strings.CutPrefix(name, "mcp_"+inquirium.MCPName+"_")
	return ours && slices.Contains(bridge.Tools, tool)
}
