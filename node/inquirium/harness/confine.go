package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/node/inquirium/process"
)

// managed is where an administrator keeps settings that a harness must obey.
var managed = []string{"/etc/claude-code", "/etc/codex", "/etc/gemini-cli", "/Library/Application Support/ClaudeCode", "/Library/Application Support/GeminiCli"}

// Confined reports whether the harness runs in the sandbox.
func (t *Invocation) Confined() bool {
	return t.Config.Tools.Folder != "" && !t.Config.Tools.Unconfined
}

// Share lets a confined harness read and refresh a file of its owner's login.
func (t *Invocation) Share(path string) { t.shared = append(t.shared, path) }

// Spec says how to run a command line for this turn.
func (t *Invocation) Spec(argv, env []string) process.Spec {
	spec := process.Spec{
		Argv: argv, Dir: t.Dir, Pass: slices.Concat(process.Network(), t.Config.Env), Set: append([]string{"TMPDIR=" + t.Temp}, env...),
	}
	if !t.Confined() {
		return spec
	}
	// A login's variables name its certificates and key files.
	var named []string
	for _, name := range spec.Pass {
		named = append(named, os.Getenv(name))
	}
	for _, entry := range env {
		_, value, _ := strings.Cut(entry, "=")
		named = append(named, value)
	}
	if t.bridge != nil {
		named = slices.Concat(named, []string{t.bridge.Command}, t.bridge.Args)
	}
	named = slices.DeleteFunc(named, func(path string) bool {
		info, err := os.Stat(path)
		return err != nil || !info.Mode().IsRegular()
	})
	// The rest of the workspace has what the node relies on, such as the tokens counted so far.
	spec.Confine = &sandbox.Policy{
		Home: t.node, Network: true, Programs: t.Programs, Cache: filepath.Join(t.Workspace, "cache"),
		Write: append([]string{t.Dir, t.Home, t.Temp}, t.shared...), Read: slices.Concat(t.Config.Tools.Read, t.Copy.Read, managed, named),
	}
	return spec
}

// distrustHome keeps a turn without tools, which runs outside the sandbox, from
// loading settings that a confined one has left in the private home.
func (t *Invocation) distrustHome() error {
	const mark = "confined"
	if t.Confined() {
		return t.root.WriteFile(mark, nil, 0o600)
	}
	if _, unmarked := t.root.Stat(mark); unmarked != nil || t.Granted() {
		return nil
	}
	if err := home.RemoveAll(t.Home); err != nil {
		return err
	}
	return t.root.Remove(mark)
}

// Write makes a file in the workspace that lasts for this turn. Like Remove, it
// follows no link out of there, which a harness with tools could have left.
func (t *Invocation) Write(path string, content []byte) error {
	t.Defer(func() { _ = t.Remove(path) })
	if err := t.root.MkdirAll(t.local(filepath.Dir(path)), 0o700); err != nil {
		return err
	}
	if err := t.Remove(path); err != nil {
		return err
	}
	return t.root.WriteFile(t.local(path), content, 0o600)
}

// Remove takes a file or folder out of the workspace, if it is there.
func (t *Invocation) Remove(path string) error { return t.root.RemoveAll(t.local(path)) }

func (t *Invocation) local(path string) string {
	name, _ := filepath.Rel(t.Workspace, path) // the root refuses an empty name
	return name
}
