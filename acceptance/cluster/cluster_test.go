package cluster_test

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/seeddir"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

func TestProcessesComeBackAsTheyWere(t *testing.T) {
	t.Parallel()
	trio := clustertest.Trio(t)
	url, before := trio.Relay.URL, trio.B.Status
	testkit.Must(t, trio.Relay.Restart(testkit.Context(t)))
	testkit.Must(t, trio.B.Restart(testkit.Context(t)))
	after := trio.B.Status
	if after.PID == before.PID || after.PID != trio.B.PID() || after.Node != before.Node || after.Address != before.Address {
		t.Errorf("b was %+v and is %+v", before, after)
	}
	if after.Federation != trio.A.Status.Federation || trio.Relay.URL != url {
		t.Errorf("b is in %s, and the relay at %s", after.Federation, trio.Relay.URL)
	}
}

func TestAPrefixAndAnEnvironmentReachTheProcess(t *testing.T) {
	t.Parallel()
	seen := filepath.Join(t.TempDir(), "seen")
	nodes, err := clustertest.New(t).StartNodes(testkit.Context(t), cluster.Spec{
		Name: "a", Env: []string{"SEEN=" + seen}, Prefix: []string{"sh", "-c", `echo $$ >"$SEEN"; exec "$@"`, "sh"},
	})
	testkit.Must(t, err)
	_, err = os.Stat(seen)
	testkit.Must(t, err)
	if status := clustertest.Call(t, nodes[0], api.GetStatus, api.None{}); status.Address != "" || status.PID != nodes[0].PID() {
		t.Errorf("want the process that was started, listening nowhere; got %+v", status)
	}
}

func TestAFailedStartIsExplainedAndCloseLeavesNothing(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	c, err := cluster.New(cluster.Options{Binary: clustertest.Binary(t)})
	testkit.Must(t, err)
	good, err := c.StartNodes(ctx, cluster.Spec{Name: "good", Host: "127.0.0.1"})
	testkit.Must(t, err)
	for name, prefix := range map[string]string{"mute": "false", "missing": filepath.Join(t.TempDir(), "missing")} {
		if _, err := c.StartNodes(ctx, cluster.Spec{Name: name, Prefix: []string{prefix}}); !errors.Is(err, cluster.ErrStart) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := c.StartNodes(ctx, cluster.Spec{Name: "not a name"}); !errors.Is(err, seeddir.ErrName) {
		t.Errorf("want the node's own refusal, got %v", err)
	}
	testkit.Must(t, c.Close())
	if _, err := os.Stat(filepath.Dir(string(good[0].Home))); !errors.Is(err, fs.ErrNotExist) || syscall.Kill(good[0].PID(), 0) == nil {
		t.Error("a home or a process is left")
	}
}
