package openai

import (
	"net/url"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

const (
	defaultURL     = "https://api.openai.com/v1"
	chatRoute      = "/chat/completions"
	responsesRoute = "/responses"
	// azureQuery is the one query that a URL may have, since it holds no secret.
	azureQuery  = "?api-version="
	deployments = "/deployments/"
)

func check(c inquirium.Config) (inquirium.Config, error) {
	if strings.TrimSpace(c.URL) == "" {
		if !provider.HasKey(c) {
			return c, inquirium.ErrConfig.Because("the openai runtime needs --url, or a key for OpenAI itself").
				Then("add --url, or name a key with --credential or --key-env")
		}
		c.URL = defaultURL
	}
	bare, version, _ := strings.Cut(strings.TrimSpace(c.URL), azureQuery)
	if version == "" || version != url.QueryEscape(version) {
		return provider.Check(c, provider.Versioned(chatRoute, responsesRoute))
	}
	c.URL = bare
	c, err := provider.Check(c, func(path string) string { return path })
	c.URL += azureQuery + version
	return c, err
}

// An address is a config's URL, taken apart.
type address struct {
	base      string
	query     string // Azure's, or none
	responses bool   // the URL is that of the Responses API
}

func addressOf(c inquirium.Config) (a address) {
	bare, _, _ := strings.Cut(c.URL, azureQuery)
	a.query = c.URL[len(bare):]
	a.base, a.responses = strings.CutSuffix(strings.TrimSuffix(bare, chatRoute), responsesRoute)
	if u, err := url.Parse(a.base); err == nil && a.query != "" && u.Path == "" {
		a.base += "/openai"
	}
	return a
}

// chat returns the URL for chat completions, which at Azure names the deployment.
func (a address) chat(model string) string {
	if a.query != "" && strings.HasSuffix(a.base, "/openai") {
		return a.base + deployments + url.PathEscape(model) + chatRoute + a.query
	}
	return a.base + chatRoute + a.query
}

// respond returns the URL of the Responses API and the model to ask it for. Azure
// has one for all deployments, and takes a deployment's name as the model.
func (a address) respond(model string) (string, string) {
	if root, deployment, ok := strings.Cut(a.base, deployments); ok && a.query != "" {
		return root + responsesRoute + a.query, deployment
	}
	return a.base + responsesRoute + a.query, model
}

func open(c inquirium.Config, host inquirium.Host) (provider.Server, error) {
	if addressOf(c).query != "" { // there, a bearer token is a directory login
		return provider.Open(c, host, func(key string) (string, string) { return "Api-Key", key })
	}
	return provider.Open(c, host, provider.Bearer)
}
