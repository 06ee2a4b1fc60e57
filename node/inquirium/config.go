package inquirium

import (
	"context"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"moot/internal/home"
	"moot/internal/refusal"
)

// Refusals of a runtime's configuration.
var (
	ErrUnknownRuntime = refusal.New(refusal.Inquirium, refusal.Invalid, "unknown-runtime",
		"there is no such runtime", "choose another with --runtime")
	ErrConfig = refusal.New(refusal.Inquirium, refusal.Invalid, "bad-runtime-config",
		"the runtime's settings are wrong", "see `moot agent add --help`")
)

// A Config chooses a runtime and sets it up. It holds no secrets.
type Config struct {
	Runtime    string   `json:"runtime,omitzero" maxLength:"64" doc:"Name of the runtime."`
	Notes      string   `json:"notes,omitzero" maxLength:"4096" doc:"Folder of text and code to quote from."`
	URL        string   `json:"url,omitzero" maxLength:"2048" doc:"Base URL of the model server."`
	Model      string   `json:"model,omitzero" maxLength:"256"`
	KeyEnv     string   `json:"key_env,omitzero" maxLength:"256" doc:"Variable in the node's environment that holds the API key."`
	Command    string   `json:"command,omitzero" maxLength:"16384" doc:"Shell command line: prompt on stdin, reply on stdout."`
	Env        []string `json:"env,omitzero" maxItems:"64" doc:"Further variables of the node's environment that the command may see."`
	Session    string   `json:"session,omitzero" maxLength:"256" doc:"Session id that replaces {session}."`
	Effort     string   `json:"effort,omitzero" maxLength:"32" doc:"How hard the model reasons, in the runtime's own terms."`
	Fast       bool     `json:"fast,omitzero" doc:"Use the provider's faster, dearer tier."`
	Context    int64    `json:"context,omitzero" minimum:"1" maximum:"1000000000" doc:"The model's context window, in tokens."`
	Credential string   `json:"credential,omitzero" maxLength:"64" doc:"Name of an API key in the node's credential store."`
	Adapter    string   `json:"adapter,omitzero" maxLength:"64" doc:"A known ACP adapter."`
	Tools      Tools    `json:"tools,omitzero"`
	Dir        string   `json:"dir,omitzero" maxLength:"4096" doc:"Directory that relative paths were typed in. It is not kept."`
}

// A Setting is a field of Config, named as its command-line flag.
type Setting string

// The settings.
const (
	SetNotes      Setting = "notes"
	SetURL        Setting = "url"
	SetModel      Setting = "model"
	SetKeyEnv     Setting = "key-env"
	SetCommand    Setting = "command"
	SetEnv        Setting = "env"
	SetSession    Setting = "session"
	SetEffort     Setting = "effort"
	SetFast       Setting = "fast"
	SetContext    Setting = "context"
	SetCredential Setting = "credential"
	SetAdapter    Setting = "adapter"
	SetFolder     Setting = "folder"
	SetTools      Setting = "tools"
	SetApproval   Setting = "approval"
	SetRead       Setting = "read"
	SetUnconfined Setting = "unconfined"
)

func (c Config) given() []Setting {
	var given []Setting
	text := func(words ...string) bool { return strings.TrimSpace(strings.Join(words, ",")) != "" }
	for setting, has := range map[Setting]bool{
		SetNotes: text(c.Notes), SetURL: text(c.URL), SetModel: text(c.Model), SetKeyEnv: text(c.KeyEnv),
		SetCommand: text(c.Command), SetEnv: text(c.Env...), SetSession: text(c.Session), SetEffort: text(c.Effort),
		SetFast: c.Fast, SetContext: c.Context != 0, SetCredential: text(c.Credential), SetAdapter: text(c.Adapter),
		SetFolder: text(c.Tools.Folder), SetTools: text(c.Tools.Allow...), SetApproval: text(string(c.Tools.Approval)),
		SetRead: text(c.Tools.Read...), SetUnconfined: c.Tools.Unconfined,
	} {
		if has {
			given = append(given, setting)
		}
	}
	slices.Sort(given)
	return given
}

// A Host is what the node lends to a runtime.
type Host struct {
	Home home.Home // the node's, which a sandbox hides
	Dir  string    // private scratch space, emptied when the node starts
	// Secret returns a key from the node's credential store.
	Secret  func(name string) (string, error)
	Lenders Lenders
	// Transport, if set, takes a model server's requests in place of the network.
	Transport http.RoundTripper
}

// A Model is one that a runtime can run, with what is known to be settable on it.
type Model struct {
	Name    string   // empty for the one that a harness picks itself
	Efforts []string // from least to most
	Fast    bool
}

// A Driver is one kind of runtime.
type Driver struct {
	Name string
	// Needs and Takes are the required and the optional settings.
	Needs, Takes []Setting
	// Extractive runtimes have no model: they get no prompt and spend no tokens.
	Extractive bool
	// OnlyClassifies is set for a Classifier that cannot write text.
	OnlyClassifies bool
	// Sessions is set for a harness that keeps conversations.
	Sessions bool
	// Images is set for a runtime that passes Prompt.Images on. If its model
	// turns out to read only text, it falls back on call.WithoutImages.
	Images bool
	// Tooling says how the runtime takes moot's own tools, if it does.
	Tooling Tooling
	// Dialect is set for a model server, whose runtime is a raw.Forwarder. It returns the one that it speaks best.
	Dialect func(Config) Dialect
	// Unasked returns those of a config's tools that the harness uses without
	// asking first. It is nil if there are none.
	Unasked func(Config) []string
	// Find returns the configs that would work on this machine as it is: a
	// harness on PATH, or the models of a local server. It may be nil. url
	// replaces the server's default address, if it is not empty.
	Find func(ctx context.Context, url string) []Config
	// Models returns a config's own model, and then the others that its server
	// lists within a few seconds. It is nil if the runtime has no such choice.
	Models func(context.Context, Config, Host) []Model
	// Variables are all that its logins may take from the node's environment.
	Variables Variables
	// Login says which account a config's prompts would go to now, or fails
	// with a *Failure. It is nil if the config alone says that.
	Login func(Config) (Login, error)
	// Check refuses a config that cannot work, and returns it in the form to
	// store. It uses no network.
	Check func(Config) (Config, error)
	// Open is cheap and cannot fail; whatever is missing fails a call.
	Open func(Config, Host) Runtime
}

// Drivers is the set of runtimes that a node has.
type Drivers []Driver

// Names lists the runtimes.
func (ds Drivers) Names() []string {
	names := make([]string, len(ds))
	for i, d := range ds {
		names[i] = d.Name
	}
	return names
}

// Named returns a runtime's driver, or the zero one and a refusal.
func (ds Drivers) Named(name string) (Driver, error) {
	i := slices.Index(ds.Names(), name)
	if i < 0 {
		return Driver{}, ErrUnknownRuntime.Because("there is no runtime %.64q", name).
			Then("pass --runtime with one of: %s", strings.Join(ds.Names(), ", "))
	}
	return ds[i], nil
}

var variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// Check refuses a config that cannot work, and returns it in the form to store.
func (ds Drivers) Check(c Config) (Config, error) {
	d, err := ds.Named(c.Runtime)
	if err != nil {
		return c, err
	}
	given := c.given()
	for _, s := range d.Needs {
		if !slices.Contains(given, s) {
			return c, ErrConfig.Because("the %s runtime needs --%s", d.Name, s).Then("add --%s", s)
		}
	}
	for _, s := range given {
		if !slices.Contains(d.Needs, s) && !slices.Contains(d.Takes, s) {
			return c, ErrConfig.Because("the %s runtime does not use --%s", d.Name, s).
				Then("leave --%s out, or choose another --runtime", s)
		}
	}
	// The value is not repeated: it may be the secret itself.
	if c.KeyEnv != "" && !variableName.MatchString(c.KeyEnv) ||
		slices.ContainsFunc(c.Env, func(name string) bool { return !variableName.MatchString(name) }) {
		return c, ErrConfig.Because("--key-env and --env take the name of an environment variable, not its value").
			Then("export the variable before `moot up`, and pass its name, such as MODEL_KEY")
	}
	if c.Dir != "" && !filepath.IsAbs(c.Dir) {
		return c, ErrConfig.Because("dir %q is not an absolute path", c.Dir).Then("give an absolute path")
	}
	c, err = d.Check(c)
	c.Dir = ""
	return c, err
}

// Open returns the engine for a config that has passed Check.
func (ds Drivers) Open(c Config, host Host) (*Engine, error) {
	d, err := ds.Named(c.Runtime)
	if err != nil {
		return nil, err
	}
	return &Engine{runtime: d.Open(c, host), extractive: d.Extractive, images: d.Images, login: func() (Login, error) { return ds.Login(c) }}, nil
}
