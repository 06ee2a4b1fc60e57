//go:build hosts && linux

package hosts

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/link"
	"moot/node/federation"
)

const ocean = 150 * time.Millisecond

// A crowd is an asker and its panel, each on a wire of its own to one server.
type crowd struct {
	hub, asker *host
	panel      []*host
	wires      []*wire // the asker's first
}

// newCrowd has the line from the start, since TCP remembers its shortest round trip.
func newCrowd(t testing.TB, l line, panel ...string) crowd {
	n := newNetwork(t)
	c := crowd{hub: n.server("hub", mootAddress)}
	c.hub.sh("ip route replace 198.51.100.0/24 dev wan congctl cubic")
	c.hub.up("--listen", "0.0.0.0:4433")
	for _, name := range append([]string{"ana"}, panel...) {
		h, w := n.far(name, line{l.roundTrip, l.megabits, 0})
		c.hub.admit(h.up())
		c.panel, c.wires = append(c.panel, h), append(c.wires, w)
	}
	c.asker, c.panel = c.panel[0], c.panel[1:]
	for _, w := range c.wires {
		w.line.Store(&l) // with its losses
	}
	return c
}

// counting offers agents that answer with the size of their prompt.
func (c crowd) counting() crowd {
	for _, h := range c.panel {
		h.offer("wc -c")
		h.moot("agent", "set", "sage", "--tokens-per-day", "100000000", "--tokens-per-round", "100000000", "--tokens-per-peer", "100000000")
	}
	return c
}

// noise writes files of random base64, the least compressible text that people
// attach, and returns the flags that attach them.
func (h *host) noise(files, size int) (flags []string) {
	for i := range files {
		raw := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(raw)
		content := []byte(base64.StdEncoding.EncodeToString(raw)[:size])
		for at := 15; at < size; at += 16 { // a long run would pass for a secret
			content[at] = '\n'
		}
		flags = append(flags, "--attach", h.write(fmt.Sprintf("noise-%d.txt", i), string(content)))
	}
	return flags
}

func (h *host) pid() int {
	run, err := h.home().Running()
	testkit.Must(h.t, err)
	return run.PID
}

// closeLid stops the node and cuts its wire, until open is called.
func (h *host) closeLid() (open func()) {
	pid := h.pid()
	testkit.Must(h.t, syscall.Kill(pid, syscall.SIGSTOP))
	h.block("meta l4proto tcp")
	return func() {
		h.unblock()
		h.blockUDP()
		testkit.Must(h.t, syscall.Kill(pid, syscall.SIGCONT))
	}
}

// gated offers an agent that holds its turn at a named pipe. called waits for it
// to get there, and finish lets it go on.
func (h *host) gated() (called, finish func()) {
	h.sh("mkfifo gate")
	h.offer(fmt.Sprintf("cd '%s'; if mkdir called; then cat gate; fi; echo Done.", h.dir))
	return func() {
		testkit.Eventually(h.t, "the turn to begin", func() bool {
			_, err := os.Stat(filepath.Join(h.dir, "called"))
			return err == nil
		})
	}, func() { h.sh(": >gate") }
}

func TestAnAttachmentCrossesALossyLink(t *testing.T) {
	c := newCrowd(t, line{ocean, 50, 0.05}, "bo").counting()
	c.asker.ask(question, c.panel, c.asker.noise(3, 100_000)...)()
	if sent := c.wires[0].up.Load(); sent < 200_000 {
		t.Errorf("only %d bytes crossed the wire", sent)
	}
}

// The outages below are the fault itself, so they last a set time.

func TestTheAskersLidClosesPastTheDueTime(t *testing.T) {
	c := newCrowd(t, line{}, "bo", "cy")
	boCalled, boFinish := c.panel[0].gated()
	cyCalled, cyFinish := c.panel[1].gated()
	finish := c.asker.ask(question, c.panel, "--timeout", "40s")
	boCalled()
	cyCalled()
	open := c.asker.closeLid()
	boFinish()
	cyFinish()
	time.Sleep(22 * time.Second) // answers are due after 20
	open()
	finish()
}

func TestAPanelistThatReturnsIsHeardAndThenLetGo(t *testing.T) {
	c := newCrowd(t, line{}, "bo")
	bo := c.panel[0]
	called, done := bo.gated()
	finish := c.asker.ask(question, c.panel)
	called()
	open, outage := bo.closeLid(), time.After(20*time.Second)
	done()
	eventually(t, "the round to show that bo is away", func() bool {
		id := strings.Fields(strings.Split(c.asker.moot("round", "list").Stdout, "\n")[1])[0]
		return strings.Contains(c.asker.moot("round", "show", id, "--json").Stdout, `"away":`)
	})
	<-outage
	open()
	finish()
	eventually(t, "a connection after the outage", func() bool { return c.asker.cli().Run(t, "ping", bo.name).Code == 0 })
	eventually(t, "the round's connections to close", func() bool {
		return !slices.ContainsFunc(c.asker.status().Peers, func(p federation.Peer) bool { return p.Name == bo.name && p.Path != link.PathNone })
	})
}
