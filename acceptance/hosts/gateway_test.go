//go:build hosts && linux

package hosts

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/link"
	"moot/node/gateway"
)

func TestTheVendorsSDKsStreamFromAColleaguesModel(t *testing.T) {
	tools := filepath.Join(testkit.Root(), ".tools")
	model, python := filepath.Join(tools, "models", "SmolLM2-135M-Instruct"), filepath.Join(tools, "python", "bin", "python")
	for _, path := range []string{model, python} {
		if _, err := os.Stat(path); err != nil {
			testkit.Missing(t, "what `make test-hosts` installs")
		}
	}
	ollama := testkit.Program(t, "ollama")
	n := newNetwork(t)
	hub := n.server("hub", mootAddress).up("--listen", "0.0.0.0:4433")
	ana, bo := n.laptop("ana").blockUDP().up(), n.laptop("bo").blockUDP().up()
	hub.admit(ana, bo)

	bo.env = append(bo.env, "OLLAMA_NO_CLOUD=1")
	bo.daemon(ollama, "serve")
	eventually(t, "Ollama", func() bool { return bo.command(ollama, "list").Run() == nil })
	bo.must(bo.command(ollama, "create", "smol", "-f", bo.write("Modelfile", "FROM "+model+"\nPARAMETER num_thread 1\nPARAMETER temperature 0\n")))
	bo.moot("agent", "add", "gpu", "--runtime", "ollama", "--model", "smol", "--reply-tokens", "300")
	bo.moot("offer", "publish", "--agent", "gpu", "--to", "ana", "--raw")

	g := query[gateway.Status](ana, "gateway")
	ana.env = append(ana.env, "OPENAI_BASE_URL="+g.URL, "OPENAI_API_KEY="+g.Key, "ANTHROPIC_BASE_URL="+strings.TrimSuffix(g.URL, "/v1"), "ANTHROPIC_API_KEY="+g.Key)
	// The panel is that model alone, and gives its answer in one piece.
	for name, least := range map[string]int{"bo/gpu": 3, "panel": 1} {
		var routes map[string][]string
		testkit.Must(t, json.Unmarshal([]byte(ana.must(ana.command(python, filepath.Join(testkit.Root(), "acceptance/hosts/testdata/sdks.py"), name))), &routes))
		for _, route := range []string{"chat", "responses", "messages"} {
			if pieces := routes[route]; len(pieces) < least || !strings.Contains(strings.Join(pieces, ""), "Paris") {
				t.Errorf("%s on %s says %q", name, route, pieces)
			}
		}
	}
	ana.awaitPath(bo, link.PathRelay)
}
