package provider

import (
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"moot/node/inquirium"
)

// HasKey reports whether a config names an API key.
func HasKey(c inquirium.Config) bool { return c.KeyEnv != "" || c.Credential != "" }

// CheckKey refuses a config whose key cannot be had.
func CheckKey(c inquirium.Config) error {
	switch {
	case c.KeyEnv != "" && c.Credential != "":
		return inquirium.ErrConfig.Because("--key-env and --credential both name a key").Then("give only one of them")
	case c.KeyEnv != "" && strings.TrimSpace(os.Getenv(c.KeyEnv)) == "":
		return inquirium.ErrConfig.Because("the variable that --key-env names is not set in the node's environment").
			Then("export it, restart the node with `moot down` and `moot up`, and try again")
	}
	return nil
}

// Check refuses a config whose URL or key cannot work. It returns it with the
// URL's path as base rewrites it.
func Check(c inquirium.Config, base func(path string) string) (inquirium.Config, error) {
	// The URL is not repeated in a refusal: it may hold a secret.
	u, err := url.Parse(strings.TrimSpace(c.URL))
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
		return c, inquirium.ErrConfig.Because("--url is not an http:// or https:// address").
			Then("give the server's base URL, such as http://127.0.0.1:11434 or https://api.openai.com/v1")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return c, inquirium.ErrConfig.Because("--url has a password, a query or a fragment, and a profile holds no secrets").
			Then("give the bare URL, and name the key with --credential or --key-env")
	}
	u.Path = base(strings.TrimRight(u.Path, "/"))
	c.URL = u.String()
	return c, CheckKey(c)
}

var version = regexp.MustCompile(`/v\d+[a-z0-9]*(/|$)`)

// Versioned returns a base for Check that adds /v1 to a path that has no
// version and does not end in one of the routes.
func Versioned(routes ...string) func(string) string {
	return func(path string) string {
		if version.MatchString(path) || slices.ContainsFunc(routes, func(route string) bool { return strings.HasSuffix(path, route) }) {
			return path
		}
		return path + "/v1"
	}
}

// Key returns the API key, which is empty for a server that needs none. It
// is read for each call, so a replaced credential counts at once.
func Key(c inquirium.Config, host inquirium.Host) (key string, err error) {
	switch {
	case c.Credential != "":
		if key, err = host.Secret(c.Credential); err != nil {
			return "", inquirium.Fail(inquirium.Misconfigured, "credential %s: %v", c.Credential, err)
		}
	case c.KeyEnv != "":
		if key = os.Getenv(c.KeyEnv); strings.TrimSpace(key) == "" {
			return "", inquirium.Fail(inquirium.Misconfigured, "%s is not set in the node's environment; export it and restart the node", c.KeyEnv)
		}
	}
	return strings.TrimSpace(key), nil
}
