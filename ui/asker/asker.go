// Package asker is what the front ends share in following a round for the one who
// asked: telling its story, saying why it has no answer, and keeping its bundle.
package asker

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"moot/internal/home"
	"moot/node/api"
	"moot/node/corpus"
	"moot/node/round"
)

// ShortID returns as much of a query's id as anyone need type.
func ShortID(id corpus.QueryID) string {
	digits := strings.TrimPrefix(string(id), "query:")
	return digits[:min(len(digits), 10)]
}

// Speaker names a node, or one of its agents.
func Speaker(provider, agent string) string {
	if agent == "" {
		return provider
	}
	return provider + "/" + agent
}

// Price puts credits in words. They say nothing of what the agent's model costs its owner.
func Price(credits int64) string {
	switch credits {
	case 0:
		return "no credits"
	case 1:
		return "1 credit"
	}
	return fmt.Sprintf("%d credits", credits)
}

// WhyNoAnswer refuses on behalf of a round that has no draft to publish.
func WhyNoAnswer(v round.View) error {
	switch {
	case v.Failure != nil:
		return v.Failure
	case v.State.Final():
		return corpus.ErrClosed.Because("the round was %s", v.State)
	case v.Revision > 0:
		return corpus.ErrStaleDraft.Because("the chair is revising the draft").Then("read it with `moot round show %s --wait`", ShortID(v.Query))
	}
	return corpus.ErrOutOfOrder.Because("the round has no draft yet: it is %s", v.State).Then("see `moot round show %s`", ShortID(v.Query))
}

// BundlePath is where a round's bundle goes unless its owner names a file.
func BundlePath(h home.Home, id corpus.QueryID) string {
	return h.Path("answers", strings.ReplaceAll(string(id), ":", "-")+".json")
}

// KeepBundle writes a published round's bundle to its BundlePath, and returns that.
func KeepBundle(ctx context.Context, c *api.Client, h home.Home, id corpus.QueryID) (string, error) {
	content, err := api.Call(ctx, c, api.GetBundle.At(string(id)), api.None{})
	if err != nil {
		return "", err
	}
	path := BundlePath(h, id)
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		err = home.WriteFile(path, content)
	}
	if err != nil {
		return "", home.ErrUnusable.Because("the answer is published, but its bundle cannot be written: %v", err).
			Then("the node has kept it: run `moot round publish %s --out FILE`", ShortID(id))
	}
	return path, nil
}
