package ollama

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ollama/ollama/api"
	"github.com/ollama/ollama/types/model"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// A target is a model as its server describes it at the start of a call.
type target struct {
	server       provider.Server
	client       *api.Client
	name         string
	capabilities []model.Capability
	remote       bool  // runs in Ollama's cloud, which chooses the context itself
	limit        int64 // the largest context that the model and the profile allow
	loaded       int64 // the context that it is in memory with, if it is
	least        int64 // the smallest that this call still asks for
}

func (t *target) can(c model.Capability) bool { return slices.Contains(t.capabilities, c) }

func (r *runtime) look(ctx context.Context) (*target, error) {
	server, err := provider.Open(r.config, r.host, provider.Bearer)
	if err != nil {
		return nil, err
	}
	t := &target{server: server, client: newClient(server, r.config.URL), name: r.config.Model, limit: noLimit}
	shown, err := t.client.Show(ctx, &api.ShowRequest{Model: t.name})
	if err != nil {
		if !ours(err) {
			err = inquirium.Fail(inquirium.Misconfigured, "the server does not answer as Ollama does: %v", err)
		}
		return t, err
	}
	t.capabilities, t.remote = shown.Capabilities, shown.RemoteHost != ""
	family, _ := shown.ModelInfo["general.architecture"].(string)
	trained, _ := shown.ModelInfo[family+".context_length"].(float64)
	for _, limit := range []int64{int64(trained), r.config.Context} {
		if limit > 0 {
			t.limit = min(t.limit, limit)
		}
	}
	t.loaded = server.OllamaWindow(ctx, r.config.URL, t.name)
	return t, nil
}

// ours reports whether an error from the SDK's client is one that it only passed on.
func ours(err error) bool {
	_, problem := errors.AsType[*provider.Problem](err)
	_, failure := errors.AsType[*inquirium.Failure](err)
	return problem || failure
}

const (
	smallestWindow = 4096 // tokens
	usualReply     = 2048
	longestReply   = 1 << 17 // of a call that sets no limit
	noLimit        = math.MaxInt32
)

// likelyReply returns the room to leave for a reply at first. A context takes
// memory whether it is used or not, and few replies come near their limit.
func (t *target) likelyReply(think *api.ThinkValue, maxTokens int64) int64 {
	room := int64(usualReply)
	if t.can(model.CapabilityThinking) && (think == nil || think.Value != false) {
		room *= 2
	}
	return min(room, cmp.Or(maxTokens, room))
}

// capacity returns the context that calls may grow to, or zero if that is not known.
func (t *target) capacity() int64 {
	if t.remote || t.limit == noLimit {
		return 0
	}
	return t.limit
}

// window returns the context to ask for when a call needs so many tokens. Each
// change makes Ollama load the model again, so sizes are few, and one that is
// loaded and large enough stays.
func (t *target) window(need int64) int64 {
	if need = max(need, t.least); need <= t.loaded && t.loaded <= t.limit {
		return t.loaded
	}
	size := int64(smallestWindow)
	for size < need && size < t.limit {
		size *= 2
	}
	return min(size, t.limit)
}
