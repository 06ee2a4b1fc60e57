//go:build soak && linux

package acceptance_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

// soakBeat paces the traffic. Each beat has a round, mail and a changed screen.
const soakBeat = 4 * time.Second

// mayGrow lists the tables that steady traffic adds rows to, and why. In any
// other, only rows with a time to live may pile up.
var mayGrow = map[string][]string{
	"the owner keeps it": {
		"round", "round-bundle", "engagement", "mail-ledger-entry", "mail-posted", "mail-sent", "mail-receipt", "mail-item", "mail-box", "mail-deleted",
	},
	"it is pruned within 31 days": {
		"room", "room-fact", "room-fact-entry", "engagement-invite", "round-closed", "engagement-ended", "mail-upload",
	},
	"it has a cap for each agent": {"agent-trace-entry"},
}

// A gauge is flat if its median over the run's last quarter is no more than
// slack above that over the second. The first quarter is for warming up.
type gauge struct {
	slack   int64
	samples []int64
}

func (g gauge) medians() (early, late int64) {
	median := func(part []int64) int64 { return slices.Sorted(slices.Values(part))[len(part)/2] }
	quarter := len(g.samples) / 4
	return median(g.samples[quarter : 2*quarter]), median(g.samples[len(g.samples)-quarter:])
}

type soak struct {
	feedStage
	t      *testing.T
	gauges map[string]*gauge
}

func (s soak) note(name string, value, slack int64) {
	if s.gauges[name] == nil {
		s.gauges[name] = &gauge{slack: slack}
	}
	s.gauges[name].samples = append(s.gauges[name].samples, value)
}

func TestSoak(t *testing.T) {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("MOOT_SOAK"), "20m"))
	if err != nil || duration < 8*soakBeat {
		t.Fatalf("MOOT_SOAK must be a duration of at least %s", 8*soakBeat)
	}
	s := soak{newFeedStage(t, "exec cat"), t, map[string]*gauge{}}
	s.prepare()
	screens, beat := s.watch(t), time.NewTicker(soakBeat)
	defer beat.Stop()
	beats := 0
	for end := time.Now().Add(duration); time.Now().Before(end); <-beat.C {
		s.sample()
		s.round()
		s.mail(beats)
		s.show(t, screens, fmt.Sprint("line ", beats, "."))
		if beats%5 == 0 {
			s.passingRoom()
		}
		if beats++; beats%30 == 0 {
			t.Logf("%d beats", beats)
		}
	}
	s.judge(beats)
}

// prepare gives b an agent on a model server and c one that is a command.
func (s soak) prepare() {
	plenty := agent.Amount{Calls: 1e6, Tokens: 1e11, TimeMS: 1e11}
	runtimes := map[*cluster.Node]inquirium.Config{
		s.B: {Runtime: "openai", URL: clustertest.StartModel(s.t).URL, Model: "mock"},
		s.C: {Runtime: "command", Command: testkit.PassProbe + "echo it holds"},
	}
	for n, runtime := range runtimes {
		settings, err := os.ReadFile(n.Home.Config())
		testkit.Must(s.t, err)
		settings = regexp.MustCompile(`(?m)^#? *queries_per_day.*`).ReplaceAll(settings, []byte("queries_per_day = 100000"))
		testkit.Must(s.t, os.WriteFile(n.Home.Config(), settings, 0o600))
		testkit.Must(s.t, n.Restart(testkit.Context(s.t)))
		clustertest.Call(s.t, n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: "model", Runtime: runtime, Budget: agent.Budget{Day: plenty, Peer: plenty}}})
		clustertest.Call(s.t, n, api.PublishOffer, api.NewOffer{Agent: "model", Topics: []string{"general"}})
		clustertest.Call(s.t, n, api.AddToRoom.At("team"), api.MemberName{Name: "model"})
	}
}

func (s soak) round() {
	request := round.Request{Key: attestation.Nonce(), Question: "What holds?", With: []string{"b", "c"}, Method: corpus.MethodDebate, Yes: true, Drive: true}
	v := clustertest.Call(s.t, s.A, api.CreateQuery, request)
	s.await("a round to end", func() bool {
		v = clustertest.Call(s.t, s.A, api.GetRound.At(string(v.Query)), none)
		return v.State.Final()
	})
	if v.State != corpus.StateSatisfied || len(v.Panel) != 2 || v.Panel[0].Turns+v.Panel[1].Turns != 4 {
		s.t.Fatalf("a round fell short: %+v", v)
	}
}

func (s soak) mail(beat int) {
	letter := mailbox.Letter{Text: fmt.Sprint("note ", beat), To: []string{"b/model", "c/model"}}
	sent := clustertest.Call(s.t, s.Nodes()[beat%3], api.Say.At("team"), letter)
	s.await("both agents to answer", func() bool {
		receipts := clustertest.Call(s.t, s.Nodes()[beat%3], api.GetReceipts.At(string(sent.Message)), none).Receipts
		return !slices.ContainsFunc(receipts, func(r mailbox.Receipt) bool { return r.State != mailbox.Delivered })
	})
}

// passingRoom makes a room, sends a file through it, and deletes it on both sides.
func (s soak) passingRoom() {
	id := string(clustertest.Call(s.t, s.A, api.CreateRoom, mailbox.NewRoom{Name: "passing"}).ID)
	clustertest.Call(s.t, s.A, api.AddToRoom.At(id), api.MemberName{Name: "b"})
	file := clustertest.Call(s.t, s.A, api.UploadToRoom.At(id), api.Bytes(strings.Repeat(attestation.Nonce(), 20_000)))
	sent := clustertest.Call(s.t, s.A, api.Say.At(id), mailbox.Letter{Text: "@b a file", Attachments: []mailbox.Attachment{file}})
	s.await("b to get the file", func() bool {
		return clustertest.Call(s.t, s.A, api.GetReceipts.At(string(sent.Message)), none).Receipts[0].State == mailbox.Delivered
	})
	clustertest.Call(s.t, s.B, api.GetAttachment.At(id, string(file.Digest)), none)
	clustertest.Call(s.t, s.A, api.DeleteRoom.At(id), none)
	clustertest.Call(s.t, s.B, api.DeleteRoom.At(id), none)
}

// await is Eventually at a pace that does not itself load the nodes.
func (s soak) await(what string, holds func() bool) {
	pace := time.NewTicker(150 * time.Millisecond)
	defer pace.Stop()
	testkit.Eventually(s.t, what, func() bool {
		<-pace.C
		return holds()
	})
}

func (s soak) sample() {
	// Go keeps what it has once had, a memtable's 20 MiB become resident as it
	// fills, and a relay's ring takes 4 MiB. The heap is the finer gauge.
	s.sampleProcess(s.Relay.Process, 6<<10)
	for _, n := range s.Nodes() {
		s.sampleProcess(n.Process, 24<<10)
		u := clustertest.Call(s.t, n, api.GetUsage, none)
		s.note(n.Name+" goroutines", int64(u.Goroutines), 5)
		s.note(n.Name+" heap KiB", int64(u.HeapBytes>>10), 2<<10)
		var live, lasting int64
		for _, table := range u.Tables {
			if live += table.Bytes; !grows(table) {
				lasting += table.Rows - table.Expiring
			}
		}
		s.note(n.Name+" other rows", lasting, 5)
		// Between collections, Badger has a memtable's log and two tables in level 0.
		if u.Disk.Used > 2*live+48<<20 {
			s.t.Fatalf("%s takes %d bytes of disk for %d of live rows", n.Name, u.Disk.Used, live)
		}
	}
}

func grows(table store.Tally) bool {
	for _, tables := range mayGrow {
		if slices.Contains(tables, table.Table) {
			return true
		}
	}
	return false
}

func (s soak) sampleProcess(p *cluster.Process, slackKiB int64) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.PID()))
	testkit.Must(s.t, err)
	// Badger holds each table open, so these follow the store's size, which is
	// judged apart. One that is deleted yet open has a longer name, and counts.
	descriptors = slices.DeleteFunc(descriptors, func(link string) bool {
		file, _ := os.Readlink(link) // it may have been closed since
		return strings.HasSuffix(file, ".sst")
	})
	s.note(p.Name+" descriptors", int64(len(descriptors)), 4)
	s.note(p.Name+" resident KiB", clustertest.MemoryKiB(s.t, p.PID(), "RssAnon"), slackKiB)
	s.note(p.Name+" KiB beside the store", clustertest.DiskBytes(s.t, string(p.Home), "store")>>10, 64)
}

func (s soak) judge(beats int) {
	for _, name := range slices.Sorted(maps.Keys(s.gauges)) {
		g := s.gauges[name]
		early, late := g.medians()
		if s.t.Logf("%-28s %7d, then %7d", name, early, late); late > early+g.slack {
			s.t.Errorf("%s is not flat: %v", name, g.samples)
		}
	}
	for _, n := range s.Nodes() {
		u := clustertest.Call(s.t, n, api.GetUsage, none)
		var live int64
		for _, table := range u.Tables {
			if live += table.Bytes; table.Rows > 10 {
				s.t.Logf("%s %+v", n.Name, table)
			}
		}
		s.t.Logf("%s after %d beats: %d KiB of live rows in %d KiB of disk", n.Name, beats, live>>10, u.Disk.Used>>10)
	}
}
