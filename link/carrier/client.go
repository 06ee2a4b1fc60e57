package carrier

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/link/mesh"
)

const (
	maxRetries = 3
	retryStep  = 20 * time.Millisecond // the first retry is at once, the second after this

	// idleTime without a request closes a connection.
	idleTime = 30 * time.Second
)

var (
	errDropped = errors.New("this node closed the connection")
	errStopped = errors.New("this node is stopping")
)

// A line is one of the places for a connection to a peer.
type line struct {
	peer   attestation.NodeID
	number int
}

// An outbound is our connection to a peer, from the start of its dial.
type outbound struct {
	life   context.Context // its cause says why we ended the connection
	cancel context.CancelCauseFunc
	dialed chan struct{} // closed once the fields below are set
	ended  chan struct{}

	conn   *quic.Conn
	client *http3.ClientConn
	err    error

	// Guarded by HTTP3.mu.
	requests int
	idle     *time.Timer // runs once the last has ended
}

func (o *outbound) dead() bool {
	select {
	case <-o.dialed:
		return o.err != nil || o.life.Err() != nil || o.conn.Context().Err() != nil
	default:
		return o.life.Err() != nil
	}
}

// Exchange delivers a request, again on a new connection if the first breaks.
// A reply of any status ends it.
func (c *HTTP3) Exchange(ctx context.Context, to attestation.NodeID, head Head, body []byte) (Reply, error) {
	if _, err := attestation.PublicKey(to); err != nil {
		return Reply{}, err
	}
	select {
	case <-c.serving:
	case <-ctx.Done():
		return Reply{}, ctx.Err()
	}
	req, err := retryablehttp.NewRequestWithContext(ctx, http.MethodPost, head.url(to), body)
	if err != nil {
		return Reply{}, fmt.Errorf("make a request for %s: %w", head.Route, err)
	}
	head.write(req.Header)
	client := retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     peerTransport{c, line{to, head.Connection}, head.Quiet, head.Streams},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax: maxRetries,
		CheckRetry: func(ctx context.Context, _ *http.Response, err error) (bool, error) {
			return err != nil && ctx.Err() == nil && worthRetrying(err), nil
		},
		Backoff: func(_, _ time.Duration, attempt int, _ *http.Response) time.Duration {
			return time.Duration(attempt*attempt) * retryStep
		},
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
	resp, err := client.Do(req)
	if err != nil {
		return Reply{}, classify(ctx, err)
	}
	reply := Reply{Stamp: readStamp(resp.Header), Status: resp.StatusCode, Admitted: resp.Header.Get(headerAdmitted) != ""}
	if head.Streams && resp.StatusCode == http.StatusOK {
		reply.Rest = resp.Body
		return reply, nil
	}
	defer resp.Body.Close()
	reply.Body, err = io.ReadAll(resp.Body)
	return reply, err
}

// worthRetrying is true of a broken connection. A peer that is absent or
// silent, or holds another key, will be the same a moment later.
func worthRetrying(err error) bool {
	if failure, ok := errors.AsType[*quic.TransportError](err); ok && failure.ErrorCode.IsCryptoError() {
		return false
	}
	return !absent(err) && !silent(err) && !errors.Is(err, errStopped) && !errors.Is(err, errDropped) && !errors.Is(err, shape.ErrTooLarge)
}

func absent(err error) bool { return errors.Is(err, mesh.ErrAbsent) || errors.Is(err, mesh.ErrNoRelay) }

func silent(err error) bool {
	_, idle := errors.AsType[*quic.IdleTimeoutError](err)
	_, handshake := errors.AsType[*quic.HandshakeTimeoutError](err)
	return idle || handshake
}

func classify(ctx context.Context, err error) error {
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, mesh.ErrNoRelay):
		return ErrUnreachable.Because("this node is not connected to any relay").Then("see why with `moot doctor`")
	case absent(err):
		return ErrUnreachable
	case silent(err):
		return ErrTimeout
	}
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return ErrTransport.Because("%s: %s", ErrTransport.Message, text.Line(err.Error(), 200))
}

// A peerTransport makes one attempt. It reads the whole of any reply but a stream, so that a
// connection that breaks halfway through is retried like any other.
type peerTransport struct {
	carrier *HTTP3
	line
	quiet, streams bool
}

func (t peerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	out, err := t.carrier.connection(t.line)
	if err != nil {
		return nil, err
	}
	unwatch, kept := func() {}, false
	end := func() { unwatch(); t.carrier.release(out) }
	defer func() {
		if !kept {
			end()
		}
	}()
	select {
	case <-out.dialed:
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	if out.err != nil {
		return nil, out.err
	}
	if !t.quiet {
		unwatch = t.carrier.mesh.Await(t.peer)
	}
	resp, err := out.client.RoundTrip(req)
	if kept = err == nil && t.streams && resp.StatusCode == http.StatusOK; kept {
		resp.Body = openReply{resp.Body, sync.OnceFunc(end)}
		return resp, nil
	} else if err == nil {
		err = readWhole(resp)
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(out.life), err)
	}
	return resp, nil
}

// An openReply keeps its connection until it is closed.
type openReply struct {
	io.ReadCloser
	end func()
}

func (r openReply) Close() error {
	defer r.end()
	return r.ReadCloser.Close()
}

func readWhole(resp *http.Response) error {
	defer resp.Body.Close()
	body, err := io.ReadAll(io.LimitReader(resp.Body, shape.MaxBytes+1))
	if err == nil && len(body) > shape.MaxBytes {
		return shape.ErrTooLarge
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	return err
}

// connection returns the live connection to a peer, or starts one. The dial
// belongs to no request, so none can cancel it for the others. The caller releases it.
func (c *HTTP3) connection(to line) (*outbound, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil, errStopped
	}
	if out := c.outbound[to]; out != nil && !out.dead() {
		out.requests++
		return out, nil
	}
	reachable, release := c.mesh.Hold(to.peer)
	out := &outbound{dialed: make(chan struct{}), ended: make(chan struct{}), requests: 1}
	out.life, out.cancel = context.WithCancelCause(reachable)
	out.idle = time.AfterFunc(idleTime, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if out.requests == 0 {
			out.cancel(errDropped)
		}
	})
	c.outbound[to] = out
	c.tasks.Go(func() {
		defer close(out.ended)
		defer release()
		c.maintain(to.peer, out)
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.outbound[to] == out {
			delete(c.outbound, to)
		}
	})
	return out, nil
}

func (c *HTTP3) release(out *outbound) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if out.requests--; out.requests == 0 {
		out.idle.Reset(idleTime)
	}
}

// maintain dials, and returns when the connection has ended.
func (c *HTTP3) maintain(peer attestation.NodeID, out *outbound) {
	out.conn, out.err = c.transport.Dial(out.life, mesh.Addr(peer), c.tlsConfig(peer), dialConfig())
	if out.err != nil {
		close(out.dialed)
		out.cancel(out.err)
		return
	}
	out.client = (&http3.Transport{MaxResponseHeaderBytes: maxHeaderBytes, DisableCompression: true}).NewClientConn(out.conn)
	close(out.dialed)
	select {
	case <-out.life.Done():
		hangUp(out.conn)
	case <-out.conn.Context().Done():
		out.cancel(context.Cause(out.conn.Context()))
	}
}

// dialConfig lets a far peer reply at its link's speed from the start. What
// strangers may send us unasked stays small.
func dialConfig() *quic.Config {
	config := quicConfig.Clone()
	config.InitialConnectionReceiveWindow = config.MaxConnectionReceiveWindow
	return config
}
