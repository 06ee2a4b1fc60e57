package relay

import (
	"net"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"moot/internal/throttle"
)

// Only connections that are never admitted count against an address, so any
// number of members may arrive at once from behind one NAT.
const (
	// Past these refused handshakes, an address is told when to come back.
	failuresPerSecond, failureBurst = 16, 256
	// Past these connections that came to nothing, it does not get even TLS.
	knocksPerSecond, knockBurst = 128, 4096
)

// The door paces the addresses that strangers come from. Loopback is not paced:
// it may be a tunnel or a proxy, with the whole federation behind it.
type door struct {
	failures, knocks *throttle.Buckets[netip.Prefix]
}

func newDoor() door {
	return door{
		failures: throttle.New[netip.Prefix](failuresPerSecond, failureBurst),
		knocks:   throttle.New[netip.Prefix](knocksPerSecond, knockBurst),
	}
}

// shut reports whether a new connection is to be dropped unread.
func (d door) shut(from netip.Prefix, now time.Time) bool { return d.knocks.Wait(from, now) > 0 }

// wait returns how long an address must wait for its next handshake.
func (d door) wait(from netip.Prefix, now time.Time) time.Duration { return d.failures.Wait(from, now) }

// knocked counts a connection that ended before its handshake.
func (d door) knocked(from netip.Prefix, now time.Time) {
	if !from.Addr().IsLoopback() {
		d.knocks.Take(from, 1, now)
	}
}

// failed counts a handshake that admitted nobody.
func (d door) failed(from netip.Prefix, now time.Time) {
	if !from.Addr().IsLoopback() {
		d.failures.Take(from, 1, now)
	}
}

// sourceAt treats an IPv6 /48 as one address, since one site may own it all.
func sourceAt(ip netip.Addr) netip.Prefix {
	if ip = ip.Unmap().WithZone(""); ip.Is4() || ip.IsLoopback() {
		return netip.PrefixFrom(ip, ip.BitLen())
	}
	return netip.PrefixFrom(ip, 48).Masked()
}

func sourceOf(conn net.Conn) netip.Prefix {
	tcp, _ := conn.RemoteAddr().(*net.TCPAddr)
	return sourceAt(tcp.AddrPort().Addr())
}

// clientOf believes X-Forwarded-For only from a proxy on this machine.
func clientOf(r *http.Request) netip.Prefix {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr) // net/http wrote it
	if ip, ok := forwardedFor(r); ok && remote.Addr().Unmap().IsLoopback() {
		return sourceAt(ip)
	}
	return sourceAt(remote.Addr())
}

// forwardedFor returns the last entry of X-Forwarded-For: the client wrote the others.
func forwardedFor(r *http.Request) (netip.Addr, bool) {
	hops := strings.Join(r.Header.Values("X-Forwarded-For"), ",")
	ip, err := netip.ParseAddr(strings.TrimSpace(hops[strings.LastIndexByte(hops, ',')+1:]))
	return ip, err == nil
}
