// Package skill holds the manual for agents that take part in standing rooms.
// `moot skill` and the ReadManual tool show it whole; prompts and the MCP
// bridge's greeting carry its short form, inquirium.RoomRules.
package skill

import _ "embed"

// Manual is the whole manual, as a skill file: Markdown under a front matter.
//
//go:embed SKILL.md
var Manual string
