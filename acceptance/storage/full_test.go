//go:build hardening && linux

package storage_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/federation"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var none = api.None{}

func wantFull(t *testing.T, result clustertest.Result) {
	t.Helper()
	if got := clustertest.JSON[refusal.Body](t, result).Error; result.Code != 1 || got == nil || !got.Is(store.ErrFull) {
		t.Fatalf("want a full disk, got %+v", result)
	}
}

// A smallDisk is a file system of 64 MiB, shared with a program that fills it.
type smallDisk struct {
	t   *testing.T
	dir string
}

func newSmallDisk(t *testing.T) smallDisk {
	d := smallDisk{t, t.TempDir()}
	if err := syscall.Mount("tmpfs", d.dir, "tmpfs", 0, "size=64m"); err != nil {
		testkit.Missing(t, "the right to mount a tmpfs (root)")
	}
	t.Cleanup(func() { testkit.Must(t, syscall.Unmount(d.dir, syscall.MNT_DETACH)) })
	return d
}

// leave fills the disk, or frees it, until so many MiB are left.
func (d smallDisk) leave(mib int64) {
	filler, err := os.OpenFile(filepath.Join(d.dir, "filler"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	testkit.Must(d.t, err)
	defer filler.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = filler.Write(block)
	}
	info, errStat := filler.Stat()
	if !errors.Is(err, syscall.ENOSPC) || errStat != nil {
		d.t.Fatal(err, errStat)
	}
	testkit.Must(d.t, filler.Truncate(max(info.Size()-mib<<20, 0)))
}

// node starts a node on the disk, as its owner would.
func (d smallDisk) node(name string) (*cluster.Node, clustertest.CLI) {
	cli := clustertest.CLI{Home: home.Home(filepath.Join(d.dir, name))}
	cli.Must(d.t, "up", "--listen", "127.0.0.1:0")
	d.t.Cleanup(func() { // the test's context has ended by now
		if run, err := cli.Home.Running(); err == nil {
			testkit.Must(d.t, syscall.Kill(run.PID, syscall.SIGKILL))
		}
	})
	return &cluster.Node{Process: &cluster.Process{Spec: cluster.Spec{Name: name}, Home: cli.Home}, Client: api.NewClient(cli.Home)}, cli
}

func knowsMember(t *testing.T, n *cluster.Node, name string) bool {
	return slices.ContainsFunc(clustertest.Call(t, n, api.ListMembers, none).Members, func(p federation.Peer) bool { return p.Name == name })
}

func awaitDelivery(t *testing.T, from *cluster.Node, id mailbox.MessageID) {
	t.Helper()
	testkit.Eventually(t, "delivery", func() bool {
		return clustertest.Call(t, from, api.GetReceipts.At(string(id)), none).Receipts[0].State == mailbox.Delivered
	})
}

func TestAFullDiskRefusesWritesAndTheNodeRecovers(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	others := clustertest.Nodes(t, "root", "eve")
	root := others[0]
	ana, cli := disk.node("ana")
	testkit.Must(t, root.Admit(testkit.Context(t), ana, others[1]))
	pid := clustertest.Call(t, ana, api.GetStatus, none).PID
	work := t.TempDir()
	calls, gate := filepath.Join(work, "calls"), filepath.Join(work, "gate")
	testkit.Must(t, syscall.Mkfifo(gate, 0o600))
	clustertest.Call(t, ana, api.AddAgent, api.NewAgent{Profile: agent.Profile{
		Name: "slow", Runtime: inquirium.Config{Runtime: "command", Command: "echo >>" + calls + "; cat " + gate},
	}})
	clustertest.Call(t, root, api.CreateRoom, mailbox.NewRoom{Name: "team"})
	clustertest.Call(t, root, api.AddToRoom.At("team"), api.MemberName{Name: "ana"})
	testkit.Eventually(t, "ana's joining", func() bool { return cli.Run(t, "room", "add", "team", "slow").Code == 0 })
	asked := clustertest.Call(t, root, api.Say.At("team"), mailbox.Letter{Text: "@slow a question"})
	testkit.Eventually(t, "the agent's call", func() bool { _, err := os.Stat(calls); return err == nil })

	// The agent answers into a disk that has not a byte left.
	disk.leave(0)
	testkit.Must(t, os.WriteFile(gate, []byte("a paid answer"), 0o600))
	wantFull(t, cli.Run(t, "room", "say", "team", "refused", "--json"))
	wantFull(t, cli.Run(t, "doctor", "--json"))
	if status := cli.Must(t, "status"); !strings.Contains(status.Stderr, "disk is full") {
		t.Errorf("status does not warn: %+v", status)
	}
	if log := cli.Must(t, "room", "log", "team").Stdout; !strings.Contains(log, "a question") {
		t.Errorf("the log reads %q", log)
	}
	meanwhile := clustertest.Call(t, root, api.Say.At("team"), mailbox.Letter{Text: "@ana meanwhile"})
	if !knowsMember(t, ana, "eve") {
		t.Fatal("ana has never heard of eve")
	}
	if revoked := clustertest.Call(t, root, api.RevokeMember.At("eve"), none); !slices.Contains(revoked.Unconfirmed, "ana") || knowsMember(t, ana, "eve") {
		t.Errorf("ana must shut eve out at once, without confirming what it has not stored: %+v", revoked)
	}

	disk.leave(64)
	awaitDelivery(t, root, asked.Message)
	awaitDelivery(t, root, meanwhile.Message)
	awaitDelivery(t, ana, clustertest.Call(t, ana, api.Say.At("team"), mailbox.Letter{Text: "@root last words"}).Message)
	if called, _ := os.ReadFile(calls); len(called) != 1 || clustertest.Call(t, ana, api.GetStatus, none).PID != pid {
		t.Errorf("the agent was called %d times, or the node is another process", len(called))
	}

	// With no room to flush, it stops cleanly and does not start.
	root.Kill()
	disk.leave(0)
	cli.Must(t, "down")
	wantFull(t, cli.Run(t, "up", "--json"))
	wantFull(t, clustertest.CLI{Home: home.Home(filepath.Join(disk.dir, "new"))}.Run(t, "up", "--json"))

	// Within the reserve, it starts and reads.
	disk.leave(20)
	cli.Must(t, "up")
	wantFull(t, cli.Run(t, "room", "create", "more", "--json"))
	log := cli.Must(t, "room", "log", "team").Stdout
	for text, want := range map[string]int{"a paid answer": 1, "meanwhile": 1, "last words": 1, "refused": 0} {
		if strings.Count(log, text) != want {
			t.Errorf("want %q %d times in:\n%s", text, want, log)
		}
	}
	if knowsMember(t, ana, "eve") {
		t.Error("the ban was lost")
	}
	cli.Must(t, "down")
	if log, _ := os.ReadFile(cli.Home.Log()); strings.Contains(string(log), "fatal error") {
		t.Errorf("the node crashed:\n%s", log)
	}
}

func TestARootThatFillsItsOwnDiskCanStillRevokeAndDelete(t *testing.T) {
	t.Parallel()
	disk := newSmallDisk(t)
	root, cli := disk.node("root")
	testkit.Must(t, root.Admit(testkit.Context(t), clustertest.Nodes(t, "eve", "mal")...))
	cli.Must(t, "room", "create", "big")
	var err error
	for letter := (mailbox.Letter{Text: strings.Repeat("x", mailbox.MaxMessageChars)}); err == nil; {
		_, err = api.Call(testkit.Context(t), root.Client, api.Say.At("big"), letter)
	}
	if !errors.Is(err, store.ErrFull) {
		t.Fatal(err)
	}
	cli.Must(t, "member", "revoke", "eve")
	cli.Must(t, "room", "delete", "big", "--yes")
	testkit.Eventually(t, "the room's space to come back", func() bool { return clustertest.Call(t, root, api.GetStatus, none).Disk.Used < 1<<20 })
	cli.Must(t, "room", "create", "next")

	// At zero the command fails, but the ban holds and is stored later.
	disk.leave(0)
	wantFull(t, cli.Run(t, "member", "revoke", "mal", "--json"))
	if knowsMember(t, root, "mal") {
		t.Error("the ban waits for space")
	}
	cursor := clustertest.Call(t, root, api.Watch, api.WatchQuery{Topics: "directory"}).Cursor
	disk.leave(64)
	clustertest.Call(t, root, api.Watch, api.WatchQuery{Topics: "directory", Cursor: cursor})
	cli.Must(t, "down")
	cli.Must(t, "up")
	if knowsMember(t, root, "eve") || knowsMember(t, root, "mal") {
		t.Error("a ban was lost")
	}
}
