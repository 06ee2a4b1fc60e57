package link

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/link/carrier"
)

// Limits of a stream, in bytes.
const (
	MaxContent = 16 << 20 // that goes with its request
	MaxPiece   = 16 << 20 // of its reply
)

// A Stream names a request whose reply comes piece by piece, for as long as that takes.
type Stream[Req any] string

type streamHandler func(ctx context.Context, from attestation.NodeID, body []byte, send func([]byte) error) error

// HandleStream serves a stream. Its ctx ends when the caller hangs up. The request is
// sent again only if the connection breaks before the caller has heard that it arrived.
func HandleStream[Req any](l *Link, s Stream[Req], h func(ctx context.Context, from attestation.NodeID, req Req, content []byte, send func(piece []byte) error) error) {
	register(l.streams, string(s), func(ctx context.Context, from attestation.NodeID, body []byte, send func([]byte) error) error {
		line, content, _ := bytes.Cut(body, []byte("\n"))
		req, err := shape.Decode[Req](line)
		if err != nil {
			return err
		}
		return h(ctx, from, req, content, send)
	})
}

// Follow sends a request with some content, and calls each with the pieces of the
// reply. It returns nil only if the peer has sent them all. It fails as Call does, or with each's error.
func Follow[Req any](ctx context.Context, l *Link, to attestation.NodeID, s Stream[Req], req Req, content []byte, each func(piece []byte) error) error {
	line, err := encode(req)
	if err != nil {
		return err
	}
	body := slices.Concat(line, []byte("\n"), content)
	// Over the first connection, replies that nobody reads could use up the window of all else.
	head := carrier.Head{Route: string(s), Streams: true, Size: int64(len(body)), Connection: Connections - 1}
	if len(content) > MaxContent {
		return shape.ErrTooLarge.Because("the request is larger than %d MiB", MaxContent>>20)
	}
	var reply carrier.Reply
	if to == l.self {
		reply.Rest, err = l.openStream(ctx, to, head, bytes.NewReader(body), func() {})
	} else {
		reply, err = l.requestPeer(ctx, to, head, body)
	}
	if err != nil {
		return err
	}
	if reply.Rest == nil {
		return ErrTransport.Because("the peer's reply is no stream")
	}
	defer reply.Rest.Close()
	for frames := bufio.NewReader(reply.Rest); ; {
		status, piece, err := readFrame(frames)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return ErrTransport.Because("the peer's reply broke off")
		case status == http.StatusOK:
			return nil
		case status != http.StatusContinue:
			return refusalIn(status, piece)
		}
		if err := each(piece); err != nil {
			return err
		}
	}
}

// A frame is a status of two bytes, a length of four, and so many bytes: 100 with a
// piece, and last 200, or a refusal under the status of its kind.
const frameHead = 6

func writeFrame(w io.Writer, status int, body []byte) error {
	frame := binary.BigEndian.AppendUint16(make([]byte, 0, frameHead+len(body)), uint16(status))
	_, err := w.Write(append(binary.BigEndian.AppendUint32(frame, uint32(len(body))), body...))
	return err
}

func readFrame(r io.Reader) (status int, body []byte, err error) {
	var head [frameHead]byte
	if _, err := io.ReadFull(r, head[:]); err != nil {
		return 0, nil, err
	}
	size := binary.BigEndian.Uint32(head[2:])
	if size > MaxPiece {
		return 0, nil, shape.ErrTooLarge
	}
	body = make([]byte, size)
	_, err = io.ReadFull(r, body)
	return int(binary.BigEndian.Uint16(head[:])), body, err
}

// serveStream is serve for an admitted stream, which keeps its share until it has ended.
func (l *Link) serveStream(ctx context.Context, from attestation.NodeID, head carrier.Head, shown attestation.Credential, body io.Reader) (io.ReadCloser, error) {
	if _, err := l.shares.enter(from, shown, head, l.opts.Now()); err != nil {
		return nil, err
	}
	leave := func() { l.shares.leave(from, head) }
	rest, err := l.openStream(ctx, from, head, body, leave)
	if err != nil {
		leave()
	}
	return rest, err
}

// maxStreamTime ends a stream that its handler has not.
const maxStreamTime = 12 * time.Hour

// openStream starts a handler, and returns the frames that it sends.
func (l *Link) openStream(ctx context.Context, from attestation.NodeID, head carrier.Head, body io.Reader, ended func()) (io.ReadCloser, error) {
	handler := l.streams[head.Route]
	if handler == nil {
		return nil, noRoute(head.Route)
	}
	raw, err := readBody(body, head.Size)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, maxStreamTime)
	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		err := guarded(ctx, handler, from, raw, func(piece []byte) error {
			if len(piece) > MaxPiece {
				return shape.ErrTooLarge.Because("a piece of the reply is larger than %d MiB", MaxPiece>>20)
			}
			return writeFrame(w, http.StatusContinue, piece)
		})
		ended()
		switch {
		case err == nil:
			_ = writeFrame(w, http.StatusOK, nil) // a caller that misses it learns of a break
		case ctx.Err() == nil && !errors.Is(err, io.ErrClosedPipe):
			refused := l.refuse(from, head.Route, err)
			words, _ := encode(refusal.Body{Error: refused}) // refuse leaves only short, valid text
			_ = writeFrame(w, int(refused.Kind), words)
		}
		_ = w.Close()
	}()
	return runningStream{r, cancel, done}, nil
}

// guarded keeps a handler's panic from the node, as HTTP/3's server does for a call.
func guarded(ctx context.Context, handler streamHandler, from attestation.NodeID, body []byte, send func([]byte) error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return handler(ctx, from, body, send)
}

// A runningStream is read from its handler. Closing it ends that, and waits for it.
type runningStream struct {
	*io.PipeReader
	cancel context.CancelFunc
	done   <-chan struct{}
}

func (s runningStream) Close() error {
	s.cancel()
	_ = s.PipeReader.Close()
	<-s.done
	return nil
}
