package harness

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
	"moot/node/inquirium/provider"
)

// A Launch is one run of a harness.
type Launch struct {
	Args  []string
	Env   []string // NAME=value, on top of the allow-list
	Input []byte
	// Converse keeps standard input open until the turn ends, for Turn.Send.
	Converse bool
	// Read takes each line of output. An error other than ErrNoEvent ends the turn.
	Read func(ctx context.Context, line []byte) error
}

// ErrNoEvent is a line that is not part of the harness's protocol.
var ErrNoEvent = errors.New("not an event")

var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Decode reads a line as an event. Fields that we do not know are the
// harness's to add, and a stream may cut a surrogate pair in two.
func Decode[Event any](line []byte) (event Event, err error) {
	if json.Unmarshal(line, &event, lenient) != nil {
		return event, ErrNoEvent
	}
	return event, nil
}

const (
	// maxNoise is how many lines may be no event, such as a launcher's notices.
	maxNoise = 200
	// linger is how long a harness that has ended its turn gets to save its session.
	linger = 5 * time.Second
)

type runtime struct {
	cli    CLI
	config inquirium.Config
	host   inquirium.Host
}

// Generate runs the harness for one turn.
func (r runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	t := &Invocation{Call: call, Config: r.config, usage: inquirium.Unspent}
	defer t.Release()
	err := r.run(ctx, t)
	if err == nil {
		return inquirium.Reply{Text: t.answer, Usage: t.usage, Context: t.Context}, nil
	}
	failure, ok := errors.AsType[*inquirium.Failure](err)
	if !ok {
		failure = inquirium.Fail(inquirium.Crashed, "%v", err)
	}
	r.cli.Advise(t, failure)
	if !t.usage.Known && !t.worked && slices.Contains(turnedAway, failure.Class) && !t.Granted() {
		t.usage = inquirium.Unspent
	}
	return inquirium.Reply{Usage: t.usage}, failure
}

// Advise takes the turn's key out of a failure, and adds how to log in if that is the trouble.
func (cli CLI) Advise(t *Invocation, failure *inquirium.Failure) {
	if t.Key != "" {
		failure.Detail = strings.ReplaceAll(failure.Detail, t.Key, "[key]")
	}
	if failure.Class == inquirium.Unauthorized {
		failure.Detail += "; " + cli.Advice + ", or give the agent a key with " + cli.keyFlags()
	}
}

func (cli CLI) keyFlags() string {
	if cli.Login == nil {
		return "--env" // moot does not know how it takes one
	}
	return "--key-env or --credential"
}

// turnedAway are the failures that come before a model has worked.
var turnedAway = []inquirium.Class{inquirium.Unauthorized, inquirium.Misconfigured, inquirium.OutOfQuota, inquirium.SessionLost}

// sessionID admits nothing that a harness could take for an option or a path.
var sessionID = regexp.MustCompile(`^\w[\w-]{0,127}$`)

func (r runtime) run(ctx context.Context, t *Invocation) error {
	if t.Resume != "" && !sessionID.MatchString(t.Resume) {
		return inquirium.Fail(inquirium.SessionLost, "%.64q is not a session id", t.Resume)
	}
	if _, err := r.cli.locate(r.config); err != nil {
		return inquirium.Fail(inquirium.Misconfigured, "%s is gone; install it, or give its path with `moot agent set NAME --command PATH`", r.config.Command)
	}
	if err := r.furnish(t); err != nil {
		return err
	}
	launch, err := r.cli.Prepare(ctx, t)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if t.process, err = t.Start(ctx, launch.Args, launch.Env); err != nil {
		return err
	}
	defer t.process.Close()
	t.usage = inquirium.Usage{}
	t.process.Send(launch.Input)
	if !launch.Converse {
		t.process.EndInput()
	}
	err = follow(ctx, t, launch)
	if t.ended {
		defer time.AfterFunc(linger, stop).Stop()
		t.process.EndInput()
		_, _ = io.Copy(io.Discard, t.process.Stdout) // ends when the program does
	}
	return err
}

// Furnish returns a turn for a runtime that starts the harness its own way.
// The caller must Release it, even beside an error.
func (cli CLI) Furnish(call inquirium.Call, c inquirium.Config, host inquirium.Host) (*Invocation, error) {
	t := &Invocation{Call: call, Config: c}
	return t, runtime{cli, c, host}.furnish(t)
}

// furnish gives the turn its key and its directories.
func (r runtime) furnish(t *Invocation) (err error) {
	if t.Key, err = provider.Key(r.config, r.host); err != nil {
		return err
	}
	if t.Key == "" && r.config.URL != "" {
		// The owner's login is for the owner's provider, and goes to no other.
		t.Key = "no-key-was-given"
	}
	if t.Workspace == "" {
		if t.Workspace, err = os.MkdirTemp(r.host.Dir, "harness-"); err != nil {
			return err
		}
		t.Defer(func() { _ = os.RemoveAll(t.Workspace) })
	}
	if t.root, err = os.OpenRoot(t.Workspace); err != nil {
		return err
	}
	t.Defer(func() { _ = t.root.Close() })
	t.node, t.bridge = r.host.Home, t.MCP
	t.Home, t.Dir, t.Temp = filepath.Join(t.Workspace, "home"), filepath.Join(t.Workspace, "work"), filepath.Join(t.Workspace, "tmp")
	t.Defer(func() { _ = home.RemoveAll(t.Temp) })
	err = errors.Join(t.distrustHome(), t.root.MkdirAll("home", 0o700), t.root.MkdirAll("work", 0o700), t.root.MkdirAll("tmp", 0o700))
	if t.Granted() && err == nil {
		granted := sandbox.Policy{Home: t.node, Read: r.config.Tools.Read}
		if t.Dir = t.Copy.Dir; t.Dir == "" {
			t.Dir, granted.Write = r.config.Tools.Folder, []string{r.config.Tools.Folder}
		}
		if err := granted.Unmoved(); err != nil {
			return inquirium.Fail(inquirium.Misconfigured, "the agent's folder: %v", err)
		}
	}
	return err
}

// follow reads the harness's output until the turn ends.
func follow(ctx context.Context, t *Invocation, launch Launch) error {
	lines := process.NewLines(t.process.Stdout)
	for noise := 0; !t.ended; {
		line, err := lines.Next()
		switch {
		case errors.Is(err, io.EOF):
			stderr, exit := t.process.Wait()
			if exit == nil {
				return inquirium.Fail(inquirium.Incomplete, "the harness exited without ending its turn")
			}
			return t.Explain(stderr + " (" + exit.Error() + ")")
		case errors.Is(err, process.ErrLongLine), errors.Is(err, process.ErrFlood):
			// The line may have been part of the answer.
			return inquirium.Fail(inquirium.Malformed, "%v", err)
		case err != nil:
			return err
		}
		if err = launch.Read(ctx, line); errors.Is(err, ErrNoEvent) {
			if noise++; noise > maxNoise {
				return inquirium.Fail(inquirium.Malformed, "the harness prints other things than events, such as %.80q", line)
			}
		} else if err != nil {
			return err
		}
	}
	return nil
}
