package metrics

import (
	"net"
	"net/http"
	"net/netip"
)

// Local reports whether a request is addressed to this machine, and does not
// come from a web page. One that rebinds its own name to loopback still sends that name.
func Local(r *http.Request) bool {
	host, _, _ := net.SplitHostPort(r.Host)
	addr, err := netip.ParseAddr(host)
	return (host == "localhost" || err == nil && addr.IsLoopback()) && r.Header.Get("Origin") == ""
}
