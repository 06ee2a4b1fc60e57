package acp_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/node/inquirium"
	"moot/node/inquirium/acp"
)

// A trial is one call of the fake agent, and its observer.
type trial struct {
	inquirium.Config
	script, resume string
	request        inquirium.Request
	verdict        inquirium.Verdict
	onText         func()

	reply             inquirium.Reply
	failure           inquirium.Failure
	session, streamed string
	asked             []inquirium.Permission
	log               string // how the agent was started, and all that it read
}

func (r *trial) Session(id string) { r.session = id }

func (r *trial) Progress(string) {}

func (r *trial) Used(inquirium.Use) {}

func (r *trial) Output(string) {}

func (r *trial) Text(delta string) {
	if r.streamed += delta; r.onText != nil {
		r.onText()
	}
}

func (r *trial) Permit(_ context.Context, p inquirium.Permission) inquirium.Verdict {
	r.asked = append(r.asked, p)
	return r.verdict
}

var drivers = inquirium.Drivers{acp.Driver()}

func (r *trial) run(ctx context.Context, t *testing.T) *trial {
	t.Helper()
	log := filepath.Join(cmp.Or(r.Tools.Folder, t.TempDir()), "log") // the sandbox lets it write only there
	t.Setenv("HOME", t.TempDir())                                    // a known adapter is lent its owner's login
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	t.Setenv("GEMINI_CLI_HOME", "")
	if r.Runtime = "acp"; r.Command == "" {
		r.Command = fmt.Sprintf("GORACE=atexit_sleep_ms=0 '%s' fake '%s' '%s'", testBinary(t), r.script, log)
	}
	config, err := drivers.Check(r.Config)
	testkit.Must(t, err)
	policy := sandbox.Policy{Home: home.Home(t.TempDir())}
	if r.Tools.Folder != "" && policy.Check() != nil {
		testkit.Missing(t, "a sandbox")
	}
	engine, err := drivers.Open(config, inquirium.Host{Home: policy.Home, Dir: t.TempDir()})
	testkit.Must(t, err)
	r.request.Purpose = inquirium.Answer
	call := engine.Prepare(r.request)
	call.Workspace, call.Resume, call.Observer = t.TempDir(), r.resume, r
	if r.reply, err = engine.Run(ctx, call); err != nil {
		failure, _ := errors.AsType[*inquirium.Failure](err)
		r.failure = *failure
	}
	logged, _ := os.ReadFile(log) // absent if it never started
	r.log = string(logged)
	return r
}

func run(t *testing.T, r trial) *trial {
	t.Helper()
	return r.run(testkit.Context(t), t)
}

func testBinary(t *testing.T) string {
	path, err := os.Executable()
	testkit.Must(t, err)
	return path
}

func (r *trial) says(t *testing.T, want string) *trial {
	t.Helper()
	if r.reply.Text != want {
		t.Fatalf("got %.200q and %+v, want %q", r.reply.Text, r.failure, want)
	}
	return r
}

func (r *trial) sent(t *testing.T, want bool, parts ...string) *trial {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(r.log, part) != want {
			t.Errorf("%q sent: %v, want %v, in\n%.6000s", part, !want, want, r.log)
		}
	}
	return r
}

func TestTheLastUsageUpdateIsTheContext(t *testing.T) {
	if got := run(t, trial{script: "context"}).says(t, "compacted").reply.Context; got != (inquirium.Context{Tokens: 300, Window: 9000}) {
		t.Errorf("got %+v", got)
	}
}

func TestAStrangerGetsOnlyAnAnswer(t *testing.T) {
	t.Setenv("NODE_SECRET", "hunter2")
	t.Setenv("LENT", "yes")
	r := run(t, trial{Config: inquirium.Config{Env: []string{"LENT"}}, request: inquirium.Request{Question: "/review @/etc/passwd $deploy"}})
	r.says(t, "Hello, world").
		sent(t, true, "with 0 entries", "LENT=yes", `"modeId":"plan"`, `"text":"Message:\n`, `\\@/etc/passwd $`+"\u2060deploy").
		sent(t, false, "hunter2", `"readTextFile":true`, `"writeTextFile":true`, `"terminal":true`)
	if want := (inquirium.Usage{Known: true, Input: 16, Output: 7}); r.reply.Usage != want || r.session != sessionID || r.streamed != r.reply.Text {
		t.Errorf("usage %+v, session %q, streamed %q", r.reply.Usage, r.session, r.streamed)
	}
	run(t, trial{script: "files"}).says(t, "true true")
}

func TestSessions(t *testing.T) {
	r := run(t, trial{resume: sessionID}).says(t, "Hello, world").sent(t, true, "session/load", `"modeId":"plan"`).sent(t, false, "session/new")
	if r.streamed != r.reply.Text {
		t.Errorf("streamed %.100q", r.streamed)
	}
	run(t, trial{script: "resumes", resume: sessionID}).says(t, "Hello, world").sent(t, true, "session/resume").sent(t, false, "session/load")
	if r := run(t, trial{script: "bare"}).says(t, "Hello, world"); r.session != "" {
		t.Errorf("reported session %q, which cannot be resumed", r.session)
	}
}

func TestSettingsAndImages(t *testing.T) {
	picture := inquirium.Request{Material: []inquirium.Material{{Kind: inquirium.Attachment, Label: "a.png", Content: []byte("\x89PNG\r\n\x1a\n\x00")}}}
	run(t, trial{Config: inquirium.Config{Model: "large", Effort: "high", Fast: true}, request: picture}).says(t, "Hello, world").
		sent(t, true, `"value":"large"`, `"value":"high"`, `"value":"on"`, `"mimeType":"image/png"`)
	run(t, trial{script: "bare", request: picture}).says(t, "Hello, world").sent(t, true, "not shown").sent(t, false, "mimeType")
}

func TestOnlyAFinishedAnswerIsAReply(t *testing.T) {
	for name, c := range map[string]struct {
		trial
		class   inquirium.Class
		detail  string
		unspent bool
	}{
		"token limit":     {trial{script: "stop=max_tokens"}, inquirium.TokenLimit, "", false},
		"refusal":         {trial{script: "stop=refusal"}, inquirium.Declined, "", false},
		"cancelled":       {trial{script: "stop=cancelled"}, inquirium.Incomplete, "cancelled", false},
		"API error":       {trial{script: "error=API Error: 429"}, inquirium.RateLimited, "429", false},
		"error as text":   {trial{script: "uncounted=Not logged in"}, inquirium.Unauthorized, "Not logged in", false},
		"broken stream":   {trial{script: "gemini"}, inquirium.Incomplete, "broke off", false},
		"crash":           {trial{script: "crash"}, inquirium.Crashed, "out of cheese", false},
		"babble":          {trial{script: "babble"}, inquirium.Malformed, "bytes of reply", false},
		"long line":       {trial{script: "long-line"}, inquirium.Malformed, "a line", false},
		"request flood":   {trial{script: "pester"}, inquirium.Malformed, "requests", false},
		"unasked tool":    {trial{script: "unasked=completed"}, inquirium.Misconfigured, "cat secret", false},
		"unasked, failed": {trial{script: "unasked=failed"}, inquirium.Misconfigured, "cat secret", false},
		"logged out":      {trial{script: "logged-out", resume: sessionID}, inquirium.Unauthorized, "log in", true},
		"session gone":    {trial{resume: "other"}, inquirium.SessionLost, "no such session", true},
		"cannot load":     {trial{script: "bare", resume: sessionID}, inquirium.SessionLost, "cannot load", true},
		"other version":   {trial{script: "future"}, inquirium.Misconfigured, "version 99", true},
		"never asks":      {trial{script: "reckless"}, inquirium.Misconfigured, "yolo", true},
		"no such option":  {trial{script: "bare", Config: inquirium.Config{Fast: true}}, inquirium.Misconfigured, "--fast", true},
		"model refused":   {trial{Config: inquirium.Config{Model: "refused"}}, inquirium.Misconfigured, "small, large", true},
		"model ignored":   {trial{Config: inquirium.Config{Model: "ignored"}}, inquirium.Misconfigured, "small, large", true},
		"wrong adapter":   {trial{Config: inquirium.Config{Adapter: "claude"}}, inquirium.Misconfigured, "not claude-agent-acp", true},
		"missing":         {trial{Config: inquirium.Config{Command: "no-such-agent"}}, inquirium.Misconfigured, "not found", true},
		"not ACP":         {trial{Config: inquirium.Config{Command: "echo hello"}}, inquirium.Crashed, "speaks ACP", true},
	} {
		t.Run(name, func(t *testing.T) {
			r := run(t, c.trial)
			if r.failure.Class != c.class || !strings.Contains(r.failure.Detail, c.detail) || r.reply.Text != "" || c.unspent != (r.reply.Usage == inquirium.Unspent) {
				t.Errorf("got %+v and %s: %s", r.reply, r.failure.Class, r.failure.Detail)
			}
		})
	}
	run(t, trial{script: "uncounted=Errors are values."}).says(t, "Errors are values.")
}

func TestPermissions(t *testing.T) {
	const all = "tool=allow_always,allow_once,reject_always,reject_once"
	grant := func(approval inquirium.ApprovalMode, allow ...string) inquirium.Config {
		return inquirium.Config{Tools: inquirium.Tools{Folder: t.TempDir(), Allow: allow, Approval: approval}}
	}
	allow := inquirium.Verdict{Option: "id-allow_once"}
	for name, c := range map[string]struct {
		trial
		chosen string
		asked  int
	}{
		"no tools":       {trial{script: all, verdict: allow}, "id-reject_once", 0},
		"no verdict":     {trial{script: all, Config: grant(inquirium.Manual, "shell")}, "id-reject_once", 1},
		"invented":       {trial{script: all, Config: grant(inquirium.AutoReview, "execute"), verdict: inquirium.Verdict{Option: "yes"}}, "id-reject_once", 1},
		"no way to deny": {trial{script: "tool=allow_once", Config: grant(inquirium.Manual, "shell")}, "cancelled", 1},
		"full access":    {trial{script: all, Config: grant(inquirium.FullAccess, "shell"), verdict: allow}, "id-allow_once", 1},
		"not granted":    {trial{script: all, Config: grant(inquirium.FullAccess, "read")}, "id-reject_once", 0},
	} {
		t.Run(name, func(t *testing.T) {
			if r := run(t, c.trial).says(t, c.chosen); len(r.asked) != c.asked {
				t.Errorf("asked %+v", r.asked)
			}
		})
	}

	r := run(t, trial{script: "tool=allow_once,reject_once", Config: grant(inquirium.Manual, "shell"), verdict: allow})
	r.says(t, "id-allow_once").sent(t, true, `"modeId":"default"`, filepath.Base(r.Tools.Folder)+`","mcpServers"`)
	want := []inquirium.Permission{{
		Tool: "shell", Action: `{"title":"List files","kind":"execute","input":{"command":"ls -l"}}`,
		Options: []inquirium.Option{
			{ID: "id-allow_once", Label: "allow_once", Kind: inquirium.AllowOnce},
			{ID: "id-reject_once", Label: "reject_once", Kind: inquirium.RejectOnce},
		},
	}}
	if !reflect.DeepEqual(r.asked, want) {
		t.Errorf("asked %+v", r.asked)
	}
}

func TestAHungAgentIsCancelledAndKilled(t *testing.T) {
	ctx, cancel := context.WithCancel(testkit.Context(t))
	defer cancel()
	r := (&trial{script: "hang", onText: cancel}).run(ctx, t).sent(t, true, "session/prompt")
	if r.failure.Class != inquirium.Cancelled {
		t.Fatalf("got %+v", r.failure)
	}
	testkit.Eventually(t, "the agent and its child are gone", func() bool {
		states, _ := exec.Command("ps", "-o", "stat=", "-p", strings.ReplaceAll(r.streamed, " ", ",")).Output()
		return !strings.ContainsAny(string(states), "RSD")
	})
}

func TestAKnownAdapterIsRecognizedBehindAWrapper(t *testing.T) {
	run(t, trial{script: "claude", request: inquirium.Request{Question: "ask @bob"}}).says(t, "Hello, world").
		sent(t, true, `"tools":[]`, `"settingSources":[]`, `"verbatimPrompts":true`, `"modeId":"default"`, "ask @bob")
}

func TestCheckAndFind(t *testing.T) {
	bin := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(bin, "codex-acp"), nil, 0o700))
	t.Setenv("PATH", bin)
	found := acp.Driver().Find(t.Context(), "")
	if len(found) != 1 || found[0].Adapter != "codex" {
		t.Fatalf("found %+v", found)
	}
	if c, err := drivers.Check(found[0]); err != nil || c.Command != "'"+bin+"/codex-acp'" {
		t.Errorf("stored %+v, %v", c, err)
	}
	for line, want := range map[string]string{
		"npx -y @agentclientprotocol/claude-agent-acp@latest": "claude",
		"node node_modules/codex-acp/dist/index.js":           "codex",
		"gemini --experimental-acp":                           "gemini",
		"npx @google/gemini-cli --acp":                        "gemini",
		"other acp --provider gemini":                         "",
		"my-codex-acp":                                        "",
	} {
		if c, err := drivers.Check(inquirium.Config{Runtime: "acp", Command: line}); err != nil || c.Adapter != want {
			t.Errorf("%s: adapter %q, %v", line, c.Adapter, err)
		}
	}
	for cause, c := range map[string]inquirium.Config{
		"needs an agent":       {},
		"no adapter":           {Adapter: "other"},
		"finds no program":     {Adapter: "claude"},
		"cannot parse":         {Command: "agent 'acp"},
		"no fast tier":         {Command: "gemini --acp", Fast: true},
		"endpoint or a key":    {Command: "agent", Credential: "key"},
		"without asking first": {Adapter: "codex", Tools: inquirium.Tools{Folder: bin, Allow: []string{"shell"}, Approval: inquirium.Manual}},
	} {
		c.Runtime = "acp"
		if _, err := drivers.Check(c); !errors.Is(err, inquirium.ErrConfig) || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v", cause, err)
		}
	}
}
