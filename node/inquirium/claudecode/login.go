package claudecode

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"

	"moot/node/inquirium/harness"
	"moot/node/inquirium/process"
)

// The variables that make up a login.
var (
	endpointVariables = []string{
		"ANTHROPIC_BASE_URL", "ANTHROPIC_CUSTOM_HEADERS", "ANTHROPIC_MODEL",
		"ANTHROPIC_DEFAULT_OPUS_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_HAIKU_MODEL",
	}
	keyVariables = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"}
	// A cloud's variables count only where its switch is set.
	clouds = map[string][]string{
		"CLAUDE_CODE_USE_BEDROCK": {
			"ANTHROPIC_BEDROCK_BASE_URL", "AWS_REGION", "AWS_PROFILE", "AWS_BEARER_TOKEN_BEDROCK",
			"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
		},
		"CLAUDE_CODE_USE_VERTEX":  {"ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "GOOGLE_APPLICATION_CREDENTIALS"},
		"CLAUDE_CODE_USE_FOUNDRY": {"ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "ANTHROPIC_FOUNDRY_API_KEY"},
	}
)

type login struct {
	env           []string
	helper, model string
}

func loginFor(t *harness.Turn) (login, error) {
	if t.Config.URL != "" {
		return login{env: []string{"ANTHROPIC_BASE_URL=" + t.Config.URL, "ANTHROPIC_API_KEY=" + t.Key}}, nil
	}
	var owner struct {
		APIKeyHelper string           `json:"apiKeyHelper"`
		Model        string           `json:"model"`
		Env          map[string]value `json:"env"`
		ConsoleKey   string           `json:"primaryApiKey"`
	}
	parse := func(saved []byte) error { return json.Unmarshal(saved, &owner) }
	if err := harness.ReadOwner(filepath.Join(harness.OwnerDir("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"), parse); err != nil {
		return login{}, err
	}
	variables := func(names ...string) []string {
		return harness.Variables(names, func(name string) string { return string(owner.Env[name]) }, os.Getenv)
	}
	l := login{env: variables(slices.Concat(endpointVariables, process.Network())...)}
	if len(variables("ANTHROPIC_MODEL")) == 0 {
		l.model = owner.Model
	}
	if t.Key != "" {
		l.env = append(l.env, "ANTHROPIC_API_KEY="+t.Key)
		return l, nil
	}
	keys := variables(keyVariables...)
	for cloud, names := range clouds {
		if on := variables(cloud); len(on) > 0 {
			keys = slices.Concat(keys, on, variables(names...))
		}
	}
	if l.helper = owner.APIKeyHelper; len(keys) == 0 && l.helper == "" {
		if err := harness.ReadOwner(filepath.Join(harness.OwnerDir("CLAUDE_CONFIG_DIR", ""), ".claude.json"), parse); err != nil {
			return l, err
		}
		if owner.ConsoleKey != "" {
			keys = []string{"ANTHROPIC_API_KEY=" + owner.ConsoleKey}
		}
	}
	// Claude Code then reads and refreshes a subscription where the owner's own
	// sessions do, in the file or the keychain. Empty means the usual place.
	store, set := os.LookupEnv("CLAUDE_SECURESTORAGE_CONFIG_DIR")
	if !set {
		store = os.Getenv("CLAUDE_CONFIG_DIR")
	}
	l.env = slices.Concat(l.env, keys, []string{"CLAUDE_SECURESTORAGE_CONFIG_DIR=" + store})
	return l, nil
}

// A value is a variable in the owner's settings, where people also write 1 and true.
type value string

func (v *value) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		return json.Unmarshal(raw, (*string)(v))
	}
	*v = value(raw)
	return nil
}
