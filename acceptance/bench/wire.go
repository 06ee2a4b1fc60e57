package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/gorilla/websocket"
)

// bufferBytes holds any window, so that it leaves in one write.
const bufferBytes = 16 << 10

// A client is one member's connection. All three parse in place, from the same
// kind of buffer, and allocate nothing per frame.
type client interface {
	// publish sends the bodies in one write.
	publish(bodies [][]byte) error
	// next returns the next delivery's body, which is good until the next call.
	next() ([]byte, error)
	Close() error
}

// The servers are this program's own children on loopback, with throwaway certificates.
var clientTLS = &tls.Config{InsecureSkipVerify: true, DynamicRecordSizingDisabled: true}

// A wire is a buffered stream that one goroutine reads and any may write.
type wire struct {
	io.Closer
	in *bufio.Reader

	mu      sync.Mutex
	out     io.Writer
	scratch []byte
}

func newWire(stream io.ReadWriteCloser) *wire {
	return &wire{Closer: stream, in: bufio.NewReaderSize(stream, bufferBytes), out: stream}
}

// take returns the next n bytes, which are good until the next read.
func (w *wire) take(n int) ([]byte, error) {
	b, err := w.in.Peek(n)
	if err == nil {
		_, err = w.in.Discard(n)
	}
	return b, err
}

func (w *wire) write(b []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, err := w.out.Write(b)
	return err
}

// writeAll encodes the bodies into one write.
func (w *wire) writeAll(bodies [][]byte, encode func(b, body []byte) []byte) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.scratch = w.scratch[:0]
	for _, body := range bodies {
		w.scratch = encode(w.scratch, body)
	}
	_, err := w.out.Write(w.scratch)
	return err
}

// greet runs a handshake, and hangs up if it fails or stalls.
func (w *wire) greet(ctx context.Context, handshake func() error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = w.Close() })()
	err := handshake()
	if err != nil {
		_ = w.Close()
	}
	return err
}

var (
	dialer   = &net.Dialer{Timeout: patience}
	wsDialer = websocket.Dialer{
		NetDialContext: dialer.DialContext, TLSClientConfig: clientTLS, HandshakeTimeout: patience,
		ReadBufferSize: 256, WriteBufferSize: bufferBytes, WriteBufferPool: new(sync.Pool),
	}
)

func dialWebSocket(ctx context.Context, url string) (*wire, error) {
	ws, response, err := wsDialer.DialContext(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	return newWire(&messages{Conn: ws}), response.Body.Close()
}

// messages reads a WebSocket as a stream, and writes a message at a time.
type messages struct {
	*websocket.Conn
	current io.Reader
}

func (m *messages) Read(b []byte) (n int, err error) {
	for n == 0 && err == nil {
		if m.current == nil {
			if _, m.current, err = m.NextReader(); err != nil {
				return 0, err
			}
		}
		if n, err = m.current.Read(b); errors.Is(err, io.EOF) {
			m.current, err = nil, nil
		}
	}
	return n, err
}

func (m *messages) Write(b []byte) (int, error) {
	return len(b), m.WriteMessage(websocket.BinaryMessage, b)
}
