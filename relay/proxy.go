package relay

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/websocket"
	"golang.org/x/net/http/httpproxy"
)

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
