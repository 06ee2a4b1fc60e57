package openai

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// localServers are where llama.cpp and LM Studio listen unless told otherwise.
// Ollama is left to its own runtime.
var localServers = []string{"http://127.0.0.1:8080", "http://127.0.0.1:1234"}

func find(ctx context.Context, url string) []inquirium.Config {
	ctx, cancel := context.WithTimeout(ctx, provider.FindTimeout)
	defer cancel()
	urls := localServers
	if url != "" {
		urls = []string{url}
	}
	found := make([][]inquirium.Config, len(urls))
	var asking sync.WaitGroup
	for i, url := range urls {
		asking.Go(func() { found[i] = modelsAt(ctx, url) })
	}
	asking.Wait()
	return slices.Concat(found...)
}

func modelsAt(ctx context.Context, url string) (found []inquirium.Config) {
	c, err := check(inquirium.Config{Runtime: name, URL: url})
	if err != nil {
		return nil
	}
	for _, c.Model = range listed(ctx, provider.Server{}, c) {
		if provider.Chats(c.Model) && len(found) < provider.MaxFound {
			found = append(found, c)
		}
	}
	return found
}

// A listing is a model as a server lists it. Most say no more than its id.
type listing struct {
	ID           string `json:"id"`
	Type         string `json:"type"` // Together's
	Architecture struct {
		Outputs []string `json:"output_modalities"`
	} `json:"architecture"` // OpenRouter's
	Capabilities jsontext.Value `json:"capabilities"`
}

var otherTypes = []string{"embedding", "embeddings", "rerank", "moderation", "image", "video", "audio", "transcribe"}

func (l listing) chats() bool {
	var can struct {
		Mistral *bool `json:"completion_chat"`
		Azure   *bool `json:"chat_completion"`
	}
	_ = json.Unmarshal(l.Capabilities, &can) // in another shape they say nothing
	outputs := l.Architecture.Outputs
	return *cmp.Or(can.Mistral, can.Azure, new(true)) && !slices.Contains(otherTypes, l.Type) &&
		(outputs == nil || slices.Contains(outputs, "text"))
}

// listed returns a server's models, but for those that it says do not chat.
func listed(ctx context.Context, server provider.Server, c inquirium.Config) (names []string) {
	var body jsontext.Value
	if a := addressOf(c); server.Get(ctx, a.base+"/models"+a.query, &body) != nil {
		return nil
	}
	var list struct {
		Data []jsontext.Value `json:"data"`
	}
	if json.Unmarshal(body, &list) != nil && json.Unmarshal(body, &list.Data) != nil { // Together's is a bare array
		return nil
	}
	for _, entry := range list.Data {
		var model listing
		if json.Unmarshal(entry, &model) != nil { // another server's fields of the same names
			var plain struct {
				ID string `json:"id"`
			}
			_ = json.Unmarshal(entry, &plain)
			model = listing{ID: plain.ID}
		}
		if model.chats() {
			names = append(names, model.ID)
		}
	}
	return names
}

// efforts are the values of reasoning_effort.
var efforts = []string{"none", "minimal", "low", "medium", "high", "xhigh", "max"}

// models gives efforts and a fast tier only where the server is known to have
// them: it is OpenAI's, or the owner has set them. The list itself does not say.
func models(ctx context.Context, c inquirium.Config, host inquirium.Host) []inquirium.Model {
	ctx, cancel := context.WithTimeout(ctx, provider.FindTimeout)
	defer cancel()
	own := addressOf(c).base == defaultURL
	describe := func(name string) inquirium.Model {
		m := inquirium.Model{Name: name, Fast: c.Fast || own}
		if c.Effort != "" || own {
			m.Efforts = efforts
		}
		return m
	}
	var others []inquirium.Model
	if server, err := open(c, host); err == nil {
		for _, name := range listed(ctx, server, c) {
			others = append(others, describe(name))
		}
	}
	return provider.OwnFirst(describe(c.Model), others)
}
