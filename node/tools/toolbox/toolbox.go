// Package toolbox is what an agent can do in its standing rooms. A model
// runtime calls the tools natively, and a harness through the MCP bridge:
//
//	delivery → Tools → model
//	delivery → Lend  → harness → moot mcp → local API → Call
//	round    → Carry → harness → moot mcp → local API → Call
//	owner    → Issue →           moot mcp → local API → Call
//
// A session that its owner runs as no agent has three tools of its own, which start rounds.
// Who speaks, and where, is fixed by a Scope and never by an argument. Each tool
// is a file that declares its input and registers itself.
package toolbox

import (
	"context"
	"log/slog"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit"
	"moot/node/round"
	"moot/node/team"
	"moot/node/tools/profile"
	"moot/node/tools/toolsearch"
)

// ErrNoTool refuses a tool that does not exist, or is not offered in a scope.
var ErrNoTool = refusal.New(refusal.Agent, refusal.NotFound, "no-such-tool",
	"there is no such tool", "use one of the tools that are listed")

// Rooms is what the tools use of mailbox.Rooms.
type Rooms interface {
	Room(*store.Tx, attestation.RoomID) (mailbox.Room, error)
	Rooms(*store.Tx) ([]mailbox.Room, error)
	Log(*store.Tx, attestation.RoomID, store.Window) (mailbox.Page, error)
}

// Sender is what the tools use of mailbox.Sender.
type Sender interface {
	Post(*store.Tx, attestation.RoomID, mailbox.Letter, *mailbox.Item) (mailbox.Sent, error)
}

// Mailboxes is what the tools use of mailbox.Mailboxes.
type Mailboxes interface {
	Items(*store.Tx, string, mailbox.ItemQuery) ([]mailbox.Item, error)
	Mark(*store.Tx, mailbox.ItemID, mailbox.State, refusal.Code, string) error
}

// Options are the node's parts that the tools work on.
type Options struct {
	DB        *store.DB
	Home      home.Home
	Self      attestation.NodeID
	Agents    *agent.Service
	Rooms     Rooms
	Sender    Sender
	Mailboxes Mailboxes
	Teams     *team.Service // nil on a node without teams
	Rounds    *round.Requester
	Profiles  *profile.Service
	Servers   *toolsearch.Service // nil on a node without MCP servers
	Gate      *permit.Gate
	// Viewing reports whether an agent has been granted one of this node's terminals.
	Viewing func(attestation.ParticipantID) bool

	Program string // the moot binary, which harnesses start as the bridge
	API     string // the local API's URL
	Dir     string // private, and emptied at start; holds the turns' token files
	Log     *slog.Logger
}

// A Box holds the tools, and the tokens that reach them.
type Box struct {
	o Options

	mu sync.Mutex
	// grants are kept by their token's digest, so that the time of a look-up tells
	// nothing about a token. They are never stored.
	grants map[attestation.Digest]*grant

	latest sync.Map // by a session's directory, the ticket of its last round
}

// New returns the toolbox.
func New(o Options) *Box { return &Box{o: o, grants: map[attestation.Digest]*grant{}} }

// A Spec describes a tool to a model.
type Spec struct {
	Name        string       `json:"name"`
	Description string       `json:"description"`
	Schema      shape.Object `json:"schema" doc:"The JSON Schema of its arguments."`
}

type tool struct {
	Spec
	// offered says why a caller may not use the tool.
	offered func(caller) error
	run     func(context.Context, caller, jsontext.Value) (string, error)
}

// anyone offers a tool to every caller.
func anyone(caller) error { return nil }

var tools []tool

// register adds a tool. Call it from a file's init.
func register[In any](name, description string, offered func(caller) error, run func(caller, context.Context, In) (string, error)) {
	tools = append(tools, newTool(name, description, offered, run))
}

func newTool[In any](name, description string, offered func(caller) error, run func(caller, context.Context, In) (string, error)) tool {
	return tool{Spec{name, description, shape.Object(inquirium.SchemaOf[In]())}, offered,
		func(ctx context.Context, c caller, arguments jsontext.Value) (string, error) {
			in, err := inquirium.Arguments[In](arguments)
			if err != nil {
				return "", err
			}
			return run(c, ctx, in)
		}}
}

// Catalog describes every tool of an agent, whichever may use it, or else those of a session.
func Catalog(ofAgents bool) (specs []Spec) {
	for _, t := range toolsOf(ofAgents) {
		specs = append(specs, t.Spec)
	}
	return specs
}

func toolsOf(agents bool) []tool {
	if agents {
		return tools
	}
	return sessionTools
}

// Specs describes the tools that are offered in a scope.
func (b *Box) Specs(scope Scope) (specs []Spec, _ error) {
	for _, t := range scope.carried() {
		specs = append(specs, Spec{t.Name, t.Description, shape.Object(t.Schema)})
	}
	if scope.given != nil {
		return specs, nil
	}
	c, err := b.caller(scope)
	if err != nil {
		return nil, err
	}
	for _, t := range toolsOf(scope.Agent != "") {
		if t.offered(c) != nil {
			continue
		}
		if t.Name == startThread {
			roles, err := c.roleList()
			if err != nil {
				return nil, err
			}
			t.Description += roles
		}
		specs = append(specs, t.Spec)
	}
	return specs, nil
}

// Call runs a tool. The agent's standing is read anew each time, so one that is
// disabled or removed from a room loses it at once.
func (b *Box) Call(ctx context.Context, scope Scope, name string, arguments jsontext.Value) (string, error) {
	for _, t := range scope.carried() {
		if t.Name == name {
			return t.Call(ctx, arguments)
		}
	}
	tools := toolsOf(scope.Agent != "")
	at := slices.IndexFunc(tools, func(t tool) bool { return t.Name == name })
	if at < 0 || scope.given != nil {
		return "", ErrNoTool.Because("there is no tool %.64q", name)
	}
	c, err := b.caller(scope)
	if err != nil {
		return "", err
	}
	if err := c.DB.View(func(tx *store.Tx) error { return c.Agents.Enabled(tx, scope.Agent) }); err != nil && scope.Agent != "" {
		return "", err
	}
	if err := tools[at].offered(c); err != nil {
		return "", err
	}
	return tools[at].run(ctx, c, arguments)
}

// Tools returns a scope's tools for a runtime that calls them natively. An
// agent that is gone has none.
func (b *Box) Tools(scope Scope) []inquirium.Tool {
	specs, err := b.Specs(scope)
	if err != nil {
		b.o.Log.Warn("no tools for a turn", "agent", scope.Agent, "err", err)
	}
	var native []inquirium.Tool
	for _, spec := range specs {
		native = append(native, inquirium.Tool{
			Name: spec.Name, Description: spec.Description, Schema: jsontext.Value(spec.Schema),
			Call: func(ctx context.Context, arguments jsontext.Value) (string, error) {
				result, err := b.Call(ctx, scope, spec.Name, arguments)
				if err != nil {
					return "", Explain(err)
				}
				return result, nil
			},
		})
	}
	return native
}
