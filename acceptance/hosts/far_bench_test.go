//go:build hosts && linux

package hosts

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
)

// timeAsk returns how long `moot ask` takes, from its start to its exit.
func (c crowd) timeAsk(flags ...string) time.Duration {
	names := c.panel[0].name
	for _, h := range c.panel[1:] {
		names += "," + h.name
	}
	began := time.Now()
	c.asker.moot(slices.Concat([]string{"ask", question, "--with", names, "--quorum", fmt.Sprint(len(c.panel)), "--yes"}, flags)...)
	return time.Since(began)
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func BenchmarkFarRound(b *testing.B) {
	for _, roundTrip := range []time.Duration{0, ocean} {
		b.Run(roundTrip.String(), func(b *testing.B) {
			c := newCrowd(b, line{roundTrip, 50, 0}, "bo", "cy").counting()
			c.asker.awaitOffers(c.panel)
			first := c.timeAsk()
			var later []time.Duration
			for range 7 {
				later = append(later, c.timeAsk())
			}
			b.ReportMetric(first.Seconds(), "s-first")
			b.ReportMetric(median(later).Seconds(), "s-later")
		})
	}
}

func BenchmarkFarAttachment(b *testing.B) {
	for _, load := range []struct {
		name        string
		line        line
		files, size int
	}{
		{"10MB-50Mbit", line{ocean, 50, 0}, 1, 10e6},
		{"10MB-5Mbit", line{ocean, 5, 0}, 1, 10e6},
		{"64kB-1file", line{ocean, 50, 0}, 1, 64e3},
		{"64kB-64files", line{ocean, 50, 0}, 64, 1e3},
		{"1MB-lossy", line{ocean, 50, 0.05}, 1, 1e6},
	} {
		b.Run(load.name, func(b *testing.B) {
			c := newCrowd(b, load.line, "bo").counting()
			c.asker.awaitOffers(c.panel)
			flags, asker := c.asker.noise(load.files, load.size), c.wires[0]
			before := asker.up.Load() + asker.down.Load()
			b.ReportMetric(c.timeAsk(flags...).Seconds(), "s")
			b.ReportMetric(float64(asker.up.Load()+asker.down.Load()-before)/1e6, "MB-on-wire")
		})
	}
}

var switches = regexp.MustCompile(`(?m)^voluntary_ctxt_switches:\s+(\d+)`)

// wakeUps counts how often a process's threads have gone to sleep.
func wakeUps(t testing.TB, pid int) (sum int) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", pid))
	testkit.Must(t, err)
	for _, thread := range threads {
		status, err := os.ReadFile(thread)
		testkit.Must(t, err)
		count, err := strconv.Atoi(string(switches.FindSubmatch(status)[1]))
		testkit.Must(t, err)
		sum += count
	}
	return sum
}

func BenchmarkFarIdle(b *testing.B) {
	// A room rests after 20 s, and the connection that told its members closes 30 s later.
	const settling, span = time.Minute, time.Minute
	c := newCrowd(b, line{ocean, 50, 0}, "bo")
	roomless, lone := c.panel[0], newHost(b, "lone").up()
	for i := range 10 {
		room := fmt.Sprint("room", i)
		c.hub.moot("room", "create", room)
		c.hub.moot("room", "add", room, c.asker.name)
		eventually(b, "ana to join", func() bool { return c.asker.cli().Run(b, "room", "show", room).Code == 0 })
	}
	w := c.wires[0]
	pids := map[string]int{"wake-ups/s": c.asker.pid(), "roomless-wake-ups/s": roomless.pid(), "lone-wake-ups/s": lone.pid()}
	time.Sleep(settling)
	bytes, before := w.up.Load()+w.down.Load(), map[string]int{}
	for unit, pid := range pids {
		before[unit] = wakeUps(b, pid)
	}
	time.Sleep(span)
	b.ReportMetric(float64(w.up.Load()+w.down.Load()-bytes)/span.Seconds(), "B/s")
	for unit, pid := range pids {
		b.ReportMetric(float64(wakeUps(b, pid)-before[unit])/span.Seconds(), unit)
	}

	began := time.Now()
	c.hub.moot("room", "say", "room0", "Anyone there?")
	testkit.Eventually(b, "the message", func() bool {
		return strings.Contains(c.asker.moot("room", "log", "room0").Stdout, "Anyone")
	})
	b.ReportMetric(time.Since(began).Seconds(), "s-to-wake")
}
