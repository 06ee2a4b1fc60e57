package mesh

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/net/ipv4"

	"moot/relay"
)

const (
	maxCandidates = 8
	maxMapped     = 4
	openerTTL     = 2 // passes one router, and expires at the next
	lookupTimeout = time.Second
	socketBuffer  = 2 << 20 // bytes; the system may grant less
)

// sockets are those that the Conn has opened itself, by the address they bind.
type sockets struct {
	mu     sync.Mutex
	closed bool
	open   map[string]net.PacketConn

	ttl sync.RWMutex // held for writing while any socket's TTL is lowered
}

func (s *sockets) write(w way, p []byte) {
	s.ttl.RLock()
	defer s.ttl.RUnlock()
	_, _ = w.socket.WriteTo(p, net.UDPAddrFromAddrPort(w.addr))
}

// writeOpener sends one meaningless byte through our own NAT and no further.
// It sends nothing where the TTL cannot be set.
func (s *sockets) writeOpener(w way) {
	udp, ok := w.socket.(*net.UDPConn)
	if !ok {
		return
	}
	s.ttl.Lock()
	defer s.ttl.Unlock()
	options := ipv4.NewConn(udp)
	if usual, err := options.TTL(); err == nil && options.SetTTL(openerTTL) == nil {
		_, _ = udp.WriteToUDPAddrPort([]byte{0}, w.addr)
		_ = options.SetTTL(usual)
	}
}

// confined reports whether the whole federation is on this machine, as far as
// its relays show. Then nothing but loopback is opened, advertised or probed.
func (c *Conn) confined() bool {
	return !slices.ContainsFunc(c.opts.Relays.Status(), func(s relay.Status) bool { return !s.URL.Loopback() })
}

// ownAddresses returns a card without its secret. The connections to the relays
// say where this machine is now, on its own network and past its NAT. The port
// there is a guess: most NATs keep ours.
func (c *Conn) ownAddresses(ctx context.Context) (card Card) {
	confined := c.confined()
	add := func(list *[]string, limit int, addr netip.AddrPort) {
		text := addr.String()
		if len(*list) < limit && (!confined || addr.Addr().IsLoopback()) && !slices.Contains(card.Addresses, text) && !slices.Contains(card.Mapped, text) {
			*list = append(*list, text)
		}
	}
	for _, addr := range c.listeningAddresses(ctx) {
		add(&card.Addresses, maxCandidates, addr)
	}
	if confined {
		return card
	}
	for _, via := range c.opts.Relays.Conns() {
		origin := via.Origin()
		if !origin.Local.IsGlobalUnicast() {
			continue
		}
		socket := c.socketFor(origin.Local)
		if socket == nil {
			continue
		}
		bound, _ := addrPort(socket.LocalAddr())
		if bound.Addr().IsUnspecified() {
			add(&card.Addresses, maxCandidates, netip.AddrPortFrom(origin.Local, bound.Port()))
		}
		if ip := origin.Observed; ip != origin.Local && ip.Is4() && origin.Local.Is4() && ip.IsGlobalUnicast() {
			add(&card.Mapped, maxMapped, netip.AddrPortFrom(ip, bound.Port()))
		}
	}
	return card
}

// listeningAddresses lists where the bound socket may be found. Names are
// resolved here, so that no peer can make us look one up.
func (c *Conn) listeningAddresses(ctx context.Context) (found []netip.AddrPort) {
	if c.opts.UDP == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	for _, address := range append(slices.Clone(c.opts.Addresses), c.opts.UDP.LocalAddr().String()) {
		host, service, _ := net.SplitHostPort(address)
		port, err := strconv.ParseUint(service, 10, 16)
		if err != nil {
			continue
		}
		for _, ip := range resolve(ctx, host) {
			found = append(found, netip.AddrPortFrom(ip.Unmap(), uint16(port)))
		}
	}
	return found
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
	confined := c.confined()
	for _, address := range addresses {
		addr, err := netip.ParseAddrPort(address)
		if addr = unmap(addr); err != nil || !probeable(addr, nearby) || confined && !addr.Addr().IsLoopback() {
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
	// One family each, since not every system sets a TTL on a socket for both.
	network, bind := "udp4", "0.0.0.0:0"
	switch {
	case ip.Is6() && ip.IsLoopback():
		network, bind = "udp6", "[::1]:0"
	case ip.Is6():
		network, bind = "udp6", "[::]:0"
	case ip.IsLoopback():
		bind = "127.0.0.1:0"
	}
	s := &c.sockets
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open[bind] != nil || s.closed || !c.opts.DialUDP {
		return s.open[bind]
	}
	socket, err := net.ListenPacket(network, bind)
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
