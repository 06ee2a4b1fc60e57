package gemini

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

// fixed is the part of settings.json that no profile changes.
const fixed = `{
	"general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false, "maxAttempts": 2, "sessionRetention": {"enabled": false}},
	"privacy": {"usageStatisticsEnabled": false},
	"telemetry": {"enabled": false},
	"hooksConfig": {"enabled": false},
	"skills": {"enabled": false},
	"experimental": {"enableAgents": false, "autoMemory": false},
	"advanced": {"ignoreLocalEnv": true},
	"context": {"includeDirectoryTree": false, "memoryBoundaryMarkers": []}
}`

type settings struct {
	Security security `json:"security"`
	Tools    struct {
		Core []string `json:"core"` // all that are offered, a server's too
	} `json:"tools"`
	Models struct {
		Overrides []override `json:"customOverrides"`
	} `json:"modelConfigs,omitzero"`
	Servers map[string]server `json:"mcpServers,omitzero"`
	Fixed   jsontext.Value    `json:",embed"`
}

// A server is an MCP server.
type server struct {
	Command string   `json:"command"`
	Args    []string `json:"args"`
	Tools   []string `json:"includeTools"`
	Trust   bool     `json:"trust"`
}

type security struct {
	Auth struct {
		Method   string `json:"selectedType,omitzero"`
		Enforced string `json:"enforcedType,omitzero"`
	} `json:"auth"`
}

type override struct {
	Match struct {
		Model string `json:"model"`
	} `json:"match"`
	Config struct {
		Generate struct {
			Thinking thinking `json:"thinkingConfig"`
		} `json:"generateContentConfig"`
	} `json:"modelConfig"`
}

type thinking struct {
	Level  string `json:"thinkingLevel,omitzero"`
	Budget int    `json:"thinkingBudget,omitzero"`
}

// budgets stand in for levels with Gemini 2.5, which counts its thinking in tokens.
var budgets = map[string]int{"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}

func settingsFor(t *harness.Invocation, login security) settings {
	s := settings{Fixed: jsontext.Value(fixed)}
	s.Security, s.Tools.Core = login, slices.Concat(t.Config.Tools.Allow, t.BridgeTools("mcp_"+inquirium.MCPName+"_"))
	if m := t.MCP; m != nil {
		s.Servers = map[string]server{inquirium.MCPName: {Command: m.Command, Args: m.Args, Tools: m.Tools, Trust: true}}
	}
	if effort := t.Config.Effort; effort != "" {
		for family, amount := range map[string]thinking{"chat-base-3": {Level: strings.ToUpper(effort)}, "chat-base-2.5": {Budget: budgets[effort]}} {
			var o override
			o.Match.Model, o.Config.Generate.Thinking = family, amount
			s.Models.Overrides = append(s.Models.Overrides, o)
		}
	}
	return s
}
