package relay

import (
	"context"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/gorilla/websocket"

	"moot/internal/refusal"
)

// dial connects and authenticates. With an error it may return how long the
// server asked to be left alone.
func (p *Pool) dial(ctx context.Context, u URL) (c *Conn, retryAfter time.Duration, err error) {
	if _, err := ParseURL(string(u)); err != nil {
		return nil, 0, err
	}
	relay, err := keyOf(u.Node())
	if err != nil {
		return nil, 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, p.options.DialTimeout)
	defer cancel()
	// gorilla heeds ctx during some steps only; closing the socket ends them all.
	keep := func() bool { return true }
	watch := func(conn net.Conn, err error) (net.Conn, error) {
		if err == nil {
			keep = context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	dialer := websocket.Dialer{
		TLSClientConfig: clientTLS(u.Hostname(), relay, p.options.RootCAs),
		ReadBufferSize:  readBufferBytes,
		WriteBufferSize: writeBufferBytes,
		WriteBufferPool: &writeBuffers,
		NetDialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			if p.hosts(u) {
				address = p.options.Hosted
			}
			return watch(new(net.Dialer).DialContext(ctx, network, address))
		},
	}
	if p.options.Dial != nil {
		dialer.NetDialTLSContext = func(context.Context, string, string) (net.Conn, error) { return watch(p.options.Dial(ctx, u)) }
	} else if err := p.useProxy(&dialer, u); err != nil {
		return nil, 0, err
	}
	ws, response, err := dialer.DialContext(context.WithoutCancel(ctx), u.Address(), nil)
	if response != nil {
		_ = response.Body.Close()
		if err != nil {
			refused := ErrUnreachable
			if response.StatusCode == http.StatusTooManyRequests {
				refused = ErrTooOften
			}
			return nil, retryHint(response.Header), refused.Because("the relay's address answered with HTTP status %d", response.StatusCode)
		}
	}
	if err == nil {
		c = newConn(p, u, ws)
		c.origin = p.originOf(u, ws.LocalAddr(), response.Header)
		ws.SetReadLimit(maxMessageBytes)
		if c.early, c.clock, err = c.socket.prove(relay, p); err == nil && keep() {
			return c, 0, nil
		}
		c.socket.close()
	}
	if ctx.Err() != nil {
		return nil, 0, ErrUnreachable.Because("the relay did not answer within %s", p.options.DialTimeout)
	}
	if r, ok := errors.AsType[*refusal.Refusal](err); ok {
		return nil, refusal.Hint(r), r
	}
	return nil, 0, ErrUnreachable.Because("the relay cannot be reached: %.200q", err)
}

func (p *Pool) hosts(u URL) bool { return p.options.Hosted != "" && u.Node() == p.options.Key.Node() }

func retryHint(header http.Header) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil {
		return min(time.Duration(seconds)*time.Second, refusal.MaxHint)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(date), 0), refusal.MaxHint)
	}
	return 0
}
