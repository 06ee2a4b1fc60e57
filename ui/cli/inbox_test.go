package cli_test

import (
	"os"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/permit/notify"
)

func (u user) awaitUnread(want int) {
	u.t.Helper()
	testkit.Eventually(u.t, "the unread", func() bool { return get[api.Inbox](u, "items unread", "inbox").Count == want })
}

func TestTwoPeopleTalkAndAreToldOfIt(t *testing.T) {
	t.Parallel()
	both := members(t, "ana", "cy")
	ana, cy := both[0], both[1]
	ana.must("room", "create", "design")
	ana.must("room", "add", "design", "cy")
	following := cy.terminal("inbox", "--follow").expect("Nothing waits")
	ana.must("room", "say", "design", "Thoughts @cy?\x1b[2J")
	following.expect("\a", "ana wrote to you in design", "Thoughts @cy?")
	contains(t, cy.must("inbox").Stdout, "1 unread", "moot room log design")
	contains(t, cy.must("status").Stdout, "0 to decide, 1 unread")
	contains(t, cy.must("room", "list").Stdout, "UNREAD")

	talking := cy.terminal("room", "open", "design").expect("Thoughts @cy?")
	cy.awaitUnread(0)
	talking.press("/reply Ship it.\r").expect("cy → ana", "↳ ana: Thoughts", "Ship it.")
	talking.press("@nobody there\r").expect("Not done")
	talking.press("\x1b[200~hunter2\rsecond line\x1b[201~\r").expect("│ hunter2", "│ second line").press("/retract\r").expect("Retracted", "models")
	ana.must("room", "say", "design", "between us", "--bcc", "cy")
	talking.expect("(bcc cy)", "between us").press(ctrlD).exits(0)
	cy.piping("piped\r\n\r\nlines").must("room", "open", "design")
	testkit.Eventually(t, "the last line", func() bool { return strings.Contains(ana.must("room", "log", "design", "--last", "1").Stdout, "lines") })
	ana.awaitUnread(1) // the reply was not among the last
	log := ana.must("room", "log", "design", "--since", "1h").Stdout
	if contains(t, log, "[retracted]", "(bcc cy)", "│ piped\n"); strings.Contains(log, "hunter2") || ana.must("room", "log", "design", "--since", "2999-01-01").Stdout != "" {
		t.Errorf("the log is:\n%s", log)
	}
	ana.awaitUnread(0)

	ana.must("term", "share", "build", "--room", "design", "--detach", "--", "cat")
	ana.must("term", "grant", "build", "cy")
	following.expect("ana lets you see the terminal build").press(ctrlC).exits(0)
	if strings.Contains(following.text(), "\x1b[2J") {
		t.Error("a message cleared the screen")
	}
	cy.must("inbox", "--read")
	cy.awaitUnread(0)

	ana.agent("sage", "echo 'Use a Ring buffer, @cy.'")
	asked := get[struct {
		Query string `json:"query"`
	}](ana, "query", "ask", "Which buffer is best?", "--with", "sage", "--chair", "sage", "--yes")
	ana.awaitUnread(0) // it was shown
	if sent := get[mailbox.Sent](ana, "message", "round", "share", asked.Query, "design"); len(sent.Receipts) > 0 {
		t.Errorf("the answer addresses %+v", sent.Receipts)
	}
	var shared mailbox.Entry
	testkit.Eventually(t, "the answer", func() bool {
		shared = get[mailbox.Entry](cy, "text", "room", "log", "design", "--last", "1")
		return len(shared.Attachments) == 1
	})
	cy.must("room", "save", "design", string(shared.Attachments[0].Digest), "answer.json")
	cy.must("verify", "answer.json")
	var kinds []string
	for _, r := range get[api.Results](ana, "results.kind results.id results.text", "search", "BUFFER").Results {
		kinds = append(kinds, string(r.Kind))
	}
	if got := strings.Join(kinds, " "); got != "message question answer" || len(get[api.Results](ana, "results", "search", "buffer ring", "--room", "design").Results) != 1 {
		t.Errorf("found: %s", got)
	}
	contains(t, cy.must("search", "between", "--since", "7d").Stdout, "ana in design", "between us")
	cy.refused("bad-search", "search", " ")
}

func TestTheNotifyCommandGetsABurstOnceAndMayHang(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	calls := u.path("calls")
	testkit.Must(t, os.MkdirAll(string(u.Home), 0o700))
	testkit.Must(t, os.WriteFile(u.Home.Config(), []byte("[notify]\ncommand = 'cat >>"+calls+"; sleep 600'\n"), 0o600))
	u.must("up")
	u.must("room", "create", "solo")
	u.must("agent", "add", "bot", "--runtime", "external")
	u.must("room", "add", "solo", "bot")
	owner := get[api.Status](u, "name", "status").Name
	events := func(notices int) (all []notify.Event) {
		testkit.Eventually(t, "the command", func() bool {
			saved, _ := os.ReadFile(calls)
			told := 0
			all = nil
			for line := range strings.Lines(string(saved)) {
				var e notify.Event
				if json.Unmarshal([]byte(line), &e) == nil {
					all, told = append(all, e), told+len(e.Notices)
				}
			}
			return told == notices
		})
		return all
	}
	const hostile = "$(touch planted) `touch planted`"
	for range 20 {
		_, err := api.Call(t.Context(), api.NewClient(u.Home), api.Say.At("solo"), mailbox.Letter{As: "bot", Text: hostile, To: []string{owner}})
		testkit.Must(t, err)
	}
	// A machine that stalls for a second makes two bursts.
	if all := events(20); len(all) > 3 || all[0].Text != hostile || all[len(all)-1].Unread != 20 || exists(u.Home.Path("planted")) {
		t.Errorf("the command read %+v", all)
	}
	u.must("room", "say", "solo", "later", "--as", "bot", "--to", owner)
	if all := events(21); all[len(all)-1].Text != "later" {
		t.Errorf("while it hung, the command read %+v", all[len(all)-1])
	}
}
