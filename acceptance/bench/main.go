// Bench measures the shipped relay beside nats-server and a bare TLS server, on
// Linux. It is a module of its own, so that moot does not depend on NATS.
//
// Each run starts a fresh server on one core and drives it from another:
//
//	a member publishes → the server → every member, the publisher too
//
// Each arrival is one delivery. Medians go to standard output as JSON lines;
// single runs and the ratios go to standard error. docs/performance.md has the
// method and the figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

type options struct {
	scenario, server string
	runs             int
	duration         time.Duration
	moot, nats       string // binaries
	profile          string
	core             int // the servers'
}

func main() {
	var o options
	flag.StringVar(&o.scenario, "scenario", "", "only this scenario: talk, stream, paced or idle")
	flag.StringVar(&o.server, "server", "", "only this server: moot, nats or floor")
	flag.IntVar(&o.runs, "runs", 3, "runs behind each median")
	flag.DurationVar(&o.duration, "time", 0, "how long each run measures, if not the scenario's own time")
	flag.StringVar(&o.moot, "moot", "bin/moot", "moot's binary")
	flag.StringVar(&o.nats, "nats", ".tools/nats-server", "nats-server's binary")
	flag.StringVar(&o.profile, "profile", "", "run package relay in place of the binary, and write the last run's CPU profile to `FILE`")
	flag.IntVar(&o.core, "core", -1, "the servers' core, if this process is pinned to another already")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.dispatch(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// dispatch tells the benchmark from the two servers that it runs as itself.
func (o options) dispatch(ctx context.Context, args []string) error {
	switch {
	case len(args) == 3 && args[0] == "serve-floor":
		return serveFloor(ctx, args[1], args[2])
	case len(args) == 3 && args[0] == "serve-profiled":
		return serveProfiled(ctx, args[1], args[2])
	case len(args) > 0:
		return fmt.Errorf("unexpected argument %q; see -help", args[0])
	case o.runs < 1 || o.duration != 0 && o.duration < pace:
		return fmt.Errorf("-runs must be at least 1, and -time at least %s", pace)
	case o.core < 0:
		return pin()
	}
	return o.compare(ctx)
}

// pin starts this program again on one core, and names another for the servers.
// Pinning before the start covers every thread, and sizes Go's scheduler.
func pin() error {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return err
	}
	if allowed.Count() < 2 {
		return errors.New("two cores are needed: one for the server and one for the load")
	}
	var cores []string
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, strconv.Itoa(core))
		}
	}
	taskset, err := exec.LookPath("taskset")
	if err != nil {
		return fmt.Errorf("install util-linux: %w", err)
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(taskset, slices.Concat([]string{taskset, "-c", cores[0], self}, os.Args[1:], []string{"-core", cores[1]}), os.Environ())
}

// compare lets the servers take turns, so that a slow minute hits them all.
func (o options) compare(ctx context.Context) error {
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return o.scenario != "" && s.name != o.scenario })
	rivals := slices.DeleteFunc(slices.Clone(servers), func(s server) bool { return o.server != "" && s.name != o.server })
	if len(chosen) == 0 || len(rivals) == 0 {
		return errors.New("there is no such scenario or server; see -help")
	}
	for _, scenario := range chosen {
		runs := map[string][]result{}
		for run := range o.runs {
			cast, err := newCast(scenario) // its attestations would not last through all runs
			if err != nil {
				return err
			}
			for turn := range rivals {
				server := rivals[(run+turn)%len(rivals)]
				r, err := o.run(ctx, server, scenario, cast)
				if err != nil {
					return fmt.Errorf("%s on %s: %w", scenario.name, server.name, err)
				}
				fmt.Fprintf(os.Stderr, "  %s, run %d: %s %.1f\n", scenario.name, run+1, server.name, scenario.figure(r))
				runs[server.name] = append(runs[server.name], r)
			}
		}
		if err := report(scenario, runs); err != nil {
			return err
		}
	}
	return nil
}
