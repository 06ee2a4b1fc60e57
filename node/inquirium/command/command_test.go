package command_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/command"
)

var drivers = inquirium.Drivers{command.Driver()}

func run(ctx context.Context, t *testing.T, c inquirium.Config, question string) (string, *inquirium.Failure) {
	t.Helper()
	c.Runtime = "command"
	c, err := drivers.Check(c)
	testkit.Must(t, err)
	engine, err := drivers.Open(c, inquirium.Host{Dir: t.TempDir()})
	testkit.Must(t, err)
	call := engine.Prepare(inquirium.Request{Purpose: inquirium.Answer, Question: question})
	call.Session = "s-1"
	reply, err := engine.Run(ctx, call)
	failure, _ := errors.AsType[*inquirium.Failure](err)
	return reply.Text, failure
}

func TestReplies(t *testing.T) {
	t.Setenv("SECRET", "leaked")
	t.Setenv("LISTED", "listed")
	large := strings.Repeat("needle\n", 150_000)
	for _, c := range []struct{ line, question, want string }{
		{`grep -c needle`, "needle", "1"},
		{`grep -c needle`, large, "150000"},
		{`echo unread`, large, "unread"},
		{`grep '^[$]'`, "$(echo run) {session}", "$(echo run) {session}"},
		{`echo "<$SECRET> <$LISTED> <$(ls -A)>"`, "", "<> <listed> <>"},
		{`echo {session} "{session}" '{session}' $MOOT_SESSION $MOOT_PURPOSE`, "", "s-1 s-1 s-1 s-1 answer"},
		{`sleep 600 & echo noise >&2; echo early`, "", "early"},
		{`printf '\377\376h\0i\0'`, "", "hi"},
	} {
		got, failure := run(testkit.Context(t), t, inquirium.Config{Command: c.line, Env: []string{"LISTED"}}, c.question)
		if got != c.want {
			t.Errorf("%s gave %q, %#v", c.line, got, failure)
		}
	}
}

func TestFailures(t *testing.T) {
	for _, c := range []struct {
		line   string
		class  inquirium.Class
		detail string
	}{
		{`echo partial; echo logged out >&2; exit 3`, inquirium.Crashed, "exit status 3: logged out"},
		{`no-such-program`, inquirium.Misconfigured, "no-such-program"},
		{`true`, inquirium.Empty, ""},
		{`yes`, inquirium.Malformed, "more than"},
		{`yes | head -c 2000000 >&2; echo why >&2; exit 1`, inquirium.Crashed, "why"},
	} {
		got, failure := run(testkit.Context(t), t, inquirium.Config{Command: c.line}, "q")
		if got != "" || failure.Class != c.class || !strings.Contains(failure.Detail, c.detail) {
			t.Errorf("%s gave %q, %#v", c.line, got, failure)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if got, failure := run(ctx, t, inquirium.Config{Command: "echo partial; sleep 600"}, "q"); got != "" || failure.Class != inquirium.Timeout {
		t.Errorf("a hung command gave %q, %#v", got, failure)
	}
}

func TestRelativePathsWorkAsTyped(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's $here")
	testkit.Must(t, os.Mkdir(dir, 0o700))
	for _, name := range []string{"a.sh", "my a.sh"} {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\necho found $1\n"), 0o700))
	}
	for _, line := range []string{`./a.sh x.y`, `sh a.sh x.y`, `"./my a.sh" x.y`, `./my\ a.sh x.y`, `A=/b ./a.sh x.y`, `true|./a.sh x.y`} {
		if got, failure := run(testkit.Context(t), t, inquirium.Config{Command: line, Dir: dir}, ""); got != "found x.y" {
			t.Errorf("%s gave %q, %#v", line, got, failure)
		}
	}
}
