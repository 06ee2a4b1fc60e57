package relay

import (
	"net"
	"net/http"
	"net/netip"
)

// observedHeader, in the answer to an upgrade, tells a client its own IP address.
const observedHeader = "Moot-Observed-Address"

// observe believes X-Forwarded-For from anywhere, so that a proxy may be on
// another machine. A client that forges it misleads only itself.
func observe(r *http.Request) http.Header {
	ip, ok := forwardedFor(r)
	if !ok {
		remote, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
		ip = remote.Addr()
	}
	return http.Header{observedHeader: {ip.Unmap().WithZone("").String()}}
}

// An Origin is where a connection to a relay comes from. Through an outbound
// proxy it is zero: the addresses would say nothing of the way to this node.
type Origin struct {
	Local    netip.Addr // on this machine
	Observed netip.Addr // by the relay, past any NAT; zero if it did not say
}

// Origin returns where the connection comes from.
func (c *Conn) Origin() Origin { return c.origin }

func (p *Pool) originOf(u URL, local net.Addr, answer http.Header) Origin {
	tcp, ok := local.(*net.TCPAddr)
	if proxy, _ := p.proxyFor(u); !ok || proxy != nil {
		return Origin{}
	}
	observed, _ := netip.ParseAddr(answer.Get(observedHeader))
	return Origin{Local: tcp.AddrPort().Addr().Unmap(), Observed: observed.Unmap()}
}
