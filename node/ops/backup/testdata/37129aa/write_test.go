// This wrote the files beside it (shown.zip holds its two JSON files). It ran as
// a package of commit 37129aa, against that commit's binary, and is kept to show
// what they hold:
//
//	MOOT_TEST_BINARY=$PWD/bin/moot OUT=DIR go test ./acceptance/release
package release

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/cluster"
	"moot/internal/cluster/clustertest"
	"moot/internal/testkit"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mailbox"
	"moot/node/nodetest"
	"moot/node/round"
	"moot/node/team"
	"moot/node/team/role"
	"moot/node/team/teamtest"
	"moot/node/workbench/profile"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var none api.None

func lead(c *teamtest.Turn) string {
	switch c.Message {
	case "Find the bug.":
		c.Call("StartThread", `{"role":"self","task":"look at the parser"}`)
		c.Call("StartThread", `{"role":"tester","task":"count the herons"}`)
		c.Call("WaitThread", `{}`)
		return "The parser drops the last line."
	case "PRIVATE: what do you really think?":
		c.Call("SendMessage", `{"to":["cedar"],"text":"PRIVATE aside"}`)
		return "PRIVATE opinion"
	case "Tell both.":
		c.Call("SendMessage", `{"to":["ash","cedar"],"text":"wrap up"}`)
		c.Call("WaitThread", `{}`)
		return inquirium.NoOp
	case "break":
		c.Fail()
	case "hold":
		c.Say("thinking")
		c.Await(nil)
	}
	return "done: " + strings.SplitN(c.Message, "\n", 2)[0]
}

func TestWrite(t *testing.T) {
	out, ctx := os.Getenv("OUT"), t.Context()
	nodes, err := clustertest.New(t).StartNodes(ctx, cluster.Spec{Name: "ana", Host: "127.0.0.1"}, cluster.Spec{Name: "bo"})
	testkit.Must(t, err)
	ana, bo := nodes[0], nodes[1]
	testkit.Must(t, ana.Admit(ctx, bo))
	add := func(n *cluster.Node, name agent.Name, runtime inquirium.Config) {
		clustertest.Call(t, n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: runtime}})
	}
	command := func(line string) inquirium.Config { return inquirium.Config{Runtime: "command", Command: line} }
	upload := func(room, name, content string) []mailbox.Attachment {
		a := clustertest.Call(t, ana, api.UploadToRoom.At(room), api.Bytes(content))
		a.Name = name
		return []mailbox.Attachment{a}
	}
	until := func(what string, n *cluster.Node, path, part string) {
		testkit.Eventually(t, what, func() bool { return bytes.Contains(get(t, n, path), []byte(part)) })
	}

	// Agents, a profile, offers, roles and a round.
	add(ana, "scribe", command(testkit.PassProbe+"echo noted"))
	add(ana, "slow", command("if tail -n 8 | grep -q LINGER; then sleep 60; fi; echo at last"))
	add(ana, "desk", inquirium.Config{Runtime: "external"})
	add(bo, "critic", command(testkit.PassProbe+"echo Looks right."))
	clustertest.Call(t, ana, api.PublishOffer, api.NewOffer{Agent: "scribe"})
	clustertest.Call(t, bo, api.PublishOffer, api.NewOffer{Agent: "critic", Price: new(int64(3))})
	clustertest.Call(t, ana, api.PutProfile, profile.Profile{Agent: "desk", Name: "manuals", Roots: []string{"/usr/share"}})
	until("the offer", ana, api.ListOffers.Path, "critic")
	clustertest.Call(t, ana, api.DefineRole, role.Definition{Name: "tester", Description: "Finds gaps in tests."})
	clustertest.Call(t, ana, api.BindRole.At("tester"), role.Binding{Offer: "bo/critic", MaxPrice: 3})
	clustertest.Call(t, ana, api.BindRole.At("orbit"), role.Binding{Agent: "slow"})
	clustertest.Call(t, ana, api.SaveSet.At("usual"), none)
	var asked round.View
	testkit.Must(t, api.Follow(ctx, ana.Client, api.Ask,
		round.Request{Key: "k", Question: "Is the plan sound?", With: []string{"bo/critic", "scribe"}, MaxPrice: new(int64(10)), Yes: true, Transcript: true},
		func(v round.View) (bool, error) {
			asked = v
			return !v.State.Final(), nil
		}))
	if asked.State != corpus.StateSatisfied {
		t.Fatal(asked.State, asked.Failure)
	}

	// A room with Cc and Bcc, and mail that waits for an external agent.
	clustertest.Call(t, ana, api.CreateRoom, mailbox.NewRoom{Name: "design"})
	for _, member := range []string{"bo", "scribe", "desk"} {
		clustertest.Call(t, ana, api.AddToRoom.At("design"), api.MemberName{Name: member})
	}
	sent := clustertest.Call(t, ana, api.Say.At("design"), mailbox.Letter{Text: "@scribe read this", Cc: []string{"bo"}, Bcc: []string{"desk"}, Attachments: upload("design", "plan.md", "the plan\n")}).Message
	until("the reply", ana, api.ReadLog.At("design").Path, "noted")
	until("the room", bo, api.ListRooms.Path, "ana/desk")
	clustertest.Call(t, bo, api.Say.At("design"), mailbox.Letter{Text: "between us", Bcc: []string{"ana"}})
	clustertest.Call(t, bo, api.Say.At("design"), mailbox.Letter{Text: "@desk when you have time"})
	until("the Bcc", ana, api.ListMail.Path, "between us")
	until("the question", ana, api.ListMail.Path+"?as=desk", "when you have time")

	// A team at rest: ash is local, birch remote, and cedar the owner's reviewer.
	k := teamtest.On(t, &nodetest.Node{Client: ana.Client}, "lead", lead)
	tell := func(h team.Handle, text string) {
		k.Tell(h, text)
		k.Settle()
	}
	tell(team.Parent, "Find the bug.")
	repository := t.TempDir()
	testkit.Must(t, errors.Join(exec.Command("git", "init", "-q", repository).Run(), os.WriteFile(filepath.Join(repository, "sum.go"), []byte("return a - b\n"), 0o600)))
	clustertest.Call(t, ana, api.StartThread.At("team-lead"), team.Assignment{Role: role.Reviewer, Dir: repository, Words: team.Words{Key: "review", Text: "mind the signs"}})
	k.Settle()
	tell("ash", "PRIVATE: what do you really think?")
	tell("birch", "PRIVATE: and the storks?")
	tell(team.Parent, "Tell both.")
	clustertest.Call(t, ana, api.StartThread.At("team-lead"), team.Assignment{Role: role.Self, Words: team.Words{Key: "notes", Text: "PRIVATE: zażółć \"these\" <notes>", Attachments: upload("team-lead", "notes.txt", "PRIVATE notes\n")}})
	k.Settle()
	tell("elm", "break")
	k.Tell("ash", "hold")
	k.Saying("ash", "thinking")
	clustertest.Call(t, ana, api.InterruptThread.At("team-lead", "ash"), none)
	clustertest.Call(t, ana, api.Say.At("team-lead"), mailbox.Letter{Text: "by the room"})
	k.Settle()
	clustertest.Call(t, ana, api.DisableAgent.At("lead"), none)
	tell(team.Parent, "Anyone there?")
	clustertest.Call(t, ana, api.EnableAgent.At("lead"), none)

	// A team at work: the controller has mail waiting, and ash one message in hand and one queued.
	k.Team = clustertest.Call(t, ana, api.OpenTeam, team.Opening{Controller: "desk"}).Name
	k.Assign(role.Orbit, "LINGER")
	k.Follow("ash", func(lines []team.Line, _ string) bool { return lines[0].Delivery == team.Sent })
	k.Tell("ash", "afterwards")
	k.Tell(team.Parent, "When you are back.")

	for _, n := range nodes {
		testkit.Eventually(t, "an empty outbox", func() bool { return clustertest.Call(t, n, api.GetStatus, none).Outbox == 0 })
	}
	testkit.Must(t, bo.Terminate(ctx))
	cli := clustertest.CLI{Home: ana.Home, Env: []string{"MOOT_PASSPHRASE=correct horse"}}
	testkit.Must(t, errors.Join(os.MkdirAll(ana.Home.Path("credentials"), 0o700), os.WriteFile(ana.Home.Path("credentials", "openai"), []byte("sk-not-a-real-key"), 0o600)))
	cli.Must(t, "backup", filepath.Join(out, "backup.age"))
	testkit.Must(t, ana.Terminate(ctx))
	stopped := time.Now().UTC()
	kept := t.TempDir()
	testkit.Must(t, exec.Command("cp", "-r", ana.Home.Path("store"), ana.Home.Path("credentials"), ana.Home.Path("identity.json"), ana.Home.Config(), kept).Run())
	var zipped bytes.Buffer
	w := zip.NewWriter(&zipped)
	testkit.Must(t, errors.Join(w.AddFS(os.DirFS(kept)), w.Close()))
	testkit.Must(t, os.WriteFile(filepath.Join(out, "home.zip"), zipped.Bytes(), 0o644))

	// What this version shows when it opens each.
	query := string(asked.Query)
	record := func(file string) {
		k.Await(func(now team.Team) bool { return now.Threads[1].State != team.Running })
		answers := map[string]jsontext.Value{}
		for _, path := range []string{
			api.ListMembers.Path, api.GetInbox.Path, api.ListCredentials.Path, api.ListOffers.Path, api.ListAgents.Path, api.ListProfiles.Path,
			api.GetRoster.Path, api.TraceAgent.At("scribe").Path, api.ListRounds.Path, api.GetLedger.Path,
			api.GetRound.At(query).Path, api.GetRecords.At(query).Path, api.GetTranscript.At(query).Path,
			api.ListRooms.Path, api.ReadLog.At("design").Path, api.ReadLog.At("team-lead").Path, api.GetReceipts.At(string(sent)).Path,
			api.ListMail.Path, api.ListMail.Path + "?as=desk", api.ListMail.Path + "?as=lead", api.ListTeams.Path,
		} {
			answers[path] = get(t, ana, path)
		}
		threads := map[string][]team.Line{}
		for _, of := range clustertest.Call(t, ana, api.ListTeams, none).Teams {
			for _, th := range of.Threads {
				in := *k
				in.Team = of.Name
				threads[fmt.Sprint(of.Name, " ", th.Handle)] = in.Lines(th.Handle)
			}
		}
		raw, err := json.Marshal(map[string]any{
			"stopped": stopped, "query": query, "answers": answers, "threads": threads,
			"bundle": attestation.DigestOf(clustertest.Call(t, ana, api.GetBundle.At(query), none)),
		}, json.Deterministic(true))
		testkit.Must(t, errors.Join(err, os.WriteFile(filepath.Join(out, file), raw, 0o644)))
		if slices.ContainsFunc([]string{repository, string(ana.Home)}, func(path string) bool { return bytes.Contains(raw, []byte(path)) }) {
			t.Error("it holds a path of this machine")
		}
	}
	testkit.Must(t, ana.Restart(ctx))
	record("home.json")
	testkit.Must(t, errors.Join(ana.Terminate(ctx), os.RemoveAll(string(ana.Home))))
	cli.Must(t, "restore", filepath.Join(out, "backup.age"))
	testkit.Must(t, ana.Restart(ctx))
	clustertest.Call(t, ana, api.Recover, api.Recovering{Finish: true})
	record("backup.json")
}

func get(t *testing.T, n *cluster.Node, path string) jsontext.Value {
	body, err := n.Client.Raw(testkit.Context(t), http.MethodGet, path, nil)
	testkit.Must(t, err)
	defer body.Close()
	raw, err := io.ReadAll(body)
	testkit.Must(t, err)
	return bytes.TrimSpace(raw)
}
