package codex

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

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

// An account is what we take from the owner's config.toml.
type account struct {
	Model      string              `toml:"model,omitempty"`
	Provider   string              `toml:"model_provider,omitempty"`
	OpenAIURL  string              `toml:"openai_base_url,omitempty"`
	ChatGPTURL string              `toml:"chatgpt_base_url,omitempty"`
	Providers  map[string]endpoint `toml:"model_providers,omitempty"`
}

// An endpoint is one of Codex's model providers.
type endpoint struct {
	Name        string            `toml:"name,omitempty"`
	URL         string            `toml:"base_url,omitempty"`
	WireAPI     string            `toml:"wire_api,omitempty"`
	KeyVariable string            `toml:"env_key,omitempty"`
	Token       string            `toml:"experimental_bearer_token,omitempty"`
	OpenAIAuth  bool              `toml:"requires_openai_auth,omitempty"`
	Query       map[string]string `toml:"query_params,omitempty"`
	Headers     map[string]string `toml:"http_headers,omitempty"`
	EnvHeaders  map[string]string `toml:"env_http_headers,omitempty"`
	Auth        any               `toml:"auth,omitempty"` // a command that prints a token; passed on unread
	AWS         any               `toml:"aws,omitempty"`
	Retries     *int              `toml:"request_max_retries,omitempty"`
	Reconnects  *int              `toml:"stream_max_retries,omitempty"`
}

func configFor(t *harness.Turn) *config {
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
	if granted(shell) || granted(applyPatch) {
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

const keyVariable = "CODEX_API_KEY"

// logIn fills in the account, and returns the variables that go with it.
func (c *config) logIn(t *harness.Turn) (env []string, err error) {
	home := harness.OwnerDir("CODEX_HOME", ".codex")
	var owner struct {
		account
		Store string `toml:"cli_auth_credentials_store"`
	}
	if t.Config.URL != "" {
		owner.Provider, owner.Providers = "moot", map[string]endpoint{"moot": {Name: "moot", URL: strings.TrimSuffix(t.Config.URL, "/responses"), Retries: new(1), Reconnects: new(1)}}
	} else if err := harness.ReadOwner(filepath.Join(home, "config.toml"), func(saved []byte) error { return toml.Unmarshal(saved, &owner) }); err != nil {
		return nil, err
	}
	c.account = owner.account
	c.Model, c.Providers = cmp.Or(t.Config.Model, c.Model), nil
	p, custom := owner.Providers[c.Provider]
	if custom {
		if t.Key != "" {
			p.KeyVariable, p.Token, p.OpenAIAuth, p.Auth = keyVariable, "", false, nil
		}
		c.Providers = map[string]endpoint{c.Provider: p}
		names := []string{p.KeyVariable}
		for _, name := range p.EnvHeaders {
			names = append(names, name)
		}
		env = harness.Variables(names, os.Getenv)
	} else {
		c.OpenAIURL = cmp.Or(c.OpenAIURL, os.Getenv("OPENAI_BASE_URL"))
	}
	env = append(env, harness.Variables([]string{"CODEX_CA_CERTIFICATE"}, os.Getenv)...)

	key := t.Key
	if key == "" && (p.OpenAIAuth || cmp.Or(c.Provider, "openai") == "openai") {
		borrowed, err := t.Borrow(filepath.Join(home, "auth.json"), filepath.Join(t.Home, "auth.json"))
		if err != nil {
			return nil, err
		}
		if key = os.Getenv(keyVariable); key == "" && !borrowed {
			key = os.Getenv("OPENAI_API_KEY")
		}
		switch {
		case key != "" || borrowed || custom:
		case owner.Store == "keyring" || owner.Store == "auto":
			return nil, inquirium.Fail(inquirium.Unauthorized,
				`Codex gives a login in the keyring only to its own home; set cli_auth_credentials_store = "file" in %s/config.toml`, home)
		case c.OpenAIURL == "":
			// Codex itself would send the prompt, and be refused six times.
			return nil, inquirium.Fail(inquirium.Unauthorized, "Codex is not logged in")
		}
	}
	if key != "" {
		env = append(env, keyVariable+"="+key)
	}
	return env, nil
}
