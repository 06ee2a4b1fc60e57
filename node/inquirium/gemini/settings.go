package gemini

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/joho/godotenv"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/process"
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
		Method string `json:"selectedType,omitzero"`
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

func settingsFor(t *harness.Turn, method string) settings {
	s := settings{Fixed: jsontext.Value(fixed)}
	s.Security.Auth.Method, s.Tools.Core = method, slices.Concat(t.Config.Tools.Allow, t.BridgeTools("mcp_"+inquirium.MCPName+"_"))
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

// The variables that make up a login.
var (
	endpointVariables = []string{"GOOGLE_GEMINI_BASE_URL", "GOOGLE_GENAI_API_VERSION", "GEMINI_MODEL"}
	keyVariables      = []string{
		"GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_VERTEX_BASE_URL",
		"GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_APPLICATION_CREDENTIALS", "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE",
	}
)

const byKey = "gemini-api-key"

type login struct {
	env           []string
	method, model string
}

var stringOrComment = regexp.MustCompile(`(?s)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/`)

func loginFor(t *harness.Turn) (login, error) {
	if t.Config.URL != "" {
		return login{method: byKey, env: []string{"GOOGLE_GEMINI_BASE_URL=" + t.Config.URL, "GEMINI_API_KEY=" + t.Key}}, nil
	}
	var owner struct {
		Security security `json:"security"`
		Model    struct {
			Name string `json:"name"`
		} `json:"model"`
	}
	var saved map[string]string
	home := harness.OwnerDir("GEMINI_CLI_HOME", "")
	dir := filepath.Join(home, ".gemini")
	err := errors.Join(
		harness.ReadOwner(filepath.Join(dir, "settings.json"), func(file []byte) error {
			return json.Unmarshal(stringOrComment.ReplaceAll(file, []byte("$1")), &owner)
		}),
		harness.ReadOwner(filepath.Join(dir, ".env"), func(file []byte) (err error) {
			saved, err = godotenv.UnmarshalBytes(file)
			return err
		}))
	if err != nil {
		return login{}, err
	}
	if saved == nil {
		saved, _ = godotenv.Read(filepath.Join(home, ".env")) // it may be another program's, in another syntax
	}
	lookup := func(name string) string { return cmp.Or(os.Getenv(name), saved[name]) }
	l := login{
		env:    harness.Variables(slices.Concat(endpointVariables, process.Network()), lookup),
		method: owner.Security.Auth.Method, model: cmp.Or(lookup("GEMINI_MODEL"), owner.Model.Name),
	}
	if t.Key != "" {
		l.method, l.env = byKey, append(l.env, "GEMINI_API_KEY="+t.Key)
		return l, nil
	}
	l.env = append(l.env, harness.Variables(keyVariables, lookup)...)
	if l.method == "" && lookup("GEMINI_API_KEY") != "" && lookup("GOOGLE_GENAI_USE_VERTEXAI") != "true" && lookup("GOOGLE_GENAI_USE_GCA") != "true" {
		l.method = byKey // left to itself, Gemini CLI takes a base URL for another way to log in
	}
	for _, name := range []string{"oauth_creds.json", "gemini-credentials.json"} {
		if _, err := t.Borrow(filepath.Join(dir, name), filepath.Join(t.Home, ".gemini", name)); err != nil {
			return l, err
		}
	}
	return l, nil
}
