// Package lent is the runtime for a model that another member lends with
// `moot offer publish --raw`. It is the openai or the anthropic runtime, with
// the peer link in place of a connection.
package lent

import (
	"context"
	"regexp"
	"strings"
	"sync"

	"moot/internal/refusal"
	"moot/node/inquirium"
	"moot/node/inquirium/anthropic"
	"moot/node/inquirium/openai"
)

// Name is the runtime's.
const Name = "lent"

// Driver describes the runtime.
func Driver() inquirium.Driver {
	return inquirium.Driver{
		Name:    Name,
		Needs:   []inquirium.Setting{inquirium.SetModel},
		Takes:   []inquirium.Setting{inquirium.SetEffort, inquirium.SetContext},
		Images:  true,
		Tooling: inquirium.NativeTools,
		Check:   check,
		Open: func(c inquirium.Config, host inquirium.Host) inquirium.Runtime {
			return &runtime{config: c, host: host}
		},
	}
}

var modelName = regexp.MustCompile(`^[^/\s]+/[^/\s]+$`)

func check(c inquirium.Config) (inquirium.Config, error) {
	if c.Model = strings.ToLower(strings.TrimSpace(c.Model)); !modelName.MatchString(c.Model) {
		return c, inquirium.ErrConfig.Because("a lent model is named NODE/AGENT").Then("pass --model with one that `moot offer list` shows as raw")
	}
	return c, nil
}

type runtime struct {
	config inquirium.Config
	host   inquirium.Host
	opened sync.Map // by dialect: a runtime remembers its server's habits and limits
}

func (r *runtime) Generate(ctx context.Context, call inquirium.Call) (inquirium.Reply, error) {
	transport, dialect, err := r.host.Lenders.Borrow(ctx, r.config.Model)
	if err != nil {
		return inquirium.Reply{Usage: inquirium.Unspent}, inquirium.Fail(inquirium.Misconfigured, "%s", refusal.From(refusal.Inquirium, err).Message)
	}
	driver, config, host := openai.Driver(), r.config, r.host
	if config.URL, host.Transport = "http://"+strings.ReplaceAll(config.Model, "/", ".")+".invalid/v1/"+string(dialect), transport; dialect == inquirium.Messages {
		driver = anthropic.Driver()
	}
	opened, _ := r.opened.LoadOrStore(dialect, driver.Open(config, host))
	return opened.(inquirium.Runtime).Generate(ctx, call)
}
