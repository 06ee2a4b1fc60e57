package federation

import (
	"errors"
	"net"
	"net/netip"
	"syscall"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/relay"
	"moot/seeddir"
)

// Refusals of a listening address.
var (
	ErrPortBusy = refusal.New(refusal.Federation, refusal.Conflict, "port-busy",
		"the port is in use", "stop what uses it, or pick another with `moot up --listen HOST:PORT`; port 0 picks a free one")
	ErrListen = refusal.New(refusal.Federation, refusal.Invalid, "cannot-listen",
		"the node cannot listen there", "give `moot up --listen` one of this machine's addresses as HOST:PORT, or use --no-listen")
)

// portAttempts bounds the search for a port that is free for TCP and UDP alike.
const portAttempts = 16

// A host is the listening side of a node: a relay under the node's own key,
// and the link's UDP socket on the same port.
type host struct {
	tcp   net.Listener
	udp   net.PacketConn
	url   relay.URL
	relay *relay.Server
}

func bind(listen, publicURL string, self attestation.NodeID) (*host, error) {
	name, port, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, ErrListen.Because("%.80q is not HOST:PORT", listen)
	}
	h := new(host)
	for range portAttempts {
		if h.tcp, err = net.Listen("tcp", listen); err != nil {
			break
		}
		if h.udp, err = net.ListenPacket("udp", h.tcp.Addr().String()); err == nil {
			break
		}
		if _ = h.tcp.Close(); port != "0" {
			break
		}
	}
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, ErrPortBusy.Because("%s is in use, and the node needs it for both TCP and UDP", listen)
	} else if err != nil {
		return nil, ErrListen.Because("%v", err)
	}
	if publicURL == "" {
		if ip, _ := netip.ParseAddr(name); name == "" || ip.IsUnspecified() {
			name = interfaceAddress()
		}
		publicURL = net.JoinHostPort(name, h.port())
	}
	if h.url, err = relay.MakeURL(publicURL, self); err != nil {
		h.release()
		return nil, err
	}
	return h, nil
}

// interfaceAddress is where a node that listens on every interface is most
// likely found: a public address before a private one, IPv4 before IPv6.
func interfaceAddress() string {
	rank := func(ip netip.Addr) (n int) {
		if !ip.IsGlobalUnicast() {
			return 0
		}
		if n = 1; ip.Is4() {
			n += 2
		}
		if !ip.IsPrivate() {
			n++
		}
		return n
	}
	best := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	addresses, _ := net.InterfaceAddrs() // without them, loopback is all there is
	for _, address := range addresses {
		if prefix, err := netip.ParsePrefix(address.String()); err == nil && rank(prefix.Addr()) > rank(best) {
			best = prefix.Addr()
		}
	}
	return best.String()
}

// Hosted returns the counters of the relay that this node hosts: all zero if there is none.
func (f *Federation) Hosted() relay.Stats {
	if f.host == nil {
		return relay.Stats{}
	}
	return f.host.relay.Stats()
}

func (h *host) port() string {
	_, port, _ := net.SplitHostPort(h.tcp.Addr().String())
	return port
}

// publicUDP guesses that the relay's public host also passes UDP to our port.
func (h *host) publicUDP() string { return net.JoinHostPort(h.url.Hostname(), h.port()) }

func (h *host) release() { _, _ = h.tcp.Close(), h.udp.Close() }

// relayStore gives the hosted relay the directory's revocations and root records from
// its first connection on, and the directory those that members tell the relay.
type relayStore struct{ f *Federation }

func (b relayStore) Load() ([]attestation.Signed[attestation.Revocation], error) {
	return store.Read(b.f.db, b.f.Directory.Revocations)
}

func (b relayStore) Add(revocation attestation.Signed[attestation.Revocation]) error {
	return refusal.UnlessFinal(b.f.db.Update(b.f.Directory.Putting(seeddir.Pack(revocation)))) // as one of a membership that is long over is
}

func (b relayStore) Chain() (seeddir.Chain, error) { return store.Read(b.f.db, b.f.Directory.Chain) }

func (b relayStore) KeepChain(chain seeddir.Chain) error {
	b.f.learnChain(chain)
	return nil
}
