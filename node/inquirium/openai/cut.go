package openai

import (
	"context"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// checkWhole refuses a completion of less than the whole prompt. Other servers
// reject a prompt that does not fit, but Ollama's /v1 drops its start and says
// nothing. It signs its chunks, so a server that merely miscounts is not doubted.
func (r *runtime) checkWhole(ctx context.Context, server provider.Server, prompt inquirium.Prompt, c *completion) error {
	if c.fingerprint != "fp_ollama" || !c.usage.Known {
		return nil
	}
	window := server.OllamaWindow(ctx, strings.TrimSuffix(base(r.config), "/v1"), r.config.Model)
	words := inquirium.Prompt{System: prompt.System, User: prompt.User} // an image's tokens are only a guess
	if !wasCut(words.Tokens(), c.usage, window) {
		return nil
	}
	return inquirium.Fail(inquirium.ContextTooLarge,
		"Ollama dropped part of the prompt to fit its context, and read %d tokens; use --runtime ollama, which sizes the context, or raise OLLAMA_CONTEXT_LENGTH", c.usage.Input)
}

// wasCut tells from Ollama's usage whether it read all of a prompt. window is
// zero when a proxy hides it, or the model is no longer loaded.
func wasCut(estimate int64, usage inquirium.Usage, window int64) bool {
	if window == 0 {
		// Windows are multiples of 1,024, and no text takes nine bytes to a token.
		return estimate > 3*usage.Input || usage.Input >= 2048 && estimate > usage.Input && halved(usage.Input%1024) || usage.Input%2048 == 0
	}
	pastHalf := usage.Input - window/2
	return provider.Overran(usage, window) || halved(pastHalf) ||
		pastHalf >= 0 && pastHalf <= 64 && estimate > 2*usage.Input // the model has a num_keep of its own
}

// halved recognizes the cut of later versions, which leave half the window and
// half of the four or five tokens that they always keep.
func halved(pastHalf int64) bool { return pastHalf == 2 || pastHalf == 3 }
