package acp

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	sdk "github.com/coder/acp-go-sdk"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// Bounds on what an agent may send in one call.
const (
	maxLine         = 8 << 20   // bytes; below the SDK's own limit, which looks like a hang-up
	maxStream       = 256 << 20 // bytes; a loaded session replays all of its history
	maxRequests     = 1024      // the SDK gives each a goroutine
	maxRequestBytes = 16 << 20  // all requests together, which those goroutines hold
)

// lenient reads JavaScript's strings, which may be cut inside a surrogate pair.
var lenient = jsontext.AllowInvalidUTF8(true)

// A wire is the agent's pipes as the SDK sees them. It takes the session
// updates out and applies them itself, before it reads on. The SDK would queue
// them and hang up once 1,024 wait, as they do when an agent streams quickly
// or replays a long session; this way the pipe holds the agent back.
type wire struct {
	input  io.Writer
	update func(sdk.SessionNotification) error
	abort  func(error)
	open   sync.WaitGroup                // holds the SDK, which reads from its birth, until it is set up
	ended  atomic.Bool                   // the agent has closed a pipe
	wrote  atomic.Pointer[chan struct{}] // closed by the next Write

	// Only the SDK's reading goroutine touches these.
	lines                         *bufio.Scanner
	rest                          []byte // of the line being handed over
	bytes, requests, requestBytes int
}

func newWire(input io.Writer, output io.Reader, update func(sdk.SessionNotification) error, abort func(error)) *wire {
	w := &wire{input: input, update: update, abort: abort, lines: bufio.NewScanner(output)}
	w.lines.Buffer(nil, maxLine)
	return w
}

func (w *wire) Write(p []byte) (int, error) {
	n, err := w.input.Write(p)
	if err != nil {
		w.ended.Store(true)
	}
	if wrote := w.wrote.Swap(nil); wrote != nil {
		close(*wrote)
	}
	return n, err
}

// nextWrite returns a channel that is closed once one more message has been written.
func (w *wire) nextWrite() <-chan struct{} {
	wrote := make(chan struct{})
	w.wrote.Store(&wrote)
	return wrote
}

func (w *wire) Read(p []byte) (int, error) {
	w.open.Wait()
	for len(w.rest) == 0 {
		if !w.lines.Scan() {
			if errors.Is(w.lines.Err(), bufio.ErrTooLong) {
				w.abort(inquirium.Fail(inquirium.Malformed, "the agent wrote a line of more than %d bytes", maxLine))
			}
			w.ended.Store(true)
			return 0, io.EOF
		}
		if err := w.take(w.lines.Bytes()); err != nil {
			w.abort(err)
			return 0, err
		}
	}
	n := copy(p, w.rest)
	w.rest = w.rest[n:]
	return n, nil
}

// take applies a line, drops it or leaves it in rest.
func (w *wire) take(line []byte) error {
	if w.bytes += len(line) + 1; w.bytes > maxStream {
		return inquirium.Fail(inquirium.Malformed, "the agent wrote more than %d bytes", maxStream)
	}
	var message struct {
		ID     jsontext.Value `json:"id"`
		Method string         `json:"method"`
		Params jsontext.Value `json:"params"`
	}
	if len(line) == 0 || json.Unmarshal(line, &message, lenient) != nil {
		return nil // a banner or a log line, as launchers print them
	}
	switch {
	case message.Method == sdk.ClientMethodSessionUpdate:
		return w.apply(message.Params)
	case message.ID == nil && message.Method != "$/cancel_request":
		return nil
	case message.Method != "":
		w.requests++
		if w.requestBytes += len(line); w.requests > maxRequests || w.requestBytes > maxRequestBytes {
			return inquirium.Fail(inquirium.Malformed, "the agent made more than %d requests, or %d bytes of them", maxRequests, maxRequestBytes)
		}
	}
	w.rest = append(append(w.rest, line...), '\n')
	return nil
}

func (w *wire) apply(params jsontext.Value) error {
	var head struct {
		Update struct {
			Kind string `json:"sessionUpdate"`
		} `json:"update"`
	}
	if err := json.Unmarshal(params, &head, lenient); err != nil {
		return inquirium.Fail(inquirium.Malformed, "the agent sent a broken update: %v", err)
	}
	// The protocol keeps gaining kinds of update. Only one that bears on the
	// reply must be understood, since a reply with a hole in it is a wrong one.
	switch head.Update.Kind {
	case "agent_message_chunk", "tool_call", "tool_call_update", "usage_update":
	default:
		return nil
	}
	var notification sdk.SessionNotification
	if err := json.Unmarshal(params, &notification, lenient); err != nil && head.Update.Kind != "usage_update" {
		return inquirium.Fail(inquirium.Malformed, "the agent sent a broken %s: %v", head.Update.Kind, err)
	}
	return w.update(notification)
}
