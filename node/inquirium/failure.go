package inquirium

import (
	"fmt"
	"time"

	"moot/internal/refusal"
	"moot/internal/text"
)

// A Class sorts failures by cause. It is the code of the failure's refusal.
type Class string

// The classes of failure.
const (
	Unavailable     Class = "runtime-unavailable"
	RateLimited     Class = "rate-limited"
	OutOfQuota      Class = "insufficient-quota"
	Unauthorized    Class = "runtime-unauthorized"
	Misconfigured   Class = "runtime-misconfigured"
	ContextTooLarge Class = "context-too-large"
	Declined        Class = "model-declined"
	Crashed         Class = "runtime-failed"
	Incomplete      Class = "reply-incomplete"
	TokenLimit      Class = "reply-token-limit"
	Empty           Class = "reply-empty"
	Malformed       Class = "reply-malformed"
	Timeout         Class = "runtime-timeout"
	Cancelled       Class = "runtime-cancelled"
	SessionLost     Class = "session-lost"
	NotRunning      Class = "agent-not-running"
	LoginChanged    Class = "login-changed"
)

const askOwner = "the agent's owner can see why with `moot agent show`"

// reasons are all that a peer learns of a failure. They are fixed, so no path,
// URL, key or program output can slip into one.
var reasons = map[Class]struct{ message, next string }{
	Unavailable:     {"the model server is not answering", askOwner},
	RateLimited:     {"the model server is limiting requests", "ask again later"},
	OutOfQuota:      {"the model account has no quota left", "the agent's owner must top it up"},
	Unauthorized:    {"the model server did not accept the agent's key", askOwner},
	Misconfigured:   {"the agent is not set up correctly", askOwner},
	ContextTooLarge: {"the question and its material do not fit the model's context", "attach less, or ask another agent"},
	Declined:        {"the model declined to answer", "reword the question, or ask another agent"},
	Crashed:         {"the agent's program failed", askOwner},
	Incomplete:      {"the reply broke off before its end", "ask again"},
	TokenLimit:      {"the model ran out of tokens before finishing", "ask for less, or have the agent's owner raise its token limits"},
	Empty:           {"the agent gave an empty reply", askOwner},
	Malformed:       {"the agent's output was not a usable reply", askOwner},
	Timeout:         {"the agent did not finish in time", "ask for less, or have the agent's owner raise its time limits"},
	SessionLost:     {"the agent's harness no longer has its session", "the agent's owner can start a new one with `moot agent rebind`"},
	NotRunning:      {"the agent is not running", "its owner must start it; moot never does"},
	LoginChanged:    {"the agent's login is not the one that it was set up with", askOwner},
	Cancelled:       {"the call was cancelled", "ask again"},
}

func (c Class) retryable() bool { return c == Unavailable || c == RateLimited }

// Refusal returns what a peer may be told. It is final: Run has already made
// every retry that is worth making.
func (c Class) Refusal() *refusal.Refusal {
	return refusal.New(refusal.Inquirium, refusal.Conflict, refusal.Code(c), reasons[c].message, reasons[c].next)
}

// A Failure is a call that gave no reply. It wraps its class's refusal, and
// prints only that.
type Failure struct {
	Class Class
	// Detail is for the agent's owner alone. A program's complaint may quote
	// the prompt, so it is shown from memory and never stored or logged.
	Detail     string
	RetryAfter time.Duration // the provider's hint, if any
	Waited     bool          // the runtime has waited for its server for as long as that had a point
	Window     int64         // the model's context in tokens, if it is known and was too small for the prompt or the reply
	NoToolRan  bool          // the runtime is sure of it, so the call has had no effect but its cost
}

// LacksRoom reports whether a shorter prompt could have helped.
func (f *Failure) LacksRoom() bool { return f.Class == ContextTooLarge || f.Window > 0 }

const maxDetail = 1000 // characters

// Fail returns a failure with detail for the owner.
func Fail(class Class, format string, args ...any) *Failure {
	return &Failure{Class: class, Detail: text.Line(fmt.Sprintf(format, args...), maxDetail)}
}

func (f *Failure) Error() string { return f.Class.Refusal().Error() }

func (f *Failure) Unwrap() error { return f.Class.Refusal() }
