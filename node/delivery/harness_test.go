package delivery_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// The test binary is an ACP agent when it is run as: harness DIR NAME.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "harness" {
		harness(os.Args[2], os.Args[3])
		return
	}
	goleak.VerifyTestMain(m)
}

// harness keeps sessions until DIR holds "forget". A turn for "hold on" ends
// with the next steered message, which it takes unless that says "decline".
func harness(dir, name string) {
	var turn json.RawMessage
	answer := func(id json.RawMessage, body string) { fmt.Printf(`{"jsonrpc":"2.0","id":%s,%s}`+"\n", id, body) }
	finish := func() {
		fmt.Println(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s1","update":` +
			`{"sessionUpdate":"agent_message_chunk","content":{"type":"text","text":"done"}}}}`)
		answer(turn, `"result":{"stopReason":"end_turn"}`)
	}
	for in := json.NewDecoder(os.Stdin); ; {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Prompt []struct{ Text string } }
		}
		if in.Decode(&m) != nil {
			return
		}
		var prompt string
		for _, block := range m.Params.Prompt {
			prompt += block.Text
		}
		if log, err := os.OpenFile(filepath.Join(dir, name), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil && prompt != "" {
			fmt.Fprint(log, m.Method, "\n", prompt, "\f")
		}
		_, remembers := os.Stat(filepath.Join(dir, "forget"))
		switch {
		case m.Method == "initialize":
			answer(m.ID, `"result":{"protocolVersion":1,"agentCapabilities":{"loadSession":true},"_meta":{"steering":{"supported":true}}}`)
		case m.Method == "session/load" && remembers == nil:
			answer(m.ID, `"error":{"code":-32002,"message":"no such session"}`)
		case m.Method == "session/prompt":
			if turn = m.ID; !strings.Contains(prompt, "hold on") {
				finish()
			}
		case m.Method == "_session/steering" && strings.Contains(prompt, "decline"):
			answer(m.ID, `"result":{"outcome":"promptRequired"}`)
			finish()
		case m.Method == "_session/steering":
			answer(m.ID, `"result":{"outcome":"injected"}`)
			finish()
		case m.ID != nil:
			answer(m.ID, `"result":{"sessionId":"s1"}`)
		}
	}
}

func (r room) harness(name agent.Name) {
	r.t.Helper()
	self, err := os.Executable()
	testkit.Must(r.t, err)
	line := fmt.Sprintf("GORACE=atexit_sleep_ms=0 '%s' harness '%s' %s", self, r.dir, name)
	r.seat(agent.Profile{Name: name, Runtime: inquirium.Config{Runtime: "acp", Command: line}})
}

func TestSessionLastsUntilItIsLost(t *testing.T) {
	t.Parallel()
	n := nodetest.New(t, "ana", "").Start()
	r := newRoom(t, n, "dev")
	r.harness("one")
	r.say("old news")
	r.send(mailbox.Letter{Text: "old secret", Bcc: []string{"one"}})
	r.reaches(r.say("@one first"), mailbox.Delivered, "answered")
	has(t, r.prompts("one")[0], "old news", "old secret")

	nodetest.Must(n, api.RemoveFromRoom.At("dev"), api.MemberName{Name: "one"})
	n.Restart()
	r.add("one")
	r.say("fresh news")
	r.reaches(r.say("@one second"), mailbox.Delivered, "answered")
	has(t, r.prompts("one")[1], "fresh news")
	lacks(t, r.prompts("one")[1], "old news", "old secret", "@one first")

	r.touch("forget")
	r.reaches(r.say("@one third"), mailbox.Failed, "no longer has its session")
	r.reaches(r.say("@one fourth"), mailbox.Failed, "no longer has its session")
	if said := r.from("ana/one"); len(said) != 3 || !strings.Contains(said[2].Text, "moot agent rebind one --room dev") {
		t.Fatalf("the room was not told once: %+v", said)
	}
	nodetest.Must(n, api.RebindAgent.At("one"), agent.Rebinding{Room: "dev"})
	r.reaches(r.say("@one fifth"), mailbox.Delivered, "answered")
	has(t, r.prompts("one")[2], "old news", "old secret", "fifth")
}

func TestSteering(t *testing.T) {
	t.Parallel()
	r := newRoom(t, nodetest.New(t, "ana", "").Start(), "dev")
	r.harness("one")
	first := r.say("@one hold on")
	r.called("one", 1)
	r.reaches(r.say("@one and this"), mailbox.Delivered, "answered")
	r.reaches(first, mailbox.Delivered, "answered")
	has(t, r.prompts("one")[1], "_session/steering", "Question or message", "and this")
	r.said("ana/one", "done")

	r.say("@one hold on")
	r.called("one", 3)
	r.reaches(r.say("@one decline this"), mailbox.Delivered, "answered")
	has(t, r.prompts("one")[4], "session/prompt", "decline this")
	r.said("ana/one", "done", "done", "done")

	// Bob's mail would ride on a call that ana pays for.
	bob := nodetest.New(t, "bob", "").Start()
	r.n.Admit(bob)
	r.add("bob")
	if inbox := nodetest.Must(bob, api.GetInbox, api.None{}); len(inbox.Items) > 0 {
		nodetest.Must(bob, api.Approve.At(string(inbox.Items[0].ID)), api.None{})
	}
	nodetest.Await(bob, api.ListRooms, "the room", func(all api.Rooms) bool { return len(all.Rooms) == 1 })
	r.say("@one hold on")
	r.called("one", 6)
	his := room{t, bob, "dev", r.dir}.say("@one me too")
	testkit.Eventually(t, "bob's message", func() bool { return len(r.from("bob")) == 1 })
	r.reaches(his, mailbox.Pending, "")
	nodetest.Must(r.n, api.DisableAgent.At("one"), api.None{})
	r.reaches(his, mailbox.Blocked, "disabled")
	if calls := r.prompts("one"); len(calls) != 6 {
		t.Fatalf("steered another node's mail: %q", calls[6:])
	}
}
