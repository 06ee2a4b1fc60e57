package relay

import (
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"moot/attestation"
)

const maxURLBytes = 2048

// A URL is wss://HOST:PORT[/path]#zKEY. The fragment is the relay's key, which
// is what identifies it; the rest only says where to find it.
type URL string

// ParseURL checks a relay's URL.
func ParseURL(text string) (URL, error) {
	address, key, _ := strings.Cut(strings.TrimSpace(text), "#")
	if !strings.HasPrefix(address, "wss://") {
		return "", ErrBadURL.Because("a relay's URL starts with wss://")
	}
	public, err := attestation.PublicKey(key)
	if err != nil {
		return "", ErrBadURL.Because("the relay's URL does not end with # and the relay's key")
	}
	return MakeURL(address, attestation.NodeOf(public))
}

// MakeURL returns the URL of the relay at HOST:PORT, or at a wss:// or https://
// address.
func MakeURL(address string, relay attestation.NodeID) (URL, error) {
	if _, err := attestation.PublicKey(relay); err != nil {
		return "", err
	}
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "wss://" + address
	}
	// The address is never quoted back: it may hold a password.
	u, err := url.Parse(address)
	switch {
	case err != nil || u.Hostname() == "" || len(address) > maxURLBytes:
		return "", ErrBadURL.Because("the relay's address is not HOST:PORT or wss://HOST:PORT/PATH")
	case u.Scheme != "wss" && u.Scheme != "https":
		return "", ErrBadURL.Because("a relay is reached over TLS, so its address starts with wss://")
	case u.User != nil || u.RawQuery != "" || u.ForceQuery:
		return "", ErrBadURL.Because("a relay's address holds no user, password or query")
	case u.Fragment != "" && u.Fragment != attestation.Bare(relay):
		return "", ErrBadURL.Because("the address ends with the key of another relay")
	}
	port := uint64(443)
	if u.Port() != "" {
		if port, err = strconv.ParseUint(u.Port(), 10, 16); err != nil || port == 0 {
			return "", ErrBadURL.Because("the relay's port is not between 1 and 65535")
		}
	}
	u.Scheme, u.Fragment = "wss", attestation.Bare(relay)
	u.Host = net.JoinHostPort(u.Hostname(), strconv.FormatUint(port, 10))
	return URL(u.String()), nil
}

// Node returns the relay's id.
func (u URL) Node() attestation.NodeID {
	_, key, _ := strings.Cut(string(u), "#")
	return attestation.NodeID("node:did:key:" + key)
}

// Loopback reports whether only this machine can use the URL.
func (u URL) Loopback() bool {
	host := strings.ToLower(u.Hostname())
	if ip, err := netip.ParseAddr(host); err == nil {
		return ip.IsLoopback() || ip.IsUnspecified()
	}
	return host == "localhost" || strings.HasSuffix(host, ".localhost")
}

// Private reports whether the URL has an address that only its own network can reach.
func (u URL) Private() bool {
	ip, err := netip.ParseAddr(u.Hostname())
	return err == nil && ip.IsPrivate()
}

// Address returns the URL without its key.
func (u URL) Address() string {
	address, _, _ := strings.Cut(string(u), "#")
	return address
}

// Hostname returns the host without its port, or "" if u is no URL.
func (u URL) Hostname() string {
	parsed, err := url.Parse(u.Address())
	if err != nil {
		return ""
	}
	return parsed.Hostname()
}
