package agent

import "moot/node/inquirium/lingtai"

// readingTools are the harnesses' tools that are known to change nothing and run nothing.
var readingTools = []string{
	"Read", "Glob", "Grep", "WebFetch", "WebSearch", // Claude Code
	"view_image", "web_search", // Codex
	"read_file", "list_directory", "glob", "grep_search", "web_fetch", "google_web_search", // Gemini CLI
	"read", "search", "fetch", // ACP's kinds
}

// Writes reports whether the agent has tools of its own that may edit or run
// things. A round shows it others' words, so it takes part only when it is named.
func (p Profile) Writes() bool {
	_, others := beyond(p.Runtime.Tools.Allow, readingTools)
	return others || p.Independent()
}

// Independent reports whether the agent lives outside moot, with tools that
// moot cannot limit and one memory for all who write to it. It never serves
// as another's model.
func (p Profile) Independent() bool { return p.Runtime.Runtime == lingtai.Name }

// IndependentRisk is what an owner is told before others can reach such an agent.
const IndependentRisk = "it has its own tools, which moot cannot limit, and one memory for everyone who writes to it"

// lends refuses an agent whose runtime must not work for another agent or for the host.
func (p Profile) lends() error {
	if p.Independent() {
		return ErrNoModel.Because("agent %s runs on %s, which lends no model: %s", p.Name, p.Runtime.Runtime, IndependentRisk).
			Then("name another agent")
	}
	return nil
}

// succeeds refuses an independent agent the place of another, whose offer,
// rooms and chair it would inherit.
func (p Profile) succeeds(old Profile) error {
	if p.Independent() && !same(p.Runtime, old.Runtime) {
		return ErrExists.Because("agent %s exists, and a %s agent must not inherit its offer and its rooms", p.Name, p.Runtime.Runtime).
			Then("choose another name, or run `moot agent remove %s` first", p.Name)
	}
	return nil
}
