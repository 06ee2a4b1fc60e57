package mesh

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	maxCandidates = 8
	lookupTimeout = time.Second
	socketBuffer  = 2 << 20 // bytes; the system may grant less
)

// sockets are those opened only to probe from, by the address they bind.
type sockets struct {
	mu     sync.Mutex
	closed bool
	open   map[string]net.PacketConn
}

// ownAddresses lists where our socket may be found. Names are resolved here, so
// that no peer can make us look one up.
func (c *Conn) ownAddresses(ctx context.Context) []string {
	if c.opts.UDP == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var found []string
	for _, address := range append(slices.Clone(c.opts.Addresses), c.opts.UDP.LocalAddr().String()) {
		host, service, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(service, 10, 16)
		if err != nil {
			continue
		}
		for _, ip := range resolve(ctx, host) {
			if candidate := netip.AddrPortFrom(ip.Unmap(), uint16(port)).String(); !slices.Contains(found, candidate) {
				found = append(found, candidate)
			}
		}
	}
	return found[:min(len(found), maxCandidates)]
}

// resolve returns a host's addresses; for a wildcard, those of the interfaces.
// A host that cannot be resolved is one candidate fewer.
func resolve(ctx context.Context, host string) []netip.Addr {
	if ip, _ := netip.ParseAddr(host); host != "" && !ip.IsUnspecified() {
		ips, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		return ips
	}
	var ips []netip.Addr
	own, _ := net.InterfaceAddrs()
	for _, addr := range own {
		if prefix, err := netip.ParsePrefix(addr.String()); err == nil && !prefix.Addr().IsLinkLocalUnicast() {
			ips = append(ips, prefix.Addr())
		}
	}
	return ips
}

// probeable reports whether a peer may have us send to addr. An address that
// means "here" is believed only from a peer that was met here.
func probeable(addr netip.AddrPort, nearby bool) bool {
	ip := addr.Addr()
	if addr.Port() == 0 || ip.Zone() != "" {
		return false
	}
	return ip.IsGlobalUnicast() || nearby && (ip.IsLoopback() || ip.IsLinkLocalUnicast())
}

// ways pairs a peer's candidates with the sockets that can reach them.
func (c *Conn) ways(addresses []string, nearby bool) (ways []way) {
	for _, address := range addresses {
		addr, err := netip.ParseAddrPort(address)
		if addr = unmap(addr); err != nil || !probeable(addr, nearby) {
			continue
		}
		if socket := c.socketFor(addr.Addr()); socket != nil {
			ways = append(ways, way{socket: socket, addr: addr})
		}
	}
	return ways
}

// socketFor prefers the bound socket. One that is opened for a loopback
// candidate stays on loopback.
func (c *Conn) socketFor(ip netip.Addr) net.PacketConn {
	if c.opts.UDP != nil {
		bound, _ := addrPort(c.opts.UDP.LocalAddr())
		if own := bound.Addr(); own.IsUnspecified() || own.Is4() == ip.Is4() && own.IsLoopback() == ip.IsLoopback() {
			return c.opts.UDP
		}
	}
	bind := ":0"
	if ip.IsLoopback() {
		if bind = "127.0.0.1:0"; ip.Is6() {
			bind = "[::1]:0"
		}
	}
	s := &c.sockets
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[bind] != nil || s.closed || !c.opts.DialUDP {
		return s.open[bind]
	}
	socket, err := net.ListenPacket("udp", bind)
	if err != nil {
		c.opts.Log.Debug("no UDP socket to probe from", "err", err)
		return nil
	}
	if s.open == nil {
		s.open = map[string]net.PacketConn{}
	}
	s.open[bind] = socket
	c.listen(socket)
	return socket
}

func (c *Conn) closeSockets() {
	s := &c.sockets
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, socket := range s.open {
		_ = socket.Close()
	}
	if c.opts.UDP != nil {
		_ = c.opts.UDP.Close()
	}
}

func addrPort(addr net.Addr) (netip.AddrPort, bool) {
	udp, ok := addr.(*net.UDPAddr)
	return unmap(udp.AddrPort()), ok
}

func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}
