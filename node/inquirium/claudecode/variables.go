package claudecode

import (
	"slices"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
)

const (
	configVariable = "CLAUDE_CONFIG_DIR"
	storeVariable  = "CLAUDE_SECURESTORAGE_CONFIG_DIR"
	switchPrefix   = "CLAUDE_CODE_USE_"
)

// endpoint is what an agent with a key of its own keeps of the owner's login.
var endpoint = inquirium.Variables{
	Account: []string{"ANTHROPIC_BASE_URL", "ANTHROPIC_UNIX_SOCKET", "CLAUDE_CODE_CLIENT_CERT"},
	Keys:    []string{"ANTHROPIC_CUSTOM_HEADERS"},
	Settings: []string{
		"ANTHROPIC_MODEL", "ANTHROPIC_DEFAULT_*", "ANTHROPIC_SMALL_FAST_MODEL*", "ANTHROPIC_BETAS", "CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS",
		"CLAUDE_CODE_CLIENT_KEY", "CLAUDE_CODE_CERT_STORE", // the key's path
		"CLAUDE_CODE_HTTP*_PROXY", "CLAUDE_CODE_PROXY_RESOLVES_HOSTS", "CLAUDE_CODE_ENABLE_PROXY_AUTH_HELPER", "CLAUDE_CODE_*_HELPER_TTL_MS",
	},
	Secrets: []string{"CLAUDE_CODE_CLIENT_KEY_PASSPHRASE"},
}

// direct are the ways to log in with Anthropic itself.
var direct = inquirium.Variables{
	Account: []string{
		"ANTHROPIC_PROFILE", "ANTHROPIC_CONFIG_DIR", "ANTHROPIC_ORGANIZATION_ID", "ANTHROPIC_WORKSPACE_ID", "ANTHROPIC_SERVICE_ACCOUNT_ID",
		"ANTHROPIC_FEDERATION_RULE_ID", "ANTHROPIC_IDENTITY_TOKEN_FILE", "CLAUDE_CODE_CUSTOM_OAUTH_URL",
	},
	Keys:     []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN"},
	Settings: []string{"ANTHROPIC_SCOPE", "XDG_CONFIG_HOME"}, // profiles are kept there
	Secrets:  []string{"ANTHROPIC_IDENTITY_TOKEN"},
}

// billedByUse are those of them that take the place of a subscription.
var billedByUse = []string{"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID"}

var bedrock = harness.AWS.Join(inquirium.Variables{
	Account:  []string{"ANTHROPIC_BEDROCK_*BASE_URL", "CLAUDE_CODE_SKIP_BEDROCK_AUTH", "CLAUDE_CODE_SKIP_MANTLE_AUTH"},
	Settings: []string{"ANTHROPIC_BEDROCK_REGION_PREFIX", "ANTHROPIC_BEDROCK_SERVICE_TIER"},
})

// providers has each one's variables under its switch, without which they do not count.
var providers = map[string]inquirium.Variables{
	switchPrefix + "BEDROCK": bedrock,
	switchPrefix + "MANTLE":  bedrock,
	switchPrefix + "ANTHROPIC_AWS": harness.AWS.Join(inquirium.Variables{
		Account: []string{"ANTHROPIC_AWS_BASE_URL", "ANTHROPIC_AWS_WORKSPACE_ID", "CLAUDE_CODE_SKIP_ANTHROPIC_AWS_AUTH"},
		Keys:    []string{"ANTHROPIC_AWS_API_KEY"},
	}),
	switchPrefix + "VERTEX": harness.Google.Join(inquirium.Variables{
		Account: []string{"ANTHROPIC_VERTEX_BASE_URL", "ANTHROPIC_VERTEX_PROJECT_ID", "CLOUD_ML_REGION", "VERTEX_REGION_*", "CLAUDE_CODE_SKIP_VERTEX_AUTH"},
	}),
	switchPrefix + "ANTHROPIC_GOOGLE_CLOUD": harness.Google.Join(inquirium.Variables{
		Account: []string{
			"ANTHROPIC_GOOGLE_CLOUD_BASE_URL", "ANTHROPIC_GOOGLE_CLOUD_PROJECT", "ANTHROPIC_GOOGLE_CLOUD_LOCATION",
			"ANTHROPIC_GOOGLE_CLOUD_WORKSPACE_ID", "CLAUDE_CODE_SKIP_ANTHROPIC_GOOGLE_CLOUD_AUTH",
		},
	}),
	switchPrefix + "FOUNDRY": {
		Account: []string{
			"ANTHROPIC_FOUNDRY_BASE_URL", "ANTHROPIC_FOUNDRY_RESOURCE", "CLAUDE_CODE_SKIP_FOUNDRY_AUTH",
			"AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CONFIG_DIR", "AZURE_AUTHORITY_HOST", "AZURE_TOKEN_CREDENTIALS",
			"AZURE_FEDERATED_TOKEN_FILE", "AZURE_CLIENT_CERTIFICATE_PATH",
		},
		Keys:    []string{"ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_AUTH_TOKEN", "AZURE_CLIENT_SECRET"},
		Secrets: []string{"AZURE_CLIENT_CERTIFICATE_PASSWORD"},
	},
	// A gateway is at ANTHROPIC_BASE_URL.
	switchPrefix + "GATEWAY":      {},
	switchPrefix + "GATEWAY_AUTH": {},
}

// features are named like a provider's switch, and choose none.
var features = []string{"CCR_V2", "COWORK_PLUGINS", "NATIVE_FILE_SEARCH", "POWERSHELL_TOOL"}

// choosesProvider reports whether a variable is a switch, known or not, that is on.
func choosesProvider(name, value string) bool {
	rest, isSwitch := strings.CutPrefix(name, switchPrefix)
	return isSwitch && !slices.Contains(features, rest) &&
		slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(strings.TrimSpace(value)))
}

func variables() inquirium.Variables {
	all := endpoint.Join(direct, inquirium.Variables{Account: []string{configVariable, storeVariable, switchPrefix + "*"}})
	for _, p := range providers {
		all = all.Join(p)
	}
	return all
}
