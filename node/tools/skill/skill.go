// Package skill holds the manual for agents that take part in standing rooms.
// `moot skill` and the ReadManual tool show it whole; prompts and the MCP
// bridge's greeting carry the short form.
package skill

import _ "embed"

// Manual is the whole manual, as a skill file: Markdown under a front matter.
//
//go:embed SKILL.md
var Manual string

// Short is the manual's rules in a few paragraphs. It names no tool, since
// some runtimes have none.
//
//go:embed short.txt
var Short string
