package inquirium

import (
	"context"

	"github.com/go-json-experiment/json/jsontext"
)

// A Tooling is a way to give a runtime moot's own tools.
type Tooling int

// The ways.
const (
	NoTools     Tooling = iota
	NativeTools         // Request.Tools
	MCPTools            // Request.MCP
)

// A Tool is something that the host does when a model asks. The model's
// request is inert: Call checks it as it would any other input.
type Tool struct {
	Name, Description string
	Schema            jsontext.Value // of the arguments
	// Call returns text for the model, with peer text fenced. An error is a
	// refusal that the model is shown, and does not end the call.
	Call func(ctx context.Context, arguments jsontext.Value) (string, error)
}

// MCPName is the name that a harness knows the bridge by.
const MCPName = "moot"

// An MCPServer is how a harness starts moot's bridge.
type MCPServer struct {
	Command string
	Args    []string // hold no secret
	Tools   []string // the names that it serves
}

// A Steering is a message for a call that is already running.
type Steering struct {
	Text string // as Steer renders it
	// Claim, if set, is called before the harness sees the text, so that a crash
	// cannot hand it over twice. If it reports false, the message is withdrawn.
	Claim func() bool
	// Taken is called once, with whether the harness took it into the turn.
	Taken func(ok bool)
}
