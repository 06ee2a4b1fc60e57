//go:build hosts && linux

package hosts

import (
	"strings"
	"testing"

	"moot/link"
)

// meet starts two laptops in the federation of a server, one with the default
// settings and one that does not listen.
func (n *network) meet(ana, bo *host) (hub *host) {
	hub = n.server("hub", mootAddress).up("--listen", "0.0.0.0:4433")
	hub.admit(ana.up(), bo.up("--no-listen"))
	ana.awaitMember(bo)
	return hub
}

func (h *host) awaitMember(other *host) {
	eventually(h.t, h.name+" to hear of "+other.name, func() bool {
		return strings.Contains(h.moot("member", "list", "--json").Stdout, `"`+other.name+`"`)
	})
}

// separate puts a router of the internet between two laptops' own.
func (n *network) separate(ana, bo *host) {
	const core = "198.51.100.1"
	n.bridge.sh(`ip address add %s/24 dev internet
		cd /proc/sys/net/ipv4; echo 1 >ip_forward; echo 0 >conf/all/send_redirects; echo 0 >conf/internet/send_redirects`, core)
	ana.router.sh("ip route add %s via %s", bo.router.address, core)
	bo.router.sh("ip route add %s via %s", ana.router.address, core)
}

// wantDirectRound has two laptops meet, go direct and hold a round, without a warning.
func (n *network) wantDirectRound(ana, bo *host) {
	hub := n.meet(ana, bo)
	ana.awaitPath(bo, link.PathDirect)
	bo.awaitPath(ana, link.PathDirect)
	bo.offer("echo The first.")
	ana.ask(question, []*host{bo})()
	wantQuiet(hub, ana, bo)
}

func TestTwoLaptopsOnOneLANGoDirect(t *testing.T) {
	n := newNetwork(t)
	ana := n.laptop("ana")
	bo := ana.router.plug("bo", "192.168.1.3")
	ana.block(`oifname "wan" meta l4proto udp`)
	n.wantDirectRound(ana, bo)
}

// Both have the same private address. Their routers take in what is sent to
// them, so a probe that comes too early costs its receiver the port.
func TestTwoLaptopsPunchThroughTheirNATs(t *testing.T) {
	n := newNetwork(t)
	ana, bo := n.laptop("ana"), n.laptop("bo")
	n.separate(ana, bo)
	for _, h := range []*host{ana, bo} {
		h.router.sh("nft add rule inet router input accept")
	}
	n.wantDirectRound(ana, bo)
}

func TestAPunchIsRepeatedFromANewAddress(t *testing.T) {
	n, p := newNetwork(t), newPKI(t)
	server, ana, bo := n.server("server", mootAddress), n.laptop("ana").trust(p).up(), n.laptop("bo").trust(p).up()
	server.nginx(site(t, p))
	ana.moot("relay", "add", server.relay(ana, "--listen", "127.0.0.1:4433", "--public-url", "wss://moot.example.org/moot"))
	ana.admit(bo)
	ana.awaitPath(bo, link.PathDirect)

	ana.router.sh("ip address flush dev wan; ip address add 198.51.100.200/24 dev wan")
	// Only a new punch can carry a ping now. One may fail while the relay is redialled.
	eventually(t, "a ping over a direct path", func() bool {
		result := ana.cli().Run(t, "ping", bo.name, "--json")
		return result.Code == 0 && strings.Contains(result.Stdout, `"`+string(link.PathDirect)+`"`)
	})
}

func TestASymmetricNATLeavesAQuietRelay(t *testing.T) {
	n := newNetwork(t)
	ana, bo := n.laptop("ana"), n.laptop("bo")
	ana.router.sh("nft insert rule inet router out oifname wan masquerade fully-random")
	for h, from := range map[*host]*host{ana: bo, bo: ana} {
		h.router.sh("nft add rule inet router input ip saddr %s udp length gt 1200 counter name probes", from.router.address)
	}
	hub := n.meet(ana, bo)
	bo.offer("echo The first.")
	ana.ask(question, []*host{bo})()
	// The node that was asked sends a whole probe only at the end of its punch.
	eventually(t, "each end to have tried", func() bool {
		ana.awaitPath(bo, link.PathRelay)
		return ana.probes() > 0 && bo.probes() > 0
	})
	bo.awaitPath(ana, link.PathRelay)
	ana.awaitPath(hub, link.PathDirect)
	wantQuiet(hub, ana, bo)
}
