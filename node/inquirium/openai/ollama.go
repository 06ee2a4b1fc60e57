package openai

import (
	"context"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

func (r *runtime) ollamaRoot() string { return strings.TrimSuffix(r.address.base, "/v1") }

// dropsImages reports whether the server is an Ollama whose model reads only
// text. Other servers reject an image then, but Ollama answers without it, and
// the model would describe a picture that it was told of and never saw.
func (r *runtime) dropsImages(ctx context.Context, server provider.Server) bool {
	if r.address.base == defaultURL || r.address.query != "" {
		return false
	}
	res, err := server.Post(ctx, r.ollamaRoot()+"/api/show", struct {
		Model string `json:"model"`
	}{r.config.Model})
	if err != nil {
		return false
	}
	defer res.Body.Close()
	var shown struct {
		Capabilities []string `json:"capabilities"`
	}
	return json.UnmarshalRead(res.Body, &shown) == nil && len(shown.Capabilities) > 0 && !slices.Contains(shown.Capabilities, "vision")
}

// checkWhole refuses a completion of less than the whole prompt. Other servers
// reject a prompt that does not fit, but Ollama's /v1 drops its start and says
// nothing. It signs its chunks, so a server that merely miscounts is not doubted.
func (r *runtime) checkWhole(ctx context.Context, server provider.Server, x exchange, c *completion) (window int64, _ error) {
	if c.fingerprint != "fp_ollama" || !c.usage.Known {
		return 0, nil
	}
	window = server.OllamaWindow(ctx, r.ollamaRoot(), r.config.Model)
	words := inquirium.Prompt{System: x.Prompt.System, User: x.Prompt.User} // an image's tokens are only a guess
	// From a longer conversation Ollama drops whole messages, the prompt first.
	shrank := len(x.Earlier) > 0 && c.usage.Input < x.Earlier[len(x.Earlier)-1].Usage.Input
	if !shrank && !provider.WasCut(words.Tokens(), c.usage, window) {
		return window, nil
	}
	return window, provider.TooLarge(window,
		"Ollama dropped part of the prompt to fit its context, and read %d tokens; use --runtime ollama, which sizes the context, or raise OLLAMA_CONTEXT_LENGTH", c.usage.Input)
}
