package codex

import (
	"path/filepath"
	"slices"

	"github.com/pelletier/go-toml/v2"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

// fixed is the part of config.toml that no profile changes.
const fixed = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
approval_policy = "never"
project_doc_max_bytes = 0
project_root_markers = []
skills = { include_instructions = false, bundled = { enabled = false } }
agents.enabled = false
tools.experimental_request_user_input.enabled = false
shell_environment_policy.inherit = "core"
`

var featuresOff = []string{
	"plugins", "apps", "hooks", "memories", "goals", "image_generation", "browser_use", "computer_use", "sleep_tool",
	"tool_suggest", "shell_snapshot", "daemon_auto_start", "daemon_updates", "unbounded_connection_retries",
}

// A config is the rest of config.toml.
type config struct {
	account
	Effort       string            `toml:"model_reasoning_effort,omitempty"`
	Tier         string            `toml:"service_tier,omitempty"`
	Catalog      string            `toml:"model_catalog_json"`
	Instructions string            `toml:"model_instructions_file"`
	Sandbox      string            `toml:"sandbox_mode"`
	WebSearch    string            `toml:"web_search"`
	Environment  bool              `toml:"include_environment_context"`
	Permissions  bool              `toml:"include_permissions_instructions"`
	Features     map[string]bool   `toml:"features"`
	Servers      map[string]Server `toml:"mcp_servers,omitempty"`
}

// A Server is an MCP server in Codex's configuration.
type Server struct {
	Command  string   `toml:"command" json:"command"`
	Args     []string `toml:"args" json:"args"`
	Tools    []string `toml:"enabled_tools" json:"enabled_tools"`
	Required bool     `toml:"required" json:"required"`
	Approval string   `toml:"default_tools_approval_mode" json:"default_tools_approval_mode"`
	Timeout  int      `toml:"tool_timeout_sec" json:"tool_timeout_sec"`
}

// Servers returns the mcp_servers that start a bridge, if there is one, with its tools approved.
func Servers(bridge *inquirium.MCPServer) map[string]Server {
	if bridge == nil {
		return nil
	}
	return map[string]Server{inquirium.MCPName: {
		Command: bridge.Command, Args: bridge.Args, Tools: bridge.Tools, Required: true, Approval: "approve", Timeout: toolTimeout,
	}}
}

// toolTimeout, in seconds, leaves it to the call's deadline to end a tool that waits for mail.
const toolTimeout = 3600

func configFor(t *harness.Invocation) *config {
	granted := func(tool string) bool { return slices.Contains(t.Config.Tools.Allow, tool) }
	c := &config{
		Effort: t.Config.Effort, Sandbox: "read-only", WebSearch: "disabled", Environment: t.Granted(), Permissions: t.Granted(),
		Catalog: filepath.Join(t.Temp, "models.json"), Instructions: filepath.Join(t.Temp, "system.md"),
		Features: map[string]bool{"shell_tool": granted(shell), "view_image": granted(viewImage)},
		Servers:  Servers(t.MCP),
	}
	for _, feature := range featuresOff {
		c.Features[feature] = false
	}
	if t.Confined() { // its own sandbox cannot start within moot's
		c.Sandbox = "danger-full-access"
	} else if granted(shell) || granted(applyPatch) {
		c.Sandbox = "workspace-write"
	}
	if granted(webSearch) {
		c.WebSearch = "live"
	}
	if t.Config.Fast {
		c.Tier = "fast"
	}
	return c
}

func (c *config) encode() ([]byte, error) {
	rest, err := toml.Marshal(c)
	return append([]byte(fixed), rest...), err
}
