package claudecode

import (
	"path/filepath"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

type mcpConfig struct {
	Servers map[string]mcpServer `json:"mcpServers"`
}

type mcpServer struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	// AlwaysLoad has the turn wait for the server, and offer its tools without a search.
	AlwaysLoad bool `json:"alwaysLoad"`
}

// addBridge has Claude Code start the turn's MCP server, if it has one.
func addBridge(t *harness.Invocation, launch *harness.Launch) error {
	if t.MCP == nil {
		return nil
	}
	config, err := harness.Line(mcpConfig{map[string]mcpServer{inquirium.MCPName: {t.MCP.Command, t.MCP.Args, true}}})
	if err != nil {
		return err
	}
	file := filepath.Join(t.Temp, "mcp.json")
	launch.Args = append(launch.Args, "--mcp-config="+file)
	return t.Write(file, config)
}
