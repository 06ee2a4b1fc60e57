package ollama

import (
	"context"
	"slices"

	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/types/model"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// models asks the server how each model can be told to think. Like find, it
// leaves out those that would send the prompt on to Ollama's cloud.
func models(ctx context.Context, c inquirium.Config, host inquirium.Host) []inquirium.Model {
	ctx, cancel := context.WithTimeout(ctx, provider.FindTimeout)
	defer cancel()
	all := []inquirium.Model{{Name: c.Model}}
	server, err := provider.Open(c, host, provider.Bearer)
	if err != nil {
		return all
	}
	client := newClient(server, c.URL)
	if list, err := client.List(ctx); err == nil {
		var others []inquirium.Model
		for _, m := range list.Models {
			if m.RemoteHost == "" && m.Name != c.Model+":latest" && (m.Capabilities == nil || slices.Contains(m.Capabilities, model.CapabilityCompletion)) {
				others = append(others, inquirium.Model{Name: m.Name})
			}
		}
		all = provider.OwnFirst(all[0], others)
	}
	for i := range all {
		if shown, err := client.Show(ctx, &api.ShowRequest{Model: all[i].Name}); err == nil {
			all[i].Efforts = efforts(shown)
		}
	}
	return all
}

// efforts returns a model's values for think, as --effort spells them.
func efforts(shown *api.ShowResponse) (names []string) {
	var values []any
	if shown.Thinking.Valid() {
		values = shown.Thinking.Values
	} else if slices.Contains(shown.Capabilities, model.CapabilityThinking) {
		values = []any{false, true} // earlier versions name no levels
	}
	for _, value := range values {
		if level, named := value.(string); named {
			names = append(names, level)
		} else if value == true {
			names = append(names, "on")
		} else {
			names = append(names, "off")
		}
	}
	return names
}
