//go:build simulation

package sim

import (
	"fmt"
	"slices"
	"sync"
	"time"
)

// busy is the span in which owners begin things and faults begin.
const busy = 5 * time.Second

// Each fault does its harm, waits, and puts right what it can.
var faults = []func(*world){
	(*world).crashNode, (*world).crashAtCommit, (*world).crashAtCommit, (*world).crashInCall, (*world).crashRelay,
	(*world).isolate, (*world).cutPath, (*world).storm, (*world).storm, (*world).resetConnection, (*world).jumpClock,
}

// suffer returns when the seed's last fault is over.
func (w *world) suffer() {
	var running sync.WaitGroup
	for range w.rand.IntN(6) {
		running.Go(func() {
			time.Sleep(w.between(0, busy))
			pick(w, faults...)(w)
		})
	}
	running.Wait()
}

// linger is mostly short of the product's timeouts, and now and then past them.
func (w *world) linger() {
	time.Sleep(w.between(10*time.Millisecond, time.Duration(pick(w, 1, 1, 2, 3, 3, 6, 6, 25))*time.Second))
}

func (w *world) anyMachine() *machine {
	return w.machines[pick(w, append([]string{authority}, w.nodes...)...)]
}

func (m *machine) restart() {
	m.linger()
	m.revive()
}

func (w *world) crashNode() {
	if m := w.anyMachine(); m.process != nil {
		m.record(m.name, fault, "crash", "", 0)
		m.process.crash()
		m.restart()
	}
}

// crashAtCommit strikes where no timer can: after a write is on disk, and
// before anyone has been told.
func (w *world) crashAtCommit() {
	m := w.anyMachine()
	p := m.process
	if p == nil || p.doom != nil {
		return
	}
	left, crashed := 1+w.rand.IntN(30), false
	p.doom = func() {
		if left--; left == 0 {
			crashed = true
			m.record(m.name, fault, "crash at commit", "", 0)
			p.crash()
		}
	}
	sleep(p.life, busy)
	if p.doom = nil; crashed {
		m.restart()
	}
}

// crashInCall strikes when budget is spent and there is nothing to show for it.
func (w *world) crashInCall() {
	m := w.machines[pick(w, root, outcast)]
	p := m.process
	if p == nil {
		return
	}
	select {
	case <-p.thinking:
	case <-time.After(busy):
		return
	}
	if !p.dead() {
		m.record(m.name, fault, "crash in a call", "", 0)
		p.crash()
		m.restart()
	}
}

func (w *world) crashRelay() {
	if h := w.relays[pick(w, relayNames...)]; h.listener != nil {
		w.record(h.name, fault, "crash", "", 0)
		h.crash()
		w.linger()
		w.record(h.name, fault, "restart", "", 0)
		h.start()
	}
}

func (w *world) isolate() {
	w.split(w.linger, pick(w, slices.Concat(w.nodes, relayNames)...))
}

// split cuts some machines off from all the others.
func (w *world) split(during func(), side ...string) {
	var paths []path
	for _, other := range slices.Concat(nodeNames, relayNames) {
		for _, one := range side {
			if !slices.Contains(side, other) {
				paths = append(paths, path{one, other}, path{other, one})
			}
		}
	}
	w.partition(during, side[0], fmt.Sprint("all but ", side), paths...)
}

func (w *world) cutPath() {
	one, other := pick(w, w.nodes...), pick(w, slices.Concat(w.nodes, relayNames)...)
	out, back := path{one, other}, path{other, one}
	switch w.rand.IntN(3) {
	case 0:
		w.partition(w.linger, one, "to "+other, out)
	case 1:
		w.partition(w.linger, one, "from "+other, back)
	default:
		w.partition(w.linger, one, other, out, back)
	}
}

func (w *world) partition(during func(), one, others string, paths ...path) {
	w.record(one, fault, "partition", others, 0)
	for _, way := range paths {
		w.net.cuts[way]++
	}
	during()
	for _, way := range paths {
		w.net.cuts[way]--
	}
	w.record(one, fault, "healed", others, 0)
	close(w.net.healed)
	w.net.healed = make(chan struct{})
}

func (w *world) storm() {
	w.record("", fault, "storm", "", 0)
	w.net.loss, w.net.duplication, w.net.delay = w.rand.Float64()*0.3, w.rand.Float64()*0.5, w.rand.Float64()*0.4
	w.linger()
	w.record("", fault, "calm", "", 0)
	w.net.loss, w.net.duplication, w.net.delay = 0, 0, 0
}

func (w *world) resetConnection() {
	if w.net.conns = slices.DeleteFunc(w.net.conns, func(c *conn) bool { return c.closed }); len(w.net.conns) > 0 {
		c := pick(w, w.net.conns...)
		w.record(c.way.from, fault, "reset", c.way.to, 0)
		c.reset()
	}
}

// jumpClock may take a node past the skew that its peers allow.
func (w *world) jumpClock() {
	m, jump := w.anyMachine(), w.between(-3*time.Minute, 3*time.Minute).Truncate(time.Millisecond)
	w.record(m.name, fault, "clock jumps", jump.String(), 0)
	m.skew += jump
	w.linger()
	w.record(m.name, fault, "clock set right", "", 0)
	m.skew -= jump
}
