package openai

import (
	"context"

	"moot/node/inquirium"
	"moot/node/inquirium/raw"
)

func dialect(c inquirium.Config) inquirium.Dialect {
	if addressOf(c).responses {
		return inquirium.Responses
	}
	return inquirium.Chat
}

// Forward implements raw.Forwarder. What a borrower's request teaches of the server holds for that request alone.
func (r *runtime) Forward(ctx context.Context, call raw.Call) (raw.Result, error) {
	server, err := open(r.config, r.host)
	if err != nil {
		return raw.Result{}, err
	}
	to := raw.Route{Server: server, URL: r.address.chat(r.config.Model), Model: r.config.Model, Root: r.ollamaRoot()}
	switch call.Dialect {
	case inquirium.Responses:
		to.URL, to.Model = r.address.respond(r.config.Model)
	case inquirium.Messages:
		to.URL = r.address.base + "/messages" + r.address.query
	}
	const heeded = wantsCompletionTokens | refusesStreamOptions
	for h := habits(r.habits.Load()) | ^heeded; ; {
		to.WantsCompletionTokens, to.RefusesStreamOptions = h.has(wantsCompletionTokens), h.has(refusesStreamOptions)
		result, err := call.Pass(ctx, to)
		if call.Dialect != inquirium.Chat || !h.learn(err) {
			return result, err
		}
	}
}
