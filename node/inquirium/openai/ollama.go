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
	if !shrank && !wasCut(words.Tokens(), c.usage, window) {
		return window, nil
	}
	return window, provider.TooLarge(window,
		"Ollama dropped part of the prompt to fit its context, and read %d tokens; use --runtime ollama, which sizes the context, or raise OLLAMA_CONTEXT_LENGTH", c.usage.Input)
}

// wasCut tells from Ollama's usage whether it read all of a prompt. window is
// zero when a proxy hides it, or the model is no longer loaded.
func wasCut(estimate int64, usage inquirium.Usage, window int64) bool {
	if window == 0 {
		// Windows come in multiples of 2,048, and little text takes nine bytes to a token.
		return usage.Input%2048 == 0 || halved(usage.Input%1024) && estimate > usage.Input || estimate > 3*usage.Input
	}
	pastHalf := usage.Input - window/2
	return provider.Overran(usage, window) || halved(pastHalf) ||
		pastHalf >= 0 && pastHalf <= 64 && estimate > 2*usage.Input // the model has a num_keep of its own
}

// halved recognizes the cut of later versions, which leave half the window and
// half of the four or five tokens that they always keep.
func halved(pastHalf int64) bool { return pastHalf == 2 || pastHalf == 3 }
