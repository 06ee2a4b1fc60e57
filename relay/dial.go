package relay

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gorilla/websocket"
	"golang.org/x/net/http/httpproxy"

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
		TLSClientConfig: clientTLS(u.hostname(), relay, p.options.RootCAs),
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
		ws.SetReadLimit(maxMessageBytes)
		if c.early, c.clock, err = c.socket.prove(relay, p.options.Key, p.options.Credential(), p.options.Now); err == nil && keep() {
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

// useProxy sends the dialer through the proxy for u, if there is one. No error
// quotes the proxy's URL, which may hold a password.
func (p *Pool) useProxy(dialer *websocket.Dialer, u URL) error {
	proxy, err := p.proxyFor(u)
	switch {
	case proxy == nil:
		return err
	case proxy.Scheme == "socks5" || proxy.Scheme == "socks5h":
		dialer.Proxy = http.ProxyURL(&url.URL{Scheme: "socks5", User: proxy.User, Host: net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "1080"))})
	default:
		// gorilla's own CONNECT speaks no TLS to a proxy, and panics on a status
		// line without a reason phrase.
		direct := dialer.NetDialContext
		dialer.NetDialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := direct(ctx, network, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxy.Scheme)))
			if err != nil {
				return nil, fmt.Errorf("proxy: %w", err)
			}
			if proxy.Scheme == "https" {
				conn = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), RootCAs: p.options.RootCAs})
			}
			if err := connect(conn, proxy.User, address); err != nil {
				hangUp(conn)
				return nil, fmt.Errorf("proxy: %w", err)
			}
			return conn, nil
		}
	}
	return nil
}

// environmentProxy is http.ProxyFromEnvironment, but for a setting that does not
// parse. net/http takes that for none, and would go around the owner's proxy.
func environmentProxy() func(*http.Request) (*url.URL, error) {
	config := httpproxy.FromEnvironment()
	setting := config.HTTPSProxy
	if !strings.Contains(setting, "://") {
		setting = "http://" + setting
	}
	if _, err := url.Parse(setting); err != nil {
		config.HTTPSProxy = "malformed://proxy" // proxyFor refuses it, where NO_PROXY does not apply
	}
	proxy := config.ProxyFunc()
	return func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
}

// proxyFor returns the proxy for u, or nil if there is none.
func (p *Pool) proxyFor(u URL) (*url.URL, error) {
	if p.hosts(u) {
		return nil, nil
	}
	request, err := http.NewRequest(http.MethodGet, "https"+strings.TrimPrefix(u.Address(), "wss"), nil)
	if err != nil {
		return nil, ErrBadURL
	}
	proxy, err := p.options.Proxy(request)
	switch {
	case err == nil && proxy == nil:
		return nil, nil
	case err != nil || !slices.Contains([]string{"http", "https", "socks5", "socks5h"}, proxy.Scheme):
		return nil, ErrUnreachable.Because("the proxy setting is not an http, https or socks5 URL").Then("correct HTTPS_PROXY; special characters in a password must be percent-encoded")
	case strings.Contains(proxy.Path+proxy.RawQuery+proxy.Fragment, "@"):
		// What was read as the host is then the user and the start of the password.
		return nil, ErrUnreachable.Because("the proxy's password holds a /, ? or #").Then("write those as %%2F, %%3F and %%23 in HTTPS_PROXY")
	}
	return proxy, nil
}

// Proxy names the proxy through which u is dialled, without user or password.
// It is "" if there is none.
func (p *Pool) Proxy(u URL) (string, error) {
	proxy, err := p.proxyFor(u)
	if proxy == nil {
		return "", err
	}
	return proxy.Scheme + "://" + proxy.Host, nil
}

// connect asks an HTTP proxy for a tunnel.
func connect(conn net.Conn, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// The reader cannot swallow bytes of the tunnel, in which we speak first.
	response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHandshakeBytes)), request) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("status %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
