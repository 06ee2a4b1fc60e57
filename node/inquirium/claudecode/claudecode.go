// Package claudecode is the runtime for Claude Code, over its stream-json
// protocol: one user message goes in, events and permission requests come out.
//
// It does not pass --bare, which ignores a subscription, or --safe-mode, which
// drops the MCP servers that a host injects. Claude Code gets a configuration
// directory of its own, and only its credential store is the owner's.
package claudecode

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/harness"
)

const name = "claude-code"

// Driver describes the runtime.
func Driver() inquirium.Driver { return CLI().Driver() }

// CLI describes the harness, which its ACP adapter runs too.
func CLI() harness.CLI {
	return harness.CLI{
		Runtime: name, Program: "claude", Package: "@anthropic-ai/claude-code", Advice: "log in with `claude auth login`",
		Efforts: []string{"low", "medium", "high", "xhigh", "max"}, Fast: true, Images: true,
		Tools: []string{"Read", "Glob", "Grep", "Edit", "Write", "Bash", "WebFetch", "WebSearch"}, OtherTools: true, Asks: true,
		Base: harness.Unversioned, Prepare: prepare,
		Variables: variables(),
		Login: func(c inquirium.Config) (inquirium.Login, error) {
			l, err := loginFor(c)
			return l.Login, err
		},
	}
}

var switches = []string{
	"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_TELEMETRY=1", "DISABLE_AUTOUPDATER=1",
	"CLAUDE_CODE_DISABLE_ATTACHMENTS=1", // @path, for versions that ignore client_composed
	"CLAUDE_CODE_DISABLE_CLAUDE_MDS=1", "CLAUDE_CODE_DISABLE_AUTO_MEMORY=1", "ENABLE_CLAUDEAI_MCP_SERVERS=false",
	"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS=1",
	"CLAUDE_CODE_MAX_RETRIES=2", // the default is 10, even for a wrong key; a token refresh needs one
}

type settings struct {
	access
	DisableAllHooks bool `json:"disableAllHooks"`
	FastMode        bool `json:"fastMode"`
	Permissions     struct {
		Ask   []string `json:"ask"`
		Allow []string `json:"allow,omitzero"`
	} `json:"permissions"`
}

type userMessage struct {
	Type string `json:"type"`
	// ClientComposed keeps @path and /command in the text from being expanded.
	ClientComposed bool              `json:"client_composed"`
	Message        anthropic.Message `json:"message"`
}

func prepare(_ context.Context, t *harness.Invocation) (harness.Launch, error) {
	account, err := loginFor(t.Config)
	if err != nil {
		return harness.Launch{}, err
	}
	if t.Key != "" {
		account.Env = append(account.Env, "ANTHROPIC_API_KEY="+t.Key)
	}
	if t.Confined() && account.store != "" {
		account.shareStore(t)
	}
	own := settings{access: account.access, DisableAllHooks: true, FastMode: t.Config.Fast}
	// Without this, reads and commands that Claude Code thinks harmless go unasked.
	own.Permissions.Ask = t.Config.Tools.Allow
	own.Permissions.Allow = t.BridgeTools("mcp__" + inquirium.MCPName + "__")
	encoded, err := harness.Line(own)
	settingsFile, systemFile := filepath.Join(t.Temp, "settings.json"), filepath.Join(t.Temp, "system.md")
	// The profile that Claude Code caches has the owner's email address, which it would tell the model.
	err = errors.Join(err, t.Remove(filepath.Join(t.Home, ".claude.json")),
		t.Write(settingsFile, encoded), t.Write(systemFile, []byte(t.Prompt.System)))
	if err != nil {
		return harness.Launch{}, err
	}

	launch := harness.Launch{
		Args: []string{
			"-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose", "--include-partial-messages",
			"--tools", strings.Join(t.Config.Tools.Allow, ","), "--strict-mcp-config", "--disable-slash-commands",
			"--setting-sources", "", "--settings", settingsFile, "--system-prompt-file", systemFile,
			"--system-prompt-snapshot", "off", // each turn has its own task
		},
		Env:      slices.Concat(account.Env, switches, []string{configVariable + "=" + t.Home}),
		Converse: t.Granted(),
		Read:     (&reader{turn: t}).read,
	}
	if t.Granted() {
		// --restricted confines the file tools to the folder.
		launch.Args = append(launch.Args, "--restricted", "--permission-mode", "manual", "--permission-prompt-tool", "stdio")
	} else {
		launch.Args = append(launch.Args, "--permission-mode", "dontAsk")
		launch.Env = append(launch.Env, "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO=1") // paths and the system's version
	}
	if t.Resume != "" {
		launch.Args = append(launch.Args, "--resume", t.Resume)
	}
	if model := cmp.Or(t.Config.Model, account.model); model != "" {
		launch.Args = append(launch.Args, "--model="+model)
	}
	if t.Config.Effort != "" {
		launch.Args = append(launch.Args, "--effort", t.Config.Effort)
	}
	if t.MaxTokens > 0 {
		launch.Env = append(launch.Env, "CLAUDE_CODE_MAX_OUTPUT_TOKENS="+strconv.FormatInt(t.MaxTokens, 10))
	}
	launch.Input, err = harness.Line(userMessage{Type: "user", ClientComposed: true, Message: anthropic.UserMessage(t.Prompt)})
	err = errors.Join(err, addBridge(t, &launch))
	return launch, err
}
