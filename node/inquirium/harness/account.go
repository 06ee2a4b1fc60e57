package harness

import (
	"maps"
	"os"
	"slices"
	"strings"

	"moot/node/inquirium"
	"moot/node/inquirium/process"
	"moot/node/inquirium/provider"
)

// AWS and Google are what those clouds' libraries log in with.
var (
	AWS = inquirium.Variables{
		Account: []string{
			"AWS_PROFILE", "AWS_DEFAULT_PROFILE", "AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE",
			"AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ENDPOINT_URL*", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
		},
		Keys:     []string{"AWS_ACCESS_KEY_ID", "AWS_BEARER_TOKEN_BEDROCK"},
		Settings: []string{"AWS_CA_BUNDLE", "AWS_ROLE_SESSION_NAME", "AWS_USE_*_ENDPOINT", "AWS_EC2_METADATA_*", "AWS_CONTAINER_CREDENTIALS_*", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"},
		Secrets:  []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN"},
	}
	Google = inquirium.Variables{
		Account: []string{
			"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_CONFIG", "GCLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_PROJECT_ID",
			"GOOGLE_CLOUD_QUOTA_PROJECT", "GOOGLE_CLOUD_UNIVERSE_DOMAIN",
		},
		Settings: []string{"GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES"},
	}
)

// An Account gathers the owner's login for a harness.
type Account struct {
	Login inquirium.Login
	// Owner has the variables as the owner's own harness would see them: the
	// node's, and those that the caller adds from the owner's files.
	Owner map[string]string
	// Env is what the harness gets of them, as NAME=value.
	Env []string

	named   []string // by --env
	missing []string // withheld from the node
}

// NewAccount begins the login of a config.
func NewAccount(harness string, c inquirium.Config) *Account {
	a := &Account{Login: inquirium.Login{Source: harness}, Owner: map[string]string{}, named: c.Env}
	if c.URL != "" {
		a.Login.Source += "/url"
	} else if provider.HasKey(c) {
		a.Login.Source += "/key"
	}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		a.Owner[name] = value
	}
	return a
}

// Take passes the owner's variables of these lists on. An empty one goes too:
// that is how a file unsets what the node has.
func (a *Account) Take(lists ...inquirium.Variables) {
	all := inquirium.Variables{}.Join(lists...)
	for _, name := range slices.Sorted(maps.Keys(a.Owner)) {
		if all.Has(name) {
			a.Env = append(a.Env, name+"="+a.Owner[name])
		}
	}
	a.Depend(all)
}

// Depend notes the variables that choose the account, without passing them on.
func (a *Account) Depend(all inquirium.Variables) {
	for name, value := range a.Owner {
		if all.Chooses(name) {
			a.Login.Choose(name, value)
		}
	}
	for name := range strings.FieldsSeq(strings.ReplaceAll(os.Getenv(inquirium.Withheld), ",", " ")) {
		if _, has := a.Owner[name]; !has && all.Chooses(name) && !slices.Contains(a.missing, name) {
			a.missing = append(a.missing, name)
		}
	}
}

// Finish adds what every harness gets. It fails if the owner's own harness has
// a key that the node lacks, since it would fall back on another login. file is
// where the harness keeps variables.
func (a *Account) Finish(file string) error {
	a.Take(inquirium.Variables{Settings: slices.Concat(process.Network(), a.named)})
	if len(a.missing) == 0 {
		return nil
	}
	return inquirium.Fail(inquirium.Misconfigured,
		"your shell has %s, and the node's service takes no secrets; put that in %s, or unset it and run `moot service install` again",
		strings.Join(a.missing, " and "), file)
}
