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

// WasCut tells from Ollama's usage whether it read all of a prompt. window is
// zero when a proxy hides it, or the model is no longer loaded.
func WasCut(estimate int64, usage inquirium.Usage, window int64) bool {
	if window == 0 {
		// Windows come in multiples of 2,048, and little text takes nine bytes to a token.
		return usage.Input%2048 == 0 || halved(usage.Input%1024) && estimate > usage.Input || estimate > 3*usage.Input
	}
	pastHalf := usage.Input - window/2
	return Overran(usage, window) || halved(pastHalf) ||
		pastHalf >= 0 && pastHalf <= 64 && estimate > 2*usage.Input // the model has a num_keep of its own
}

// halved recognizes the cut of later versions, which leave half the window and
// half of the four or five tokens that they always keep.
func halved(pastHalf int64) bool { return pastHalf == 2 || pastHalf == 3 }
