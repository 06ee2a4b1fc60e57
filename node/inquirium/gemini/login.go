package gemini

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"regexp"

	"github.com/joho/godotenv"

	"moot/node/inquirium"
	"moot/node/inquirium/harness"
	"moot/node/inquirium/provider"
)

// loginAdvice follows Gemini CLI's README, by which personal accounts left it in June 2026.
const loginAdvice = "Gemini CLI takes a paid API key, Vertex AI or an organization's Code Assist licence, and no longer " +
	"a free or Google AI Pro or Ultra account, which have moved to Antigravity CLI; set one of those three up in `gemini`"

// Ways to log in.
const (
	byKey    = "gemini-api-key"
	byGoogle = "oauth-personal" // despite its name, an organization's too
)

const (
	homeVariable   = "GEMINI_CLI_HOME"
	systemVariable = "GEMINI_CLI_SYSTEM_SETTINGS_PATH"
)

// The variables that make up a login.
var (
	endpoint = inquirium.Variables{
		Account:  []string{"GOOGLE_GEMINI_BASE_URL"},
		Keys:     []string{"GEMINI_CLI_CUSTOM_HEADERS"},
		Settings: []string{"GOOGLE_GENAI_API_VERSION", "GEMINI_MODEL", "GEMINI_API_KEY_AUTH_MECHANISM"},
	}
	geminiKey = inquirium.Variables{Keys: []string{"GEMINI_API_KEY"}}
	googleKey = inquirium.Variables{Keys: []string{"GOOGLE_API_KEY"}}
	cloud     = harness.Google.Join(inquirium.Variables{
		Account: []string{
			"GOOGLE_GENAI_USE_GCA", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_VERTEX_BASE_URL", "GOOGLE_CLOUD_LOCATION",
			"GEMINI_CLI_USE_COMPUTE_ADC", "CLOUD_SHELL", "CODE_ASSIST_ENDPOINT",
		},
		Keys:     []string{"GOOGLE_CLOUD_ACCESS_TOKEN"},
		Settings: []string{"CODE_ASSIST_API_VERSION"},
	})
	// store say whether a saved login is in the keyring or in a file.
	store = inquirium.Variables{Account: []string{"GEMINI_FORCE_FILE_STORAGE", "GEMINI_FORCE_ENCRYPTED_FILE_STORAGE"}}
	// keyring lead to it. They belong to the desktop session, which gives a service its own.
	keyring = inquirium.Variables{Settings: []string{"DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR", "WSL_DISTRO_NAME"}}
)

func variables() inquirium.Variables {
	return endpoint.Join(geminiKey, googleKey, cloud, store, inquirium.Variables{Account: []string{homeVariable, systemVariable}})
}

type login struct {
	*harness.Account
	security security
	model    string
	stored   string // the directory of the owner's saved logins, unless the agent has a key
}

var stringOrComment = regexp.MustCompile(`(?s)("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/`)

// loginFor returns all of a config's login but its own key.
func loginFor(c inquirium.Config) (login, error) {
	l := login{Account: harness.NewAccount(name, c)}
	if l.security.Auth.Method = byKey; c.URL != "" {
		l.Env = []string{"GOOGLE_GEMINI_BASE_URL=" + c.URL}
		return l, nil
	}
	var owner struct {
		Security security `json:"security"`
		Model    struct {
			Name string `json:"name"`
		} `json:"model"`
	}
	home := harness.OwnerDir(homeVariable, "")
	dir := filepath.Join(home, ".gemini")
	parse := func(file []byte) error { return harness.JSON(&owner)(stringOrComment.ReplaceAll(file, []byte("$1"))) }
	// An administrator's settings go before the owner's.
	if err := errors.Join(harness.ReadOwner(filepath.Join(dir, "settings.json"), parse), harness.ReadOwner(os.Getenv(systemVariable), parse), l.addDotenv(home)); err != nil {
		return l, err
	}
	l.Login.Choose(homeVariable, home)
	l.Take(endpoint)
	l.model = cmp.Or(l.Owner["GEMINI_MODEL"], owner.Model.Name)
	if !provider.HasKey(c) {
		l.security, l.stored = owner.Security, dir
		l.takeOwners()
	}
	return l, l.Finish(filepath.Join(dir, ".env"))
}

// takeOwners adds what the owner's way to log in uses.
func (l *login) takeOwners() {
	auth := &l.security.Auth
	switch {
	case auth.Method != "":
	case l.Owner["GOOGLE_GENAI_USE_GCA"] == "true":
		auth.Method = byGoogle
	case l.Owner["GEMINI_API_KEY"] != "" && l.Owner["GOOGLE_GENAI_USE_VERTEXAI"] != "true":
		auth.Method = byKey // left to itself, Gemini CLI takes a base URL for another way to log in
	}
	l.Login.Know("the way to log in", auth.Method)
	l.Take(store, keyring)
	switch auth.Method {
	case byKey:
		l.Take(geminiKey)
	case byGoogle:
		l.Take(cloud)
		saved, _ := os.ReadFile(filepath.Join(l.stored, "google_accounts.json")) // Gemini CLI works without it too
		accounts, _ := harness.Decode[struct {
			Active string `json:"active"`
		}](saved)
		l.Login.Know(harness.StoredLogin, accounts.Active)
		l.Login.Subscription = "Google login"
	default:
		l.Take(geminiKey, googleKey, cloud)
	}
}

// addDotenv reads the first .env that Gemini CLI would. The environment goes before it.
func (l *login) addDotenv(home string) error {
	var saved map[string]string
	own := filepath.Join(home, ".gemini", ".env")
	err := harness.ReadOwner(own, func(file []byte) (err error) {
		saved, err = godotenv.UnmarshalBytes(file)
		return err
	})
	if _, missing := os.Stat(own); missing != nil {
		saved, _ = godotenv.Read(filepath.Join(home, ".env")) // it may be another program's, in another syntax
	}
	for name, value := range saved {
		if _, set := l.Owner[name]; !set {
			l.Owner[name] = value
		}
	}
	return err
}

// logIn returns the turn's login, with the owner's saved ones in its home.
func logIn(t *harness.Invocation) (login, error) {
	l, err := loginFor(t.Config)
	if err != nil || t.Key != "" {
		l.Env = append(l.Env, "GEMINI_API_KEY="+t.Key)
		return l, err
	}
	for _, name := range []string{"oauth_creds.json", "gemini-credentials.json"} {
		if err := t.Borrow(filepath.Join(l.stored, name), filepath.Join(t.Home, ".gemini", name)); err != nil {
			return l, err
		}
	}
	return l, nil
}
