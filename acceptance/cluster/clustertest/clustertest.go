// Package clustertest runs the real moot binary for tests: clusters of it,
// single commands, and a stand-in model server for its agents.
//
// A package that uses it calls Main from its TestMain.
package clustertest

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"moot/acceptance/cluster"
	"moot/acceptance/testkit"
	"moot/node/api"
)

// BinaryVariable names a ready binary to test instead of building one.
const BinaryVariable = "MOOT_TEST_BINARY"

var binary func() (string, error)

// Main runs a package's tests, checks that they left no goroutine behind, and
// removes the binary built for them.
func Main(m *testing.M) {
	var dir string
	binary = sync.OnceValues(func() (_ string, err error) {
		if ready := os.Getenv(BinaryVariable); ready != "" {
			return filepath.Abs(ready)
		}
		if dir, err = os.MkdirTemp("", "moot-binary-"); err != nil {
			return "", err
		}
		return build(dir)
	})
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) {
		_ = os.RemoveAll(dir)
		os.Exit(status)
	}))
}

func build(dir string) (string, error) {
	// go test caches a result until something that the test process read changes.
	// Listing the sources makes them count, even those that the test does not import.
	err := filepath.WalkDir(testkit.Root(), func(_ string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "moot")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", path, "./cmd/moot")
	cmd.Dir = testkit.Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build moot: %w\n%s", err, output)
	}
	return path, nil
}

// Binary returns the path of moot, which is built once per test process.
func Binary(t testing.TB) string {
	t.Helper()
	if binary == nil {
		t.Fatal("call clustertest.Main from TestMain")
	}
	path, err := binary()
	testkit.Must(t, err)
	return path
}

// New returns an empty cluster that ends with the test, showing its logs if that failed.
func New(t testing.TB) *cluster.Cluster {
	t.Helper()
	c, err := cluster.New(cluster.Options{Binary: Binary(t)})
	testkit.Must(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			for _, p := range c.Processes() {
				log, _ := os.ReadFile(p.Home.Log()) // it may never have started
				t.Logf("log of %s:\n%s", p.Name, log)
			}
		}
		testkit.Must(t, c.Close())
	})
	return c
}

// Nodes starts a node of each name at 127.0.0.1. They have not met.
func Nodes(t testing.TB, names ...string) []*cluster.Node {
	t.Helper()
	var specs []cluster.Spec
	for _, name := range names {
		specs = append(specs, cluster.Spec{Name: name, Host: "127.0.0.1"})
	}
	nodes, err := New(t).StartNodes(testkit.Context(t), specs...)
	testkit.Must(t, err)
	return nodes
}

// Trio starts a federation of three nodes and a relay at 127.0.0.1.
func Trio(t testing.TB) cluster.Trio {
	t.Helper()
	trio, err := New(t).StartTrio(testkit.Context(t), cluster.SingleAddress)
	testkit.Must(t, err)
	return trio
}

// Call makes an API call that must succeed.
func Call[In, Out any](t testing.TB, n *cluster.Node, e api.Endpoint[In, Out], in In) Out {
	t.Helper()
	out, err := api.Call(testkit.Context(t), n.Client, e, in)
	if err != nil {
		t.Fatalf("%s %s on %s: %v", e.Method, e.Path, n.Name, err)
	}
	return out
}
