package operator_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
)

func TestLogsRotateAndKeepATrace(t *testing.T) {
	t.Parallel()
	h := home.Home(filepath.Join(t.TempDir(), "a [home]"))
	cli := clustertest.CLI{Home: h}
	wantRefused(t, cli, "no-log", "logs")
	testkit.Must(t, h.Create())
	for _, day := range []string{"01", "02", "03"} {
		testkit.Must(t, os.WriteFile(h.Path("node-2020-01-"+day+"T00-00-00.000.log"), []byte("day "+day+"\n"), 0o600))
	}
	// The node's first entry does not fit any more.
	const last = `{"level":"WARN","msg":"a\u001b[2J\nb","err":"c d"}` + "\nraw \x1b]0;title\x07 \xff\n"
	full := strings.Repeat(strings.Repeat("x", 1023)+"\n", 8<<10)
	testkit.Must(t, os.WriteFile(h.Log(), []byte(full[len(last)+20:]+last), 0o600))
	if got := cli.Must(t, "logs", "--last", "2").Stdout; got != "WARN a�[2J b err=\"c d\"\nraw �]0;title� �\n" {
		t.Errorf("got %q", got)
	}

	followed := filepath.Join(t.TempDir(), "followed")
	follower := clustertest.CLI{Home: h, Env: []string{"OUT=" + followed}, Prefix: []string{"sh", "-c", `exec "$@" >"$OUT"`, "sh"}}.
		Start(t, "logs", "--follow", "--last", "1", "--json")
	awaitText(t, followed, `{"text":"raw \u001b]0;title`)
	pid := up(t, cli)
	awaitText(t, followed, `"msg":"ready"`)
	testkit.Eventually(t, "the oldest part to go", func() bool { return content(h.Path("node-2020-01-01T00-00-00.000.log")) == "" })
	if got := cli.Must(t, "logs", "--last", "2").Stdout; !strings.HasPrefix(got, "raw ") || !strings.Contains(got, "INFO ready name=") {
		t.Errorf("the last lines across a rotation are %q", got)
	}
	if got := cli.Must(t, "logs", "--last", "99999").Stdout; !strings.HasPrefix(got, "day 02\nday 03\nxxx") {
		t.Errorf("the whole log starts with %.40q", got)
	}

	// The runtime writes this trace as it writes a panic's.
	testkit.Must(t, syscall.Kill(pid, syscall.SIGQUIT))
	testkit.Eventually(t, "the node to end", func() bool { return !h.Claimed() })
	wantAll(t, content(h.Log()), `"msg":"ready"`, "SIGQUIT", "goroutine 1 ")
	awaitText(t, followed, `{"text":"goroutine 1 `)
	testkit.Must(t, follower.Process.Signal(os.Interrupt))
	if result := follower.Wait(); result.Code != 0 || strings.Count(content(followed), `"msg":"ready"`) != 1 {
		t.Errorf("%+v\n%.1000s", result, content(followed))
	}
}

func TestAFailedStartIsInTheLogAndOnStderr(t *testing.T) {
	t.Parallel()
	cli := clustertest.CLI{Home: home.Home(t.TempDir())}
	wantAll(t, cli.Run(t, "up", "--foreground", "--keep-log", "--listen", "nowhere").Stderr, "cannot-listen")
	wantAll(t, cli.Must(t, "logs").Stdout, "cannot-listen")
}
