package mcp

import (
	"bytes"
	"context"
	"errors"
	"os/exec"
	"regexp"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/pelletier/go-toml/v2"

	"moot/internal/refusal"
	"moot/internal/text"
)

// Refusals to install the bridge.
var (
	ErrNoHarness = refusal.New(refusal.CLI, refusal.NotFound, "harness-not-found",
		"the harness is not on PATH", "run this without --install, and add what it prints to the harness's settings")
	ErrInstalled = refusal.New(refusal.CLI, refusal.Conflict, "mcp-name-taken",
		"the harness already has an MCP server of that name", "choose another --name")
	ErrInstall = refusal.New(refusal.CLI, refusal.Unavailable, "mcp-not-installed",
		"the harness did not add the server", "run this without --install, and add what it prints to the harness's settings")
)

// A Launch is how a harness starts the bridge. It holds no secret.
type Launch struct {
	Command string   `json:"command" toml:"command"`
	Args    []string `json:"args" toml:"args"`
}

// A Harness is a program whose sessions can take part through the bridge.
type Harness struct {
	File    string // where its owner would put Config
	program string
	render  func(servers map[string]Launch) ([]byte, error)
	// listsOnly is set if it has no `mcp get`, and stores a server in the project's shared file unless told otherwise.
	listsOnly bool
}

func asJSON(servers map[string]Launch) ([]byte, error) {
	return json.Marshal(struct {
		Servers map[string]Launch `json:"mcpServers"`
	}{servers}, jsontext.WithIndent("  "))
}

// Harnesses are named as their runtimes are.
var Harnesses = map[string]Harness{
	"claude-code": {"a project's .mcp.json", "claude", asJSON, false},
	"gemini":      {"~/.gemini/settings.json", "gemini", asJSON, true},
	"codex": {"~/.codex/config.toml", "codex", func(servers map[string]Launch) ([]byte, error) {
		raw, err := toml.Marshal(struct {
			Servers map[string]Launch `toml:"mcp_servers"`
		}{servers})
		// The owner's file may open the parent table too, which TOML allows once.
		return bytes.TrimPrefix(raw, []byte("[mcp_servers]\n")), err
	}, false},
}

// Config returns the settings that add the bridge under a name.
func (h Harness) Config(name string, launch Launch) (string, error) {
	raw, err := h.render(map[string]Launch{name: launch})
	return string(raw), err
}

const installWait = time.Minute

// Install has the harness add the bridge to its own settings, which moot never
// opens. It returns what the harness said.
func (h Harness) Install(ctx context.Context, name string, launch Launch) (string, error) {
	program, err := exec.LookPath(h.program)
	if err != nil {
		return "", ErrNoHarness.Because("`%s` is not on PATH", h.program)
	}
	ctx, cancel := context.WithTimeout(ctx, installWait)
	defer cancel()
	run := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, program, append([]string{"mcp"}, args...)...)
		cmd.WaitDelay = time.Second
		said, err := cmd.CombinedOutput()
		return string(said), err
	}
	// Codex's add replaces a server of the same name without a word, and so does Gemini's.
	look, add := []string{"get", name}, []string{"add", name, "--", launch.Command}
	if h.listsOnly {
		look, add = []string{"list"}, []string{"add", "--scope", "user", name, launch.Command, "--"}
	}
	said, err := run(look...)
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || !exit.Exited() || h.listsOnly) {
		return "", ErrInstall.Because("`%s mcp %s` did not finish: %v", h.program, look[0], err)
	}
	if err == nil && (!h.listsOnly || regexp.MustCompile(`(?m)^\S+ `+regexp.QuoteMeta(name)+`[: ]`).MatchString(said)) {
		return "", ErrInstalled.Because("%s already has an MCP server named %s, which is left as it is", h.program, name).
			Then("choose another --name, or first run `%s mcp remove %s`", h.program, name)
	}
	said, err = run(append(add, launch.Args...)...)
	if said = text.Line(said, 600); err != nil {
		return "", ErrInstall.Because("`%s mcp add` failed (%v): %s", h.program, err, said)
	}
	return said, nil
}
