package delivery_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/shape"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/tools/toolbox"
)

func TestOneNode(t *testing.T) {
	t.Parallel()
	n := nodetest.Morning(t, "ana")[0]
	for name, story := range map[string]func(*testing.T, room){
		"outcomes": outcomes, "tools": tools, "prompt": prompt, "order": order, "blocked": blocked, "external": external, "notes": notes,
	} {
		t.Run(name, func(t *testing.T) { story(t, newRoom(t, n, name)) })
	}
}

func outcomes(t *testing.T, r room) {
	r.agent("moody", `case $m in *talk) echo 'hello @nobody';; *pass) echo '[no-op]';; *crash) echo private >&2; exit 1;; esac`)
	asked := r.say("@moody talk")
	r.reaches(asked, mailbox.Delivered, "answered")
	r.reaches(r.say("@moody pass"), mailbox.Delivered, "no-op")
	r.reaches(r.say("@moody hush"), mailbox.Delivered, "empty")
	r.reaches(r.say("@moody crash"), mailbox.Failed, "the agent's program failed")
	r.said("ana/moody", "hello @nobody")
	if reply := r.from("ana/moody")[0]; reply.ReplyTo != asked {
		t.Errorf("the reply is to %q", reply.ReplyTo)
	}

	r.agent("asker", `echo '@moody talk'`)
	r.say("@asker go")
	r.drain()
	r.said("ana/moody", "hello @nobody", "hello @nobody")
	r.said("ana/asker", "@moody talk") // the mere reply did not wake it
}

// tools plays the bridge for an agent that also prints a reply.
func tools(t *testing.T, r room) {
	r.agent("handy", `eval "set -- $MOOT_MCP"; cp "$4" tmp; mv tmp pass; `+held+`rm gate pass; echo printed`)
	for _, c := range []struct{ tool, arguments, reason string }{
		{"SendMessage", `{"text":"sent"}`, "answered"},
		{"NoReply", `{"reason":"all said"}`, "no-op: all said"},
	} {
		id := r.say("@handy go")
		var raw []byte
		testkit.Eventually(t, "the pass", func() bool { raw, _ = os.ReadFile(filepath.Join(r.dir, "pass")); return raw != nil })
		pass, err := shape.Decode[toolbox.Pass](raw)
		testkit.Must(t, err)
		use := func() error {
			_, err := api.Call(testkit.Context(t), api.NewAgentClient(pass), api.CallTool.At(c.tool), api.ToolCall{Arguments: shape.Object(c.arguments)})
			return err
		}
		testkit.Must(t, use())
		r.touch("gate")
		r.reaches(id, mailbox.Delivered, c.reason)
		if use() == nil {
			t.Fatal("the token outlived its turn")
		}
	}
	r.said("ana/handy", "sent")
}

func prompt(t *testing.T, r room) {
	r.seat(agent.Profile{Name: "reader", Display: "Close Reader", Tags: []string{"prose"}, Runtime: r.script("reader", "echo read")})
	r.agent("other", "echo read")
	ready := func() bool { return nodetest.Must(r.n, api.ShowAgent.At("reader"), api.None{}).Ready }
	r.send(mailbox.Letter{Text: "for the record", Cc: []string{"reader"}})
	r.send(mailbox.Letter{Text: "between us", Bcc: []string{"reader"}})
	if r.drain(); ready() || len(r.prompts("reader")) > 0 {
		t.Fatal("a Cc or Bcc woke the agent")
	}
	file := nodetest.Must(r.n, api.UploadToRoom.At(r.name), api.Bytes("the plan itself"))
	file.Name = "plan.txt"
	r.send(mailbox.Letter{Text: "@Close Reader and @other, look", Attachments: []mailbox.Attachment{file}})
	r.drain()
	has(t, r.prompts("reader")[0], "You are the agent ana/reader", "standing room", `"Close Reader", tagged prose`, "ana/other: an agent",
		"cc ana/reader\", for context only:\n\"\"\"\nfor the record", "Bcc \"from", "between us", "plan.txt", "the plan itself", inquirium.NoOp)
	lacks(t, r.prompts("other")[0], "between us", "Bcc \"from")
	if !ready() {
		t.Error("the agent has the manual and is not ready")
	}
}

func order(t *testing.T, r room) {
	r.agent("slow", `case $m in *0) `+held+`;; esac; echo "${m#* }"`)
	r.agent("quick", "echo here")
	elsewhere := newRoom(t, r.n, "elsewhere")
	elsewhere.add("slow")
	var sent []mailbox.MessageID
	for i := range 4 {
		sent = append(sent, r.say(fmt.Sprint("@slow ", i)))
	}
	r.called("slow", 1)
	r.reaches(r.say("@quick you?"), mailbox.Delivered, "")
	elsewhere.reaches(elsewhere.say("@slow there"), mailbox.Delivered, "")
	r.reaches(sent[0], mailbox.Claimed, "")
	r.reaches(sent[1], mailbox.Pending, "")
	r.touch("gate")
	r.drain()
	r.said("ana/slow", "0", "1", "2", "3")
	lacks(t, r.prompts("slow")[1], "@slow 0")
}

func blocked(_ *testing.T, r room) {
	r.seat(agent.Profile{Name: "thrifty", Runtime: r.script("thrifty", "echo once"), Budget: agent.Budget{Day: agent.Amount{Calls: 1}}})
	nodetest.Must(r.n, api.DisableAgent.At("thrifty"), api.None{})
	first := r.say("@thrifty one")
	r.reaches(first, mailbox.Blocked, "disabled")
	nodetest.Must(r.n, api.EnableAgent.At("thrifty"), api.None{})
	nodetest.Must(r.n, api.RetryMail.At(string(first)), api.None{})
	r.reaches(first, mailbox.Delivered, "")
	r.reaches(r.say("@thrifty two"), mailbox.Blocked, "budget")
	r.said("ana/thrifty", "once")
}

func external(t *testing.T, r room) {
	r.seat(agent.Profile{Name: "mine", Runtime: inquirium.Config{Runtime: "external"}})
	nodetest.Refused(r.n, api.PublishOffer, api.NewOffer{Agent: "mine", Topics: []string{"general"}}, agent.ErrExternal)
	nodetest.Refused(r.n, api.SetChair, api.DefaultChair{Agent: "mine"}, agent.ErrExternal)
	nodetest.Refused(r.n, api.WaitForMail, api.MailWait{As: "chair"}, toolbox.ErrHandedOver)
	id := r.say("@mine hello")
	r.drain()
	r.reaches(id, mailbox.Pending, "")
	newRoom(t, r.n, "quiet").add("mine")
	for i, c := range []struct {
		wait api.MailWait
		want int
	}{{api.MailWait{As: "mine", Room: "quiet", WaitMS: 1}, 0}, {api.MailWait{As: "mine", WaitMS: 1}, 1}, {api.MailWait{As: "mine", WaitMS: 1}, 0}} {
		if got := nodetest.Must(r.n, api.WaitForMail, c.wait).Mail; len(got) != c.want {
			t.Fatalf("wait %d gave %+v", i, got)
		}
	}
	r.reaches(id, mailbox.Delivered, "")
	id = r.say("@mine again")
	nodetest.Must(r.n, api.DisableAgent.At("mine"), api.None{})
	r.reaches(id, mailbox.Blocked, "disabled")
}

func notes(t *testing.T, r room) {
	testkit.Must(t, os.WriteFile(filepath.Join(r.dir, "fish.md"), []byte("Freshwater fish hardly drink.\n"), 0o600))
	r.seat(agent.Profile{Name: "docs", Runtime: inquirium.Config{Runtime: "notes", Notes: r.dir}})
	r.reaches(r.say("@docs do fish drink?"), mailbox.Delivered, "answered")
	has(t, r.from("ana/docs")[0].Text, "fish.md:1")
}

func TestRestart(t *testing.T) {
	t.Parallel()
	n := nodetest.New(t, "ana", "").Start()
	r := newRoom(t, n, "dev")
	r.agent("slow", held+`echo "${m#* }"`)
	cut, waiting := r.say("@slow cut"), r.say("@slow waiting")
	r.called("slow", 1)
	n.Stop()
	r.touch("gate")
	n.Start()
	r.drain()
	r.reaches(cut, mailbox.Failed, "uncertain")
	r.reaches(waiting, mailbox.Delivered, "")
	r.said("ana/slow", "waiting")
	nodetest.Must(n, api.RetryMail.At(string(cut)), api.None{})
	r.drain()
	r.said("ana/slow", "waiting", "cut")

	// Two agents that always mention each other, with a restart after the third turn.
	r = newRoom(t, n, "loop")
	r.agent("ping", `if [ -e once ]; then [ -e twice ] || { touch twice; `+held+`}; fi; touch once; echo @pong`)
	r.agent("pong", `echo @ping`)
	r.say("@ping go")
	testkit.Eventually(t, "the third turn", func() bool { _, err := os.Stat(filepath.Join(r.dir, "twice")); return err == nil })
	n.Restart()
	cut = r.from("ana/pong")[0].Message
	r.reaches(cut, mailbox.Failed, "uncertain")
	nodetest.Must(n, api.RetryMail.At(string(cut)), api.None{})
	r.drain()
	pings, pongs := r.from("ana/ping"), r.from("ana/pong")
	if len(pings)+len(pongs) != mailbox.DefaultHops+1 {
		t.Fatalf("%d pings and %d pongs", len(pings), len(pongs))
	}
	r.reaches(pings[len(pings)-1].Message, mailbox.Dropped, "hop")
}

func TestAcrossNodes(t *testing.T) {
	t.Parallel()
	nodes := nodetest.Morning(t, "ana", "bob")
	ana, bob := nodes[0], nodes[1]
	r := newRoom(t, ana, "dev")
	there := room{t, bob, "dev", r.dir}
	for name, line := range map[agent.Name]string{"one": `case $m in *relay) echo '@two over';; *) echo back;; esac`, "two": "echo out"} {
		nodetest.Must(bob, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: r.script(name, line)}})
		r.add("bob/" + string(name))
		inbox := nodetest.Await(bob, api.GetInbox, "the invitation", func(in api.Inbox) bool { return len(in.Items) > 0 })
		nodetest.Must(bob, api.Approve.At(string(inbox.Items[0].ID)), api.None{})
	}
	nodetest.Await(ana, api.GetRoom.At("dev"), "both agents", func(room mailbox.Room) bool {
		return slices.Contains(room.Members, "bob/one") && slices.Contains(room.Members, "bob/two")
	})

	// The hop between bob's agents goes through ana's ledger, and ana pays for both.
	r.say("@one relay")
	r.called("one", 1)
	there.drain()
	if len(r.prompts("two")) != 1 {
		t.Fatal("drain returned between two hops")
	}
	for _, name := range []string{"one", "two"} {
		if peers := nodetest.Must(bob, api.ShowAgent.At(name), api.None{}).Peers; len(peers) != 1 || peers[0].Spent.Calls != 1 {
			t.Errorf("%s charged %+v", name, peers)
		}
	}

	bob.Stop()
	id := r.say("@one are you there?")
	r.reaches(id, mailbox.Pending, "")
	bob.Start()
	r.reaches(id, mailbox.Delivered, "answered")
	testkit.Eventually(t, "the reply", func() bool { return len(r.from("bob/one")) > 1 })
	r.said("bob/one", "@two over", "back")
}
