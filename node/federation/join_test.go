package federation_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"moot/acceptance/fedtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/federation"
	"moot/relay"
	"moot/seeddir"
)

const day = 24 * time.Hour

// refused checks a refusal, and that its message and next step mention the words.
func refused(t *testing.T, err error, want *refusal.Refusal, words ...string) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got %v, want %s", err, want.Code)
	}
	r := refusal.From(refusal.Federation, err)
	for _, word := range words {
		if !strings.Contains(r.Message+" "+r.Next, word) {
			t.Errorf("%q, next %q, does not mention %q", r.Message, r.Next, word)
		}
	}
}

func join(t *testing.T, n *fedtest.Node, ticket, name string) error {
	_, err := n.Join(testkit.Context(t), federation.JoinRequest{Ticket: ticket, Name: name})
	return err
}

func status(t *testing.T, n *fedtest.Node) federation.Status {
	t.Helper()
	s, err := n.Status()
	testkit.Must(t, err)
	return s
}

func names(t *testing.T, n *fedtest.Node) string {
	t.Helper()
	members, err := n.Members()
	testkit.Must(t, err)
	var names []string
	for _, m := range members {
		names = append(names, m.Name)
	}
	return strings.Join(names, " ")
}

func offer(t *testing.T, n *fedtest.Node, agent string) catalog.Listing {
	t.Helper()
	listing, err := n.Catalog.Publish(testkit.Context(t), catalog.Terms{Agent: agent, Participant: attestation.NewKey().Participant()})
	testkit.Must(t, err)
	return listing
}

// offers returns what a node can look up after a refresh.
func offers(t *testing.T, n *fedtest.Node) string {
	t.Helper()
	n.Directory.Refresh(testkit.Context(t))
	listings, err := store.Read(n.DB, func(tx *store.Tx) ([]catalog.Listing, error) { return n.Catalog.Lookup(tx, catalog.General, 100) })
	testkit.Must(t, err)
	var found []string
	for _, l := range listings {
		found = append(found, l.Provider+"/"+l.Agent)
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func ping(t *testing.T, from, to *fedtest.Node) error {
	_, err := from.Link.Ping(testkit.Context(t), to.Node)
	return err
}

func TestJoin(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana")
	ana, bob := c.Nodes[0], c.Found("bob")
	offer(t, ana, "sage")
	offer(t, bob, "private")
	invitation, err := ana.Invite(federation.InviteRequest{})
	testkit.Must(t, err)
	equal(t, "loopback", invitation.Loopback, true)

	s, err := bob.Join(testkit.Context(t), federation.JoinRequest{Ticket: invitation.Ticket})
	testkit.Must(t, err)
	equal(t, "federation", s.Federation, ana.Identity.Owner.Participant())
	equal(t, "first relay", s.Relays[0].Connected && s.Relays[0].Host == "ana", true)
	equal(t, "peer", s.Peers[0].Name+" "+s.Peers[0].Version, "ana test")
	equal(t, "trust", s.Directories[0].Trust, attestation.Endorsed)
	equal(t, "bob's offers stay behind", offers(t, bob), "ana/sage")

	offer(t, bob, "critic")
	equal(t, "offers", offers(t, ana), "ana/sage bob/critic")
	testkit.Must(t, join(t, bob, invitation.Ticket, ""))
	equal(t, "offers after joining twice", offers(t, ana), "ana/sage bob/critic")

	bob.Restart()
	testkit.Must(t, ping(t, bob, ana))
	_, err = bob.Invite(federation.InviteRequest{})
	refused(t, err, federation.ErrNotRoot, "ana")
}

func TestJoinRefusals(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana")
	ana, twin, cid := c.Nodes[0], c.Found("ana"), c.Found("cid")
	ticket := c.Ticket()
	refused(t, join(t, ana, ticket, ""), federation.ErrOwnFederation)
	refused(t, join(t, twin, ticket[:len(ticket)-9], ""), federation.ErrTicket, "cut short")
	refused(t, join(t, twin, ticket, ""), federation.ErrNameTaken, "--name")
	refused(t, join(t, twin, ticket, "Ana/2"), seeddir.ErrName)
	equal(t, "a refusal leaves it a root", twin.IsKeeper(), true)
	testkit.Must(t, join(t, twin, ticket, "bob"))
	equal(t, "members", names(t, ana), "ana bob")
	refused(t, join(t, cid, ticket, ""), federation.ErrTicketUsed, "moot invite")

	other, err := cid.Invite(federation.InviteRequest{})
	testkit.Must(t, err)
	refused(t, join(t, ana, other.Ticket, ""), federation.ErrHasMembers)
	refused(t, join(t, twin, other.Ticket, ""), federation.ErrMember, "moot leave")

	ticket = c.Ticket()
	for offset, words := range map[time.Duration]string{3 * time.Minute: "behind", -3 * time.Minute: "ahead", time.Hour: "behind", -time.Hour: "ahead"} {
		cid.Clock.Advance(offset)
		refused(t, join(t, cid, ticket, ""), attestation.ErrClock, words)
		cid.Clock.Advance(-offset)
	}
	c.Clock.Advance(2 * day)
	refused(t, join(t, cid, ticket, ""), federation.ErrTicketExpired, "ago")
	ticket = c.Ticket()
	ana.Stop()
	twin.Stop()
	refused(t, join(t, cid, ticket, ""), relay.ErrUnreachable, "--listen")
}

func TestLeaveAndRejoin(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{Relays: 1}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	offer(t, bob, "critic")
	testkit.Must(t, ping(t, bob, ana))
	_, err := ana.Leave(testkit.Context(t))
	refused(t, err, federation.ErrHasMembers)

	departure, err := bob.Leave(testkit.Context(t))
	testkit.Must(t, err)
	equal(t, "confirmed", departure.Confirmed, true)
	equal(t, "bob's federation", bob.ID(), bob.Identity.Owner.Participant())
	equal(t, "members", names(t, ana)+", "+names(t, bob), "ana, bob")
	equal(t, "offers", offers(t, ana)+offers(t, bob), "")
	testkit.Eventually(t, "the relay to hear of it", func() bool { return c.Relays[0].Stats().Bans == 1 })

	c.Join(bob)
	c.Settle()
	equal(t, "members", names(t, ana), "ana bob")
	equal(t, "offers", offers(t, ana)+offers(t, bob), "")
	testkit.Must(t, ping(t, ana, bob))
}
