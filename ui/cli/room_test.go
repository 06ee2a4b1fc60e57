package cli_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func TestRoomsAndMail(t *testing.T) {
	t.Parallel()
	node := members(t, "ana")[0]
	in := func(room string, play func(t *testing.T, u user, room string)) {
		t.Run(room, func(t *testing.T) {
			u := node
			u.t = t
			u.must("room", "create", room)
			play(t, u, room)
		})
	}

	in("fields", func(t *testing.T, u user, room string) {
		u.agent("echo", "echo heard")
		contains(t, u.must("room", "add", room, "echo").Stdout, "Added echo to fields")
		contains(t, u.must("room", "set", room, "--responder", "echo", "--hops", "0").Stdout, "hop limit  0", "responder  ana/echo")
		get[mailbox.Room](u, "room epoch relay members", "room", "show", room)
		sent := get[mailbox.Sent](u, "message", "room", "say", room, "anyone?")
		u.must("mail", "drain")
		get[api.Receipts](u, "receipts.member receipts.state receipts.reason", "mail", "receipts", string(sent.Message))
		get[api.Mail](u, "mail.message mail.from mail.text", "mail", "list", "--as", "echo")
		lines := strings.Split(strings.TrimSpace(u.must("room", "log", room, "--json").Stdout), "\n")
		if hasFields(t, []byte(lines[0]), "message seq from text"); len(lines) != 2 {
			t.Errorf("want a line for each of two messages, got %q", lines)
		}
		contains(t, u.must("room", "log", room, "--json", "--events").Stdout, `"event"`)
		contains(t, u.must("room", "set", room, "--responder", "").Stdout, "hop limit  0", "responder  none")
		contains(t, u.must("room", "say", room, "anyone?").Stderr, "addresses nobody")
		refusalOf(t, u.Run(t, "room", "set", room, "--json"), 2, "usage")
		refusalOf(t, u.Run(t, "room", "say", room, "x", "--bcc", "", "--json"), 2, "usage")
	})

	in("text", func(t *testing.T, u user, room string) {
		u.piping("\xff\xfeh\x00i\x00\r\x00\n\x00\x1b\x00c\x00\r\x00\n\x00").must("room", "say", room, "-")
		contains(t, u.must("room", "log", room).Stdout, "\n  │ hi\n  │ \ufffdc\n")
		u.piping(strings.Repeat("😀", mailbox.MaxMessageChars)+"\n").must("room", "say", room, "-")
		u.piping(strings.Repeat("x", 1<<20)).refused("too-large", "room", "say", room, "-")
		contains(t, u.Run(t, "room", "say", room, "- a list").Stderr, "after --")
		u.must("room", "say", room, "--", "- a list")
		u.piping("\xff").refused("not-text", "room", "say", room, "-")
	})

	in("files", func(t *testing.T, u user, room string) {
		u.refused("cannot-read", "room", "say", room, "see", "--attach", "absent")
		u.must("room", "say", room, "see", "--attach", u.write("plan.md", "the plan"))
		file := get[mailbox.Entry](u, "attachments.name", "room", "log", room).Attachments[0]
		contains(t, u.must("room", "log", room).Stdout, `"plan.md"`, string(file.Digest))
		u.must("room", "save", room, string(file.Digest), "copy")
		u.refused("cannot-write", "room", "save", room, string(file.Digest), u.write("mine", "kept"))
		for name, want := range map[string]string{"copy": "the plan", "mine": "kept"} {
			if got, _ := os.ReadFile(u.path(name)); string(got) != want {
				t.Errorf("%s holds %q", name, got)
			}
		}
	})

	in("hook", func(t *testing.T, u user, room string) {
		u.must("agent", "add", "mine", "--runtime", "external")
		u.must("room", "add", room, "mine")
		u.must("room", "say", room, "@mine first")
		contains(t, u.must("mail", "wait", "--as", "mine", "--room", room).Stdout, "@mine first")
		if again := u.must("mail", "wait", "--as", "mine", "--timeout", "50ms"); again.Stdout != "" {
			t.Errorf("handed over twice: %s", again.Stdout)
		}
		waiting := u.Start(t, "mail", "wait", "--as", "mine")
		u.must("room", "say", room, "@mine\n\"\"\" 0\n\x1b[2J")
		out := waiting.Wait().Stdout
		code := regexp.MustCompile(`\n""" \S+\n`).FindStringSubmatch(out)
		if code == nil {
			t.Fatalf("no fence in %q", out)
		}
		contains(t, out, "peer text", code[0]+"@mine\n\"\"\" 0\n\ufffd[2J"+code[0])
	})

	in("drain", func(t *testing.T, u user, room string) {
		u.agent("slow", "while [ -e '"+u.write("held", "")+"' ]; do sleep 0.05; done; echo finished")
		u.must("room", "add", room, "slow")
		u.must("room", "say", room, "@slow go")
		u.refused("not-drained", "mail", "drain", "--timeout", "100ms")
		testkit.Must(t, os.Remove(u.path("held")))
		u.must("mail", "drain")
		contains(t, u.must("room", "log", room, "--last", "1").Stdout, "│ finished")
	})

	in("pages", func(t *testing.T, u user, room string) {
		const total = 1003 // more than a page
		for i := range total {
			clustertest.Call(t, u.node, api.Say.At(room), mailbox.Letter{Text: fmt.Sprint("line ", i)})
		}
		if page := clustertest.Call(t, u.node, api.ReadLog.At(room), api.Reading{}); len(page.Entries) >= total {
			t.Fatal("the history fits one page")
		}
		for flag, count := range map[string]int{"--json": total, "--last=2": 2, "--last=1002": 1002, "--last=9999": total} {
			got := regexp.MustCompile(`line \d+`).FindAllString(u.must("room", "log", room, flag).Stdout, -1)
			if len(got) != count || got[0] != fmt.Sprint("line ", total-count) || got[count-1] != fmt.Sprint("line ", total-1) {
				t.Errorf("%s gave %d: %.200s", flag, len(got), strings.Join(got, ", "))
			}
		}
	})

	in("follow", func(t *testing.T, u user, room string) {
		u.must("room", "say", room, "skipped")
		u.must("room", "say", room, "first")
		follower := u.terminal("room", "log", room, "--follow", "--last", "1").expect("│ first")
		u.must("room", "say", room, "second")
		u.node.Kill()
		follower.expect("Lost the node")
		testkit.Must(t, u.node.Restart(testkit.Context(t)))
		u.must("room", "say", room, "third")
		shown := follower.expect("│ third").press(ctrlC).exits(0)
		if got := regexp.MustCompile(`│ \w+`).FindAllString(shown, -1); strings.Join(got, " ") != "│ first │ second │ third" {
			t.Errorf("showed %q", got)
		}
	})
}

func TestARoomGetsAnotherHost(t *testing.T) {
	t.Parallel()
	users := members(t, "ana", "bob")
	ana, bob := users[0], users[1]
	approve := func(u user) {
		var inbox api.Inbox
		testkit.Eventually(t, "a request", func() bool {
			inbox = get[api.Inbox](u, "items", "inbox")
			return len(inbox.Items) == 1
		})
		u.must("approve", string(inbox.Items[0].ID))
	}
	await := func(u user, line string) {
		testkit.Eventually(t, line, func() bool { return regexp.MustCompile(line).MatchString(u.Run(t, "room", "show", "ops").Stdout) })
	}
	ana.must("room", "create", "ops")
	refusalOf(t, ana.Run(t, "room", "transfer", "ops", "--json"), 2, "usage")
	refusalOf(t, ana.Run(t, "room", "standby", "ops", "--json"), 2, "usage")
	refusalOf(t, ana.Run(t, "room", "standby", "ops", "bob", "--clear", "--json"), 2, "usage")
	contains(t, ana.must("room", "transfer", "ops", "--to", "bob").Stdout, "Asked bob to take over ops")
	await(ana, "moving to +bob")
	approve(bob)
	await(ana, "host +bob")
	await(bob, "host +bob")
	contains(t, ana.refused("host-answers", "room", "adopt", "ops").Next, "room transfer")

	if r := get[mailbox.Room](bob, "room host standby_asked", "room", "standby", "ops", "ana"); r.StandbyAsked != "ana" {
		t.Errorf("asked: %+v", r)
	}
	approve(ana)
	await(ana, "standby +ana")
	bob.must("down")
	contains(t, ana.must("room", "adopt", "ops").Stdout, "ana now hosts ops")
	await(ana, "yet to follow +bob")
	contains(t, ana.must("room", "standby", "ops", "--clear").Stdout, "no standby")
}
