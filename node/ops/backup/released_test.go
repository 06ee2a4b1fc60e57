package backup_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/nodetest"
	"moot/acceptance/teamtest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/corpus/bundle"
	"moot/node/mail/mailbox"
	"moot/node/ops/backup"
	"moot/node/team"
)

// released holds a home and a backup, byte for byte as that commit's binary wrote them.
const released = "testdata/37129aa/"

// shown is what that binary showed when it opened one of them itself.
type shown struct {
	testimony
	Stopped time.Time              `json:"stopped"`
	Threads map[string][]team.Line `json:"threads"` // by team and handle
}

func unzipped(t *testing.T, path string) fs.FS {
	raw := read(t, path)
	files, err := zip.NewReader(bytes.NewReader(raw), int64(len(raw)))
	testkit.Must(t, err)
	return files
}

func TestAReleasedHomeAndItsBackupOpenWhole(t *testing.T) {
	for _, from := range []string{"home", "backup"} {
		t.Run(from, func(t *testing.T) {
			var then shown
			raw, err := fs.ReadFile(unzipped(t, released+"shown.zip"), from+".json")
			testkit.Must(t, errors.Join(err, json.Unmarshal(raw, &then)))
			ana := nodetest.New(t, "ana", "")
			testkit.Must(t, os.Remove(ana.Home.Config()))
			if from == "home" {
				err = os.CopyFS(string(ana.Home), unzipped(t, released+"home.zip"))
			} else {
				_, err = backup.Restore(testkit.Context(t), ana.Home, bytes.NewReader(read(t, released+"backup.age")), cheapKey(t, "correct horse"))
			}
			testkit.Must(t, err)
			ana.Flags.Listen = new("127.0.0.1:0")
			ana.SetClock(time.Until(then.Stopped.Add(time.Minute)))
			ana.Start()
			nodetest.Must(ana, api.Recover, api.Recovering{Finish: true})
			nodetest.Must(ana, api.RenewBudgets, agent.Renewal{Peers: true})
			nodetest.Await(ana, api.GetTeam.At("team-desk"), "the end of the mail that was queued", func(now team.Team) bool { return now.Threads[1].State != team.Running })

			for path, want := range then.Answers {
				requireWithin(t, path, want, get(t, ana, path))
			}
			kept := nodetest.Must(ana, api.GetBundle.At(string(then.Query)), none)
			if _, err := bundle.Verify(kept, bundle.Options{}); err != nil || attestation.DigestOf(kept) != then.Bundle {
				t.Errorf("the bundle differs, or does not verify: %v", err)
			}
			if got := nodetest.Must(ana, api.GetAttachment.At("design", string(attestation.DigestOf("the plan\n"))), none); string(got) != "the plan\n" {
				t.Errorf("the attachment is %q", got)
			}
			k := teamtest.On(t, ana, "lead", teamtest.Echo)
			requireThreads(t, *k, then)
			carryOn(t, k, then)
			converse(t, ana, ana, "@scribe once more", "noted")
		})
	}
}

func TestAReleasedFederationOutlivesItsFounder(t *testing.T) {
	t.Parallel()
	var then shown
	raw, err := fs.ReadFile(unzipped(t, released+"shown.zip"), "home.json")
	testkit.Must(t, errors.Join(err, json.Unmarshal(raw, &then)))
	ana, cy, dee := nodetest.New(t, "ana", ""), nodetest.New(t, "cy", ""), nodetest.New(t, "dee", "")
	testkit.Must(t, errors.Join(os.Remove(ana.Home.Config()), os.CopyFS(string(ana.Home), unzipped(t, released+"home.zip"))))
	identity, err := ana.Home.Identity()
	testkit.Must(t, err)
	id := identity.Owner.Participant()
	for _, n := range []*nodetest.Node{ana, cy, dee} {
		n.Flags.Listen = new("127.0.0.1:0")
		n.SetClock(time.Until(then.Stopped.Add(time.Minute)))
		n.Start()
	}
	status := nodetest.Must(ana, api.Recover, api.Recovering{Finish: true})
	if k := nodetest.Must(ana, api.ListKeepers, none); status.Federation != id || !slices.Equal(k.Keepers, []string{"ana"}) || k.Threshold != 1 {
		t.Fatalf("the federation is %s, with %+v", status.Federation, k)
	}

	ana.Admit(cy)
	nodetest.Must(ana, api.AddKeeper, api.MemberName{Name: "cy"})
	nodetest.Must(cy, api.RemoveKeeper.At("ana"), none)
	nodetest.Await(ana, api.GetStatus, "the founder to hear of it", func(s api.Status) bool { return !s.Root })
	kept := nodetest.Must(ana, api.GetBundle.At(string(then.Query)), none)
	if report, err := bundle.Verify(kept, bundle.Options{Federation: id}); err != nil || report.RootChanges != 0 || attestation.DigestOf(kept) != then.Bundle {
		t.Errorf("the earlier bundle differs, or does not verify: %v", err)
	}
	ana.Stop()
	nodetest.Must(cy, api.RevokeMember.At("ana"), none)
	cy.Admit(dee)
	// The release admitted bo, who has been away throughout.
	if s := nodetest.Must(dee, api.GetStatus, none); s.Federation != id || len(s.Peers) != 2 || s.Peers[0].Name != "bo" || !s.Peers[1].Root {
		t.Errorf("the newcomer is in %s, with %+v", s.Federation, s.Peers)
	}
}

func requireThreads(t *testing.T, k teamtest.Kit, then shown) {
	for key, want := range then.Threads {
		name, handle, _ := strings.Cut(key, " ")
		k.Team = team.Name(name)
		got := k.Lines(team.Handle(handle))
		for i := range min(len(got), len(want)) {
			// A line may take its time from its message, which was made a moment earlier.
			if want[i].At.After(then.Stopped) || want[i].At.Sub(got[i].At).Abs() < 50*time.Millisecond {
				got[i].At = want[i].At
			}
		}
		if fmt.Sprintf("%+v", got) != fmt.Sprintf("%+v", want) {
			t.Errorf("%s: got\n%+v\nwant\n%+v", key, got, want)
		}
	}
}

// carryOn has the stored team go on from where it was.
func carryOn(t *testing.T, k *teamtest.Kit, then shown) {
	holds := func(what, s string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if !strings.Contains(s, part) {
				t.Errorf("%s lacks %q:\n%s", what, part, s)
			}
		}
	}
	k.Play(func(c *teamtest.Turn) string {
		if c.Message != "Go on." {
			return teamtest.Echo(c)
		}
		c.Call("SendMessage", `{"to":["ash"],"text":"and the lexer?"}`)
		return c.Call("WaitThread", `{}`) + c.Call("ReadThread", `{"handle":"birch"}`) + c.Call("ReadMessages", `{"limit":100}`)
	})
	k.Tell(team.Parent, "Go on.")
	k.Settle()
	lines := k.Lines(team.Parent)
	learnt := k.Prompts(team.Parent)[0] + lines[len(lines)-1].Text
	holds("what the controller learnt", learnt, "Find the bug.", "The parser drops the last line.", "Looks right.", "echo: and the lexer?")
	if strings.Contains(learnt, "PRIVATE") || strings.Contains(learnt, "Anyone there?") {
		t.Errorf("the controller learnt what was private, or was never sent:\n%s", learnt)
	}
	holds("ash's prompt", k.Prompts("ash")[0], "look at the parser", "PRIVATE opinion")

	// A key that was used is still known, and what a participant began with is still given to it.
	again := team.Assignment{Role: role.Self, Words: team.Words{Key: "notes", Text: "other words"}}
	nodetest.Refused(k.Node, api.StartThread.At(string(k.Team)), again, mailbox.ErrKeyReused)
	first := then.Threads["team-lead parent"][0]
	if l := nodetest.Must(k.Node, api.TellThread.At(string(k.Team), "parent"), team.Words{Key: first.Key, Text: first.Text}); l.Seq != 1 {
		t.Errorf("the first input, given again, is %+v", l)
	}
	k.Tell("elm", "again")
	k.Tell("cedar", "and now?")
	k.Settle()
	holds("elm's prompt", k.Prompts("elm")[0], "PRIVATE notes")
	holds("cedar's prompt", k.Prompts("cedar")[0], "return a - b", "PRIVATE aside")

	// Mail that was never handed over can be retried.
	for _, item := range nodetest.Must(k.Node, api.ListMail, api.MailQuery{As: "lead"}).Mail {
		if item.State == mailbox.Blocked {
			nodetest.Must(k.Node, api.RetryMail.At(string(item.Message)), none)
		}
	}
	k.Settle()
	holds("the controller's thread", fmt.Sprint(k.Lines(team.Parent)), "Anyone there? [] sent", "echo: Anyone there?")
	if h := k.Assign(role.Self, "something new"); h != "fir" {
		t.Errorf("the next participant is %s", h)
	}
	k.Settle()
}
