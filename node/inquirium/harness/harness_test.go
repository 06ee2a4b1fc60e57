package harness_test

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/claudecode"
	"moot/node/inquirium/codex"
	"moot/node/inquirium/gemini"
)

var drivers = inquirium.Drivers{claudecode.Driver(), codex.Driver(), gemini.Driver()}

// A dialect is what one harness prints, for a script that stands in for it.
type dialect struct {
	runtime, program                     string
	begin, partial, finish, denied, lost string
}

var dialects = []dialect{{
	runtime: "claude-code", program: "claude",
	begin:   `{"type":"system","subtype":"init","session_id":"s1"}`,
	partial: `{"type":"stream_event","event":{"delta":{"thinking":"hm"}}}` + "\n" + `{"type":"stream_event","event":{"delta":{"text":"yes"}}}`,
	finish:  `{"type":"result","subtype":"success","result":"yes","usage":{"input_tokens":4,"cache_read_input_tokens":7,"output_tokens":7}}`,
	denied:  `{"type":"result","subtype":"success","is_error":true,"result":"API Error: 401 bad key sk-secret"}`,
	lost:    "No conversation found with session ID: s1",
}, {
	runtime: "codex", program: "codex",
	begin: `{"type":"thread.started","thread_id":"s1"}`,
	partial: `{"type":"item.completed","item":{"type":"reasoning","text":"hm"}}` + "\n" +
		`{"type":"item.completed","item":{"type":"agent_message","text":"yes"}}`,
	finish: `{"type":"turn.completed","usage":{"input_tokens":11,"output_tokens":7}}`,
	denied: `{"type":"turn.failed","error":{"message":"unexpected status 401: bad key sk-secret"}}`,
	lost:   "Error: no rollout found for thread id s1",
}, {
	runtime: "gemini", program: "gemini",
	begin:   `{"type":"init","session_id":"s1"}`,
	partial: `{"type":"message","role":"user","content":"hm"}` + "\n" + `{"type":"message","role":"assistant","content":"yes"}`,
	finish:  `{"type":"result","status":"success","stats":{"total_tokens":18,"input_tokens":11,"output_tokens":5}}`,
	denied:  `{"type":"result","status":"error","error":{"message":"{\"code\":401} bad key sk-secret"}}`,
	lost:    `Invalid session identifier "s1"`,
}}

func say(lines ...string) string { return "printf '%s\\n' '" + strings.Join(lines, "\n") + "'\n" }

// A fake is an agent whose harness is a shell script, and the observer of its calls.
type fake struct {
	inquirium.Unobserved
	t                 *testing.T
	config            inquirium.Config
	home, workspace   string
	session, streamed string
	detail            string // of the last failure
}

func (f *fake) Session(id string) { f.session = id }
func (f *fake) Text(delta string) { f.streamed += delta }

// newFake's owner has an empty home and no login in the environment.
func newFake(t *testing.T, d dialect) *fake {
	f := &fake{t: t, home: t.TempDir(), workspace: t.TempDir()}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); name != "TMPDIR" {
			t.Setenv(name, "") // to have it restored
			testkit.Must(t, os.Unsetenv(name))
		}
	}
	t.Setenv("HOME", f.home)
	t.Setenv("PATH", f.home+":/usr/bin:/bin")
	f.config = inquirium.Config{Runtime: d.runtime, Command: filepath.Join(f.home, d.program), Credential: "key"}
	return f
}

func (f *fake) write(name, content string) {
	path := filepath.Join(f.home, name)
	testkit.Must(f.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testkit.Must(f.t, os.WriteFile(path, []byte(content), 0o700))
}

func (f *fake) read(name string) string {
	content, err := os.ReadFile(filepath.Join(f.home, name))
	testkit.Must(f.t, err)
	return string(content)
}

func (f *fake) install(script string) {
	f.write(filepath.Base(f.config.Command), "#!/bin/sh\n[ \"$1\" != debug ] || exec echo '{\"models\":[{}]}'\n"+script)
}

// call returns the reply, and the class of its failure if there is one.
func (f *fake) call(ctx context.Context, question string) (inquirium.Reply, inquirium.Class) {
	engine, err := drivers.Open(f.config, inquirium.Host{Secret: func(string) (string, error) { return "sk-secret", nil }})
	testkit.Must(f.t, err)
	call := engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Question: question})
	call.Resume, call.Workspace, call.Observer = f.session, f.workspace, f
	reply, err := engine.Run(ctx, call)
	failure, failed := errors.AsType[*inquirium.Failure](err)
	if !failed {
		return reply, ""
	}
	if reply.Text != "" || strings.Contains(failure.Detail, "sk-secret") {
		f.t.Errorf("a failure came with %q and %q", reply.Text, failure.Detail)
	}
	f.detail = failure.Detail
	return reply, failure.Class
}

func (f *fake) expect(want inquirium.Class, script string) inquirium.Reply {
	f.t.Helper()
	f.install(script)
	reply, class := f.call(testkit.Context(f.t), "well?")
	if class != want {
		f.t.Errorf("want %q, got %q and %+v from\n%s", want, class, reply, script)
	}
	return reply
}

func TestClaudeCodesContextIsItsOwnLastRequest(t *testing.T) {
	const request = `{"type":"stream_event","event":{"type":"message_start","message":{"usage":{"input_tokens":4,"cache_read_input_tokens":`
	reply := newFake(t, dialects[0]).expect("", say(
		`{"type":"system","subtype":"init","session_id":"s1","model":"big"}`,
		request+`900,"output_tokens":50}}}}`, request+`100,"output_tokens":1}}}}`,
		`{"type":"stream_event","event":{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{"output_tokens":7}}}`,
		request+`5000}}},"parent_tool_use_id":"a"}`,
		`{"type":"result","subtype":"success","result":"yes","modelUsage":{"small":{"contextWindow":1000},"big":{"contextWindow":9000}}}`))
	if reply.Context != (inquirium.Context{Tokens: 111, Window: 9000}) {
		t.Errorf("got %+v", reply.Context)
	}
}

func eachDialect(t *testing.T, test func(*testing.T, dialect, *fake)) {
	for _, d := range dialects {
		t.Run(d.runtime, func(t *testing.T) { test(t, d, newFake(t, d)) })
	}
}

func TestAHarnessThatReadsToTheEndFinishes(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		// It first fills its output pipe, which only a reader that runs beside the writer survives.
		f.install("head -c 200000 /dev/zero; echo\ncat >~/prompt\n" + say(d.begin, d.partial, d.finish))
		for _, question := range []string{"small", strings.Repeat("x", 1<<20)} {
			f.session, f.streamed = "", ""
			reply, class := f.call(testkit.Context(t), question)
			if want := (inquirium.Reply{Text: "yes", Usage: inquirium.Usage{Known: true, Input: 11, Output: 7}}); reply != want {
				t.Errorf("%+v, %s", reply, class)
			}
			if f.session != "s1" || strings.TrimSpace(f.streamed) != "yes" || !strings.Contains(f.read("prompt"), question) {
				t.Errorf("session %q, streamed %q, or the prompt was cut", f.session, f.streamed)
			}
		}
	})
}

func TestOnlyAFinishedAnswerIsReturned(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		if reply := f.expect(inquirium.Incomplete, say(d.begin, d.partial)); reply.Usage.Known {
			t.Error("a broken turn's usage is unknown")
		}
		if reply := f.expect(inquirium.Unauthorized, say(d.begin, d.denied)+"exit 1"); reply.Usage != inquirium.Unspent {
			t.Errorf("a refused key cost %+v", reply.Usage)
		}
		f.expect(inquirium.Unauthorized, say(d.begin, d.partial, d.denied))
		f.expect(inquirium.Malformed, "yes")
		f.expect(inquirium.Malformed, say(d.begin)+"head -c 20000000 /dev/zero; echo\n"+say(d.partial, d.finish))
		testkit.Must(t, os.Remove(f.config.Command))
		if _, class := f.call(testkit.Context(t), "well?"); class != inquirium.Misconfigured {
			t.Errorf("a missing program: %s", class)
		}
	})
}

func TestALostSessionIsReported(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		f.expect(inquirium.Crashed, say(d.begin)+"kill -9 $$")
		f.expect(inquirium.SessionLost, `echo "$@" >>~/runs; exec >&2; `+say(d.lost)+"exit 1")
		if runs := f.read("runs"); strings.Count(runs, "\n") != 1 || !strings.Contains(runs, "resume s1") {
			t.Errorf("want one try at resuming, got %q", runs)
		}
		f.expect(inquirium.SessionLost, say(strings.Replace(d.begin, "s1", "s2", 1), d.partial, d.finish))
		if f.session != "s1" {
			t.Errorf("the silent new session %s was adopted", f.session)
		}
		f.session = "--yolo"
		f.expect(inquirium.SessionLost, "exit 0")
	})
}

func TestAHungHarnessLeavesNothing(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		// The pipe ends when the script and its child have both died.
		pipe := filepath.Join(f.home, "pipe")
		testkit.Must(t, syscall.Mkfifo(pipe, 0o600))
		f.install("exec 3>~/pipe; trap '' TERM; sleep 600 &\n" + say(d.begin) + "wait")
		ctx, cancel := context.WithCancel(testkit.Context(t))
		gone := make(chan error)
		go func() {
			held, err := os.Open(pipe)
			if cancel(); err == nil {
				_, err = io.ReadAll(held)
				held.Close()
			}
			gone <- err
		}()
		if _, class := f.call(ctx, "well?"); class != inquirium.Cancelled {
			t.Error(class)
		}
		testkit.Must(t, <-gone)
	})
}

func TestClaudeCodeCutShortIsNoAnswer(t *testing.T) {
	d := dialects[0]
	newFake(t, d).expect(inquirium.TokenLimit, say(d.begin, d.partial, `{"type":"stream_event","event":{"delta":{"stop_reason":"max_tokens"}}}`, d.finish))
}

func TestTheOwnersLoginGoesOnlyToTheOwnersProvider(t *testing.T) {
	keys := map[string]string{"claude-code": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY", "gemini": "GEMINI_API_KEY"}
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		for runtime, variable := range keys {
			t.Setenv(variable, "key-for-"+runtime)
		}
		for _, c := range []struct{ credential, url, want string }{{"", "", "key-for-" + d.runtime}, {"key", "", "sk-secret"}, {"", "http://127.0.0.1:1", ""}} {
			f.config.Credential, f.config.URL = c.credential, c.url
			f.expect("", "env >~/seen\n"+say(d.begin, d.partial, d.finish))
			seen := f.read("seen")
			if !strings.Contains(seen, c.want) || strings.Count(seen, "key-for-") != strings.Count(c.want, "key-for-") {
				t.Errorf("%+v: the harness saw\n%s", c, seen)
			}
		}
	})
}

func TestARefreshedTokenReachesTheOwner(t *testing.T) {
	const found = `cd "$GEMINI_CLI_HOME/.gemini"; grep -q old oauth_creds.json || exit 1; `
	for name, c := range map[string]struct {
		dialect       dialect
		file, refresh string
		want          string
	}{
		"in place":          {dialects[1], ".codex/auth.json", `grep -q old "$CODEX_HOME/auth.json" && printf new >"$CODEX_HOME/auth.json"`, "new"},
		"by renaming":       {dialects[2], ".gemini/oauth_creds.json", found + "printf new >t; mv t oauth_creds.json", "new"},
		"after a new login": {dialects[2], ".gemini/oauth_creds.json", found + "printf new >t; mv t oauth_creds.json; printf other >~/.gemini/oauth_creds.json", "other"},
		"thrown away":       {dialects[2], ".gemini/oauth_creds.json", found + "rm oauth_creds.json", "old"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFake(t, c.dialect)
			f.config.Credential = ""
			f.write(c.file, "old")
			f.expect(inquirium.Crashed, c.refresh+"; exit 1")
			if got := f.read(c.file); got != c.want {
				t.Errorf("the owner has %q", got)
			}
		})
	}
}

func TestCheck(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect, f *fake) {
		t.Setenv("PATH", f.home)
		find := drivers[slices.Index(drivers.Names(), d.runtime)].Find
		if _, err := drivers.Check(inquirium.Config{Runtime: d.runtime}); !errors.Is(err, inquirium.ErrConfig) || find(t.Context(), "") != nil {
			t.Errorf("without the program: %v", err)
		}
		f.install("")
		if c, err := drivers.Check(inquirium.Config{Runtime: d.runtime}); err != nil || c.Command != f.config.Command || len(find(t.Context(), "")) != 1 {
			t.Errorf("%+v, %v", c, err)
		}
		for _, mode := range []inquirium.ApprovalMode{"", inquirium.Manual, inquirium.AutoReview, inquirium.FullAccess} {
			_, err := drivers.Check(inquirium.Config{Runtime: d.runtime, Tools: inquirium.Tools{Folder: f.home, Allow: []string{"shell"}, Approval: mode}})
			if can := d.runtime == "claude-code" || mode == inquirium.FullAccess; can != (err == nil) {
				t.Errorf("%s approval: %v", cmp.Or(mode, "default"), err)
			}
		}
		for _, bad := range []inquirium.Config{
			{Effort: "heroic"}, {URL: "ftp://x"}, {KeyEnv: "UNSET"}, {Tools: inquirium.Tools{Folder: f.home, Allow: []string{"--all"}, Approval: inquirium.FullAccess}},
		} {
			bad.Runtime = d.runtime
			if _, err := drivers.Check(bad); !errors.Is(err, inquirium.ErrConfig) {
				t.Errorf("%+v: %v", bad, err)
			}
		}
	})
}
