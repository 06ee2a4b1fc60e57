package profile

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"moot/attestation"
	"moot/internal/home"
	"moot/internal/sandbox"
)

// A Wish is what an agent asks of one of its profiles.
type Wish struct {
	Profile string
	Run     bool     // or else read
	Root    string   // empty for the profile's first
	Path    string   // within the root: the file to read, or the folder to run in
	Args    []string // after the fixed ones
}

// An action is exactly what the owner is asked.
type action struct {
	Profile   Profile           `json:"profile"`
	Root      string            `json:"root"`
	Path      string            `json:"path"`
	Args      []string          `json:"args"`
	Isolation sandbox.Isolation `json:"isolation"`
}

// climbs finds a .. that a program could take for part of a path, which would
// lead an argument out from under its prefix.
var climbs = regexp.MustCompile(`(^|[^.])\.\.(/|$)`)

// allow returns the action that fulfils a wish, if the profile covers it.
func (p Profile) allow(w Wish, isolation sandbox.Isolation) (action, error) {
	a := action{p, cmp.Or(w.Root, p.Roots[0]), cmp.Or(w.Path, "."), w.Args, isolation}
	if w.Run != p.Runs() {
		return a, ErrOutside.Because("profile %s is of the other kind", p.Name)
	}
	if !slices.Contains(p.Roots, a.Root) {
		return a, ErrOutside.Because("%.200q is not a root of profile %s", a.Root, p.Name)
	}
	for _, arg := range w.Args {
		at := slices.IndexFunc(p.Prefixes, func(prefix string) bool { return strings.HasPrefix(arg, prefix) })
		if at < 0 || notAWord(arg) || climbs.MatchString(arg) {
			return a, ErrOutside.Because("profile %s does not allow the argument %.200q", p.Name, arg)
		}
	}
	return a, sandbox.CheckPath(a.Path)
}

// Quote writes words so that each one's bounds and every odd character show.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = strconv.QuoteToASCII(word)
	}
	return strings.Join(quoted, " ")
}

func (a action) describe() string {
	p, path := a.Profile, Quote(filepath.Join(a.Root, a.Path))
	if !p.Runs() {
		return fmt.Sprintf("Read: %s\nAt most %d bytes, within %s.", path, p.MaxBytes, Quote(a.Root))
	}
	lines := []string{"Run: " + Quote(slices.Concat(p.Command, a.Args)...), "In: " + path, "Folders: " + Quote(p.Roots...)}
	if len(p.Read) > 0 {
		lines = append(lines, "Read-only: "+Quote(p.Read...))
	}
	if len(p.Env) > 0 {
		lines = append(lines, "Environment: "+Quote(p.Env...))
	}
	return strings.Join(append(lines, fmt.Sprintf("For at most: %s", p.Timeout()), "Isolation: "+a.Isolation.Explain()), "\n")
}

// An Outcome is what an approved action gave: a run, or a file's content.
type Outcome struct {
	Run     sandbox.Result
	Content []byte
}

func (a action) perform(ctx context.Context, h home.Home) (Outcome, error) {
	p := a.Profile
	if !p.Runs() {
		content, err := sandbox.Read(a.Root, a.Path, p.MaxBytes)
		return Outcome{Content: content}, err
	}
	dir, err := sandbox.Dir(a.Root, a.Path)
	if err != nil {
		return Outcome{}, err
	}
	// Runs of one profile share their caches, so that only the first compiles everything.
	digest, err := attestation.DigestJSON(p)
	if err != nil {
		return Outcome{}, err
	}
	policy := p.policy(h)
	policy.Cache = filepath.Join(h.Scratch(), "cache-"+strings.TrimPrefix(string(digest), "sha256:"))
	result, err := sandbox.Run(ctx, sandbox.Spec{
		Policy: policy, Command: slices.Concat(p.Command, a.Args), Dir: dir,
		Env: append([]string{"PATH=" + filepath.Dir(p.Command[0]) + ":/usr/local/bin:/usr/bin:/bin"}, p.Env...),
	}, p.Timeout(), p.MaxBytes)
	return Outcome{Run: result}, err
}
