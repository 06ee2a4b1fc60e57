// Package operator_test runs the built binary as whoever keeps it running does:
// watched, logged, installed as a service, stopped and upgraded.
package operator_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/api"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var none = api.None{}

func wantAll(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("want %q in:\n%.4000s", part, got)
		}
	}
}

func wantRefused(t *testing.T, cli clustertest.CLI, code refusal.Code, args ...string) {
	t.Helper()
	result := cli.Run(t, append(args, "--json")...)
	if got := clustertest.JSON[refusal.Body](t, result).Error; result.Code == 0 || got == nil || got.Code != code {
		t.Errorf("moot %q: want %s, got %+v", args, code, result)
	}
}

// up starts a node in the background, which ends with the test.
func up(t *testing.T, cli clustertest.CLI) (pid int) {
	t.Helper()
	pid = clustertest.JSON[api.Status](t, cli.Must(t, "up", "--json")).PID
	t.Cleanup(func() {
		if run, err := cli.Home.Running(); err == nil && run.PID == pid {
			testkit.Must(t, syscall.Kill(pid, syscall.SIGKILL))
		}
	})
	return pid
}

// content is empty for a file that is not there yet.
func content(path string) string {
	raw, _ := os.ReadFile(path)
	return string(raw)
}

func awaitText(t *testing.T, path, want string) {
	t.Helper()
	testkit.Eventually(t, want+" in "+path, func() bool { return strings.Contains(content(path), want) })
}
