// Package inquirium makes one inference call, whatever the provider. It holds
// no authority and keeps no state. A call may take several requests, within
// fixed bounds, when the model uses the host's tools (see package provider).
//
//	Request ─ Compose ─▶ Prompt ─ Run ─▶ Runtime.Generate ─▶ finish ─▶ Reply
//	                               └── retry, by class ◀── *Failure
//
// A runtime only translates. Prompt policy, retries and the checks on what may
// leave the host are here, so that every runtime gets them. Each runtime is a
// sub-package that exports a Driver; package runtimes lists them.
package inquirium

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/text"
)

// A Purpose is the task that a call performs.
type Purpose string

// The purposes.
const (
	Answer   Purpose = "answer"   // answer the question independently
	Choose   Purpose = "choose"   // pick one of the question's lettered choices
	Review   Purpose = "inspect"  // list the faults of a change
	Repair   Purpose = "repair"   // change the repository so that it does what is asked
	Refute   Purpose = "refute"   // try to disprove another reviewer's findings
	Critique Purpose = "critique" // read the panel's turns, and revise
	Argue    Purpose = "argue"    // settle the one point that the guidance names
	Compare  Purpose = "compare"  // as chair, list where the turns agree and differ, then draft
	Draft    Purpose = "draft"    // as chair, make one answer of the turns
	Mail     Purpose = "mail"     // answer a message in a standing room
)

// Broadly returns which of Answer, Critique and Draft a round's task is a sort of.
func (p Purpose) Broadly() Purpose { return cmp.Or(operations[p].sortOf, p) }

// ForChair reports whether a round's chair has this task.
func (p Purpose) ForChair() bool { return p.Broadly() == Draft }

// ForPanelists reports whether a round may ask this task of a panelist.
func (p Purpose) ForPanelists() bool { return p.Broadly() == Answer || p.Broadly() == Critique }

// A Kind says what a piece of material is.
type Kind string

// The kinds of material.
const (
	Attachment    Kind = "attachment"
	Turn          Kind = "turn"
	EarlierAnswer Kind = "earlier-answer"
	Remark        Kind = "remark"     // the requester's words during the round
	Change        Kind = "change"     // a diff under review
	File          Kind = "file"       // of the repository
	Background    Kind = "background" // to a change: its commit messages, or the repository's guide
	Finding       Kind = "finding"    // another reviewer's
	Misshapen     Kind = "misshapen"  // the called agent's last reply, which was not in the form asked for
	Message       Kind = "message"    // an earlier one in a standing room
	Bcc           Kind = "bcc"        // a message that only the called agent got
	Screen        Kind = "screen"     // what a shared terminal shows now
	NoScreen      Kind = "no-screen"  // why a shared terminal cannot be seen
)

// Material is something to read besides the question. It is never trusted and
// never stored.
type Material struct {
	Kind    Kind
	Label   string // a file name, or "Panelist 2, answer"
	Own     bool   // the called agent said it itself; of a turn, a model is not told
	Impact  Impact // of a Screen's or NoScreen's terminal
	Content []byte
}

// Text returns the content as text, or false if it is binary.
func (m Material) Text() (string, bool) { return ReadText(m.Content) }

// ReadText returns a saved file as a model gets it, or false if it is binary.
func ReadText(saved []byte) (string, bool) {
	reading, ok := text.Read(saved)
	return reading.Text, ok
}

// A Request is what a caller wants done.
type Request struct {
	Purpose      Purpose
	Instructions string // the owner's, so trusted
	Guidance     string // the requester's role and overlay, as the host rendered them
	Question     string
	Scene        Scene      // for Mail
	Material     []Material // in the order to be read
	// Blind, if set, is called when the model will not be shown every image among
	// the material, and says whether to go on.
	Blind func() bool
	// Tools are moot's own tools for this call. A model runtime offers them
	// natively, and a harness gets the same through MCP.
	Tools []Tool
	MCP   *MCPServer
	// Codes is set if the tools edit files, which takes more steps than mail does.
	Codes bool
	// Untooled, if set, returns what a model that takes no tools reads in their place.
	Untooled func() []Material
	// Schema is the JSON Schema of the reply, for a server that can hold a model to one.
	Schema jsontext.Value
	// UntooledSchema takes its place for a model without tools.
	UntooledSchema jsontext.Value
	// Steer carries messages that arrive during the call. Only a runtime whose
	// harness has negotiated steering receives from it.
	Steer    <-chan Steering
	MaxChars int // the longest reply; zero means DefaultMaxChars
}

// DefaultMaxChars is the length limit of a turn.
const DefaultMaxChars = 16384

// Limit returns the most characters that a reply may have.
func (r Request) Limit() int {
	if r.MaxChars <= 0 {
		return DefaultMaxChars
	}
	return r.MaxChars
}

// A Call is a request as a runtime gets it.
type Call struct {
	Request
	Prompt    Prompt // empty for an extractive runtime
	Session   string // moot's name for the conversation: one per agent and room
	MaxTokens int64  // the most that the model may generate; zero leaves a harness its own cap
	MaxInput  int64  // the tokens that a model server's steps may read, all together; zero is no limit

	// Resume is the harness's own id for the conversation, as an earlier call
	// reported it; empty starts one. A runtime that cannot resume it fails with
	// SessionLost, and never starts afresh by itself.
	Resume string
	// Workspace is a private directory that stays the same for all calls of the
	// conversation, for a runtime whose Driver has Sessions.
	Workspace string
	// Copy, if it has a Dir, is where a harness with tools works.
	Copy Copy
	// Admit refuses a login that is not the agent's. Nil admits any.
	Admit func(Login) error
	// Observer is never nil in a runtime.
	Observer Observer
}

// An Observer is the host's side of a call in flight.
type Observer interface {
	// Session reports the harness's id for the conversation, as soon as it is known.
	Session(id string)
	// Text reports more of the reply. Only the agent's owner sees it unfinished.
	Text(delta string)
	// Output reports all that the model has written in its present attempt, markup
	// and all. Only a runtime that, without tools, writes nothing else than that
	// markup and the reply may call it, since the reply in it may go to a peer.
	Output(soFar string)
	// Progress says in a line what a slow call is busy with. It replaces the line
	// before, is no part of the reply, and only the agent's owner sees it.
	Progress(line string)
	// Used reports a call of a tool.
	Used(Use)
	// Permit asks which of its options a harness should be given. It returns the
	// zero Verdict, which denies, when nobody has decided by the time ctx ends.
	Permit(ctx context.Context, request Permission) Verdict
}

// Unobserved is the Observer of a call that nobody watches. It permits nothing.
type Unobserved struct{}

// Session implements Observer.
func (Unobserved) Session(string) {}

// Text implements Observer.
func (Unobserved) Text(string) {}

// Output implements Observer.
func (Unobserved) Output(string) {}

// Progress implements Observer.
func (Unobserved) Progress(string) {}

// Used implements Observer.
func (Unobserved) Used(Use) {}

// Permit implements Observer.
func (Unobserved) Permit(context.Context, Permission) Verdict { return Verdict{} }

// Usage is what a call consumed. The zero value is unknown, not free.
type Usage struct {
	Known         bool
	Input, Output int64 // tokens
	CostMicros    int64 // millionths of a dollar, if the runtime reports a cost for this call
}

// Unspent is the usage of a call that reached no model.
var Unspent = Usage{Known: true}

// Plus returns the sum, which is unknown if either part is.
func (u Usage) Plus(v Usage) Usage {
	switch {
	case u == Unspent:
		return v
	case !u.Known || !v.Known:
		return Usage{}
	}
	return Usage{Known: true, Input: u.Input + v.Input, Output: u.Output + v.Output, CostMicros: u.CostMicros + v.CostMicros}
}

// A Context says how full the model's context was when a call ended. A field is
// zero unless the runtime reported it: nothing here is estimated.
type Context struct {
	Tokens int64 // of the last request and its response, where Usage sums all requests
	Window int64 // the most that the context holds
}

// A Reply is a runtime's answer. Beside an error, only Usage counts.
type Reply struct {
	Text    string
	Usage   Usage
	Context Context
	// WithoutTools is set if the model or its server takes no tools. Most servers
	// tell that only to a request that has some.
	WithoutTools bool
}

// A Runtime answers calls, concurrently. Generate returns when ctx ends,
// leaves nothing running, and fails with a *Failure.
type Runtime interface {
	Generate(ctx context.Context, call Call) (Reply, error)
}
