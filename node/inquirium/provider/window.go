package provider

import (
	"context"
	"strings"

	"moot/node/inquirium"
)

// OllamaWindow returns the context, in tokens, that the Ollama at root has
// loaded a model with, or zero if it does not say.
func (s Server) OllamaWindow(ctx context.Context, root, model string) int64 {
	var loaded struct {
		Models []struct {
			Name   string `json:"name"`
			Window int64  `json:"context_length"`
		} `json:"models"`
	}
	if s.Get(ctx, root+"/api/ps", &loaded) != nil {
		return 0
	}
	for _, m := range loaded.Models {
		if strings.EqualFold(m.Name, model) || strings.EqualFold(m.Name, model+":latest") {
			return m.Window
		}
	}
	return 0
}

// Overran reports whether a call's usage shows that Ollama dropped part of the
// prompt: it cuts one that is too long to the window, and drops its start when
// the reply reaches the window's end. The last token of a reply takes no room.
func Overran(usage inquirium.Usage, window int64) bool {
	return usage.Input >= window || usage.Input+usage.Output > window+1
}
