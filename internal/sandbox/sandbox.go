// Package sandbox keeps a program, or a read, within folders that the owner chose.
//
//	Start → this binary again, as supervisor → walls → a forbidden read → the program
//
// The walls are namespaces, Landlock and seccomp on Linux, and sandbox-exec on
// macOS. The supervisor starts the program only once the read has failed.
package sandbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"

	"moot/internal/home"
	"moot/internal/refusal"
)

// Refusals to start a program.
var (
	ErrNoIsolation = refusal.New(refusal.Workbench, refusal.Unavailable, "no-isolation", "the sandbox does not work on this system",
		"it needs macOS, or Linux 6.2 with Landlock and user namespaces; to go without, give the grant --unconfined")
	ErrStart = refusal.New(refusal.Workbench, refusal.Unavailable, "command-not-started",
		"the command could not be started", "its owner can check it with `moot profile list`")
)

// An Isolation is what holds a program within its Policy.
type Isolation string

// The isolations.
const (
	None     Isolation = "none"
	Landlock Isolation = "landlock"
	Seatbelt Isolation = "seatbelt"
)

// Explain says what the isolation does and does not prevent a command from doing.
func (i Isolation) Explain() string {
	switch i {
	case Landlock:
		return "namespaces and Landlock: its folders, the toolchain and a loopback of its own"
	case Seatbelt:
		return "sandbox-exec: its folders, the toolchain and the loopback ports that are free when it starts"
	default:
		return "none: it can use every file and network that the node's user can"
	}
}

// A Policy says what a program may use besides the system and its toolchain.
type Policy struct {
	// Home is the node's. The program sees of it only what the other fields name.
	Home        home.Home
	Write, Read []string // folders or files; a missing one is left out
	// Original is the folder that the first of Write is a copy of. InPlace says whether the program finds it there.
	Original   string
	Programs   []string // that it starts by their paths; they bring their toolchains
	Cache      string   // a folder for caches that outlast this run, made if need be
	Network    bool     // the machine's, in place of a loopback of its own
	Unconfined bool     // the owner does without the walls
}

// Isolation returns what a program that starts under the policy is held by.
func (p Policy) Isolation() Isolation {
	if p.Unconfined {
		return None
	}
	return native
}

// InPlace reports whether a copy is shown at its original's path, where the paths
// in a project's caches and virtual environments lead.
func (p Policy) InPlace() bool { return p.Original != "" && p.Isolation() == Landlock }

// A Spec says what to run.
type Spec struct {
	Policy
	Limits  Limits
	Command []string // the first word is an absolute path
	Dir     string
	// Env is all that it gets but for an empty HOME and TMPDIR and its caches,
	// which Env may replace. The toolchain is found by it.
	Env            []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	Terminal       bool // Stdin becomes its controlling terminal
}

// A Process is a running program with all that it starts.
type Process struct {
	cmd      *exec.Cmd
	lifeline *os.File // the supervisor ends everything when it closes, however the node dies
	private  string

	unwatch  func()
	exceeded string // set before unwatch returns
}

// grace is how long a supervisor gets to end, and what it left to close its output.
const grace = time.Second

// Start runs a program until it exits or ctx ends. The caller must Wait.
func Start(ctx context.Context, spec Spec) (*Process, error) {
	if err := os.MkdirAll(spec.Home.Scratch(), 0o700); err != nil {
		return nil, err
	}
	private, err := os.MkdirTemp(spec.Home.Scratch(), "run-")
	if err != nil {
		return nil, err
	}
	p := &Process{private: private}
	if err := p.start(ctx, spec); err != nil {
		_ = p.lifeline.Close() // it may not be open yet
		return nil, errors.Join(cmp.Or(ctx.Err(), err), home.RemoveAll(private))
	}
	return p, nil
}

func (p *Process) start(ctx context.Context, spec Spec) error {
	o, env, err := furnish(spec, p.private)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(o)
	if err != nil {
		return err
	}
	argv, attr, err := supervisor(spec.Policy, o.View)
	if err != nil {
		return err
	}
	var theirs [2]*os.File // the lifeline, and the report
	if theirs[0], p.lifeline, err = os.Pipe(); err != nil {
		return err
	}
	defer theirs[0].Close()
	report, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer report.Close()
	theirs[1] = writer
	cmd := exec.CommandContext(ctx, argv[0], slices.Concat(argv[1:], []string{marker, string(encoded)}, spec.Command)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = spec.Stdin, spec.Stdout, spec.Stderr, theirs[:]
	cmd.Dir, cmd.Env, cmd.SysProcAttr, cmd.Cancel, cmd.WaitDelay = "/", env, attr, p.lifeline.Close, grace
	err = errors.Join(cmd.Start(), writer.Close())
	if errors.Is(err, syscall.E2BIG) || err != nil && spec.Unconfined {
		return ErrStart.Because("%s could not be started: %v", spec.Command[0], err)
	} else if err != nil {
		return ErrNoIsolation.Because("the system allows no sandbox (%v)", err)
	}
	said, _ := io.ReadAll(report) // what is cut short is no report of success
	if p.cmd = cmd; string(said) == started {
		p.watch(ctx, spec)
		return nil
	}
	ended := cmd.Wait()
	if why, ok := strings.CutPrefix(string(said), notStarted); ok {
		return ErrStart.Because("%s could not be started: %s", spec.Command[0], why)
	} else if len(said) == 0 {
		return ErrNoIsolation.Because("the sandbox ended at once: %v", ended)
	}
	return ErrNoIsolation.Because("the sandbox is not in force: %s", said)
}

func (p *Process) watch(ctx context.Context, spec Spec) {
	if p.unwatch = func() {}; spec.Limits == (Limits{}) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(func() {
		spec.Limits.watch(ctx, p.cmd.Process.Pid, slices.Concat([]string{p.private, spec.Cache}, spec.Write), func(why string) {
			p.exceeded = why
			_ = p.lifeline.Close() // ctx may have closed it
		})
	})
	p.unwatch = func() { cancel(); watching.Wait() }
}

// Exceeded says, after Wait, which of its Limits the program was stopped for.
func (p *Process) Exceeded() string { return p.exceeded }

// furnish makes the program's own folders within private, and returns the
// supervisor's orders and the environment.
func furnish(spec Spec, private string) (orders, []string, error) {
	own, temp := filepath.Join(private, "home"), filepath.Join(private, "tmp")
	cache := cmp.Or(spec.Cache, filepath.Join(private, "cache"))
	o := orders{Dir: spec.Dir, Temp: temp, Network: spec.Network, Terminal: spec.Terminal, MaxFile: spec.Limits.Disk}
	err := errors.Join(os.Mkdir(own, 0o700), os.Mkdir(temp, 0o700), os.MkdirAll(cache, 0o700))
	if !spec.Unconfined {
		o.Forbidden = filepath.Join(private, "forbidden")
		err = errors.Join(err, os.WriteFile(o.Forbidden, nil, 0o600))
	}
	spec.Write = append(slices.Clone(spec.Write), own, temp, cache)
	o.View = viewOf(spec)
	o.View.linkInto(own)
	if spec.Isolation() == Landlock {
		temp = "/tmp" // the same folder, by a name that leaves room for a socket's
	}
	env := []string{"HOME=" + own, "TMPDIR=" + temp, "XDG_CACHE_HOME=" + cache, "GOCACHE=" + filepath.Join(cache, "go-build")}
	return o, append(env, spec.Env...), err
}

// Inherit returns the user's environment without the folders that a sandbox replaces.
func Inherit(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "HOME" || name == "TMPDIR" || name == "GOCACHE" || strings.HasPrefix(name, "XDG_")
	})
}

// Wait waits until the program and all that it started have ended, and removes
// its own folders. A failure is an *exec.ExitError, with the status 128+N after signal N.
func (p *Process) Wait() error {
	err := p.cmd.Wait()
	p.unwatch()
	_ = p.lifeline.Close()        // ctx may have closed it
	_ = home.RemoveAll(p.private) // or else when the node next starts
	if p.cmd.ProcessState.Success() {
		return nil
	}
	return err
}

// Check tries the policy's sandbox, and says why nothing would start in it.
func (p Policy) Check() error {
	process, err := Start(context.Background(), Spec{
		Policy: Policy{Home: p.Home, Network: p.Network, Unconfined: p.Unconfined}, Command: []string{"/bin/sh", "-c", ":"}, Dir: "/",
	})
	if err != nil {
		return err
	}
	return process.Wait()
}
