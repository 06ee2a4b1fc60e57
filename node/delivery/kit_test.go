package delivery_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// A room is a standing room as one node's owner uses it, with a directory
// where its agents leave their prompts.
type room struct {
	t         *testing.T
	n         *nodetest.Node
	name, dir string
}

func newRoom(t *testing.T, n *nodetest.Node, name string) room {
	t.Helper()
	nodetest.Must(n, api.CreateRoom, mailbox.NewRoom{Name: name})
	return room{t, n, name, t.TempDir()}
}

func (r room) add(member string) {
	r.t.Helper()
	nodetest.Must(r.n, api.AddToRoom.At(r.name), api.MemberName{Name: member})
}

// script is a command that notes its prompt, keeps its message in $m, and runs line.
func (r room) script(name agent.Name, line string) inquirium.Config {
	return inquirium.Config{Runtime: "command", Command: `cd '` + r.dir + `'; p=$(cat); printf '%s\n\f' "$p" >>` + string(name) +
		`; m=$(printf '%s\n' "$p" | tail -n 4 | head -n 1); ` + line}
}

func (r room) seat(p agent.Profile) {
	r.t.Helper()
	nodetest.Must(r.n, api.AddAgent, api.NewAgent{Profile: p})
	r.add(string(p.Name))
}

func (r room) agent(name agent.Name, line string) {
	r.t.Helper()
	r.seat(agent.Profile{Name: name, Runtime: r.script(name, line)})
}

// held is a line that waits until the test opens the gate.
const held = `until [ -e gate ]; do sleep 0.02; done; `

func (r room) touch(name string) {
	testkit.Must(r.t, os.WriteFile(filepath.Join(r.dir, name), nil, 0o600))
}

func (r room) prompts(name agent.Name) []string {
	saved, _ := os.ReadFile(filepath.Join(r.dir, string(name))) // absent until the first call
	all := strings.Split(string(saved), "\f")
	return all[:len(all)-1]
}

func (r room) called(name agent.Name, times int) {
	r.t.Helper()
	testkit.Eventually(r.t, "a call of "+string(name), func() bool { return len(r.prompts(name)) >= times })
}

func (r room) send(letter mailbox.Letter) mailbox.MessageID {
	r.t.Helper()
	return nodetest.Must(r.n, api.Say.At(r.name), letter).Message
}

func (r room) say(text string) mailbox.MessageID { return r.send(mailbox.Letter{Text: text}) }

func (r room) drain() { nodetest.Must(r.n, api.DrainMail, api.None{}) }

// reaches waits for a message's one receipt to be in a state, and checks its reason.
func (r room) reaches(id mailbox.MessageID, state mailbox.State, reason string) {
	r.t.Helper()
	got := nodetest.Await(r.n, api.GetReceipts.At(string(id)), "a receipt that is "+string(state), func(all api.Receipts) bool {
		return len(all.Receipts) == 1 && all.Receipts[0].State == state
	})
	has(r.t, got.Receipts[0].Reason, reason)
	for _, code := range []refusal.Code{mailbox.CodeNoOp, mailbox.CodeUncertain} {
		if strings.HasPrefix(reason, string(code)) && got.Receipts[0].Code != code {
			r.t.Errorf("the receipt is %+v", got.Receipts[0])
		}
	}
}

func (r room) from(member string) (entries []mailbox.Entry) {
	for _, e := range nodetest.Must(r.n, api.ReadLog.At(r.name), api.Reading{}).Entries {
		if e.From == member && e.Event == "" {
			entries = append(entries, e)
		}
	}
	return entries
}

func (r room) said(member string, want ...string) {
	r.t.Helper()
	var got []string
	for _, e := range r.from(member) {
		got = append(got, e.Text)
	}
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s said %q, want %q", member, got, want)
	}
}

func has(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(s, part) {
			t.Fatalf("no %q in:\n%s", part, s)
		}
	}
}

func lacks(t *testing.T, s string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(s, part) {
			t.Fatalf("%q in:\n%s", part, s)
		}
	}
}
