package federation_test

import (
	"context"
	"net"
	"strings"
	"testing"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/federation"
	"moot/relay"
	"moot/seeddir"
)

// hosts lists a node's relays by who hosts them, with "-" for a standalone one.
func hosts(t *testing.T, n *fedtest.Node) string {
	var hosts []string
	for _, r := range status(t, n).Relays {
		if r.Host == "" {
			r.Host = "-"
		}
		hosts = append(hosts, r.Host)
	}
	return strings.Join(hosts, " ")
}

func await(t *testing.T, n *fedtest.Node, want string) {
	t.Helper()
	testkit.Eventually(t, "relays "+want+" at "+n.Name, func() bool { return hosts(t, n) == want })
}

func TestStandaloneRelays(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{Outbound: true}, "ana")
	ana, ctx := c.Nodes[0], testkit.Context(t)
	_, err := ana.Invite(federation.InviteRequest{})
	refused(t, err, federation.ErrNoRelay, "--listen", "relay add")

	first, second := c.Serve(ana.ID()), c.Serve(ana.ID())
	address, _, _ := strings.Cut(string(first.URL), "#")
	refused(t, ana.AddRelay(ctx, address), relay.ErrBadURL)
	refused(t, ana.AddRelay(ctx, address+"#"+attestation.NewKey().String()), relay.ErrWrongKey)
	refused(t, ana.AddRelay(ctx, string(c.Serve(attestation.NewKey().Participant()).URL)), attestation.ErrStranger, string(ana.ID()))
	second.Stop()
	refused(t, ana.AddRelay(ctx, string(second.URL)), relay.ErrUnreachable)
	refused(t, ana.RemoveRelay(ctx, string(second.URL)), federation.ErrUnknownRelay)
	second.Start()

	testkit.Must(t, ana.AddRelay(ctx, string(first.URL)))
	testkit.Must(t, ana.AddRelay(ctx, string(first.URL)))
	bob := c.Found("bob")
	c.Join(bob)
	refused(t, ana.RemoveRelay(ctx, string(first.URL)), federation.ErrLastRelay)
	testkit.Must(t, ana.AddRelay(ctx, string(second.URL)))
	testkit.Must(t, ana.RemoveRelay(ctx, string(first.URL)))
	first.Stop()
	await(t, bob, "-")
	testkit.Eventually(t, "bob to reach the root on the second relay", func() bool { return ping(t, bob, ana) == nil })

	for range seeddir.MaxRelays - 1 {
		testkit.Must(t, ana.AddRelay(ctx, string(c.Serve(ana.ID()).URL)))
	}
	refused(t, ana.AddRelay(ctx, string(c.Serve(ana.ID()).URL)), federation.ErrRelayLimit)
}

func TestHostedRelays(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	want := "ana bob"
	for _, name := range []string{"cid", "dan"} {
		c.Join(c.Found(name))
		want += " " + name
		await(t, ana, want)
	}
	c.Join(c.Found("eve"))
	c.Settle()
	equal(t, "relays at the cap", hosts(t, bob), "ana bob cid dan")

	testkit.Must(t, ana.RemoveRelay(testkit.Context(t), string(status(t, ana).Relays[2].URL)))
	await(t, bob, "ana bob dan eve")
	bob.Listen = ""
	bob.Restart()
	await(t, ana, "ana dan eve")
}

func TestATicketFindsARootThatMoved(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{Relays: 1, Outbound: true}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	c.Relays[0].Stop()
	ana.Listen = "127.0.0.1:0"
	ana.Restart()
	ticket := c.Ticket()
	testkit.Must(t, join(t, bob, ticket, ""))
	await(t, bob, "- ana")
	testkit.Must(t, ping(t, bob, ana))
	testkit.Must(t, join(t, c.Found("cid"), ticket, ""))
}

func TestStart(t *testing.T) {
	t.Parallel()
	o := federation.Options{DB: testkit.Store(t), Identity: attestation.NewIdentity(), Name: "Ana"}
	_, err := federation.New(o)
	refused(t, err, seeddir.ErrName)

	tcp, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer udp.Close()
	o.Name = "ana"
	for _, o.Listen = range []string{tcp.Addr().String(), udp.LocalAddr().String()} {
		_, err = federation.New(o)
		refused(t, err, federation.ErrPortBusy, o.Listen, "--listen")
	}
	o.Listen = "7400"
	_, err = federation.New(o)
	refused(t, err, federation.ErrListen)

	// Alone, a node takes whatever name it is started with.
	o.Listen = ""
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, o.Name = range []string{"ana", "ann"} {
		f, err := federation.New(o)
		testkit.Must(t, err)
		equal(t, "name", f.Name(), o.Name)
		testkit.Must(t, f.Run(ended))
	}
}
