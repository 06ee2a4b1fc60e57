// Package refusal is the one error type that crosses a process boundary. A
// refusal names the layer that said no, a stable code and what to do next.
// Callers branch on the code or the kind, never on the prose. Peers see
// refusals, so they hold no secrets.
package refusal

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"moot/internal/text"
)

// Layer names the part of moot that refused.
type Layer string

// The layers, from authority toward the carrier.
const (
	CLI        Layer = "cli"
	Config     Layer = "config"
	API        Layer = "api"
	Node       Layer = "node"
	Gateway    Layer = "gateway"
	Approval   Layer = "approval"
	Round      Layer = "round"
	Corpus     Layer = "corpus"
	Repository Layer = "repository"
	Attachment Layer = "attachment"
	Agent      Layer = "agent"
	Inquirium  Layer = "inquirium"
	Broker     Layer = "broker"
	Mail       Layer = "mail"
	Room       Layer = "room"
	Sensorium  Layer = "sensorium"
	Workbench  Layer = "workbench"
	Catalog    Layer = "catalog"
	Directory  Layer = "directory"
	Federation Layer = "federation"
	Record     Layer = "record"
	Store      Layer = "store"
	Link       Layer = "link"
	Relay      Layer = "relay"
)

// Code is a stable kebab-case name for one cause. It is never reused.
type Code string

// Kind sorts refusals by what the caller should do. Its value is the HTTP
// status that carries it, on the local API and on the peer link alike.
type Kind int

// The kinds of refusal.
const (
	Invalid         Kind = http.StatusBadRequest
	Unauthenticated Kind = http.StatusUnauthorized
	Denied          Kind = http.StatusForbidden
	NotFound        Kind = http.StatusNotFound
	Conflict        Kind = http.StatusConflict
	TooLarge        Kind = http.StatusRequestEntityTooLarge
	Limited         Kind = http.StatusTooManyRequests
	Internal        Kind = http.StatusInternalServerError
	Unavailable     Kind = http.StatusServiceUnavailable
)

// A Refusal is a deliberate no.
type Refusal struct {
	Layer   Layer  `json:"layer"`
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Next    string `json:"next"`
	Kind    Kind   `json:"-"`
	// Field is the part of the request that is at fault, if one is, as a path in
	// its JSON. A front end finds its own flag or control by it.
	Field string `json:"field,omitzero"`
	// Problem is Message without the path of Field, where Message begins with that.
	Problem string `json:"problem,omitzero"`
	// RetryAfterMS, if not 0, is how long to wait before trying again.
	RetryAfterMS int64 `json:"retry_after_ms,omitzero"`

	unexpected bool // made by From; it does not travel
}

// Body is a refusal as it travels over HTTP and as `--json` prints it.
type Body struct {
	Error *Refusal `json:"error"`
}

// New starts a refusal. Packages declare theirs once, as variables, and add
// the particulars with Because.
func New(layer Layer, kind Kind, code Code, message, next string) *Refusal {
	return &Refusal{Layer: layer, Kind: kind, Code: code, Message: message, Next: next}
}

// Because returns a copy of r with a more particular message.
func (r *Refusal) Because(format string, args ...any) *Refusal {
	c := *r
	c.Message, c.Problem = fmt.Sprintf(format, args...), ""
	return &c
}

// Then returns a copy of r with a more particular next step.
func (r *Refusal) Then(format string, args ...any) *Refusal {
	c := *r
	c.Next = fmt.Sprintf(format, args...)
	return &c
}

// About returns a copy of r that blames a field of the request.
func (r *Refusal) About(field string) *Refusal {
	c := *r
	c.Field = field
	return &c
}

// Inert returns a refusal that a peer worded, safe to print: each part on one
// line, and message and next step at most limit characters. It is of the given
// kind, which travels beside a refusal, and has no hint.
func (r *Refusal) Inert(kind Kind, limit int) *Refusal {
	return New(Layer(text.Line(string(r.Layer), 32)), kind, Code(text.Line(string(r.Code), 64)),
		text.Line(r.Message, limit), text.Line(r.Next, limit))
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s: %s (%s)", r.Layer, r.Message, r.Code)
}

// Is makes errors.Is match on layer and code, so a refusal that came over the
// wire still equals the variable it was made from.
func (r *Refusal) Is(target error) bool {
	t, ok := target.(*Refusal)
	return ok && t.Layer == r.Layer && t.Code == r.Code
}

// Retryable reports whether the same request may succeed later.
func (r *Refusal) Retryable() bool {
	return r.Kind == Limited || r.Kind == Unavailable || r.Kind == Internal
}

// From returns the refusal inside err, or wraps an unexpected failure as an
// internal one of the given layer.
func From(layer Layer, err error) *Refusal {
	if r, ok := errors.AsType[*Refusal](err); ok {
		return r
	}
	r := New(layer, Internal, "internal", err.Error(), "try again; if it persists, read the node's log")
	r.unexpected = Unexpected(err)
	return r
}

// Public returns what may be told to a peer of a failure.
func Public(err error) string {
	if r, ok := errors.AsType[*Refusal](err); ok && r.Kind != Internal && r.Message != "" {
		return r.Message
	}
	return "an internal error"
}

// Unexpected reports whether any part of err is neither a deliberate no nor the
// end of a context.
func Unexpected(err error) bool {
	switch e := err.(type) { //nolint:errorlint // this is the walk through the wrappers
	case nil:
		return false
	case *Refusal:
		return e.unexpected
	case interface{ Unwrap() []error }:
		return slices.ContainsFunc(e.Unwrap(), Unexpected)
	case interface{ Unwrap() error }:
		return e.Unwrap() == nil || Unexpected(e.Unwrap())
	}
	return !errors.Is(err, context.Canceled) && !errors.Is(err, context.DeadlineExceeded)
}

// Final reports whether err is a refusal that a retry cannot change.
func Final(err error) bool {
	r, ok := errors.AsType[*Refusal](err)
	return ok && !r.Retryable()
}

// UnlessFinal drops a final refusal, for work that may turn out not to apply.
func UnlessFinal(err error) error {
	if Final(err) {
		return nil
	}
	return err
}
