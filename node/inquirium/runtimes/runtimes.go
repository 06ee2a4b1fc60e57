// Package runtimes lists the runtimes that a node is built with.
package runtimes

import (
	"moot/node/inquirium"
	"moot/node/inquirium/acp"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/claudecode"
	"moot/node/inquirium/codex"
	"moot/node/inquirium/command"
	"moot/node/inquirium/external"
	"moot/node/inquirium/gemini"
	"moot/node/inquirium/lent"
	"moot/node/inquirium/lingtai"
	"moot/node/inquirium/notes"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/typesafe"
)

// All returns every runtime.
func All() inquirium.Drivers {
	return inquirium.Drivers{
		notes.Driver(), claudecode.Driver(), codex.Driver(), gemini.Driver(),
		openai.Driver(), ollama.Driver(), anthropic.Driver(), acp.Driver(), command.Driver(), external.Driver(),
		lent.Driver(), lingtai.Driver(), typesafe.Driver(),
	}
}
