package patch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/refusal"
	"moot/internal/sandbox"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/inquirium/process"
	"moot/node/round/repo"
)

// ErrTests refuses a command that cannot judge a patch.
var ErrTests = refusal.New(refusal.Repository, refusal.Invalid, "bad-test-command",
	"the tests cannot be run", "give --test a line that runs them in your shell")

// Limits of one run, beside its time.
const (
	usualMB      = 4096
	maxProcesses = 1024
	maxOutput    = 64 << 20 // bytes, past which it is stopped
	keptStart    = 2 << 10
	keptEnd      = 10 << 10
)

// Check refuses tests that could not run, and returns them in the form to store.
func (s *Service) Check(t corpus.Tests) (corpus.Tests, error) {
	if complaint, err := exec.Command(process.Shell, "-n", "-c", "--", t.Command).CombinedOutput(); err != nil || strings.TrimSpace(t.Command) == "" {
		return t, ErrTests.Because("the shell cannot run the line: %s", cmp.Or(text.Line(string(complaint), 200), "it is empty"))
	}
	policy, err := sandbox.Policy{Home: s.home, Read: t.Read, Unconfined: t.Unconfined}.Resolved()
	if err != nil {
		return t, err
	}
	if t.Read = policy.Read; len(t.Env) == 0 {
		t.Env = sandbox.ToolchainEnv()
	}
	if err = policy.Check(); errors.Is(err, sandbox.ErrNoIsolation) {
		err = refusal.From(refusal.Repository, err).Then("see `moot doctor`; --unconfined runs patches without it, with all that you have")
	}
	return t, err
}

// A Bench is a snapshot and its tests, on which patches are tried.
type Bench struct {
	Snapshot corpus.Snapshot
	Tests    corpus.Tests
	Withheld []string
	// Enough may bring a shorter time than the tests' own.
	Enough <-chan time.Duration
}

// Baseline runs the tests on the snapshot as it is, and finds what to withhold from
// every run. It alone writes the cache that later runs start from.
func (s *Service) Baseline(ctx context.Context, b *Bench) (corpus.TestRun, error) {
	run, err := s.run(ctx, b, nil, true)
	const notExecutable, notFound = 126, 127 // the shell's own
	if err == nil && (run.Exit == notExecutable || run.Exit == notFound) {
		err = ErrTests.Because("the test command did not start in the sandbox: %s", text.Line(run.Output, 300)).
			Then("put its program on your PATH, or show the sandbox its folder with --read DIR")
	}
	return run, err
}

// Try runs the tests on a copy of the snapshot with a patch in it.
func (s *Service) Try(ctx context.Context, b Bench, versions []repo.Version) (corpus.TestRun, error) {
	return s.run(ctx, &b, versions, false)
}

// Judge is Try for a finished patch. If that touches tests and passes, it is tried without those changes too.
func (s *Service) Judge(ctx context.Context, b Bench, p *corpus.Patch, c Content) (err error) {
	if p.TestRun, err = s.Try(ctx, b, c.Versions); err != nil {
		return err
	}
	code := slices.DeleteFunc(slices.Clone(c.Versions), func(v repo.Version) bool { return touchesTests(v, b.Tests) })
	if p.AsTheyWere = ""; p.Result == corpus.TestsPassed && len(code) < len(c.Versions) {
		var again corpus.TestRun
		again, err = s.Try(ctx, b, code)
		p.AsTheyWere = again.Result
	}
	return err
}

// A Retest says how to test a kept patch.
type Retest struct {
	Tests      *corpus.Tests `json:"tests,omitzero" doc:"Without it, those that the patch has."`
	Unconfined bool          `json:"unconfined,omitzero" doc:"Outside the sandbox. That is never remembered."`
}

// Test tries a kept patch on the working tree as it is now.
func (s *Service) Test(ctx context.Context, typed string, how Retest) (Kept, error) {
	k, c, err := s.Open(typed)
	if err != nil {
		return k, err
	}
	b := Bench{Tests: *cmp.Or(how.Tests, &k.Command)}
	if b.Tests.Dir, b.Tests.Unconfined = k.Command.Dir, how.Unconfined; b.Tests.Command == "" {
		return k, ErrTests.Because("patch %s came with no command to test it", k.ID)
	}
	if b.Tests, err = s.Check(b.Tests); err != nil {
		return k, err
	}
	if b.Snapshot, err = repo.Freeze(ctx, repo.Source{Dir: k.Repository, Allowed: k.Allowed, Home: s.home}); err != nil {
		return k, err
	}
	if k.Applied.IsZero() {
		err = s.Judge(ctx, b, &k.Patch, c)
	} else { // the tests as they were are no longer there
		k.TestRun, err = s.Try(ctx, b, c.Versions)
	}
	if err != nil {
		return k, err
	}
	k.Command = b.Tests
	return k, s.amend(k.ID, func(now *Kept) { now.Patch, now.Command = k.Patch, k.Command })
}

func (s *Service) run(ctx context.Context, b *Bench, versions []repo.Version, baseline bool) (none corpus.TestRun, _ error) {
	none.Result = corpus.TestsNotRun
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	scratch, err := os.MkdirTemp(s.home.Scratch(), "tests-")
	if err != nil {
		return none, err
	}
	defer func() { _ = home.RemoveAll(scratch) }() // or else when the node next starts
	copied := filepath.Join(scratch, filepath.Base(b.Snapshot.Dir))
	if err := s.furnish(ctx, b, copied, versions); err != nil {
		return none, err
	}
	spec, err := s.specFor(ctx, b, copied)
	if err != nil {
		return none, err
	}
	if !baseline {
		// A patch gets a copy, or it could make another's tests pass. A part of it will do.
		_ = os.CopyFS(copied+".cache", os.DirFS(spec.Cache))
		spec.Cache = copied + ".cache"
	}
	return b.watch(ctx, spec)
}

// furnish makes the copy that a run has.
func (s *Service) furnish(ctx context.Context, b *Bench, copied string, versions []repo.Version) error {
	if err := repo.Copy(ctx, b.Snapshot, copied); err != nil {
		return err
	}
	if b.Withheld == nil {
		found, err := repo.SecretsIn(ctx, copied, b.Snapshot.Allowed)
		if err != nil {
			return err
		}
		b.Withheld = append([]string{}, found...)
	}
	for _, name := range b.Withheld {
		if err := os.Remove(filepath.Join(copied, name)); err != nil {
			return err
		}
	}
	_, err := s.apply(ctx, copied, versions, nil)
	return err
}

func (s *Service) specFor(ctx context.Context, b *Bench, copied string) (sandbox.Spec, error) {
	top, t := b.Snapshot.Dir, b.Tests
	// What was compiled from a file that was allowed once is not there for a round that allows less.
	key, err := attestation.DigestJSON([]any{top, b.Snapshot.Allowed, t.Read})
	if err != nil {
		return sandbox.Spec{}, err
	}
	spec := sandbox.Spec{
		Policy: sandbox.Policy{
			Home: s.home, Write: []string{copied}, Original: top, Read: slices.Clone(t.Read), Unconfined: t.Unconfined,
			Cache: filepath.Join(s.home.Scratch(), "cache-"+strings.TrimPrefix(string(key), "sha256:")),
		},
		Limits:  sandbox.Limits{Memory: cmp.Or(t.MemoryMB, usualMB) << 20, Disk: cmp.Or(t.DiskMB, usualMB) << 20, Processes: maxProcesses},
		Command: []string{process.Shell, "-c", "--", t.Command}, Dir: filepath.Join(top, t.Dir),
		Env: append([]string{"LANG=C.UTF-8", "NO_COLOR=1"}, sandbox.Inherit(t.Env)...),
	}
	dependencies, err := repo.Dependencies(ctx, top)
	for _, dir := range dependencies {
		spec.Read = append(spec.Read, filepath.Join(top, dir))
	}
	if !spec.InPlace() {
		standApart(&spec, top, copied)
	}
	return spec, errors.Join(err, os.MkdirAll(filepath.Join(copied, t.Dir), 0o755))
}

var errTime = errors.New("its time was up")

// watch runs the tests until they end, or pass a limit.
func (b *Bench) watch(ctx context.Context, spec sandbox.Spec) (corpus.TestRun, error) {
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	out := &output{full: func() { stop(fmt.Errorf("it wrote more than %d MiB", maxOutput>>20)) }}
	spec.Stdout, spec.Stderr = out, out
	p, err := sandbox.Start(running, spec)
	if err != nil {
		return corpus.TestRun{Result: corpus.TestsNotRun}, err
	}
	began, limit := time.Now(), time.Duration(cmp.Or(b.Tests.TimeoutMS, 120_000))*time.Millisecond
	timer := time.AfterFunc(limit, func() { stop(errTime) })
	defer timer.Stop()
	go func() {
		select {
		case enough := <-b.Enough:
			timer.Reset(min(enough, limit) - time.Since(began))
		case <-running.Done():
		}
	}()
	ended := p.Wait()
	run := corpus.TestRun{Result: corpus.TestsPassed, MS: time.Since(began).Milliseconds(), Output: out.String()}
	exit, failed := errors.AsType[*exec.ExitError](ended)
	switch cause := context.Cause(running); {
	case ended == nil:
	case errors.Is(cause, errTime):
		run.Result, run.Why = corpus.TestsTimedOut, "it was stopped after "+time.Since(began).Round(time.Second).String()
	case cause != nil:
		run.Result, run.Why = corpus.TestsFailed, cause.Error()
	default:
		if run.Result, run.Why = corpus.TestsFailed, p.Exceeded(); failed {
			run.Exit = exit.ExitCode()
		}
	}
	return run, ctx.Err()
}

// An output keeps the start and the end of what tests write, where they say most.
type output struct {
	start, end []byte
	total      int64
	full       func()
}

func (o *output) Write(p []byte) (int, error) {
	n := min(len(p), keptStart-len(o.start))
	o.start, o.end = append(o.start, p[:n]...), append(o.end, p[n:]...)
	if len(o.end) > 2*keptEnd {
		o.end = slices.Clone(o.end[len(o.end)-keptEnd:])
	}
	if o.total += int64(len(p)); o.total > maxOutput {
		o.full()
	}
	return len(p), nil
}

func (o *output) String() string {
	end, gap := o.end[max(len(o.end)-keptEnd, 0):], ""
	if left := o.total - int64(len(o.start)+len(end)); left > 0 {
		gap = fmt.Sprintf("\n[%d bytes left out]\n", left)
	}
	return text.Inert(strings.ToValidUTF8(string(o.start)+gap+string(end), "\uFFFD"))
}
