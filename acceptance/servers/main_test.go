//go:build servers

// Package servers tests the openai and ollama runtimes against real llama.cpp
// and Ollama servers on loopback. Their model is made here and always says the
// same, so this proves the protocol, not answer quality. Run it with
// `make test-servers`, which installs both.
package servers

import (
	"bytes"
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/ollama/ollama/api"

	"moot/internal/cluster/clustertest"
	"moot/internal/testkit"
	"moot/node/inquirium/process"
	"moot/node/inquirium/provider"
)

func TestMain(m *testing.M) { clustertest.Main(m) }

// serverContext is the context, in tokens, that both servers start with.
const serverContext = 4096

// serve runs a program until the test ends, in a home of its own and without
// the test's environment, and waits until url answers.
func serve(t *testing.T, url string, env []string, program string, args ...string) {
	t.Helper()
	home := t.TempDir()
	p, err := process.Start(context.Background(), process.Spec{
		Argv: append([]string{process.Shell, "-c", `exec "$@" >log 2>&1`, "sh", testkit.Program(t, program)}, args...),
		Dir:  home,
		Set:  append(env, "HOME="+home),
	})
	testkit.Must(t, err)
	t.Cleanup(func() {
		p.Close()
		if log, _ := os.ReadFile(filepath.Join(home, "log")); t.Failed() {
			t.Logf("%s:\n%s", program, log[max(0, len(log)-4000):])
		}
	})
	testkit.Eventually(t, program, func() bool { return provider.Server{}.Get(testkit.Context(t), url, new(struct{})) == nil })
}

func freeAddress(t *testing.T) (address, port string) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer l.Close()
	return l.Addr().String(), strconv.Itoa(l.Addr().(*net.TCPAddr).Port)
}

func startLlama(t *testing.T) string {
	t.Helper()
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	testkit.Must(t, os.WriteFile(model, tinyModel(), 0o600))
	address, port := freeAddress(t)
	serve(t, "http://"+address+"/health", nil, "llama-server", "--offline", "--host", "127.0.0.1", "--port", port,
		"--model", model, "--alias", "tiny:latest", "--ctx-size", strconv.Itoa(serverContext), "--parallel", "1", "--threads", "1")
	return "http://" + address
}

// startOllama serves the tiny model, and one for embeddings beside it.
func startOllama(t *testing.T) string {
	t.Helper()
	address, _ := freeAddress(t)
	env := []string{"OLLAMA_HOST=" + address, "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_CONTEXT_LENGTH=", serverContext)}
	serve(t, "http://"+address+"/api/version", env, "ollama", "serve")
	client, ctx := api.NewClient(&url.URL{Scheme: "http", Host: address}, http.DefaultClient), testkit.Context(t)
	for name, model := range map[string][]byte{"tiny": tinyModel(), "vectors": tinyModel("llama.pooling_type")} {
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(model))
		testkit.Must(t, client.CreateBlob(ctx, digest, bytes.NewReader(model)))
		testkit.Must(t, client.Create(ctx, &api.CreateRequest{
			Model:      name,
			Files:      map[string]string{"model.gguf": digest},
			Template:   "{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}assistant:",
			Parameters: map[string]any{"num_thread": 1},
		}, func(api.ProgressResponse) error { return nil }))
	}
	return "http://" + address
}
