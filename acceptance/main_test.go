package acceptance_test

import (
	"os"
	"path/filepath"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/inquirium"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

var none = api.None{}

func requireRefusal(t *testing.T, result clustertest.Result, want *refusal.Refusal) {
	t.Helper()
	if got := clustertest.JSON[refusal.Body](t, result).Error; result.Code != 1 || got == nil || !got.Is(want) || got.Next == "" {
		t.Fatalf("want %v, got exit %d and %s", want, result.Code, result.Stdout)
	}
}

// writeTree makes a folder of files, by their relative paths.
func writeTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		testkit.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testkit.Must(t, os.WriteFile(path, []byte(content), 0o600))
	}
	return dir
}

// addModel gives a node an agent on a mock model of its own.
func addModel(t *testing.T, n *cluster.Node, name agent.Name, settings ...string) *clustertest.Model {
	t.Helper()
	model := clustertest.StartModel(t, settings...)
	runtime := inquirium.Config{Runtime: "openai", URL: model.URL, Model: "mock"}
	clustertest.Call(t, n, api.AddAgent, api.NewAgent{Profile: agent.Profile{Name: name, Runtime: runtime}})
	return model
}
