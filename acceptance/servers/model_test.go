//go:build servers

package servers

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/ollama/ollama/api"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
	"moot/node/mail/mailbox"
)

// pull has Ollama convert a downloaded model, and returns the GGUF file that it made.
func (o ollamaServer) pull(t *testing.T, name, model, precision string) string {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(testkit.Root(), ".tools", "models", model, "*"))
	if len(files) == 0 {
		testkit.Missing(t, "the model "+model)
	}
	o.create(t, api.CreateRequest{Model: name, Quantize: precision}, files...)
	shown, err := o.Show(t.Context(), &api.ShowRequest{Model: name})
	testkit.Must(t, err)
	return regexp.MustCompile(`(?m)^FROM (.+)`).FindStringSubmatch(shown.Modelfile)[1]
}

// likeliest makes llama.cpp sample as ollamaServer.create does.
var likeliest = []string{"--temp", "0", "--repeat-penalty", fmt.Sprint(repeatPenalty)}

// A served model is one that an agent can run on.
type served struct {
	driver     inquirium.Driver
	url, model string
}

func (s served) add(t *testing.T, to clustertest.CLI, name string) {
	t.Helper()
	to.Must(t, "agent", "add", name, "--runtime", s.driver.Name, "--url", s.url, "--model", s.model, "--reply-tokens", "600")
}

// onBoth serves a model of Ollama's under llama.cpp too.
func (o ollamaServer) onBoth(t *testing.T, name, file string, flags ...string) []served {
	t.Helper()
	return []served{{openai.Driver(), startLlama(t, file, slices.Concat(likeliest, flags)...), "tiny:latest"}, {ollama.Driver(), o.url, name}}
}

// echo finds the host's own words, which a confused model copies.
var echo = regexp.MustCompile(`"""|Now write|Task:|quoted`)

func TestARealModel(t *testing.T) {
	server := startOllama(t)
	smallest, small := server.pull(t, "smallest", "SmolLM2-135M-Instruct", "q8_0"), server.pull(t, "small", "SmolLM2-360M-Instruct", "q8_0")

	t.Run("answers from an attachment, in a round of three nodes", func(t *testing.T) {
		models, trio := server.onBoth(t, "smallest", smallest), clustertest.Trio(t)
		asker := clustertest.CLI{Home: trio.A.Home}
		served{ollama.Driver(), server.url, "small"}.add(t, asker, "editor") // the smallest rambles when it has to compare
		for i, node := range trio.Nodes()[1:] {
			lender := clustertest.CLI{Home: node.Home}
			models[i].add(t, lender, "smol")
			lender.Must(t, "offer", "publish", "--agent", "smol", "--topic", "code-review")
		}
		testkit.Eventually(t, "both offers", func() bool { return strings.Count(asker.Must(t, "offer", "list").Stdout, "/smol") == 2 })
		notes := save(t, "notes.txt", []byte("The billing service listens on port 8443.\nIts owner is the payments team.\n"))
		transcript := filepath.Join(t.TempDir(), "turns")
		round := clustertest.JSON[struct {
			Answer string `json:"answer"`
			Bundle string `json:"bundle"`
		}](t, asker.Must(t, "ask", "What port does the billing service use?", "--attach", notes, "--bid-window", testkit.Patience.String(),
			"--with", "b/smol,c/smol", "--quorum", "2", "--chair", "editor", "--transcript", transcript, "--yes", "--json"))
		turns, err := os.ReadFile(transcript)
		testkit.Must(t, err)
		t.Logf("%s\nThe answer: %s", turns, round.Answer)
		if !strings.Contains(round.Answer, "8443") || echo.MatchString(round.Answer) {
			t.Errorf("the answer is %q", round.Answer)
		}
		asker.Must(t, "verify", round.Bundle)
	})

	t.Run("replies in a room", func(t *testing.T) {
		home := clustertest.CLI{Home: clustertest.Nodes(t, "ana")[0].Home}
		home.Must(t, "room", "create", "desk")
		for _, m := range server.onBoth(t, "small", small) {
			name := m.driver.Name
			m.add(t, home, name)
			home.Must(t, "room", "add", "desk", name)
			home.Must(t, "room", "say", "desk", "What is the capital of France?", "--to", name)
			home.Must(t, "mail", "drain")
			log := strings.Split(strings.TrimSpace(home.Must(t, "room", "log", "desk", "--json").Stdout), "\n")
			var last mailbox.Entry
			testkit.Must(t, json.Unmarshal([]byte(log[len(log)-1]), &last))
			t.Logf("%s: %s", last.From, last.Text)
			if last.From != "ana/"+name || !strings.Contains(last.Text, "Paris") || echo.MatchString(last.Text) {
				t.Errorf("%s did not answer", name)
			}
		}
	})

	// The model's own chat template knows no tools. These show it one example of a call.
	t.Run("calls a tool, and uses its result", func(t *testing.T) {
		template, err := os.ReadFile("testdata/tools.gotmpl")
		testkit.Must(t, err)
		server.create(t, api.CreateRequest{Model: "handy", Template: string(template)}, small)
		for _, m := range server.onBoth(t, "handy", small, "--chat-template-file", filepath.Join(testkit.Root(), "acceptance/servers/testdata/tools.jinja")) {
			var asked []string
			got := providertest.Open(t, m.driver, inquirium.Config{URL: m.url, Model: m.model}).Ask(t, inquirium.Request{
				Purpose: inquirium.Answer, Question: "Call LookUpPort for the service billing.",
				Tools: []inquirium.Tool{{
					Name: "LookUpPort", Description: "Look up the port of a service.",
					Schema: jsontext.Value(`{"type":"object","properties":{"service":{"type":"string"}},"required":["service"]}`),
					Call: func(_ context.Context, arguments jsontext.Value) (string, error) {
						var in struct {
							Service string `json:"service"`
						}
						err := json.Unmarshal(arguments, &in)
						asked = append(asked, in.Service)
						return "8443", err
					},
				}},
			}, 200)
			t.Logf("%s: %s", m.driver.Name, got.Text)
			if len(asked) != 1 || !strings.Contains(got.Text, "8443") {
				t.Errorf("%s looked up %q, and gave %+v", m.driver.Name, asked, got)
			}
		}
	})
}
