package recovery_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/catalog"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/ops/backup"
	"moot/node/ops/recovery"
	"moot/node/round"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var none api.None

// save backs a node up, and returns what loses its home and restores the backup.
func save(t *testing.T, n *nodetest.Node) (restore func()) {
	identity, err := age.GenerateX25519Identity()
	testkit.Must(t, err)
	key, path := backup.Key{Lock: identity.Recipient(), Unlock: identity}, filepath.Join(t.TempDir(), "backup")
	_, err = backup.Save(testkit.Context(t), n.Home, api.NewClient(n.Home).Dump, path, key, attestation.SystemClock)
	testkit.Must(t, err)
	return func() {
		n.Stop()
		testkit.Must(t, os.RemoveAll(string(n.Home)))
		file, err := os.Open(path)
		testkit.Must(t, err)
		defer file.Close()
		_, err = backup.Restore(testkit.Context(t), n.Home, file, key)
		testkit.Must(t, err)
	}
}

// team is a root that listens, and members that reach it and each other through its relay.
func team(t *testing.T, names ...string) []*nodetest.Node {
	nodes := []*nodetest.Node{nodetest.New(t, "root", "").Start()}
	for _, name := range names {
		nodes = append(nodes, outsider(t, name))
	}
	nodes[0].Admit(nodes[1:]...)
	return nodes
}

func outsider(t *testing.T, name string) *nodetest.Node {
	return nodetest.New(t, name, "listen = ''\n").Start()
}

func gather(t *testing.T, host *nodetest.Node, room string, members ...*nodetest.Node) {
	nodetest.Must(host, api.CreateRoom, mailbox.NewRoom{Name: room})
	add(t, host, room, members...)
}

func add(t *testing.T, host *nodetest.Node, room string, members ...*nodetest.Node) {
	for _, n := range members {
		nodetest.Must(host, api.AddToRoom.At(room), api.MemberName{Name: n.Name})
		testkit.Eventually(t, n.Name+" to be on the relay of "+room, func() bool {
			r, err := nodetest.Try(n, api.GetRoom.At(room), none)
			return err == nil && r.Epoch > 0
		})
	}
}

// scribe adds an agent to a room, and returns how often it has been called.
func scribe(t *testing.T, n *nodetest.Node, room string) (calls func() int) {
	tally := filepath.Join(t.TempDir(), "calls")
	n.AddCommand("scribe", fmt.Sprintf("cat >/dev/null; echo >>%q; echo noted", tally))
	nodetest.Must(n, api.AddToRoom.At(room), api.MemberName{Name: "scribe"})
	return func() int {
		lines, _ := os.ReadFile(tally)
		return len(lines)
	}
}

func logOf(n *nodetest.Node, room string) (lines []string) {
	page, _ := nodetest.Try(n, api.ReadLog.At(room), api.Reading{})
	for _, e := range page.Entries {
		lines = append(lines, fmt.Sprint(e.Seq, " ", e.Message, " ", e.Event, " ", e.Text))
	}
	return lines
}

func count(lines []string, text string) int {
	return len(slices.DeleteFunc(lines, func(line string) bool { return !strings.HasSuffix(line, " "+text) }))
}

// say returns once the readers have the message.
func say(t *testing.T, from *nodetest.Node, room, text string, readers ...*nodetest.Node) mailbox.MessageID {
	t.Helper()
	sent := nodetest.Must(from, api.Say.At(room), mailbox.Letter{Text: text})
	hear(t, room, text, 1, readers...)
	return sent.Message
}

func hear(t *testing.T, room, text string, times int, readers ...*nodetest.Node) {
	t.Helper()
	for _, n := range readers {
		testkit.Eventually(t, fmt.Sprintf("%s to have %q in %s", n.Name, text, room), func() bool { return count(logOf(n, room), text) == times })
	}
}

func members(n *nodetest.Node) (names []string) {
	for _, m := range nodetest.Must(n, api.ListMembers, none).Members {
		names = append(names, m.Name)
	}
	return names
}

func wantList(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s:\n got %q\nwant %q", what, got, want)
	}
}

func awaitHeard(n *nodetest.Node, obstacle recovery.Obstacle, names ...string) {
	nodetest.Await(n, api.GetStatus, "the recovery to stall", func(s api.Status) bool {
		return s.Recovery != nil && s.Recovery.Obstacle == obstacle && slices.Equal(s.Recovery.Heard, names)
	})
}

func wantUncertain(t *testing.T, n *nodetest.Node, message mailbox.MessageID) {
	t.Helper()
	receipts := nodetest.Must(n, api.GetReceipts.At(string(message)), none).Receipts
	if len(receipts) != 1 || receipts[0].State != mailbox.Failed || receipts[0].Code != mailbox.CodeUncertain || !strings.HasPrefix(receipts[0].Reason, "uncertain") {
		t.Errorf("the receipts of %s on %s are %+v", message, n.Name, receipts)
	}
}

func TestAWeekOldBackupOfTheRootRevivesNobodyAndHaltsNoRoom(t *testing.T) {
	t.Parallel()
	nodes := team(t, "bob", "carol", "mallory")
	root, bob, carol, mallory := nodes[0], nodes[1], nodes[2], nodes[3]
	gather(t, root, "design", bob, carol, mallory)
	gather(t, root, "pair", mallory)
	calls := scribe(t, root, "design")
	root.Lend(api.NewOffer{Agent: "lent"}, "echo a view")
	nodetest.Must(root, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "desk", Runtime: inquirium.Config{Runtime: "external"}}})
	nodetest.Must(root, api.AddToRoom.At("design"), api.MemberName{Name: "desk"})
	pending := say(t, bob, "design", "@desk pending in the backup", root)
	open := nodetest.Must(root, api.CreateQuery, round.Request{Key: "open", Question: "Still there?"}).Query
	ticket := nodetest.Must(root, api.Invite, federation.InviteRequest{}).Ticket
	restore := save(t, root)

	// The week that the backup lacks.
	dave := outsider(t, "dave")
	nodetest.Must(dave, api.Join, federation.JoinRequest{Ticket: ticket})
	add(t, root, "design", dave)
	nodetest.Must(root, api.WithdrawOffer.At("lent"), api.TopicQuery{})
	nodetest.Must(root, api.RevokeMember.At("mallory"), none)
	honest := []*nodetest.Node{root, bob, carol, dave}
	for _, n := range append(honest, mallory) {
		n.Stop()
		n.SetClock(7 * 24 * time.Hour)
	}
	for _, n := range honest {
		n.Start()
	}
	nodetest.Must(root, api.AddTopic, catalog.NewTopic{Term: "sailing"})
	gather(t, root, "later", dave)
	say(t, dave, "later", "in a room that the backup lacks", root, dave)
	answered := say(t, carol, "design", "@scribe take this down", honest...)
	hear(t, "design", "noted", 1, honest...)
	epoch := nodetest.Must(root, api.MoveRoom.At("design"), none).Epoch
	nodetest.Await(bob, api.GetRoom.At("design"), "the new epoch", func(r mailbox.Room) bool { return r.Epoch == epoch })
	history := logOf(root, "design")
	for _, n := range honest {
		n.Stop()
	}

	// The revoked member is the first to find the restored root.
	restore()
	root.Start()
	mallory.Start()
	awaitHeard(root, recovery.Away, "mallory")
	nodetest.Refused(mallory, api.Ping.At("root"), none, federation.ErrRecovering)
	nodetest.Must(mallory, api.Say.At("pair"), mailbox.Letter{Text: "let me in"})
	nodetest.Refused(root, api.Say.At("pair"), mailbox.Letter{Text: "a secret"}, federation.ErrRecovering)
	root.Restart()
	awaitHeard(root, recovery.Away, "mallory")

	for _, n := range honest[1:] {
		n.Start()
	}
	nodetest.Must(root, api.Recover, api.Recovering{})

	wantList(t, "members", members(root), "bob", "carol", "dave", "root")
	wantList(t, "the pair", nodetest.Must(root, api.GetRoom.At("pair"), none).Members, "root")
	if _, err := nodetest.Try(mallory, api.Ping.At("root"), none); err == nil || count(logOf(root, "pair"), "let me in") > 0 {
		t.Error("the revoked member got in")
	}
	eve := outsider(t, "eve")
	eve.SetClock(7 * 24 * time.Hour)
	nodetest.Refused(eve, api.Join, federation.JoinRequest{Ticket: ticket}, federation.ErrTicketExpired)

	wantList(t, "the ledger", logOf(root, "design"), history...)
	for _, n := range honest {
		say(t, n, "design", "after the restore, from "+n.Name, honest...)
	}
	say(t, dave, "later", "and on it goes", root, dave)
	moved := nodetest.Must(root, api.MoveRoom.At("design"), none).Epoch
	if moved <= epoch {
		t.Errorf("the room went from epoch %d to %d", epoch, moved)
	}
	for _, n := range honest {
		nodetest.Await(n, api.GetRoom.At("design"), "the next epoch", func(r mailbox.Room) bool { return r.Epoch == moved && r.Trouble == "" })
		wantList(t, n.Name+"'s ledger", logOf(n, "design")[len(history):], logOf(root, "design")[len(history):]...)
	}

	// Nothing that may have been done is done again, and new work is.
	wantUncertain(t, root, pending)
	wantUncertain(t, root, answered)
	nodetest.Must(root, api.RenewBudgets, agent.Renewal{Peers: true})
	say(t, bob, "design", "@scribe and this", root)
	if hear(t, "design", "noted", 2, honest...); calls() != 2 {
		t.Errorf("the agent was called %d times for two messages", calls())
	}
	if v := nodetest.Must(root, api.GetRound.At(string(open)), none); v.State != corpus.StateFailed || !errors.Is(v.Failure, round.ErrVoided) {
		t.Errorf("the open round is %s: %v", v.State, v.Failure)
	}
	if offers := nodetest.Must(root, api.ListOffers, api.TopicQuery{}).Offers; len(offers) > 0 {
		t.Errorf("a withdrawn offer is back: %+v", offers)
	}

	// The directory goes on too: from the lost topic, and for those with a bookmark in its lost log.
	nodetest.Must(root, api.AddTopic, catalog.NewTopic{Term: "knots", Parent: "sailing"})
	root.Admit(eve)
	for _, n := range honest {
		testkit.Eventually(t, n.Name+" to know of eve", func() bool { return slices.Contains(members(n), "eve") })
	}
}

func TestOneMemberCannotEndTheRootsRecovery(t *testing.T) {
	t.Parallel()
	nodes := team(t, "mallory")
	root, mallory := nodes[0], nodes[1]
	ticket := nodetest.Must(root, api.Invite, federation.InviteRequest{}).Ticket
	restore := save(t, root)
	mallory.Stop()
	bob, trudy := outsider(t, "bob"), outsider(t, "trudy")
	nodetest.Must(bob, api.Join, federation.JoinRequest{Ticket: ticket})
	bob.Stop()
	root.Admit(trudy)
	trudy.Stop()
	nodetest.Must(root, api.RevokeMember.At("mallory"), none)
	nodetest.Must(root, api.RevokeMember.At("trudy"), none)

	restore()
	root.Start()
	mallory.Start()
	awaitHeard(root, recovery.NoWitness, "mallory")
	nodetest.Refused(mallory, api.Ping.At("root"), none, federation.ErrRecovering)

	// Only the owner knows of the bans, and sees one of them on the list.
	nodetest.Must(root, api.RevokeMember.At("mallory"), none)
	nodetest.Must(root, api.Recover, api.Recovering{Finish: true})
	trudy.Start()
	nodetest.Refused(trudy, api.Ping.At("root"), none, federation.ErrForgotten)
	nodetest.Refused(outsider(t, "eve"), api.Join, federation.JoinRequest{Ticket: ticket}, federation.ErrTicketUnknown)
	wantList(t, "members", members(root), "root")

	bob.Start()
	nodetest.Must(bob, api.Leave, none)
	root.Admit(bob)
	wantList(t, "members", members(root), "bob", "root")
}

func TestARestoredMemberFindsItsRoomsAndAnswersNothingTwice(t *testing.T) {
	t.Parallel()
	nodes := team(t, "bob")
	root, bob := nodes[0], nodes[1]
	gather(t, root, "old", bob)
	calls := scribe(t, bob, "old")
	restoreRoot, restoreBob := save(t, root), save(t, bob)
	answered := say(t, root, "old", "@scribe take this down", bob)
	hear(t, "old", "noted", 1, root, bob)
	gather(t, root, "new", bob)
	gather(t, bob, "his", root)
	say(t, root, "his", "kept by a member", root, bob)
	bob.Lend(api.NewOffer{Agent: "newer"}, "echo a view")
	nodetest.Must(root, api.Say.At("new"), mailbox.Letter{Text: "between us", Bcc: []string{"bob"}})
	hasBcc := func(a mailbox.Aside) bool { return len(a.Bccs) == 1 && a.Bccs[0].Text == "between us" }
	nodetest.Await(bob, api.ReadAside.At("new"), "the Bcc", hasBcc)

	restoreBob()
	nodetest.Must(bob.Start(), api.Recover, api.Recovering{})
	nodetest.Await(bob, api.ReadAside.At("new"), "the Bcc to come back", hasBcc)
	hear(t, "his", "kept by a member", 1, bob)
	for _, room := range []string{"old", "new", "his"} {
		say(t, bob, room, "back again", root, bob)
		wantList(t, room, logOf(bob, room), logOf(root, room)...)
	}
	if wantUncertain(t, bob, answered); calls() != 1 {
		t.Errorf("the agent was called %d times", calls())
	}
	testkit.Eventually(t, "the offer of a lost agent to go", func() bool { return len(nodetest.Must(root, api.ListOffers, api.TopicQuery{}).Offers) == 0 })

	// Two that recover at once do not wait for each other.
	restoreRoot()
	restoreBob()
	root.Start()
	bob.Start()
	awaitHeard(root, recovery.NoWitness, "bob")
	nodetest.Must(root, api.Recover, api.Recovering{Finish: true})
	nodetest.Must(bob, api.Recover, api.Recovering{})
}

func TestTheOwnerGoesOnWithoutMembersWhoAreAway(t *testing.T) {
	t.Parallel()
	nodes := team(t, "bob", "carol", "mallory")
	root, bob, carol, mallory := nodes[0], nodes[1], nodes[2], nodes[3]
	gather(t, root, "design", bob, carol)
	gather(t, root, "pair", carol)
	restore := save(t, root)
	say(t, root, "design", "both have this", bob, carol)
	bob.Stop()
	mallory.Stop()
	say(t, root, "pair", "only carol has this", carol)
	nodetest.Must(root, api.RevokeMember.At("mallory"), none)
	carol.Stop()

	restore()
	root.Start()
	bob.Start()
	awaitHeard(root, recovery.Away, "bob")
	nodetest.Must(root, api.Recover, api.Recovering{Finish: true})
	hear(t, "design", "both have this", 1, root)
	say(t, bob, "design", "on we go", root, bob)
	say(t, root, "pair", "in the lost one's place", root)
	say(t, root, "pair", "and after it", root)

	// The latecomer still brings its revocation, and is told where it differs.
	carol.Start()
	testkit.Eventually(t, "the ban to come back", func() bool { return !slices.Contains(members(root), "mallory") })
	hear(t, "design", "on we go", 1, carol)
	nodetest.Await(carol, api.GetRoom.At("pair"), "the fork to show", func(r mailbox.Room) bool { return r.Trouble == mailbox.ErrDiverged.Message })
	if log := logOf(carol, "pair"); !strings.HasSuffix(log[len(log)-1], "only carol has this") {
		t.Errorf("two histories are mixed: %q", log)
	}
}

func TestMembersFindARootThatWasRestoredAtAnotherAddress(t *testing.T) {
	t.Parallel()
	nodes := team(t, "bob", "carol")
	root := nodes[0]
	gather(t, root, "design", nodes[1:]...)
	restore := save(t, root)
	say(t, root, "design", "since the backup", nodes...)

	restore()
	root.Flags.Listen = new("127.0.0.1:0")
	ticket := nodetest.Must(root.Start(), api.Invite, federation.InviteRequest{}).Ticket
	for _, n := range nodes[1:] {
		nodetest.Must(n, api.Join, federation.JoinRequest{Ticket: ticket})
	}
	nodetest.Must(root, api.Recover, api.Recovering{})
	hear(t, "design", "since the backup", 1, root)
	say(t, nodes[1], "design", "at the new address", nodes...)
}
