package main

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// warmUp lets buffers, stacks and TLS record sizes settle before a measurement.
	warmUp = 500 * time.Millisecond
	// pace is the time between frames in the paced scenario.
	pace = time.Second / 2000
)

// A scenario is a load and the figure that it is judged by.
type scenario struct {
	name           string
	rooms, members int
	bodyBytes      int
	window         int // frames sent in one write; a room has one window in flight
	duration       time.Duration
	drive          func(*load, time.Duration) error
	figure         func(result) float64
}

var scenarios = []scenario{
	{name: "talk", rooms: 200, members: 5, bodyBytes: 1024, window: 1, duration: 3 * time.Second, drive: flatOut, figure: perCPU},
	{name: "stream", rooms: 10, members: 100, bodyBytes: 256, window: 32, duration: 3 * time.Second, drive: flatOut, figure: perCPU},
	// A short run's p99 depends on whether a collection falls in it.
	{name: "paced", rooms: 200, members: 5, bodyBytes: 1024, window: 1, duration: 20 * time.Second, drive: paced, figure: p99},
	// Go collects garbage at least every two minutes, and then gives memory back.
	{name: "idle", rooms: 1000, members: 5, bodyBytes: 256, window: 1, duration: 3 * time.Minute, drive: idle, figure: rss},
}

// run measures one scenario on a fresh server.
func (o options) run(ctx context.Context, s server, scenario scenario, cast *cast) (r result, err error) {
	p, err := o.start(ctx, s, cast)
	if err != nil {
		return r, err
	}
	if scenario.name == "idle" && s.name == "moot" {
		scenario.drive = murmur
	}
	l := newLoad(ctx, scenario, cast)
	defer func() { err = errors.Join(err, p.stop()); l.close() }()
	empty, err := p.residentKiB()
	if err != nil {
		return r, err
	}
	if err := l.connect(s, p.address); err != nil {
		return r, err
	}
	if err := scenario.drive(l, warmUp); err != nil {
		return r, err
	}
	l.takeLatencies()

	before, err := p.cpuTime()
	if err != nil {
		return r, err
	}
	if err := scenario.drive(l, cmp.Or(o.duration, scenario.duration)); err != nil {
		return r, err
	}
	after, err := p.cpuTime()
	if err != nil {
		return r, err
	}
	latencies := l.takeLatencies()
	if len(latencies) == 0 {
		full, err := p.residentKiB()
		return result{RSS: float64(full-empty) / float64(scenario.rooms*scenario.members)}, err
	}
	slices.Sort(latencies)
	return result{
		PerCPU: float64(len(latencies)) / (after - before).Seconds(),
		P99:    float64(latencies[len(latencies)*99/100].Microseconds()),
	}, nil
}

// flatOut has each room send its next window as soon as all have the last.
func flatOut(l *load, d time.Duration) error {
	l.repeat.Store(true)
	for _, r := range l.rooms {
		if err := l.begin(r); err != nil {
			return err
		}
	}
	if err := idle(l, d); err != nil {
		return err
	}
	l.repeat.Store(false)
	return l.drain()
}

// paced publishes to the rooms in turn. The ticks come from a timerfd: Go's own
// timers wake an idle process by the millisecond, and would send frames in pairs.
func paced(l *load, d time.Duration) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return err
	}
	ticks := os.NewFile(uintptr(fd), "ticks")
	defer ticks.Close()
	interval := unix.NsecToTimespec(pace.Nanoseconds())
	if err := unix.TimerfdSettime(fd, 0, &unix.ItimerSpec{Interval: interval, Value: interval}, nil); err != nil {
		return err
	}
	var due [8]byte
	for sent := 0; sent < int(d/pace); {
		if _, err := ticks.Read(due[:]); err != nil {
			return err
		}
		for range binary.NativeEndian.Uint64(due[:]) {
			if err := l.begin(l.rooms[sent%len(l.rooms)]); err != nil {
				return err
			}
			sent++
		}
	}
	return l.drain()
}

// murmur has each room send a frame now and then, since moot's relay closes a
// connection that is silent for a minute. The latencies are not what it measures.
func murmur(l *load, d time.Duration) error {
	const every = 8 * time.Second
	defer l.takeLatencies()
	for ; d > 0; d -= every {
		for _, r := range l.rooms {
			if err := l.begin(r); err != nil {
				return err
			}
		}
		if err := cmp.Or(l.drain(), idle(l, min(d, every))); err != nil {
			return err
		}
	}
	return nil
}

// idle lets the time pass, unless a connection fails.
func idle(l *load, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}
