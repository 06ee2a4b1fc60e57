package backup_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/home"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/agent/credential"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

var makeFixture = flag.Bool("fixture", false, "store a home of the present format, if there is none")

// Every stored home was made at this time by its nodes' clocks, and is read at it.
var fixtureTime = time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)

var fixtureAttachment = bytes.Repeat([]byte("a line of the plan\n"), 30_000) // two chunks

// A testimony is what the node in a stored home answered, by path, when it was stored.
type testimony struct {
	Query   corpus.QueryID            `json:"query"`
	Bundle  attestation.Digest        `json:"bundle"`
	Answers map[string]jsontext.Value `json:"answers"`
}

const testimonyFile = "testimony.json"

func fixturePath(format int) string { return fmt.Sprintf("testdata/home-format-%d.zip", format) }

func TestStoredHomesOfEveryFormatOpenWhole(t *testing.T) {
	t.Parallel()
	if _, err := os.Stat(fixturePath(store.Format)); err != nil && *makeFixture {
		storeHome(t, fixturePath(store.Format))
	}
	for format := 1; format <= store.Format; format++ {
		t.Run(fmt.Sprint("format ", format), func(t *testing.T) { openHome(t, fixturePath(format)) })
	}
}

func openHome(t *testing.T, path string) {
	stored, err := zip.OpenReader(path)
	if err != nil {
		t.Fatalf("%v; a new format needs `make fixture`", err)
	}
	defer stored.Close()
	ana := nodetest.New(t, "ana", "")
	testkit.Must(t, errors.Join(os.Remove(ana.Home.Config()), os.CopyFS(string(ana.Home), stored)))
	var then testimony
	testkit.Must(t, json.Unmarshal(read(t, ana.Home.Path(testimonyFile)), &then))
	ana.Flags.Listen = new("127.0.0.1:0") // the port that it had may be anyone's now
	ana.SetClock(time.Until(fixtureTime.Add(time.Hour)))
	// It is a copy, and its members are gone.
	nodetest.Must(ana.Start(), api.Recover, api.Recovering{Finish: true})

	for path, want := range then.Answers {
		requireWithin(t, path, want, get(t, ana, path))
	}
	if spent := nodetest.Must(ana, api.ShowAgent.At("scribe"), none).Spent; spent.Calls == 0 {
		t.Errorf("the agent's spend is %+v", spent)
	}
	// Its keys, its agent and the end of its ledger still serve.
	converse(t, ana, ana, "@scribe once more", "noted")

	// What is kept for good is there when the rest has expired.
	for _, later := range []time.Duration{time.Hour, 10 * 365 * 24 * time.Hour} {
		ana.SetClock(time.Until(fixtureTime.Add(later)))
		ana.Restart()
		raw := nodetest.Must(ana, api.GetBundle.At(string(then.Query)), none)
		if _, err := bundle.Verify(raw, bundle.Options{}); err != nil || attestation.DigestOf(raw) != then.Bundle {
			t.Errorf("after %v the bundle differs, or does not verify: %v", later, err)
		}
		if got := nodetest.Must(ana, api.GetAttachment.At("design", string(attestation.DigestOf(fixtureAttachment))), none); !bytes.Equal(got, fixtureAttachment) {
			t.Errorf("after %v the attachment differs", later)
		}
	}

	// A file goes with the last message that has it, also if that is from the stored home.
	ana.SetClock(time.Until(fixtureTime.Add(2 * time.Hour)))
	ana.Restart()
	entries := nodetest.Must(ana, api.ReadLog.At("design"), api.Reading{}).Entries
	old := entries[slices.IndexFunc(entries, func(e mailbox.Entry) bool { return len(e.Attachments) > 0 })]
	file := api.GetAttachment.At("design", string(old.Attachments[0].Digest))
	again := nodetest.Must(ana, api.Say.At("design"), mailbox.Letter{Text: "once more", Attachments: old.Attachments})
	nodetest.Must(ana, api.Retract.At(string(again.Message)), none)
	nodetest.Must(ana, file, none)
	nodetest.Must(ana, api.Retract.At(string(old.Message)), none)
	nodetest.Refused(ana, file, none, mailbox.ErrUnknownAttachment)
}

func get(t *testing.T, n *nodetest.Node, path string) jsontext.Value {
	body, err := n.Client.Raw(testkit.Context(t), http.MethodGet, path, nil)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	raw, err := body.All()
	testkit.Must(t, err)
	return bytes.TrimSpace(raw)
}

// requireWithin lets later versions add fields, and change those that describe
// a run and not the store.
func requireWithin(t *testing.T, where string, want, got jsontext.Value) {
	t.Helper()
	switch kind := want.Kind(); {
	case kind == '{' && got.Kind() == kind:
		var wanted, gotten map[string]jsontext.Value
		testkit.Must(t, errors.Join(json.Unmarshal(want, &wanted), json.Unmarshal(got, &gotten)))
		if string(wanted["reply_tokens"]) == "8192" { // format 1 stored the default
			wanted["reply_tokens"] = nil
		}
		for name, value := range wanted {
			if !slices.Contains([]string{"epoch", "relay", "version", "isolation"}, name) {
				requireWithin(t, where+" "+name, value, gotten[name])
			}
		}
	case kind == '[' && got.Kind() == kind:
		var wanted, gotten []jsontext.Value
		testkit.Must(t, errors.Join(json.Unmarshal(want, &wanted), json.Unmarshal(got, &gotten)))
		if len(wanted) != len(gotten) {
			t.Fatalf("%s: got %d entries, want %d", where, len(gotten), len(wanted))
		}
		for i := range wanted {
			requireWithin(t, fmt.Sprint(where, " ", i), wanted[i], gotten[i])
		}
	case !bytes.Equal(want, got):
		t.Errorf("%s: got %s, want %s", where, got, want)
	}
}

// converse says something in the room, and waits for the reply to it on the host.
func converse(t *testing.T, host, from *nodetest.Node, text, reply string, attached ...mailbox.Attachment) mailbox.MessageID {
	sent := nodetest.Must(from, api.Say.At("design"), mailbox.Letter{Text: text, Attachments: attached}).Message
	testkit.Eventually(t, "the reply to "+text, func() bool {
		return slices.ContainsFunc(nodetest.Must(host, api.ReadLog.At("design"), api.Reading{}).Entries,
			func(e mailbox.Entry) bool { return e.ReplyTo == sent && e.Text == reply })
	})
	return sent
}

// live gives a root a little of everything that a home holds.
func live(t *testing.T) (*nodetest.Node, testimony) {
	ana := nodetest.New(t, "ana", "")
	bo, cy := nodetest.New(t, "bo", "listen = ''\n"), nodetest.New(t, "cy", "listen = ''\n")
	for _, n := range []*nodetest.Node{ana, bo, cy} {
		n.SetClock(time.Until(fixtureTime))
		n.Start()
	}
	ana.Admit(bo, cy)
	nodetest.Must(ana, api.RevokeMember.At("cy"), none)
	cy.Stop()
	testkit.Must(t, credential.In(ana.Home).Put("openai", "sk-not-a-real-key"))
	ana.Lend(api.NewOffer{Agent: "scribe"}, "echo noted")
	bo.Lend(api.NewOffer{Agent: "critic", Price: new(int64(3))}, "echo Looks right.")
	nodetest.Must(ana, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "desk", Runtime: inquirium.Config{Runtime: "external"}}})

	ask := func(n *nodetest.Node, with ...string) (last round.View) {
		request := round.Request{Key: n.Name, Question: "Is the plan sound?", With: with, MaxPrice: new(int64(10)), Yes: true, Transcript: true}
		testkit.Must(t, api.Follow(testkit.Context(t), n.Client, api.Ask, request, func(v round.View) (bool, error) {
			last = v
			return !v.State.Final(), nil
		}))
		if last.State != corpus.StateSatisfied {
			t.Fatalf("the round is %s: %v", last.State, last.Failure)
		}
		return last
	}
	query := ask(ana, "bo/critic", "scribe").Query
	ask(bo, "ana/scribe")

	nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "design"})
	for _, member := range []string{"bo", "scribe", "desk"} {
		nodetest.Must(ana, api.AddToRoom.At("design"), api.MemberName{Name: member})
	}
	sent := converse(t, ana, ana, "@scribe read this", "noted", nodetest.Must(ana, api.UploadToRoom.At("design"), fixtureAttachment))
	nodetest.Await(bo, api.ListRooms, "the room", func(all api.Rooms) bool { return len(all.Rooms) == 1 && len(all.Rooms[0].Members) == 4 })
	converse(t, ana, bo, "@scribe @desk @ana what do you make of it?", "noted")
	nodetest.Must(bo, api.CreateRoom, mailbox.NewRoom{Name: "wanted", On: "ana"})
	for _, n := range []*nodetest.Node{bo, ana} {
		nodetest.Await(n, api.GetStatus, "an empty outbox", func(s api.Status) bool { return s.Outbox == 0 })
	}
	bo.Stop()
	ana.Restart() // so that it answers from its store alone

	then := testimony{query, attestation.DigestOf(nodetest.Must(ana, api.GetBundle.At(string(query)), none)), map[string]jsontext.Value{}}
	for _, path := range []string{
		api.ListMembers.Path, api.GetInbox.Path, api.ListCredentials.Path, api.ListOffers.Path, api.ListTopics.Path,
		api.ListAgents.Path, api.ShowAgent.At("scribe").Path, api.TraceAgent.At("scribe").Path,
		api.ListRounds.Path, api.GetLedger.Path, api.GetRound.At(string(query)).Path,
		api.GetRecords.At(string(query)).Path, api.GetTranscript.At(string(query)).Path,
		api.ListRooms.Path, api.ReadLog.At("design").Path, api.GetReceipts.At(string(sent)).Path,
		api.ListMail.Path, api.ListMail.Path + "?as=desk",
	} {
		then.Answers[path] = get(t, ana, path)
	}
	ana.Stop()
	return ana, then
}

func storeHome(t *testing.T, path string) {
	ana, then := live(t)
	kept := home.Home(t.TempDir())
	testkit.Must(t, store.Inspect(ana.Home.Path("store"), func(format int, rows store.Rows) error {
		return store.Load(kept.Path("store"), format, func(put func([]store.Row) error) error {
			return rows(func(batch []store.Row) error {
				for i, row := range batch {
					batch[i].Expires = 0 // it goes by the machine's clock, which no test can set
					if bytes.Contains(row.Value, []byte(filepath.Dir(string(ana.Home)))) {
						return fmt.Errorf("%s holds a path of this machine", row.Key)
					}
				}
				return put(batch)
			})
		})
	}))
	for _, name := range []string{"identity.json", "config.toml", "credentials"} {
		testkit.Must(t, os.Rename(ana.Home.Path(name), kept.Path(name)))
	}
	raw, err := json.Marshal(then, json.Deterministic(true))
	testkit.Must(t, errors.Join(err, os.WriteFile(kept.Path(testimonyFile), raw, 0o600)))
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	testkit.Must(t, errors.Join(w.AddFS(os.DirFS(string(kept))), w.Close(), os.MkdirAll(filepath.Dir(path), 0o755)))
	testkit.Must(t, os.WriteFile(path, zipped.Bytes(), 0o644))
}
