//go:build servers

// Package servers tests the openai and ollama runtimes against real llama.cpp
// and Ollama servers on loopback. A model that is made here, and always says the
// same, proves the protocol; two small instruction-tuned ones prove the prompts.
// Run it with `make test-servers`, which installs the servers and the models.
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

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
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

// startLlama serves one model file, under the name "tiny:latest". The flags override its own.
func startLlama(t *testing.T, model string, flags ...string) string {
	t.Helper()
	address, port := freeAddress(t)
	serve(t, "http://"+address+"/health", nil, "llama-server", append([]string{"--offline", "--host", "127.0.0.1", "--port", port,
		"--model", model, "--alias", "tiny:latest", "--ctx-size", strconv.Itoa(serverContext), "--parallel", "1", "--threads", "1"}, flags...)...)
	return "http://" + address
}

// An ollamaServer is a running Ollama.
type ollamaServer struct {
	url string
	*api.Client
}

func startOllama(t *testing.T) ollamaServer {
	t.Helper()
	address, _ := freeAddress(t)
	env := []string{"OLLAMA_HOST=" + address, "OLLAMA_NO_CLOUD=1", fmt.Sprint("OLLAMA_CONTEXT_LENGTH=", serverContext)}
	serve(t, "http://"+address+"/api/version", env, "ollama", "serve")
	return ollamaServer{"http://" + address, api.NewClient(&url.URL{Scheme: "http", Host: address}, http.DefaultClient)}
}

// create adds a model, made of the files at some paths. It always picks its
// likeliest token, so a run repeats.
func (o ollamaServer) create(t *testing.T, model api.CreateRequest, paths ...string) {
	t.Helper()
	model.Files = map[string]string{}
	model.Parameters = map[string]any{"num_thread": 1, "temperature": 0, "repeat_penalty": repeatPenalty}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		testkit.Must(t, err)
		digest := fmt.Sprintf("sha256:%x", sha256.Sum256(content))
		testkit.Must(t, o.CreateBlob(t.Context(), digest, bytes.NewReader(content)))
		model.Files[filepath.Base(path)] = digest
	}
	testkit.Must(t, o.Create(t.Context(), &model, func(api.ProgressResponse) error { return nil }))
}

// repeatPenalty is Ollama's default. Without one, a small model loops.
const repeatPenalty = 1.1

func save(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	testkit.Must(t, os.WriteFile(path, content, 0o600))
	return path
}
