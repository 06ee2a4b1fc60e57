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
	"moot/internal/store"
	"moot/node/federation"
	"moot/relay"
	"moot/seeddir"
)

func shutOut(t *testing.T, n *fedtest.Node) {
	t.Helper()
	testkit.Eventually(t, n.Name+" to be refused by every other's relay", func() bool {
		return !slices.ContainsFunc(n.Relays.Status(), func(s relay.Status) bool {
			return s.URL.Node() != n.Node && !errors.Is(s.Err, attestation.ErrRevoked)
		})
	})
}

func TestRevoke(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{Relays: 1}, "ana", "bob", "cid", "dan")
	ana, bob, cid, dan := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	offer(t, bob, "critic")
	equal(t, "offers", offers(t, cid)+" "+offers(t, dan), "bob/critic bob/critic")
	testkit.Must(t, ping(t, bob, cid))
	dan.Stop()

	_, err := cid.Revoke(testkit.Context(t), "bob")
	refused(t, err, federation.ErrNotRoot)
	_, err = ana.Revoke(testkit.Context(t), "ana")
	refused(t, err, federation.ErrSelf)
	_, err = ana.Revoke(testkit.Context(t), "nobody")
	refused(t, err, seeddir.ErrUnknown)

	revoked, err := ana.Revoke(testkit.Context(t), "bob")
	testkit.Must(t, err)
	equal(t, "unconfirmed", strings.Join(revoked.Unconfirmed, " "), "dan")
	equal(t, "bans at the standalone relay", c.Relays[0].Stats().Bans, 1)
	equal(t, "members at cid", names(t, cid), "ana cid dan")
	equal(t, "offers at cid", offers(t, cid), "")
	if ping(t, bob, cid) == nil {
		t.Error("the revoked node still reaches a member")
	}

	// The root is away when dan returns, so only cid can tell it.
	ana.Stop()
	dan.Start()
	testkit.Eventually(t, "dan to hear of it", func() bool { return names(t, dan) == "ana cid dan" })
	equal(t, "offers at dan", offers(t, dan), "")
	ana.Start()
	bob.Restart()
	shutOut(t, bob)

	_, err = bob.Leave(testkit.Context(t))
	testkit.Must(t, err)
	refused(t, join(t, bob, c.Ticket(), ""), attestation.ErrRevoked, "new home")
}

func TestReplace(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, lost, fresh := c.Nodes[0], c.Nodes[1], c.Found("laptop")
	invitation, err := ana.Invite(federation.InviteRequest{Replace: "bob"})
	testkit.Must(t, err)
	testkit.Must(t, ping(t, lost, ana))

	testkit.Must(t, join(t, fresh, invitation.Ticket, ""))
	bob, err := store.Read(ana.DB, func(tx *store.Tx) (seeddir.Member, error) { return ana.Directory.Named(tx, "bob") })
	testkit.Must(t, err)
	equal(t, "bob's key", bob.Node, fresh.Node)
	shutOut(t, lost)
}

func TestBansOutlastTheRootsStayElsewhere(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	_, err := ana.Revoke(testkit.Context(t), "bob")
	testkit.Must(t, err)
	invitation, err := c.Found("zoe").Invite(federation.InviteRequest{})
	testkit.Must(t, err)
	testkit.Must(t, join(t, ana, invitation.Ticket, ""))
	_, err = ana.Leave(testkit.Context(t))
	testkit.Must(t, err)
	bob.Restart()
	shutOut(t, bob)
}

func TestEveryoneSleepsFortyDays(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]fedtest.Options{"hosted": {}, "outbound": {Relays: 1, Outbound: true}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := fedtest.Start(t, o, "ana", "bob")
			ana, bob := c.Nodes[0], c.Nodes[1]
			offer(t, bob, "critic")
			ana.Stop()
			bob.Stop()
			c.Clock.Advance(40 * day)
			bob.Start()
			equal(t, "offers while lapsed", offers(t, bob), "")
			ana.Start()
			testkit.Eventually(t, "bob's offer to return", func() bool { return offers(t, ana) == "bob/critic" })
			if expires := status(t, bob).PassportExpires; !expires.After(c.Clock.Now().Add(29 * day)) {
				t.Errorf("the passport expires %v", expires)
			}
		})
	}
}

func TestAMembersRelayThatIsTheLastOutlastsASleep(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	ana.Stop()
	bob.Stop()
	c.Clock.Advance(40 * day)
	ana.Listen = ""
	ana.Start()
	bob.Start()
	testkit.Eventually(t, "bob's renewal", func() bool { return status(t, bob).PassportExpires.After(c.Clock.Now()) })
}

func TestRunningNodesRenewWhenTheClockJumps(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob")
	ana, bob := c.Nodes[0], c.Nodes[1]
	offer(t, bob, "critic")
	for _, jump := range []time.Duration{3 * day, 8 * day, 40 * day} {
		c.Clock.Advance(jump)
		testkit.Eventually(t, "renewal", func() bool {
			return ping(t, bob, ana) == nil && ping(t, ana, bob) == nil && offers(t, ana) == "bob/critic" &&
				status(t, bob).PassportExpires.After(c.Clock.Now().Add(20*day))
		})
	}
}

func TestWorkGoesOnWhileTheRootIsAway(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bob", "cid")
	ana, bob, cid := c.Nodes[0], c.Nodes[1], c.Nodes[2]
	ana.Stop()
	testkit.Must(t, ping(t, bob, cid))
	equal(t, "queued without a directory", offer(t, cid, "early").Queued, true)
	equal(t, "outbox", status(t, cid).Outbox, 1)
	ana.Start()
	testkit.Eventually(t, "the queued offer", func() bool { return offers(t, bob) == "cid/early" })

	c.Settle()
	propose(t, attestation.AddDirectory, "bob", ana)
	ana.Stop()
	equal(t, "queued with a second directory", offer(t, cid, "late").Queued, false)
	offer(t, bob, "own")
	equal(t, "offers", offers(t, cid), "bob/own cid/early cid/late")
	ana.Start()
	testkit.Eventually(t, "the root to catch up", func() bool { return offers(t, ana) == "bob/own cid/early cid/late" })
}
