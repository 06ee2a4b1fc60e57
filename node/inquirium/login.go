package inquirium

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
)

// Variables are those of the environment that make up a login. A name may have
// a * in it. The runtime passes them on, and a service carries those that are no secret.
type Variables struct {
	Account  []string // choose the account or the provider
	Keys     []string // do so too, and are secret
	Settings []string // leave the account as it is
	Secrets  []string // do so too, and are secret
}

// Join returns the variables of both.
func (v Variables) Join(more ...Variables) Variables {
	for _, m := range more {
		v = Variables{
			slices.Concat(v.Account, m.Account), slices.Concat(v.Keys, m.Keys),
			slices.Concat(v.Settings, m.Settings), slices.Concat(v.Secrets, m.Secrets),
		}
	}
	return v
}

func listed(name string, patterns ...[]string) bool {
	return slices.ContainsFunc(slices.Concat(patterns...), func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // a malformed pattern matches nothing
		return matches
	})
}

// Has reports whether a variable is among them.
func (v Variables) Has(name string) bool {
	return v.Chooses(name) || listed(name, v.Settings, v.Secrets)
}

// Chooses reports whether a variable decides where prompts go.
func (v Variables) Chooses(name string) bool { return listed(name, v.Account, v.Keys) }

// Secret reports whether a variable's value is for no file, as a URL with a password is too.
func (v Variables) Secret(name, value string) bool {
	return listed(name, v.Keys, v.Secrets) || HasPassword(value)
}

// HasPassword reports whether a value is an address with a login in it, with or without a scheme.
func HasPassword(value string) bool {
	_, address, _ := strings.Cut(value, "://")
	if u, err := url.Parse(value); address != "" && err == nil {
		return u.User != nil
	}
	login, _, found := strings.Cut(value, "@")
	return found && strings.Contains(login, ":") && !strings.Contains(login, "/")
}

// Withheld is the variable in which a service names, with commas between, the
// secrets that its owner's shell has and it does not.
const Withheld = "MOOT_WITHHELD"

// Variables returns those of every runtime.
func (ds Drivers) Variables() (all Variables) {
	for _, d := range ds {
		all = all.Join(d.Variables)
	}
	return all
}

// A Login says which account a config's prompts would go to now, as far as
// that depends on more than the config. It holds digests, and no values.
type Login struct {
	// Source names the harness and what it takes from its owner. Only logins of
	// one source compare.
	Source string `json:"source"`
	// Choices are the variables and settings that choose the account. One that
	// comes or goes is a change.
	Choices map[string]string `json:"choices,omitzero"`
	// Facts count only where both logins have them, as who is logged in does.
	Facts map[string]string `json:"facts,omitzero"`
	// Subscription names the plan for one person that it runs on, if it does.
	Subscription string `json:"subscription,omitzero"`
}

func noted(marks map[string]string, name, value string) map[string]string {
	if value == "" {
		return marks
	}
	if marks == nil {
		marks = map[string]string{}
	}
	digest := sha256.Sum256([]byte(value))
	marks[name] = hex.EncodeToString(digest[:8])
	return marks
}

// Choose notes a choice, unless its value is empty.
func (l *Login) Choose(name, value string) { l.Choices = noted(l.Choices, name, value) }

// Know notes a fact, unless its value is empty.
func (l *Login) Know(name, value string) { l.Facts = noted(l.Facts, name, value) }

// Since says how the login differs from an earlier one.
func (l Login) Since(then Login) (changes []string) {
	for name, was := range then.Choices {
		if now, ok := l.Choices[name]; !ok {
			changes = append(changes, name+" is no longer set")
		} else if now != was {
			changes = append(changes, name+" has changed")
		}
	}
	for name := range l.Choices {
		if then.Choices[name] == "" {
			changes = append(changes, name+" is newly set")
		}
	}
	for name, now := range l.Facts {
		if was := then.Facts[name]; was != "" && was != now {
			changes = append(changes, name+" has changed")
		}
	}
	slices.Sort(changes)
	return changes
}

// After returns the login with the facts that only an earlier one has, so that
// logging out does not make room for another account.
func (l Login) After(then Login) Login {
	if len(then.Facts) > 0 {
		facts := maps.Clone(then.Facts)
		maps.Copy(facts, l.Facts)
		l.Facts = facts
	}
	return l
}

// Login returns a config's login, or a *Failure.
func (ds Drivers) Login(c Config) (l Login, err error) {
	d, err := ds.Named(c.Runtime)
	if err != nil {
		return l, Fail(Misconfigured, "%v", err)
	}
	if d.Login != nil {
		l, err = d.Login(c)
	}
	// What these mean is unknown. Their values may differ with each shell, as a socket's path does.
	for _, name := range c.Env {
		state := "unset"
		if os.Getenv(name) != "" {
			state = "set"
		}
		l.Know("whether "+name+" is set", state)
	}
	return l, err
}

// CheckLogin fails unless the host admits the login that the call would use.
func (c Call) CheckLogin(present func() (Login, error)) error {
	if c.Admit == nil {
		return nil
	}
	now, err := present()
	if err != nil {
		return err
	}
	return c.Admit(now)
}
