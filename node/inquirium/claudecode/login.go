package claudecode

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/provider"
)

// access is the part of settings.json that says how to reach the provider.
type access struct {
	HeadersHelper string `json:"customHeadersHelper,omitzero"`
	ProxyHelper   string `json:"proxyAuthHelper,omitzero"`
	credentials
}

// credentials is the part of that which an agent's own key replaces.
type credentials struct {
	KeyHelper   string            `json:"apiKeyHelper,omitzero"`
	AWSRefresh  string            `json:"awsAuthRefresh,omitzero"`
	AWSExport   string            `json:"awsCredentialExport,omitzero"`
	GCPRefresh  string            `json:"gcpAuthRefresh,omitzero"`
	LoginMethod string            `json:"forceLoginMethod,omitzero"`
	Models      map[string]string `json:"modelOverrides,omitzero"` // to a cloud's own ids, which say who pays
}

// ownerSettings is the owner's settings.json.
type ownerSettings struct {
	access
	Model string           `json:"model"`
	Env   map[string]value `json:"env"`
}

// ownerState is the owner's .claude.json.
type ownerState struct {
	Env        map[string]value `json:"env"`
	ConsoleKey string           `json:"primaryApiKey"`
	User       struct {
		Account      string `json:"accountUuid"`
		Organization string `json:"organizationUuid"`
	} `json:"oauthAccount"`
}

type login struct {
	*harness.Account
	access access
	model  string
	store  string // the folder of the owner's stored login, if that is used
}

// loginFor returns all of a config's login but its own key.
func loginFor(c inquirium.Config) (login, error) {
	l := login{Account: harness.NewAccount(name, c)}
	if c.URL != "" {
		l.Env = []string{"ANTHROPIC_BASE_URL=" + c.URL}
		return l, nil
	}
	var (
		settings ownerSettings
		state    ownerState
		dir      = harness.OwnerDir(configVariable, ".claude")
		file     = filepath.Join(dir, "settings.json")
	)
	if err := errors.Join(
		harness.ReadOwner(file, harness.JSON(&settings)),
		harness.ReadOwner(filepath.Join(harness.OwnerDir(configVariable, ""), ".claude.json"), harness.JSON(&state)),
	); err != nil {
		return l, err
	}
	// Claude Code then reads and refreshes a subscription where the owner's own
	// sessions do, in the file or the keychain. Empty means the usual place.
	store, set := l.Owner[storeVariable]
	if !set {
		store = l.Owner[configVariable]
	}
	for _, saved := range []map[string]value{state.Env, settings.Env} { // the last counts
		for name, v := range saved {
			l.Owner[name] = string(v)
		}
	}
	l.Login.Choose(configVariable, dir)
	l.Take(endpoint)
	if l.Owner["ANTHROPIC_MODEL"] == "" {
		l.model = settings.Model
	}
	if l.access = settings.access; provider.HasKey(c) {
		l.access.credentials = credentials{}
	} else if err := l.takeOwners(c, state, store); err != nil {
		return l, err
	}
	return l, l.Finish(`"env" in ` + file)
}

// takeOwners adds the owner's provider and credentials.
func (l *login) takeOwners(c inquirium.Config, state ownerState, store string) error {
	l.Take(direct)
	l.Env = append(l.Env, storeVariable+"="+store)
	l.Login.Choose(storeVariable, l.Owner[storeVariable])
	l.Login.Choose("apiKeyHelper", l.access.KeyHelper)
	l.Login.Choose("awsCredentialExport", l.access.AWSExport)
	byUse := l.access.KeyHelper != "" || slices.ContainsFunc(billedByUse, func(name string) bool { return l.Owner[name] != "" })
	for _, name := range slices.Sorted(maps.Keys(l.Owner)) {
		if !choosesProvider(name, l.Owner[name]) {
			continue
		}
		its, known := providers[name]
		if !known && !slices.Contains(c.Env, name) {
			return inquirium.Fail(inquirium.Misconfigured,
				"%s may choose a provider that moot does not know; unset it, or name it and that provider's other variables with --env", name)
		}
		l.Take(its, inquirium.Variables{Account: []string{name}})
		byUse = true
	}
	if byUse {
		return nil
	}
	if l.Owner["CLAUDE_CODE_OAUTH_TOKEN"] == "" {
		l.Login.Know(harness.StoredLogin, cmp.Or(state.ConsoleKey, state.User.Account+state.User.Organization))
		if state.ConsoleKey != "" {
			l.Env = append(l.Env, "ANTHROPIC_API_KEY="+state.ConsoleKey)
			return nil
		}
	}
	if l.Owner["CLAUDE_CODE_OAUTH_TOKEN"] == "" {
		l.store = cmp.Or(store, filepath.Join(os.Getenv("HOME"), ".claude"))
	}
	if l.access.LoginMethod == "" || l.access.LoginMethod == "claudeai" {
		l.Login.Subscription = "Claude subscription"
	}
	return nil
}

// shareStore lets the stored login into the sandbox, without the owner's history
// and settings beside it. Claude Code takes no link in place of the file.
func (l *login) shareStore(t *harness.Invocation) {
	file := filepath.Join(l.store, ".credentials.json")
	if _, err := os.Stat(file); err != nil {
		t.Share(filepath.Join(os.Getenv("HOME"), "Library", "Keychains")) // on macOS
		return
	}
	t.Share(file)
	l.Env = append(l.Env, storeVariable+"="+l.store)
}

// A value is a variable in the owner's settings, where people also write 1 and true.
type value string

func (v *value) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' {
		return json.Unmarshal(raw, (*string)(v), jsontext.AllowInvalidUTF8(true))
	}
	*v = value(raw)
	return nil
}
