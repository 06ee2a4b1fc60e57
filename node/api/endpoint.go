// Package api is the node's local HTTP API as its clients see it: a typed
// list of endpoints, their bodies, and a client. The CLI and every other front
// end go through it. Package server has the handlers.
package api

import (
	"net/url"
	"regexp"

	"moot/internal/refusal"
	"moot/internal/store"

	"github.com/danielgtaylor/huma/v2"
)

// An Endpoint is one operation. In is its JSON body, or for GET and DELETE its
// query parameters, which are all strings. Out is its JSON response.
type Endpoint[In, Out any] struct {
	Method  string
	Path    string // with {placeholders}
	Summary string
}

// A Stream is an operation that answers with one JSON value per line.
// An Out has no member named "error", which marks a StreamFailure.
type Stream[In, Out any] Endpoint[In, Out]

// StreamType is the media type of a Stream.
const StreamType = "application/jsonl"

// A StreamFailure is the last line of a stream that fails after its first.
type StreamFailure struct {
	Error  *refusal.Refusal `json:"error"`
	Status refusal.Kind     `json:"status"`
}

// None is an empty body.
type None struct{}

// Bytes is a body that is sent or returned as it is.
type Bytes []byte

// A Count is a number among query parameters, where it travels as a string.
// Tag its field `string`.
type Count int

// Schema implements huma.SchemaProvider.
func (Count) Schema(huma.Registry) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeString, Pattern: `^[0-9]{1,9}$`, PatternDescription: "a whole number below 1,000,000,000"}
	s.PrecomputeMessages()
	return s
}

// Paging selects part of a numbered list. Without it, the list comes from its start.
type Paging struct {
	After  Count `json:"after,omitzero,string" doc:"Only entries with a higher number, for reading on."`
	Before Count `json:"before,omitzero,string" doc:"Only entries with a lower number, for reading backwards."`
	Last   Count `json:"last,omitzero,string" doc:"Only the last so many of those. In a ledger, only messages count."`
}

// Window is p for the store.
func (p Paging) Window() store.Window {
	return store.Window{After: uint64(p.After), Before: uint64(p.Before), Last: int(p.Last)}
}

// Placeholder matches the {placeholders} of a path.
var Placeholder = regexp.MustCompile(`\{(\w+)\}`)

// At returns the endpoint with its placeholders filled in order.
func (e Endpoint[In, Out]) At(args ...string) Endpoint[In, Out] {
	e.Path = Placeholder.ReplaceAllStringFunc(e.Path, func(string) string {
		arg := url.PathEscape(args[0])
		args = args[1:]
		// These would change the path's structure instead of filling a segment.
		if arg == "" || arg == "." || arg == ".." {
			return "%20" + arg
		}
		return arg
	})
	return e
}

// At returns the stream with its placeholders filled in order.
func (s Stream[In, Out]) At(args ...string) Stream[In, Out] {
	return Stream[In, Out](Endpoint[In, Out](s).At(args...))
}
