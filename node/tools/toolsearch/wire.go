package toolsearch

import (
	"context"
	"errors"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/node/inquirium/process"
)

// maxRequests bounds what a server asks of us in its life. We offer it nothing,
// but each answer is held until the server reads it.
const maxRequests = 1024

var errRequests = errors.New("the program keeps making requests")

// A wire is a server's pipes as the SDK sees them. The SDK's own transport hangs
// up on a banner, and blocks past any deadline on a server that does not read.
type wire struct {
	process *process.Process
	hangUp  context.CancelCauseFunc // has the process stopped, which ends a Read

	lines    *process.Lines // with requests, only for the SDK's reading goroutine
	requests int

	mu     sync.Mutex
	closed bool
}

func (w *wire) Connect(context.Context) (sdk.Connection, error) { return w, nil }

func (w *wire) SessionID() string { return "" }

func (w *wire) Read(context.Context) (_ jsonrpc.Message, err error) {
	defer func() {
		if err != nil {
			w.hangUp(err)
		}
	}()
	for {
		line, err := w.lines.Next()
		if err != nil {
			return nil, err
		}
		// The message may keep the line, whose buffer is used again. What is none is a log line.
		switch message, _ := jsonrpc.DecodeMessage([]byte(string(line))); m := message.(type) {
		case *jsonrpc.Response:
			m.Result = quoteStructured(m.Result)
			return m, nil
		case *jsonrpc.Request:
			if !m.IsCall() {
				continue // we subscribe to nothing, and the SDK would queue these without bound
			}
			if w.requests++; w.requests > maxRequests {
				return nil, errRequests
			}
			return m, nil
		}
	}
}

// quoteStructured turns a result's structured content into a string of its JSON.
// The SDK would read its numbers as floats, and so change a long id.
func quoteStructured(result []byte) []byte {
	const field = "structuredContent"
	var fields map[string]jsontext.Value // passed on, but for the one
	if json.Unmarshal(result, &fields) != nil || fields[field] == nil || fields[field].Kind() == 'n' {
		return result
	}
	fields[field], _ = jsontext.AppendQuote(nil, fields[field]) // valid UTF-8, since it was decoded
	if quoted, err := json.Marshal(fields); err == nil {
		return quoted
	}
	return result
}

func (w *wire) Write(_ context.Context, message jsonrpc.Message) error {
	line, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return sdk.ErrConnectionClosed
	}
	w.process.Send(append(line, '\n'))
	return nil
}

// Close ends the server's input, which is how MCP asks it to exit.
func (w *wire) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		w.process.EndInput()
		w.hangUp(sdk.ErrConnectionClosed)
	}
	return nil
}
