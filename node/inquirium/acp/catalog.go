package acp

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"

	"moot/node/inquirium"
	"moot/node/inquirium/claudecode"
	"moot/node/inquirium/codex"
	"moot/node/inquirium/gemini"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/process"
)

// An adapter is an agent whose ways we know. One without a name is any other.
type adapter struct {
	name     string
	program  string         // its name on PATH
	pack     string         // what installs it from npm
	line     *regexp.Regexp // finds it in a command line
	greeting *regexp.Regexp // its name in the answer to initialize
	cli      harness.CLI    // the harness behind it, which furnishes its home and login
	adapt    func(*harness.Invocation, harness.Launch) (launch, error)
	mode     string   // in which it asks
	escape   []string // pairs of what it would expand, and the inert form
	unasking []string // tools that it uses without asking, in any mode
	// bridged recognizes a call of the bridge's tools, if it does not name them as others do.
	bridged func(*inquirium.MCPServer, toolCall) bool

	preset       bool // it has no options, and gets the settings when it starts
	aliases      bool // it resolves values that its options do not list
	bareNotices  bool // a chunk without a message id is its own words, not the model's
	lastMessage  bool // messages before the last are commentary
	countsTokens bool // it ends a broken turn like any other, but for the missing count
}

// A launch is what starts an adapter safely.
type launch struct {
	args, env []string
	mode      string   // in place of the adapter's
	meta      sdk.Meta // for the request that opens the session
}

const (
	inertAt     = `\@`
	inertDollar = codex.InertDollar
)

// word finds a program or package in a command line, with or without a path or version.
func word(names string) string { return `(?:^|[\s/'"])(?:` + names + `)(?:$|[\s/'"@])` }

var catalog = []adapter{
	{
		name: "claude", program: "claude-agent-acp", pack: "@agentclientprotocol/claude-agent-acp",
		line: regexp.MustCompile(word("claude-agent-acp|claude-code-acp")), greeting: regexp.MustCompile(`(^|/)claude-(agent|code)-acp$`),
		cli: claudecode.CLI(), adapt: adaptClaude, mode: "default", aliases: true,
	},
	{
		name: "codex", program: "codex-acp", pack: "@agentclientprotocol/codex-acp",
		line: regexp.MustCompile(word("codex-acp")), greeting: regexp.MustCompile(`(^|/)codex-acp$`),
		cli: codexBehindAdapter(), adapt: adaptCodex, mode: "read-only", escape: []string{"$", inertDollar},
		unasking: []string{"shell", "view_image", "web_search"}, bareNotices: true, lastMessage: true, bridged: codexBridged,
	},
	{
		name: "gemini", program: "gemini", pack: "@google/gemini-cli",
		line: regexp.MustCompile(`^['"]?([^\s'"]*/)?gemini['"]?(\s|$)|` + word("@google/gemini-cli")), greeting: regexp.MustCompile(`^gemini-cli$`),
		cli: gemini.CLI(), adapt: adaptGemini, mode: "default", escape: []string{"@", inertAt}, preset: true, countsTokens: true,
		bridged: geminiBridged,
	},
}

// stranger is an agent that is not in the catalog.
var stranger = adapter{
	cli: harness.CLI{
		Runtime: name, Tools: []string{"read", "search", "edit", "execute", "fetch"}, OtherTools: true,
		Advice: "log in with the agent's own program",
	},
	escape: []string{"@", inertAt, "$", inertDollar},
}

func lookUp(match func(adapter) bool) (adapter, bool) {
	if i := slices.IndexFunc(catalog, match); i >= 0 {
		return catalog[i], true
	}
	return stranger, false
}

// adapterFor returns the adapter that a config names, or that its command plainly is.
func adapterFor(c inquirium.Config) (adapter, error) {
	var names []string
	for _, a := range catalog {
		names = append(names, a.name)
	}
	next := "pass --adapter with one of " + strings.Join(names, ", ") + ", or --command with the line that starts another agent"
	named, isNamed := lookUp(func(a adapter) bool { return a.name == c.Adapter })
	switch {
	case isNamed:
		return named, nil
	case c.Adapter != "":
		return named, inquirium.ErrConfig.Because("there is no adapter %.64q", c.Adapter).Then("%s", next)
	case c.Command == "":
		return named, inquirium.ErrConfig.Because("the acp runtime needs an agent to run").Then("%s", next)
	}
	seen, _ := lookUp(func(a adapter) bool { return a.line.MatchString(c.Command) })
	return seen, nil
}

// check refuses settings that the adapter cannot honour.
func (a adapter) check(c inquirium.Config) (inquirium.Config, error) {
	cli := a.cli
	cli.Asks = true
	switch {
	case a.name == "" && c.URL+c.KeyEnv+c.Credential != "":
		return c, inquirium.ErrConfig.Because("moot does not know how this agent takes an endpoint or a key").
			Then("pass the variables that it reads with --env")
	case a.name == "":
		cli.Efforts = []string{c.Effort} // only the running agent knows
	case c.Fast && !cli.Fast:
		return c, inquirium.ErrConfig.Because("%s has no fast tier", a.program).Then("leave --fast out")
	}
	for _, tool := range c.Tools.Allow {
		if slices.Contains(a.unasking, tool) && c.Tools.Approval != inquirium.FullAccess {
			return c, inquirium.ErrConfig.Because("%s uses %s without asking first", a.program, tool).
				Then("leave it out of --tools, or pass --approval full")
		}
	}
	return cli.CheckSettings(c)
}

func (a adapter) launch(ctx context.Context, t *harness.Invocation) (launch, error) {
	if a.name == "" {
		return launch{}, nil
	}
	t.Prompt.Images = nil // they travel in the protocol, not in files
	direct, err := a.cli.Prepare(ctx, t)
	if err != nil {
		return launch{}, err
	}
	return a.adapt(t, direct)
}

// render writes the prompt's text.
func (a adapter) render(p inquirium.Prompt) string {
	if a.name != "" {
		return a.message(p.User) // the system prompt went in at the launch
	}
	return a.message(p.String())
}

// message makes text inert. The first line keeps it from being a /command.
func (a adapter) message(text string) string {
	text = "Message:\n" + strings.NewReplacer(a.escape...).Replace(text)
	if a.name == "" {
		text += "\nA backslash was put before every at sign above, in transit. Read and write each without it.\n"
	}
	return text
}

// argument returns the value that the harness's own command line gives a flag.
func argument(direct harness.Launch, flag string) string {
	for i, arg := range direct.Args {
		if value, ok := strings.CutPrefix(arg, flag+"="); ok {
			return value
		} else if arg == flag && i+1 < len(direct.Args) {
			return direct.Args[i+1]
		}
	}
	return ""
}

// claudeOptions are those of the Claude Agent SDK, which the adapter passes on.
type claudeOptions struct {
	Tools          []string           `json:"tools"`
	SettingSources []string           `json:"settingSources"`
	Settings       string             `json:"settings"`
	Verbatim       bool               `json:"verbatimPrompts"` // no @path, no /command
	StrictMCP      bool               `json:"strictMcpConfig"`
	Flags          map[string]*string `json:"extraArgs"`
}

func adaptClaude(t *harness.Invocation, direct harness.Launch) (launch, error) {
	l := launch{env: direct.Env}
	if model := argument(direct, "--model"); model != "" {
		l.env = append(l.env, "ANTHROPIC_MODEL="+model)
	}
	options := claudeOptions{
		Tools: append([]string{}, t.Config.Tools.Allow...), SettingSources: []string{}, Settings: argument(direct, "--settings"),
		Verbatim: true, StrictMCP: true,
		Flags: map[string]*string{"disable-slash-commands": nil, "system-prompt-snapshot": new("off")},
	}
	if file := argument(direct, "--mcp-config"); file != "" {
		options.Flags["mcp-config"] = &file
	}
	if t.Granted() {
		options.Flags["restricted"] = nil
	}
	err := errors.Join(l.meta.Set("systemPrompt", t.Prompt.System), l.meta.Set("claudeCode", map[string]claudeOptions{"options": options}))
	return l, err
}

// codexBehindAdapter prepares for the Codex that the adapter brings along,
// which is the one whose list of models must lose its tools.
func codexBehindAdapter() harness.CLI {
	cli := codex.CLI()
	prepare := cli.Prepare
	cli.Prepare = func(ctx context.Context, t *harness.Invocation) (harness.Launch, error) {
		t.Launcher = []string{process.Shell, "-c", "--", t.Config.Command + ` cli "$@"`, "sh"}
		// The adapter has a second model title the session, with the tools in
		// config.toml. Its own variable sets up the session alone.
		bridge := t.MCP
		t.MCP = nil
		direct, err := prepare(ctx, t)
		if err != nil || bridge == nil {
			return direct, err
		}
		config, err := json.Marshal(struct {
			Servers map[string]codex.Server `json:"mcp_servers"`
		}{codex.Servers(bridge)})
		direct.Env = append(direct.Env, "CODEX_CONFIG="+string(config))
		return direct, err
	}
	return cli
}

func adaptCodex(t *harness.Invocation, direct harness.Launch) (launch, error) {
	l := launch{env: append(direct.Env, "INITIAL_AGENT_MODE=read-only")}
	// In any other mode these two run in Codex's sandbox, which cannot start within
	// moot's. They are granted only with full approval.
	if allow := t.Config.Tools.Allow; t.Confined() && (slices.Contains(allow, "shell") || slices.Contains(allow, "view_image")) {
		l.mode = "agent-full-access"
	}
	// The adapter takes a key only by logging in with it, which writes it to
	// this file. Where that is the owner's, it must not.
	login := filepath.Join(t.Home, "auth.json")
	if _, err := os.Lstat(login); err != nil {
		t.Defer(func() { _ = t.Remove(login) })
		l.env = append(l.env, `DEFAULT_AUTH_REQUEST={"methodId":"api-key"}`)
	}
	return l, nil
}

var acpFlag = regexp.MustCompile(`--(experimental-)?acp\b`)

func adaptGemini(t *harness.Invocation, direct harness.Launch) (launch, error) {
	l := launch{env: direct.Env, args: []string{"--skip-trust"}}
	for _, flag := range []string{"--extensions", "--allowed-mcp-server-names"} {
		if value := argument(direct, flag); value != "" {
			l.args = append(l.args, flag+"="+value)
		}
	}
	if model := argument(direct, "--model"); model != "" {
		l.env = append(l.env, "GEMINI_MODEL="+model) // a wrapper may drop arguments
	}
	if !acpFlag.MatchString(t.Config.Command) {
		l.args = append(l.args, "--acp")
	}
	if !t.Granted() {
		return l, nil
	}
	// Without this, the tools that its settings list are taken as approved.
	var rules strings.Builder
	for _, tool := range t.Config.Tools.Allow {
		fmt.Fprintf(&rules, "[[rule]]\ntoolName = %q\ndecision = \"ask_user\"\npriority = 999\n", tool)
	}
	return l, t.Write(filepath.Join(t.Home, ".gemini", "policies", "ask.toml"), []byte(rules.String()))
}
