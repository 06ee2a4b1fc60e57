package acceptance_test

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/attestation"
	"moot/node/api"
)

// A feedStage is a trio in one room, where a shares "build" and has granted it to b.
type feedStage struct {
	cluster.Trio
	a, b, c clustertest.CLI
	pipe    *os.File // the program's input, so that no command line holds what it shows
}

func newFeedStage(t testing.TB, script string) feedStage {
	trio := clustertest.Trio(t)
	s := feedStage{Trio: trio, a: clustertest.CLI{Home: trio.A.Home}, b: clustertest.CLI{Home: trio.B.Home}, c: clustertest.CLI{Home: trio.C.Home}}
	path := filepath.Join(t.TempDir(), "pipe")
	testkit.Must(t, syscall.Mkfifo(path, 0o600))
	var err error
	s.pipe, err = os.OpenFile(path, os.O_RDWR, 0)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.pipe.Close()) })
	s.a.Must(t, "room", "create", "team")
	s.a.Must(t, "room", "add", "team", "b")
	s.a.Must(t, "room", "add", "team", "c")
	s.a.Must(t, "term", "share", "build", "--room", "team", "--detach", "--", "sh", "-c", "exec <\"$0\"; "+script, path)
	s.a.Must(t, "term", "grant", "build", "b")
	return s
}

// watch follows the terminal from b's node, and keeps the latest screen's text.
func (s feedStage) watch(t testing.TB) <-chan string {
	screens := make(chan string, 1)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer close(screens)
		_ = api.Follow(t.Context(), s.B.Client, api.WatchFeed.At("a", "build"), api.Viewing{}, func(u api.FeedUpdate) (bool, error) {
			if u.Sight != nil {
				select {
				case <-screens:
				default:
				}
				screens <- strings.Join(u.Sight.Rows, "\n")
			}
			return !u.Ended, nil
		})
	})
	t.Cleanup(watching.Wait)
	return screens
}

// show has the program print a line, and waits for it on a watcher's screen.
func (s feedStage) show(t testing.TB, screens <-chan string, line string) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	_, err := fmt.Fprintln(s.pipe, line)
	testkit.Must(t, err)
	for {
		select {
		case screen, open := <-screens:
			if !open {
				t.Fatal("the feed ended")
			} else if strings.Contains(screen, line) {
				return
			}
		case <-ctx.Done():
			t.Fatalf("the watcher never saw %q", line)
		}
	}
}

func TestASharedTerminalLeavesNoBytes(t *testing.T) {
	t.Parallel()
	s, secret := newFeedStage(t, "exec cat"), attestation.Nonce()
	s.show(t, s.watch(t), "żółć "+secret)
	says := func(r clustertest.Result, code int, want string) {
		t.Helper()
		if r.Code != code || !strings.Contains(r.Stdout+r.Stderr, want) {
			t.Errorf("got %+v, want exit %d and %q", r, code, want)
		}
	}
	says(s.b.Run(t, "term", "read", "a/build", "--json"), 0, `"żółć `+secret)
	says(s.c.Run(t, "term", "read", "a/build", "--json"), 1, "interface/not-found")
	says(s.a.Run(t, "term", "who", "build"), 0, "watching")
	s.a.Must(t, "term", "pause", "build")
	says(s.b.Run(t, "term", "read", "a/build"), 1, "paused")
	s.a.Must(t, "term", "resume", "build")
	says(s.b.Run(t, "term", "read", "a/build"), 0, secret)
	s.a.Must(t, "term", "revoke", "build", "b")
	says(s.b.Run(t, "term", "read", "a/build"), 1, "no current grant")
	s.a.Must(t, "term", "impact", "build", "critical", "--reason", "live data")
	says(s.a.Run(t, "term", "list"), 0, "critical")
	s.a.Must(t, "term", "stop", "build")

	for _, cli := range []clustertest.CLI{s.b, s.c, s.a} {
		cli.Must(t, "down")
	}
	for _, p := range s.processes() {
		testkit.Must(t, filepath.WalkDir(string(p.Home), func(path string, entry fs.DirEntry, err error) error {
			if err != nil || !entry.Type().IsRegular() {
				return err
			}
			content, err := os.ReadFile(path)
			if bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds the terminal's text", path)
			}
			return err
		}))
	}
}

func (s feedStage) processes() []*cluster.Process {
	return []*cluster.Process{s.A.Process, s.B.Process, s.C.Process, s.Relay.Process}
}

// BenchmarkTerminalLatency times a program's output to a watcher on another
// node. Back to back, every change comes just after a frame, and waits longest.
func BenchmarkTerminalLatency(b *testing.B) {
	s := newFeedStage(b, "exec cat")
	screens := s.watch(b)
	s.show(b, screens, "ready")
	for _, pace := range []struct {
		name  string
		every time.Duration
	}{{"quiet", 50 * time.Millisecond}, {"back-to-back", time.Millisecond}} {
		b.Run(pace.name, func(b *testing.B) {
			var took []time.Duration
			for ticks := time.Tick(pace.every); b.Loop(); {
				<-ticks
				start := time.Now()
				s.show(b, screens, attestation.Nonce())
				took = append(took, time.Since(start))
			}
			slices.Sort(took)
			b.ReportMetric(took[len(took)/2].Seconds()*1000, "p50-ms")
			b.ReportMetric(took[len(took)*99/100].Seconds()*1000, "p99-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkTerminalFlood reports resident memory ten seconds into a watched
// flood, and after a minute. The lines of `yes` are numbered, or every screen
// would be the same and none would be sent.
func BenchmarkTerminalFlood(b *testing.B) {
	s := newFeedStage(b, "yes | cat -n")
	screens, frames := s.watch(b), 0
	watchFor := func(d time.Duration, label string) {
		for end := time.Now().Add(d); time.Now().Before(end); frames++ {
			if _, open := <-screens; !open {
				b.Fatal("the feed ended")
			}
		}
		for name, p := range map[string]*cluster.Process{"owner": s.A.Process, "viewer": s.B.Process, "relay": s.Relay.Process} {
			out, err := exec.CommandContext(b.Context(), "ps", "-o", "rss=", "-p", strconv.Itoa(p.PID())).Output()
			testkit.Must(b, err)
			kib, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
			testkit.Must(b, err)
			b.ReportMetric(kib/1024, name+"-MiB-"+label)
		}
	}
	for b.Loop() {
		watchFor(10*time.Second, "10s")
		watchFor(50*time.Second, "60s")
	}
	b.ReportMetric(float64(frames)/b.Elapsed().Seconds(), "frames/s")
}
