package anthropic

import (
	"context"
	"fmt"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type support struct {
	Supported bool `json:"supported"`
}

type efforts struct {
	Low    support `json:"low"`
	Medium support `json:"medium"`
	High   support `json:"high"`
	XHigh  support `json:"xhigh"`
	Max    support `json:"max"`
}

func (e efforts) names() (names []string) {
	all := []string{"low", "medium", "high", "xhigh", "max"}
	for i, level := range []support{e.Low, e.Medium, e.High, e.XHigh, e.Max} {
		if level.Supported {
			names = append(names, all[i])
		}
	}
	return names
}

// models takes each model's efforts from the server's list. That is silent on
// speed, so only a model that the owner has set to fast is known to have it.
func models(ctx context.Context, c inquirium.Config, host inquirium.Host) []inquirium.Model {
	ctx, cancel := context.WithTimeout(ctx, provider.FindTimeout)
	defer cancel()
	var list struct {
		Data []struct {
			ID           string `json:"id"`
			Capabilities struct {
				Effort efforts `json:"effort"`
			} `json:"capabilities"`
		} `json:"data"`
	}
	var listed []inquirium.Model
	url := fmt.Sprintf("%s/models?limit=%d", strings.TrimSuffix(c.URL, route), provider.MaxFound)
	if server, err := open(c, host); err == nil && server.Get(ctx, url, &list) == nil {
		for _, m := range list.Data {
			listed = append(listed, inquirium.Model{Name: m.ID, Efforts: m.Capabilities.Effort.names(), Fast: c.Fast && m.ID == c.Model})
		}
	}
	return provider.OwnFirst(inquirium.Model{Name: c.Model, Fast: c.Fast}, listed)
}
