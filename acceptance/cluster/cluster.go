// Package cluster starts throwaway nodes and relays as real processes of a moot
// binary, each in a home of its own. The demo, the drills and the acceptance
// tests stand on it, so they all run the code that is shipped.
//
// Unless the cluster is kept, nothing outlives it. Close ends the processes and
// removes the homes. If the parent is killed first, Linux ends the processes,
// and a sweeper removes the homes once the last of them is gone.
package cluster

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"moot/internal/home"
	"moot/internal/refusal"
)

// Refusals to start a cluster.
var (
	ErrHomes = refusal.New(refusal.CLI, refusal.Invalid, "bad-homes",
		"the homes cannot be made", "pass --keep a new or empty directory that you can write to")
	ErrStart = refusal.New(refusal.CLI, refusal.Unavailable, "process-failed",
		"a process did not start", "run again with --keep DIR, and read the node.log in its home")
)

// Options are what a cluster is made from.
type Options struct {
	Binary string // the moot to run; by default, this program
	// Keep, if set, is the directory for the homes. They stay after Close, and
	// the processes outlive a parent that does not call it.
	Keep string
}

// A Cluster is a set of processes with their homes in one directory.
type Cluster struct {
	binary  string
	dir     string
	sweeper *sweeper // nil if the cluster is kept

	mu        sync.Mutex
	processes []*Process
}

// New returns a cluster that has no processes yet.
func New(o Options) (_ *Cluster, err error) {
	if o.Binary == "" {
		if o.Binary, err = os.Executable(); err != nil {
			return nil, err
		}
	}
	if o.Keep != "" {
		dir, err := filepath.Abs(o.Keep)
		if err == nil {
			err = os.MkdirAll(dir, 0o700)
		}
		if err != nil {
			return nil, ErrHomes.Because("cannot keep the homes there: %v", err)
		}
		return &Cluster{binary: o.Binary, dir: dir}, nil
	}
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(parent, "moot-")
	if err != nil {
		return nil, ErrHomes.Because("cannot make a temporary directory: %v", err).Then("set TMPDIR to a directory that you can write to")
	}
	sweeper, err := startSweeper(dir)
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return &Cluster{binary: o.Binary, dir: dir, sweeper: sweeper}, nil
}

// Processes returns the nodes and relays, running or not, in the order of their making.
func (c *Cluster) Processes() []*Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.processes)
}

// add gives a process a fresh home. One that exists may be somebody's real node.
func (c *Cluster) add(spec Spec) (*Process, error) {
	p := &Process{Spec: spec, Home: home.Home(filepath.Join(c.dir, spec.Name)), cluster: c}
	if err := os.Mkdir(string(p.Home), 0o700); errors.Is(err, os.ErrExist) {
		return nil, ErrHomes.Because("%s already exists", p.Home)
	} else if err != nil {
		return nil, ErrHomes.Because("cannot make a home: %v", err)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

// Close ends every process and waits for it. It removes the homes unless they are kept.
func (c *Cluster) Close() error {
	var dying sync.WaitGroup
	for _, p := range c.Processes() {
		dying.Go(p.Kill)
	}
	dying.Wait()
	if c.sweeper == nil {
		return nil
	}
	defer c.sweeper.dismiss()
	return os.RemoveAll(c.dir)
}
