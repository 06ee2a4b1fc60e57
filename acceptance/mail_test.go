package acceptance_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

// An office is a room on ana's node, in a federation that one relay carries.
type office struct {
	t           *testing.T
	ana, bo, cy *cluster.Node
	relay       *cluster.Relay
	room        string
	dir         string // where its agents run
}

func TestStandingRooms(t *testing.T) {
	t.Parallel()
	f, err := clustertest.New(t).StartOutbound(testkit.Context(t), 1, "ana", "bo", "cy")
	testkit.Must(t, err)
	for _, story := range []struct {
		room string
		play func(office)
	}{
		{"blind-copy", office.blindCopy},
		{"bad-input", office.badInput},
		{"quota", office.quota},
		{"member-away", office.memberAway},
		{"host-away", office.hostAway},
		{"hop-limit", office.hopLimit},
	} {
		t.Run(story.room, func(t *testing.T) {
			o := office{t, f.Nodes[0], f.Nodes[1], f.Nodes[2], f.Relays[0], story.room, t.TempDir()}
			on(o.ana).Must(t, "room", "create", o.room)
			story.play(o)
		})
	}
}

// agent seats an agent whose script runs after its call has been counted, as $n.
func (o office) agent(n *cluster.Node, name, script string) {
	o.t.Helper()
	line := fmt.Sprintf(`cd '%s'; cat >>%[2]s.prompts; echo >>%[2]s.calls; n=$(wc -l <%[2]s.calls); %s`, o.dir, name, script)
	on(n).Must(o.t, "agent", "add", name, "--runtime", "command", "--command", testkit.PassProbe+line)
	o.seat(n, n.Name+"/"+name)
}

// seat adds a member of n, and has its owner approve whatever that asks.
func (o office) seat(n *cluster.Node, member string) {
	o.t.Helper()
	on(o.ana).Must(o.t, "room", "add", o.room, member)
	testkit.Eventually(o.t, member+" to be in the room", func() bool {
		for _, item := range clustertest.Call(o.t, n, api.GetInbox, none).Items {
			clustertest.Call(o.t, n, api.Approve.At(string(item.ID)), none)
		}
		return !slices.ContainsFunc([]*cluster.Node{o.ana, n}, func(n *cluster.Node) bool {
			room, err := api.Call(testkit.Context(o.t), n.Client, api.GetRoom.At(o.room), none)
			return err != nil || !slices.Contains(room.Members, member)
		})
	})
}

func (o office) file(name string) string {
	content, _ := os.ReadFile(filepath.Join(o.dir, name)) // absent before the first call
	return string(content)
}

func (o office) calls(agent string) int { return len(o.file(agent + ".calls")) }

func (o office) say(n *cluster.Node, text string, flags ...string) mailbox.Sent {
	o.t.Helper()
	return clustertest.JSON[mailbox.Sent](o.t, on(n).Must(o.t, append([]string{"room", "say", o.room, text, "--json"}, flags...)...))
}

func (o office) receipt(n *cluster.Node, id mailbox.MessageID, member string, state mailbox.State) (found mailbox.Receipt) {
	o.t.Helper()
	testkit.Eventually(o.t, fmt.Sprintf("%s's receipt to be %s", member, state), func() bool {
		return slices.ContainsFunc(clustertest.Call(o.t, n, api.GetReceipts.At(string(id)), none).Receipts, func(r mailbox.Receipt) bool {
			found = r
			return r.Member == member && r.State == state
		})
	})
	return found
}

// messages waits until n has so many, and returns them as "from: text".
func (o office) messages(n *cluster.Node, count int) (lines []string, entries []mailbox.Entry) {
	o.t.Helper()
	testkit.Eventually(o.t, fmt.Sprintf("%d messages on %s", count, n.Name), func() bool {
		page := clustertest.Call(o.t, n, api.ReadLog.At(o.room), api.Reading{})
		entries = slices.DeleteFunc(page.Entries, func(e mailbox.Entry) bool { return e.Event != "" })
		return len(entries) >= count
	})
	for _, e := range entries {
		lines = append(lines, e.From+": "+e.Text)
	}
	return lines, entries
}

func (o office) requireLog(n *cluster.Node, want ...string) {
	o.t.Helper()
	if got, _ := o.messages(n, len(want)); !slices.Equal(got, want) {
		o.t.Fatalf("%s has %q, want %q", n.Name, got, want)
	}
}

func (o office) restart(n *cluster.Node) {
	o.t.Helper()
	testkit.Must(o.t, n.Restart(testkit.Context(o.t)))
}

func (o office) memberAway() {
	o.agent(o.bo, "late", "echo here")
	o.bo.Kill()
	sent := o.say(o.ana, "@late are you there?")
	testkit.Must(o.t, o.relay.Restart(testkit.Context(o.t)))
	o.receipt(o.ana, sent.Message, "bo/late", mailbox.Pending)

	o.restart(o.bo)
	o.receipt(o.ana, sent.Message, "bo/late", mailbox.Delivered)
	// A second answer would come before the one to the next message.
	o.restart(o.bo)
	o.messages(o.ana, 2)
	o.receipt(o.ana, o.say(o.ana, "@late still?").Message, "bo/late", mailbox.Delivered)
	for _, n := range []*cluster.Node{o.ana, o.bo} {
		o.requireLog(n, "ana: @late are you there?", "bo/late: here", "ana: @late still?", "bo/late: here")
	}
	if o.calls("late") != 2 {
		o.t.Errorf("%d calls for two messages", o.calls("late"))
	}
}

func (o office) hostAway() {
	o.seat(o.bo, "bo")
	o.ana.Kill()
	first := o.say(o.bo, "@ana one", "--key", "k")
	o.say(o.bo, "two")
	o.restart(o.bo)
	if again := o.say(o.bo, "@ana one", "--key", "k"); again.Message != first.Message {
		o.t.Errorf("one key gave %s and %s", first.Message, again.Message)
	}
	if other := on(o.bo).Run(o.t, "room", "say", o.room, "another", "--key", "k"); other.Code != 1 {
		o.t.Errorf("the key was taken for another text: %+v", other)
	}
	o.say(o.bo, "three")
	o.receipt(o.bo, first.Message, "ana", mailbox.Pending)
	testkit.Eventually(o.t, "the log to say why it lacks them", func() bool {
		return strings.Contains(on(o.bo).Must(o.t, "room", "log", o.room).Stderr, "cannot catch up with the host, ana")
	})

	o.restart(o.ana)
	o.receipt(o.bo, first.Message, "ana", mailbox.Delivered)
	for _, n := range []*cluster.Node{o.ana, o.bo} {
		o.requireLog(n, "bo: @ana one", "bo: two", "bo: three")
	}
}

func (o office) hopLimit() {
	const hops = 5
	on(o.ana).Must(o.t, "room", "set", o.room, "--hops", fmt.Sprint(hops))
	// Each agent's second call waits while the other's node is killed.
	const hold = `[ $n -eq 2 ] && touch %[1]s.held; while [ -e %[1]s.held ]; do sleep 0.05; done; echo "@%s again"`
	o.agent(o.ana, "ping", fmt.Sprintf(hold, "ping", "pong"))
	o.agent(o.bo, "pong", fmt.Sprintf(hold, "pong", "ping"))
	o.say(o.ana, "@ping start")
	for _, turn := range []struct {
		busy string
		idle *cluster.Node
	}{{"ping", o.bo}, {"pong", o.ana}} {
		held := filepath.Join(o.dir, turn.busy+".held")
		testkit.Eventually(o.t, held, func() bool { _, err := os.Stat(held); return err == nil })
		turn.idle.Kill()
		testkit.Must(o.t, os.Remove(held))
		o.restart(turn.idle)
	}

	_, entries := o.messages(o.ana, hops+2) // the person's, the hops, and the one too many
	if r := o.receipt(o.bo, entries[hops+1].Message, "ana/ping", mailbox.Dropped); !strings.Contains(r.Reason, "hop") {
		o.t.Errorf("dropped because %q", r.Reason)
	}
	testkit.Eventually(o.t, "ana to be told", func() bool {
		return strings.Contains(on(o.ana).Must(o.t, "mail", "list").Stdout, "hop")
	})
	on(o.ana).Must(o.t, "mail", "drain")
	on(o.bo).Must(o.t, "mail", "drain")
	if calls := o.calls("ping") + o.calls("pong"); calls != hops+1 {
		o.t.Errorf("%d calls under a limit of %d hops", calls, hops)
	}
}

func (o office) blindCopy() {
	const secret = "for-cy-alone-7f3a"
	o.seat(o.bo, "bo")
	o.seat(o.cy, "cy")
	o.agent(o.ana, "curious", "echo read")
	testkit.Eventually(o.t, "bo to know the members", func() bool {
		return len(clustertest.Call(o.t, o.bo, api.GetRoom.At(o.room), none).Members) == 4
	})
	file := filepath.Join(writeTree(o.t, map[string]string{"note": secret + " attached"}), "note")
	blind := o.say(o.bo, secret, "--bcc", "cy", "--attach", file)
	open := o.say(o.bo, "@curious read this", "--bcc", "cy")
	o.receipt(o.bo, blind.Message, "cy", mailbox.Delivered)
	o.receipt(o.bo, open.Message, "cy", mailbox.Delivered)
	o.receipt(o.bo, open.Message, "ana/curious", mailbox.Delivered)
	o.requireLog(o.ana, "bo: @curious read this", "ana/curious: read")

	mail := clustertest.Call(o.t, o.cy, api.ListMail, api.MailQuery{}).Mail
	if len(mail) != 2 || mail[0].Text != secret || mail[0].Role != mailbox.Bcc || mail[1].Role != mailbox.Bcc {
		o.t.Fatalf("cy has %+v", mail)
	}
	on(o.cy).Must(o.t, "room", "save", o.room, string(mail[0].Attachments[0].Digest), filepath.Join(o.dir, "saved"))
	if o.file("saved") != secret+" attached" || len(holding(o.t, o.cy, secret)) == 0 {
		o.t.Errorf("cy saved %q, or the search of a home finds nothing", o.file("saved"))
	}
	for _, marker := range []string{secret, string(blind.Message), string(mail[0].Attachments[0].Digest)} {
		if found := append(holding(o.t, o.ana, marker), holding(o.t, &cluster.Node{Process: o.relay.Process}, marker)...); len(found) > 0 {
			o.t.Errorf("%s is in %q", marker, found)
		}
	}
	seen := on(o.ana).Run(o.t, "mail", "receipts", string(open.Message), "--json").Stdout + on(o.ana).Must(o.t, "room", "log", o.room, "--json").Stdout
	if strings.Contains(seen, `"cy"`) || strings.Contains(o.file("curious.prompts"), secret) {
		o.t.Errorf("ana can tell of the blind copy:\n%s%s", seen, o.file("curious.prompts"))
	}
}

func (o office) badInput() {
	o.agent(o.ana, "twin", "echo ana\\'s")
	o.agent(o.bo, "twin", "echo bo\\'s")
	requireRefusal(o.t, on(o.ana).Run(o.t, "room", "say", o.room, "@nobody hello", "--json"), mailbox.ErrUnknownName)
	requireRefusal(o.t, on(o.ana).Run(o.t, "room", "say", o.room, "hello", "--to", "cy", "--json"), mailbox.ErrUnknownName)
	requireRefusal(o.t, on(o.ana).Run(o.t, "room", "say", o.room, "@twin hello", "--json"), mailbox.ErrAmbiguousName)
	if quoted := o.say(o.ana, "`@nobody` and \"@twin\""); len(quoted.Receipts) > 0 {
		o.t.Errorf("code and a quote routed to %+v", quoted.Receipts)
	}

	on(o.bo).Must(o.t, "agent", "disable", "twin")
	sent := o.say(o.ana, "@bo/twin hello")
	o.receipt(o.ana, sent.Message, "bo/twin", mailbox.Blocked)
	on(o.bo).Must(o.t, "agent", "enable", "twin")
	on(o.ana).Must(o.t, "mail", "retry", string(sent.Message))
	o.receipt(o.ana, sent.Message, "bo/twin", mailbox.Delivered)
	o.requireLog(o.ana, "ana: `@nobody` and \"@twin\"", "ana: @bo/twin hello", "bo/twin: bo's")
}

func (o office) quota() {
	path := o.cy.Home.Path("config.toml")
	config, err := os.ReadFile(path)
	testkit.Must(o.t, err)
	testkit.Must(o.t, os.WriteFile(path, bytes.Replace(config, []byte("# peer_open_items = 256"), []byte("peer_open_items = 1"), 1), 0o600))
	o.restart(o.cy)
	on(o.cy).Must(o.t, "agent", "add", "own", "--runtime", "external")
	o.seat(o.cy, "cy/own")
	first, second := o.say(o.ana, "@own first"), o.say(o.ana, "@own second")
	if r := o.receipt(o.ana, second.Message, "cy/own", mailbox.Blocked); !strings.Contains(r.Reason, "limit") {
		o.t.Errorf("blocked because %q", r.Reason)
	}
	for _, sent := range []mailbox.Sent{first, second} {
		on(o.ana).Must(o.t, "mail", "retry", string(sent.Message))
		if got := clustertest.JSON[api.Mail](o.t, on(o.cy).Must(o.t, "mail", "wait", "--as", "own", "--json")).Mail; len(got) != 1 || got[0].Message != sent.Message {
			o.t.Fatalf("want %s, got %+v", sent.Message, got)
		}
		o.receipt(o.ana, sent.Message, "cy/own", mailbox.Delivered)
	}
}
