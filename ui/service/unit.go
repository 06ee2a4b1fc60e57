// Package service has systemd or launchd keep a node or a relay running. It
// writes their files, and drives systemctl and launchctl for the user's own
// services; one for the whole machine is only printed.
package service

import (
	"embed"
	"maps"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"unicode"
	"unicode/utf8"

	"moot/internal/refusal"
)

// ErrUnfit refuses what cannot be put into a service's file as it is.
var ErrUnfit = refusal.New(refusal.CLI, refusal.Invalid, "unfit-for-service",
	"that cannot be written into a service's file", "use a plainer name or path")

// A Unit is a service, whichever manager runs it.
type Unit struct {
	Name    string
	Relay   bool
	User    string // empty for the user's own service; else it is the machine's
	Program string
	Home    string
	Flags   []string // for `relay serve`
	Env     map[string]string
}

// Args returns the program's arguments.
func (u Unit) Args() []string {
	command := []string{"up", "--foreground"}
	if u.Relay {
		command = []string{"relay", "serve"}
	}
	return slices.Concat(command, u.Flags, []string{"--keep-log", u.homeArg()})
}

func (u Unit) homeArg() string { return "--home=" + u.Home }

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_.-]{0,62}$`)

func (u Unit) check() error {
	if !plainName.MatchString(u.Name) {
		return ErrUnfit.Because("%.80q is no name for a service", u.Name).Then("use letters, digits and hyphens")
	}
	if u.User != "" && !plainName.MatchString(u.User) {
		return ErrUnfit.Because("%.80q is no user's name", u.User).Then("give the name that `id -un` prints for that user")
	}
	for _, word := range append(u.Args(), u.Program) {
		if !writable(word) {
			return ErrUnfit.Because("%.200q holds a control character, or is not UTF-8", word)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(u.Env)) {
		if !writable(u.Env[name]) { // not shown, since a proxy's URL may hold a password
			return ErrUnfit.Because("$%s holds a control character, or is not UTF-8", name).Then("correct it, or unset it")
		}
	}
	return nil
}

func writable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// systemd reads escapes and %specifiers everywhere, and $variables in arguments only.
var escapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `%`, `%%`)

func quote(s string) string    { return `"` + escapes.Replace(s) + `"` }
func argument(s string) string { return quote(strings.ReplaceAll(s, "$", "$$")) }

//go:embed templates
var templates embed.FS

// Render returns the unit's file.
func (m Manager) Render(u Unit) (string, error) {
	if err := u.check(); err != nil {
		return "", err
	}
	if m == Systemd && strings.ContainsAny(u.Program, `"'\`) {
		return "", ErrUnfit.Because("systemd runs no program with a quote or a backslash in its path, as in %s", u.Program).
			Then("move moot to a directory such as /usr/local/bin")
	}
	name := string(m) + ".tmpl"
	parsed, err := template.New(name).Funcs(template.FuncMap{"quote": quote, "argument": argument}).ParseFS(templates, "templates/"+name)
	if err != nil {
		return "", err
	}
	var file strings.Builder
	err = parsed.Execute(&file, u)
	return file.String(), err
}

// runs reports whether a service's file is for the unit's home, and of its kind.
func (m Manager) runs(file string, u Unit) bool {
	return !slices.ContainsFunc([]string{u.Args()[0], u.homeArg()}, func(arg string) bool {
		if m == Systemd {
			return !strings.Contains(file, " "+argument(arg))
		}
		return !strings.Contains(file, "<string>"+template.HTMLEscapeString(arg)+"</string>")
	})
}
