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
	"moot/internal/store"
	"moot/node/federation"
	"moot/seeddir"
)

// propose has each of the keepers propose one change, which is how they agree on it.
func propose(t *testing.T, kind attestation.ChangeKind, name string, keepers ...*fedtest.Node) {
	t.Helper()
	for _, keeper := range keepers {
		_, err := keeper.Propose(testkit.Context(t), kind, name)
		testkit.Must(t, err)
	}
}

func keeping(t *testing.T, n *fedtest.Node) federation.Keeping {
	t.Helper()
	k, err := n.Keeping()
	testkit.Must(t, err)
	return k
}

func awaitKeepers(t *testing.T, want string, nodes ...*fedtest.Node) {
	t.Helper()
	for _, n := range nodes {
		testkit.Eventually(t, n.Name+" to have the keepers "+want, func() bool { return strings.Join(keeping(t, n).Keepers, " ") == want })
	}
}

func awaitMembers(t *testing.T, want string, nodes ...*fedtest.Node) {
	t.Helper()
	for _, n := range nodes {
		testkit.Eventually(t, n.Name+" to have the members "+want, func() bool {
			members, err := n.Members()
			var names []string
			for _, m := range members {
				names = append(names, m.Name)
			}
			return err == nil && strings.Join(names, " ") == want
		})
	}
}

func awaitPing(t *testing.T, from, to *fedtest.Node) {
	t.Helper()
	testkit.Eventually(t, from.Name+" to reach "+to.Name, func() bool { return ping(t, from, to) == nil })
}

func admit(t *testing.T, keeper, n *fedtest.Node) error {
	t.Helper()
	invitation, err := keeper.Invite(federation.InviteRequest{})
	testkit.Must(t, err)
	_, err = n.Join(testkit.Context(t), federation.JoinRequest{Ticket: invitation.Ticket})
	return err
}

// threeKeepers makes keepers of ana, bo and cy, who come before the other names.
func threeKeepers(t *testing.T, o fedtest.Options, others ...string) (c *fedtest.Cluster, ana, bo, cy *fedtest.Node) {
	t.Helper()
	c = fedtest.Start(t, o, append([]string{"ana", "bo", "cy"}, others...)...)
	ana, bo, cy = c.Nodes[0], c.Nodes[1], c.Nodes[2]
	propose(t, attestation.AddKeeper, "bo", ana)
	propose(t, attestation.AddKeeper, "cy", ana)
	awaitKeepers(t, "ana bo cy", c.Nodes...)
	return c, ana, bo, cy
}

func TestTwoKeepersCarryOnWithoutTheFounder(t *testing.T) {
	t.Parallel()
	c, ana, bo, cy := threeKeepers(t, fedtest.Options{Relays: 1}, "dee", "mal")
	dee, mal, id, ctx := c.Nodes[3], c.Nodes[4], ana.ID(), testkit.Context(t)
	offer(t, dee, "early")
	_, err := ana.Revoke(ctx, "mal")
	testkit.Must(t, err)
	ana.Stop()

	if _, err := bo.Revoke(ctx, "ana"); !errors.Is(err, attestation.ErrIsKeeper) {
		t.Fatalf("revoking a keeper: %v", err)
	}
	propose(t, attestation.RemoveKeeper, "ana", bo)
	testkit.Eventually(t, "cy to hear of it", func() bool { return len(keeping(t, cy).Pending) == 1 })
	awaitKeepers(t, "ana bo cy", bo, cy, dee)
	propose(t, attestation.RemoveKeeper, "ana", cy)
	awaitKeepers(t, "bo cy", bo, cy, dee)
	_, err = bo.Revoke(ctx, "ana")
	testkit.Must(t, err)

	c.Relays[0].Stop()
	c.Relays[0].Start() // it knows only the federation's id again
	eve := c.Found("eve")
	testkit.Must(t, admit(t, cy, eve))
	equal(t, "the id", eve.ID(), id)
	awaitMembers(t, "bo cy dee eve", bo, cy, dee, eve)
	testkit.Eventually(t, "the newcomer to see an earlier offer", func() bool { return offers(t, eve) == "dee/early" })
	testkit.Must(t, bo.Catalog.AddTopic(ctx, catalog.NewTopic{Term: "tides"}))
	if banned, err := store.Read(eve.DB, func(tx *store.Tx) (bool, error) { return eve.Directory.Revoked(tx, mal.Node) }); !banned {
		t.Errorf("the newcomer does not know of the founder's ban: %v", err)
	}

	c.Clock.Advance(40 * 24 * time.Hour)
	for _, n := range []*fedtest.Node{bo, cy, dee, eve} {
		n.Restart()
	}
	awaitPing(t, dee, eve)
	awaitPing(t, eve, bo)
}

func TestARemovedKeeperAdmitsNobody(t *testing.T) {
	t.Parallel()
	c, ana, bo, cy := threeKeepers(t, fedtest.Options{Relays: 1})
	kept := c.Ticket()
	ana.Stop()
	propose(t, attestation.RemoveKeeper, "ana", bo, cy)
	awaitKeepers(t, "bo cy", bo, cy)

	// Backdated, and shown by a node that the thief has fitted out.
	eve, long := c.Found("eve"), c.Clock.Now().Add(-time.Hour)
	forged, err := attestation.Sign(ana.Identity.Owner, attestation.Passport{
		Schema: "capability-passport.v1", ID: seeddir.Membership("m").Passport(attestation.CapabilityMember), Node: eve.Node, Capability: attestation.CapabilityMember,
		Scope: attestation.Scope{Name: "eve", Owner: eve.Identity.Owner.Participant(), Serial: 1}, Issued: long, Expires: new(long.Add(attestation.PassportLifetime)),
		Issuer: ana.ID(), IssuerNode: ana.Node,
	})
	testkit.Must(t, err)
	if err := bo.DB.Update(bo.Directory.Putting(seeddir.Pack(forged))); !errors.Is(err, attestation.ErrFormerKeeper) {
		t.Errorf("a backdated passport: %v", err)
	}
	older, err := store.Read(ana.DB, ana.Directory.Chain)
	testkit.Must(t, err)
	for _, record := range []seeddir.Record{seeddir.PackChain(older), seeddir.Pack(older.Value.Roots[0])} {
		if err := bo.DB.Update(bo.Directory.Putting(record)); !errors.Is(err, seeddir.ErrStale) {
			t.Errorf("an older %s: %v", record.Schema, err)
		}
	}

	_, err = bo.Revoke(testkit.Context(t), "ana")
	testkit.Must(t, err)
	ana.Start()
	testkit.Eventually(t, "the founder to learn of its removal", func() bool { return !ana.IsKeeper() })
	if _, err := ana.Invite(federation.InviteRequest{}); !errors.Is(err, federation.ErrNotRoot) {
		t.Errorf("inviting: %v", err)
	}
	if _, err := eve.Join(testkit.Context(t), federation.JoinRequest{Ticket: kept}); err == nil {
		t.Error("its earlier ticket was redeemed")
	}
	if ping(t, ana, bo) == nil {
		t.Error("it reaches a member")
	}
	if _, err := ana.Leave(testkit.Context(t)); !errors.Is(err, federation.ErrFounder) {
		t.Errorf("leaving: %v", err)
	}
	awaitMembers(t, "bo cy", bo, cy)
}

func TestASleeperCatchesUpAndForgetsWhatAThiefToldIt(t *testing.T) {
	t.Parallel()
	c, ana, bo, cy := threeKeepers(t, fedtest.Options{Relays: 1}, "dee", "sam")
	dee, sam, ctx := c.Nodes[3], c.Nodes[4], testkit.Context(t)
	ana.Stop()
	sam.Stop()
	propose(t, attestation.RemoveKeeper, "ana", bo, cy)
	awaitKeepers(t, "bo cy", bo, cy)
	fay := c.Found("fay")
	testkit.Must(t, admit(t, bo, fay))
	propose(t, attestation.AddKeeper, "fay", bo)
	awaitKeepers(t, "bo cy fay", bo, cy, dee, fay)

	// With all others away, the old founder and the sleeper have only each other.
	awake := []*fedtest.Node{bo, cy, dee, fay}
	for _, n := range awake {
		n.Stop()
	}
	c.Relays[0].Stop()
	ana.Start()
	sam.Start()
	eve := c.Found("eve")
	testkit.Must(t, admit(t, ana, eve))
	_, err := ana.Revoke(ctx, "dee")
	testkit.Must(t, err)
	awaitMembers(t, "ana bo cy eve sam", sam)

	ana.Stop()
	c.Relays[0].Start()
	for _, n := range awake {
		n.Start()
	}
	sam.Restart()
	eve.Restart()
	awaitKeepers(t, "bo cy fay", sam)
	testkit.Eventually(t, "the thief's guest to hear of the removal", func() bool { return !slices.Contains(keeping(t, eve).Keepers, "ana") })
	awaitMembers(t, "ana bo cy dee fay sam", sam, bo, cy, fay)
	awaitPing(t, dee, sam)
	awaitPing(t, sam, fay)
	if ping(t, eve, sam) == nil || ping(t, eve, bo) == nil {
		t.Error("the thief's guest reaches a member")
	}
}

func TestOneKeeperCannotShutAnotherOut(t *testing.T) {
	t.Parallel()
	c, ana, bo, cy := threeKeepers(t, fedtest.Options{Relays: 1})
	for _, victim := range []*fedtest.Node{bo, cy} {
		member, err := store.Read(ana.DB, func(tx *store.Tx) (seeddir.Member, error) { return ana.Directory.Member(tx, victim.Node) })
		testkit.Must(t, err)
		p := member.Passport.Value
		p.Scope.Serial, p.Issued, p.Expires = 1<<53, c.Clock.Now().Add(-2*time.Hour), new(c.Clock.Now().Add(-time.Hour))
		spoilt, err := attestation.Sign(ana.Identity.Owner, p)
		testkit.Must(t, err)
		for _, n := range []*fedtest.Node{bo, cy} {
			if err := n.DB.Update(n.Directory.Putting(seeddir.Pack(spoilt))); !errors.Is(err, seeddir.ErrStale) {
				testkit.Must(t, err)
			}
		}
	}
	bo.Restart()
	propose(t, attestation.RemoveKeeper, "ana", bo, cy)
	awaitKeepers(t, "bo cy", bo, cy)
	awaitPing(t, bo, cy)
}

func TestAKeeperThatSleptInheritsWhatItMissed(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"handed over", "lost"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			c := fedtest.Start(t, fedtest.Options{Relays: 1}, "ana", "bo", "cy", "mal")
			ana, bo, cy := c.Nodes[0], c.Nodes[1], c.Nodes[2]
			propose(t, attestation.AddKeeper, "bo", ana)
			bo.Stop()
			dee := c.Found("dee")
			testkit.Must(t, admit(t, ana, dee))
			dee.Stop()
			_, err := ana.Revoke(testkit.Context(t), "mal")
			testkit.Must(t, err)
			awaitMembers(t, "ana bo cy dee", cy)
			if how == "lost" {
				ana.Stop()
				bo.Start()
				propose(t, attestation.RemoveKeeper, "ana", bo)
			} else {
				propose(t, attestation.RemoveKeeper, "ana", ana)
				bo.Start()
			}
			awaitKeepers(t, "bo", bo, cy)
			dee.Start()
			awaitPing(t, dee, bo)
			awaitMembers(t, "ana bo cy dee", bo, cy, dee)
		})
	}
}

func TestKeepersThatActApartComeToAgree(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{}, "ana", "bo", "cy", "dee")
	ana, bo, cy, dee := c.Nodes[0], c.Nodes[1], c.Nodes[2], c.Nodes[3]
	propose(t, attestation.AddKeeper, "bo", ana)
	awaitKeepers(t, "ana bo", c.Nodes...)
	for _, n := range c.Nodes {
		n.Stop()
	}
	first, second := c.Found("sam"), c.Found("sam")
	for _, alone := range []struct {
		keeper, guest *fedtest.Node
		adds          string
	}{{ana, first, "cy"}, {bo, second, "dee"}} {
		alone.keeper.Start()
		testkit.Must(t, admit(t, alone.keeper, alone.guest))
		propose(t, attestation.AddKeeper, alone.adds, alone.keeper)
		testkit.Must(t, alone.keeper.Catalog.AddTopic(testkit.Context(t), catalog.NewTopic{Term: catalog.Term("for-" + alone.adds)}))
		alone.keeper.Stop()
		alone.guest.Stop()
	}
	all := []*fedtest.Node{ana, bo, cy, dee, first, second}
	for _, n := range all {
		n.Start()
	}
	testkit.Eventually(t, "one version and two names", func() bool {
		won := keeping(t, ana).Keepers
		return second.Federation.Name() != "sam" && !slices.ContainsFunc(all, func(n *fedtest.Node) bool { return !slices.Equal(keeping(t, n).Keepers, won) })
	})
	equal(t, "the earlier name", first.Federation.Name(), "sam")
	testkit.Eventually(t, "both to be shown", func() bool { return len(keeping(t, ana).Conflicts) == 2 || len(keeping(t, bo).Conflicts) == 2 })
	awaitPing(t, first, second)
	for _, n := range all {
		testkit.Eventually(t, "both topics", func() bool {
			topics, err := store.Read(n.DB, n.Catalog.Taxonomy)
			return err == nil && topics.Value.Has("for-cy") && topics.Value.Has("for-dee")
		})
	}
}

func TestAKeeperStepsDownAndAnothersEditOfTheRelaysStands(t *testing.T) {
	t.Parallel()
	c := fedtest.Start(t, fedtest.Options{Relays: 1}, "ana", "bo", "cy")
	ana, bo, cy, ctx := c.Nodes[0], c.Nodes[1], c.Nodes[2], testkit.Context(t)
	if _, err := ana.Propose(ctx, attestation.RemoveKeeper, "ana"); !errors.Is(err, attestation.ErrChange) {
		t.Errorf("removing the last keeper: %v", err)
	}
	if _, err := cy.Propose(ctx, attestation.AddKeeper, "cy"); !errors.Is(err, federation.ErrNotRoot) {
		t.Errorf("a member's proposal: %v", err)
	}
	propose(t, attestation.AddKeeper, "bo", ana)
	if _, err := bo.Leave(ctx); !errors.Is(err, attestation.ErrIsKeeper) {
		t.Errorf("a keeper's leaving: %v", err)
	}
	ana.Stop()
	added := c.Serve(ana.ID())
	testkit.Must(t, bo.AddRelay(ctx, string(added.URL)))
	ana.Listen = "" // so that it has something to announce, before it has heard
	ana.Start()
	for _, n := range c.Nodes {
		testkit.Eventually(t, n.Name+" to have the new relay, and not the founder's", func() bool {
			relays := status(t, n).Relays
			return slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.URL == added.URL }) &&
				!slices.ContainsFunc(relays, func(r federation.RelayStatus) bool { return r.Host == "ana" })
		})
	}
	propose(t, attestation.RemoveKeeper, "ana", ana)
	awaitKeepers(t, "bo", c.Nodes...)
	awaitPing(t, ana, cy)
	awaitPing(t, cy, ana)
}
