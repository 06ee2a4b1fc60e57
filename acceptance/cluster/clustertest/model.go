package clustertest

import (
	"bufio"
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
)

// A Model is a running stand-in for a model server.
type Model struct {
	URL string // the base of its OpenAI-compatible API

	t   testing.TB
	log string
}

// StartModel starts the mock model server until the test ends. Its settings are
// variables, such as MOCK_REPLY=text and MOCK_DELAY_MS=100.
func StartModel(t testing.TB, env ...string) *Model {
	t.Helper()
	m := &Model{t: t, log: filepath.Join(t.TempDir(), "requests.jsonl")}
	testkit.Must(t, os.WriteFile(m.log, nil, 0o600))
	cmd := exec.CommandContext(t.Context(), testkit.Program(t, "node"), testkit.Shared(t, "tools/mock-model.mjs"), "0")
	cmd.Env = append(append(os.Environ(), "MOCK_LOG="+m.log), env...)
	stdout, err := cmd.StdoutPipe()
	testkit.Must(t, err)
	testkit.Must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // killed as the test's context ends
	base, err := bufio.NewReader(stdout).ReadString('\n')
	testkit.Must(t, err)
	m.URL = strings.TrimSpace(base) + "/v1"
	return m
}

// Prompts returns the text of each chat request so far, in order.
func (m *Model) Prompts() []string {
	m.t.Helper()
	log, err := os.ReadFile(m.log)
	testkit.Must(m.t, err)
	var prompts []string
	for line := range bytes.Lines(log) {
		if !bytes.HasSuffix(line, []byte("\n")) || !bytes.Contains(line, []byte(`/chat/completions"`)) {
			continue // still being written, or no call of the model
		}
		var request struct {
			Body struct {
				Messages []struct {
					Content string `json:"content"`
				} `json:"messages"`
			} `json:"body"`
		}
		testkit.Must(m.t, json.Unmarshal(line, &request))
		var prompt strings.Builder
		for _, message := range request.Body.Messages {
			prompt.WriteString(message.Content + "\n")
		}
		prompts = append(prompts, prompt.String())
	}
	return prompts
}

// Requests returns each POST so far, in order, as the line of JSON that the mock logged.
func (m *Model) Requests() []string {
	m.t.Helper()
	log, err := os.ReadFile(m.log)
	testkit.Must(m.t, err)
	var requests []string
	for line := range strings.Lines(string(log)) {
		if strings.HasPrefix(line, `{"method":"POST"`) && strings.HasSuffix(line, "\n") {
			requests = append(requests, line)
		}
	}
	return requests
}
