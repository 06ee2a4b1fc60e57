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
	var list struct {
		Data []struct {
			ID string `json:"id"`
		} `json:"data"`
	}
	c, err := check(inquirium.Config{Runtime: name, URL: url})
	if err != nil || (provider.Server{}).Get(ctx, base(c)+"/models", &list) != nil {
		return nil
	}
	for _, model := range list.Data {
		if c.Model = model.ID; provider.Chats(c.Model) && len(found) < provider.MaxFound {
			found = append(found, c)
		}
	}
	return found
}
