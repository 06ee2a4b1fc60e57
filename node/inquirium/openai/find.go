package openai

import (
	"context"
	"slices"
	"sync"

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

func listed(ctx context.Context, server provider.Server, c inquirium.Config) (names []string) {
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	if server.Get(ctx, base(c)+"/models", &list) != nil {
		return nil
	}
	for _, model := range list.Data {
		names = append(names, model.ID)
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
	describe := func(name string) inquirium.Model {
		m := inquirium.Model{Name: name, Fast: c.Fast || base(c) == defaultURL}
		if c.Effort != "" || base(c) == defaultURL {
			m.Efforts = efforts
		}
		return m
	}
	var others []inquirium.Model
	if server, err := provider.Open(c, host, provider.Bearer); err == nil {
		for _, name := range listed(ctx, server, c) {
			others = append(others, describe(name))
		}
	}
	return provider.OwnFirst(describe(c.Model), others)
}
