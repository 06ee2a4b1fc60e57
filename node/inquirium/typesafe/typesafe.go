// Package typesafe is the runtime for Jev, TypeSafe's model that weighs answers
// and writes no text. Its requests are those of the vendor's Python SDK.
package typesafe

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/go-json-experiment/json"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

// The runtime's name, and the service's own defaults.
const (
	Name         = "typesafe"
	DefaultURL   = "https://api.typesafe.ai"
	DefaultModel = "jev-latest"
)

const route = "/systemone"

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:           Name,
		Takes:          []inquirium.Setting{inquirium.SetURL, inquirium.SetModel, inquirium.SetKeyEnv, inquirium.SetCredential},
		OnlyClassifies: true,
		Check:          check,
		Open:           func(c inquirium.Config, host inquirium.Host) inquirium.Runtime { return runtime{c, host} },
	}
}

func check(c inquirium.Config) (inquirium.Config, error) {
	if strings.TrimSpace(c.URL) == "" {
		if !provider.HasKey(c) {
			return c, inquirium.ErrConfig.Because("the typesafe runtime needs an API key").
				Then("run `moot connect typesafe`, or name a key with --credential or --key-env")
		}
		c.URL = DefaultURL
	}
	c.Model = cmp.Or(strings.TrimSpace(c.Model), DefaultModel)
	return provider.Check(c, provider.Versioned(route))
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
}

func (runtime) Generate(context.Context, inquirium.Call) (inquirium.Reply, error) {
	return inquirium.Reply{Usage: inquirium.Unspent}, inquirium.Fail(inquirium.Misconfigured, "Jev only classifies, and writes no text")
}

// Classify implements inquirium.Classifier.
func (r runtime) Classify(ctx context.Context, choice inquirium.Choice) (inquirium.Distribution, inquirium.Usage, error) {
	var res response
	server, err := provider.Open(r.config, r.host, provider.Bearer)
	if err == nil {
		err = server.InTurn(ctx, inquirium.Unobserved{}, func() (err error) {
			res, err = r.post(ctx, server, newRequest(r.config.Model, choice))
			return err
		})
	}
	usage, err := provider.Settle(res.usage(), err)
	if err != nil {
		return nil, usage, err
	}
	weights, err := res.weigh(choice.Answers)
	return weights, usage, err
}

func (r runtime) post(ctx context.Context, server provider.Server, body request) (got response, err error) {
	res, err := server.With("Accept", "application/json").Post(ctx, strings.TrimSuffix(r.config.URL, route)+route, body)
	if err != nil {
		return got, err
	}
	defer res.Body.Close()
	if err := json.UnmarshalRead(io.LimitReader(res.Body, inquirium.MaxOutput), &got); err != nil {
		return response{}, inquirium.Fail(inquirium.Malformed, "the response is not one of TypeSafe's API: %v", err)
	}
	return got, nil
}
