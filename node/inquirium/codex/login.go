package codex

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/joho/godotenv"
	"github.com/pelletier/go-toml/v2"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/provider"
)

// An account is what we take from the owner's config.toml.
type account struct {
	Model      string              `toml:"model,omitempty"`
	Provider   string              `toml:"model_provider,omitempty"`
	OpenAIURL  string              `toml:"openai_base_url,omitempty"`
	ChatGPTURL string              `toml:"chatgpt_base_url,omitempty"`
	Providers  map[string]endpoint `toml:"model_providers,omitempty"`
}

// An endpoint is one of Codex's model providers.
type endpoint struct {
	Name        string            `toml:"name,omitempty"`
	URL         string            `toml:"base_url,omitempty"`
	WireAPI     string            `toml:"wire_api,omitempty"`
	KeyVariable string            `toml:"env_key,omitempty"`
	Token       string            `toml:"experimental_bearer_token,omitempty"`
	OpenAIAuth  bool              `toml:"requires_openai_auth,omitempty"`
	Query       map[string]string `toml:"query_params,omitempty"`
	Headers     map[string]string `toml:"http_headers,omitempty"`
	EnvHeaders  map[string]string `toml:"env_http_headers,omitempty"`
	Auth        any               `toml:"auth,omitempty"` // a command that prints a token; passed on unread
	AWS         any               `toml:"aws,omitempty"`
	Retries     *int              `toml:"request_max_retries,omitempty"`
	Reconnects  *int              `toml:"stream_max_retries,omitempty"`
}

const (
	homeVariable = "CODEX_HOME"
	keyVariable  = "CODEX_API_KEY"
)

// The variables that make up a login, besides those that a provider's table names.
var (
	always = inquirium.Variables{Settings: []string{"CODEX_CA_CERTIFICATE"}}
	local  = inquirium.Variables{Account: []string{"CODEX_OSS_BASE_URL", "CODEX_OSS_PORT"}}
	// openAI say who pays for a key or a login.
	openAI = inquirium.Variables{Account: []string{"OPENAI_ORGANIZATION", "OPENAI_PROJECT"}}
	// instead take the place of the stored login.
	instead = inquirium.Variables{
		Account:  []string{"OPENAI_FEDERATION_RULE_ID", "OPENAI_IDENTITY_TOKEN_*", "OPENAI_SPIFFE_*"},
		Keys:     []string{keyVariable, "CODEX_ACCESS_TOKEN"},
		Settings: []string{"OPENAI_WORKLOAD_IDENTITY_CONTEXT", "SPIFFE_ENDPOINT_SOCKET"},
	}
	// Codex itself reads neither of these, so they count only where it has no login.
	spareKey = inquirium.Variables{Keys: []string{"OPENAI_API_KEY"}}
	spareURL = inquirium.Variables{Account: []string{"OPENAI_BASE_URL"}}
)

func variables() inquirium.Variables {
	return always.Join(local, openAI, instead, spareKey, spareURL, harness.AWS, inquirium.Variables{Account: []string{homeVariable}})
}

type login struct {
	*harness.Account
	account   account
	stored    string // the owner's auth.json, if that is the login
	loggedOut bool
}

// loginFor returns all of a config's login but its own key.
func loginFor(c inquirium.Config) (login, error) {
	l := login{Account: harness.NewAccount(name, c)}
	if c.URL != "" {
		l.Take(always)
		l.account = account{Provider: "moot", Providers: map[string]endpoint{"moot": {
			Name: "moot", URL: strings.TrimSuffix(c.URL, "/responses"), KeyVariable: keyVariable, Retries: new(1), Reconnects: new(1),
		}}}
		return l, nil
	}
	home := harness.OwnerDir(homeVariable, ".codex")
	var owner struct {
		account
		Store   string `toml:"cli_auth_credentials_store"`
		Profile string `toml:"profile"`
	}
	if err := errors.Join(
		harness.ReadOwner(filepath.Join(home, "config.toml"), func(saved []byte) error { return toml.Unmarshal(saved, &owner) }),
		harness.ReadOwner(filepath.Join(home, ".env"), l.addDotenv),
	); err != nil {
		return l, err
	}
	if owner.Profile != "" {
		return l, inquirium.Fail(inquirium.Misconfigured,
			"%s/config.toml selects a profile, which may name another provider, and which Codex has stopped taking; move its settings to the top of the file", home)
	}
	l.Take(always)
	l.account, l.account.Providers = owner.account, nil
	chosen := cmp.Or(owner.Provider, "openai")
	p, custom := owner.Providers[chosen]
	for setting, value := range map[string]string{
		homeVariable: home, "model_provider": chosen, "base_url": p.URL, "chatgpt_base_url": owner.ChatGPTURL, "openai_base_url": owner.OpenAIURL,
	} {
		l.Login.Choose(setting, value)
	}
	keyed := provider.HasKey(c)
	if custom {
		if keyed {
			p.KeyVariable, p.Token, p.OpenAIAuth, p.Auth = keyVariable, "", false, nil
		} else {
			l.Take(inquirium.Variables{Keys: []string{p.KeyVariable}})
			l.Login.Choose("experimental_bearer_token", p.Token)
		}
		l.account.Providers = map[string]endpoint{chosen: p}
		l.Take(inquirium.Variables{Keys: slices.Collect(maps.Values(p.EnvHeaders))})
	}
	switch {
	case strings.HasPrefix(chosen, "amazon-bedrock") || p.AWS != nil:
		l.Take(harness.AWS)
	case chosen == "ollama" || chosen == "lmstudio":
		l.Take(local)
	case keyed && chosen == "openai":
		l.takeSpareURL()
	case !keyed && (chosen == "openai" || p.OpenAIAuth):
		if err := l.takeOwners(home, owner.Store, custom); err != nil {
			return l, err
		}
	}
	return l, l.Finish(filepath.Join(home, ".env") + " (a key for OpenAI goes to `codex login --with-api-key`)")
}

// takeOwners adds the owner's login with OpenAI.
func (l *login) takeOwners(home, store string, custom bool) error {
	l.Take(openAI, instead)
	if l.Owner[keyVariable]+l.Owner["CODEX_ACCESS_TOKEN"]+l.Owner["OPENAI_FEDERATION_RULE_ID"] != "" {
		return nil
	}
	file := filepath.Join(home, "auth.json")
	saved, err := os.ReadFile(file)
	switch missing := errors.Is(err, os.ErrNotExist); {
	case store == "keyring", store == "auto" && missing: // with "keyring", a file is that of an earlier login
		return inquirium.Fail(inquirium.Unauthorized,
			`Codex gives a login in the keyring only to its own home; set cli_auth_credentials_store = "file" in %s/config.toml`, home)
	case missing:
		l.Depend(spareKey)
		if !custom {
			l.takeSpareURL()
		}
		key := l.Owner["OPENAI_API_KEY"]
		if l.loggedOut = key == "" && !custom && l.account.OpenAIURL == ""; key != "" {
			l.Env = append(l.Env, keyVariable+"="+key)
		}
		return nil
	case err != nil:
		return inquirium.Fail(inquirium.Misconfigured, "%v", err)
	}
	// Codex refreshes the file in place, so it may be half written. It is Codex's to refuse.
	auth, _ := harness.Decode[struct {
		Mode   string `json:"auth_mode"`
		Key    string `json:"OPENAI_API_KEY"`
		Tokens *struct {
			Account string `json:"account_id"`
		} `json:"tokens"`
	}](saved)
	who := auth.Key
	if auth.Tokens != nil && (auth.Mode == "chatgpt" || auth.Mode == "" && auth.Key == "") {
		who, l.Login.Subscription = auth.Tokens.Account, "ChatGPT plan"
	}
	l.Login.Know(harness.StoredLogin, who)
	l.stored = file
	return nil
}

func (l *login) takeSpareURL() {
	if l.account.OpenAIURL == "" {
		l.Depend(spareURL)
		l.account.OpenAIURL = l.Owner["OPENAI_BASE_URL"]
	}
}

var reference = regexp.MustCompile(`\$\{?([A-Z_][A-Z0-9_]*)`)

// addDotenv reads .env as Codex does: it goes before the environment, may refer
// to that, and sets nothing that begins with CODEX_.
func (l *login) addDotenv(saved []byte) error {
	referred := map[string]string{} // the parser looks only in the text that it is given
	for _, match := range reference.FindAllStringSubmatch(string(saved), -1) {
		if value, ok := l.Owner[match[1]]; ok {
			referred[match[1]] = value
		}
	}
	before, err := godotenv.Marshal(referred)
	if err != nil {
		return err
	}
	parsed, err := godotenv.Unmarshal(before + "\n" + string(saved))
	maps.DeleteFunc(parsed, func(name, _ string) bool { return strings.HasPrefix(strings.ToUpper(name), "CODEX_") })
	maps.Copy(l.Owner, parsed)
	return err
}

// logIn fills in the account, and returns the variables that go with it.
func (c *config) logIn(t *harness.Invocation) ([]string, error) {
	l, err := loginFor(t.Config)
	c.account = l.account
	c.Model = cmp.Or(t.Config.Model, c.Model)
	switch {
	case err != nil:
	case l.loggedOut: // Codex itself would send the prompt, and be refused six times
		err = inquirium.Fail(inquirium.Unauthorized, "Codex is not logged in")
	case t.Key != "":
		l.Env = append(l.Env, keyVariable+"="+t.Key)
	case l.stored != "":
		err = t.Borrow(l.stored, filepath.Join(t.Home, "auth.json"))
	}
	return l.Env, err
}
