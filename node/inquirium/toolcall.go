package inquirium

import (
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/shape"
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

// SchemaOf returns the schema of a tool's arguments. In must be flat, since
// models' schemas cannot refer to others.
func SchemaOf[In any]() jsontext.Value {
	raw, err := json.Marshal(shape.NewRegistry().Schema(reflect.TypeFor[In](), false, "arguments"), json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	if !strings.Contains(string(raw), `"properties"`) { // some providers refuse an object without
		raw = append([]byte(`{"properties":{},`), raw[1:]...)
	}
	return raw
}

// Arguments checks and decodes a model's arguments to a tool.
func Arguments[In any](raw jsontext.Value) (In, error) {
	if len(raw) == 0 || raw.Kind() == 'n' {
		raw = jsontext.Value("{}")
	}
	return shape.Decode[In](raw)
}

// WithoutTools returns the request for a model that takes none.
func (r Request) WithoutTools() Request {
	if r.Untooled != nil {
		r.Material = slices.Concat(r.Untooled(), r.Material)
	}
	if r.UntooledSchema != nil {
		r.Schema = r.UntooledSchema
	}
	r.Tools, r.Untooled = nil, nil
	return r
}

// DropTools is WithoutTools for a call that has its prompt.
func (c *Call) DropTools() {
	untooled := c.Untooled != nil
	if c.Request = c.WithoutTools(); untooled {
		c.Prompt = compose(c.Request, len(c.Prompt.Images))
	}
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
