package harness

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/internal/home"
	"moot/node/inquirium"
	"moot/node/inquirium/process"
)

// An Invocation is one call of a harness. It belongs to one goroutine.
type Invocation struct {
	inquirium.Call
	Config inquirium.Config
	Key    string // the profile's API key; empty means the owner's login
	Home   string // the harness's private home, which keeps its session
	Dir    string // its working directory: empty, or the granted folder
	Temp   string // removed after the turn
	// Launcher starts the harness in place of Config.Command, if it is set.
	Launcher []string
	// Programs are the files that Config.Command starts.
	Programs []string
	// Context is set by a harness that reports it.
	Context inquirium.Context

	node     home.Home
	root     *os.Root             // the workspace
	bridge   *inquirium.MCPServer // the call's, even while a runtime keeps it out of a configuration
	shared   []string
	process  *process.Process
	cleanups []func()
	session  string
	streamed int  // bytes
	worked   bool // the model has written something, or used a tool
	ended    bool
	answer   string
	usage    inquirium.Usage
}

// Granted reports whether the harness has tools.
func (t *Invocation) Granted() bool { return len(t.Config.Tools.Allow) > 0 }

// BridgeTools returns the names of moot's own tools in this turn, each after the
// prefix that the harness gives a server's tools.
func (t *Invocation) BridgeTools(prefix string) (names []string) {
	if t.MCP != nil {
		for _, tool := range t.MCP.Tools {
			names = append(names, prefix+tool)
		}
	}
	return names
}

// Defer runs f once the harness has exited.
func (t *Invocation) Defer(f func()) { t.cleanups = append(t.cleanups, f) }

// Release does what was deferred.
func (t *Invocation) Release() {
	for _, f := range slices.Backward(t.cleanups) {
		f()
	}
}

// Start runs the harness's program. The caller must Close it.
func (t *Invocation) Start(ctx context.Context, args, env []string) (*process.Process, error) {
	// A harness from npm starts with `env node`, and version managers keep that beside it.
	path := strings.TrimPrefix(os.Getenv("PATH")+":"+filepath.Dir(t.Config.Command), ":")
	program := t.Launcher
	if program == nil {
		program = []string{t.Config.Command}
	}
	p, err := process.Start(ctx, t.Spec(slices.Concat(program, args), append([]string{"PATH=" + path}, env...)))
	if err != nil {
		return nil, inquirium.Fail(inquirium.Misconfigured, "%v", err)
	}
	return p, nil
}

// Line returns a message as a line of JSON.
func Line(message any) ([]byte, error) {
	line, err := json.Marshal(message)
	return append(line, '\n'), err
}

// Send writes a message to a harness that was launched to converse.
func (t *Invocation) Send(message any) error {
	line, err := Line(message)
	if err == nil {
		t.process.Send(line)
	}
	return err
}

// Began takes the session id that the harness announced.
func (t *Invocation) Began(id string) error {
	switch {
	case !sessionID.MatchString(id):
		return inquirium.Fail(inquirium.Malformed, "the harness calls its session %.64q", id)
	case t.Resume != "" && id != t.Resume:
		return inquirium.Fail(inquirium.SessionLost, "asked to resume %s, the harness began another session", t.Resume)
	case id != t.session:
		t.session = id
		t.Observer.Session(id)
	}
	return nil
}

// Say shows the owner more of the reply.
func (t *Invocation) Say(delta string) error {
	t.worked = true
	if t.streamed += len(delta); t.streamed > inquirium.MaxOutput {
		return inquirium.Fail(inquirium.Malformed, "the harness wrote more than %d bytes of reply", inquirium.MaxOutput)
	}
	t.Observer.Text(delta)
	return nil
}

// Acted records that the model is using a tool, so the turn has had effects.
func (t *Invocation) Acted() { t.worked = true }

// End records that the harness has ended its turn, well or badly.
func (t *Invocation) End(answer string, usage inquirium.Usage) {
	usage.Input, usage.Output, usage.CostMicros = max(usage.Input, 0), max(usage.Output, 0), max(usage.CostMicros, 0)
	t.ended, t.answer, t.usage = true, answer, usage
}

// Totals are what a harness counts over a whole session.
type Totals struct {
	Input      int64 `json:"input"`
	Output     int64 `json:"output"`
	CostMicros int64 `json:"cost_micros"`
}

// Since returns what this turn added to the session's totals. If the last
// totals cannot be kept or read, a later turn is charged too much, never too little.
func (t *Invocation) Since(now Totals) Totals {
	type mark struct {
		Session string `json:"session"`
		Totals  Totals `json:"totals"`
	}
	if now == (Totals{}) {
		return now // the harness failed before it had loaded the session
	}
	path := filepath.Join(t.Workspace, "totals.json")
	saved, _ := os.ReadFile(path)
	if line, err := Line(mark{t.session, now}); err == nil {
		_ = os.WriteFile(path, line, 0o600)
	}
	last, err := Decode[mark](saved)
	added := Totals{now.Input - last.Totals.Input, now.Output - last.Totals.Output, now.CostMicros - last.Totals.CostMicros}
	if err != nil || t.Resume == "" || last.Session != t.session || min(added.Input, added.Output, added.CostMicros) < 0 {
		return now
	}
	return added
}
