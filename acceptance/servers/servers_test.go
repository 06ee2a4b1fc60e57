//go:build servers

package servers

import (
	"bytes"
	"image"
	"image/png"
	"reflect"
	"strings"
	"testing"

	"github.com/ollama/ollama/api"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/ollama"
	"moot/node/inquirium/openai"
	"moot/node/inquirium/provider/providertest"
)

// attach returns a request whose prompt takes about 1,000 tokens besides content.
func attach(content []byte) inquirium.Request {
	return inquirium.Request{
		Purpose: inquirium.Answer, Question: "What is this?",
		Material: []inquirium.Material{{Kind: inquirium.Attachment, Label: "file", Content: content}},
	}
}

func filler(tokens int64) inquirium.Request { return attach(bytes.Repeat([]byte("x"), int(tokens))) }

func TestRealServers(t *testing.T) {
	const template = "{{ range .Messages }}{{ .Role }}: {{ .Content }}\n{{ end }}assistant:"
	tiny, server := save(t, "tiny.gguf", tinyModel()), startOllama(t)
	server.create(t, api.CreateRequest{Model: "tiny", Template: template}, tiny)
	server.create(t, api.CreateRequest{Model: "vectors", Template: template}, save(t, "vectors.gguf", tinyModel("llama.pooling_type")))
	llama, native := startLlama(t, tiny), server.url
	var picture bytes.Buffer
	testkit.Must(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 8, 8))))

	// In this order, since the ollama runtime leaves its model loaded with a larger context.
	for _, c := range []struct {
		name   string
		driver inquirium.Driver
		url    string
		window int64
	}{
		{"openai on llama.cpp", openai.Driver(), llama, serverContext},
		{"openai on Ollama", openai.Driver(), native, serverContext},
		{"ollama", ollama.Driver(), native, modelContext},
	} {
		t.Run(c.name, func(t *testing.T) {
			config := inquirium.Config{URL: c.url, Model: "tiny:latest"}
			agent := providertest.Open(t, c.driver, config)
			got := agent.Ask(t, filler(1), 300)
			if got.Text != said || strings.Join(got.Shown, "") != said || len(got.Shown) < 2 || !got.Usage.Known || got.Usage.Output < int64(len(words)) {
				t.Fatalf("a question: %+v", got)
			}
			// A byte is a token, so the count tells which prompt the model read.
			size := func(req inquirium.Request) int64 { return int64(len(inquirium.Compose(req).User)) }
			room, notShown := c.window-got.Usage.Input, got.Usage.Input-size(filler(1))+size(attach(picture.Bytes()))

			if got := agent.Ask(t, filler(room-100), 50); got.Text != said || got.Usage.Input < c.window-200 {
				t.Errorf("a prompt that just fits: %+v", got)
			}
			for _, over := range []int64{100, 3 * c.window} {
				if got := agent.Ask(t, filler(room+over), 300); got.Class != inquirium.ContextTooLarge || got.Text != "" {
					t.Errorf("%d tokens too many: %+v", over, got)
				}
			}
			if got := agent.Ask(t, filler(1), 2); got.Class != inquirium.TokenLimit || got.Text != "" || got.Usage.Output != 2 {
				t.Errorf("a limit of two tokens: %+v", got)
			}
			if got := agent.Ask(t, attach(picture.Bytes()), 300); got.Text != said || got.Usage.Input != notShown {
				t.Errorf("an image for a model that reads only text: %+v", got)
			}
			weights, usage, err := agent.Classify(t, "A", "B")
			if err != nil || weights[0] < 0.99 || weights[1] > 0.01 || usage.Output != 1 {
				t.Errorf("classifying: %v, %+v, %#v", weights, usage, err)
			}

			home := clustertest.CLI{Home: clustertest.Nodes(t, "ana")[0].Home}
			home.Must(t, "agent", "add", "tiny", "--runtime", c.driver.Name, "--url", c.url, "--model", config.Model)
			if round := home.Must(t, "ask", "What is this?", "--with", "tiny", "--yes", "--json"); !strings.Contains(round.Stdout, said) {
				t.Errorf("a round: %s", round.Stdout)
			}
			throughGateway(t, home, c.window)
		})
	}

	t.Run("the profile's context binds", func(t *testing.T) {
		agent := providertest.Open(t, ollama.Driver(), inquirium.Config{URL: native, Model: "tiny", Context: serverContext})
		if got := agent.Ask(t, filler(serverContext), 300); got.Class != inquirium.ContextTooLarge || got.Usage != inquirium.Unspent {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("a model that is not there", func(t *testing.T) {
		agent := providertest.Open(t, ollama.Driver(), inquirium.Config{URL: native, Model: "absent"})
		if got := agent.Ask(t, filler(1), 300); got.Class != inquirium.Misconfigured || !strings.Contains(got.Detail, "absent") {
			t.Errorf("got %+v", got)
		}
	})
	t.Run("find", func(t *testing.T) {
		found := append(openai.Driver().Find(t.Context(), llama), ollama.Driver().Find(t.Context(), native)...)
		want := []inquirium.Config{{Runtime: "openai", URL: llama + "/v1", Model: "tiny:latest"}, {Runtime: "ollama", URL: native, Model: "tiny:latest"}}
		if !reflect.DeepEqual(found, want) {
			t.Errorf("found %+v", found)
		}
	})
}
