package repo

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"moot/internal/refusal"
	"moot/internal/text"
)

// Bounds on one search.
const (
	maxMatches    = 100
	maxMatchFiles = 30
	searchTimeout = 10 * time.Second
)

var errSearch = refusal.New(refusal.Repository, refusal.Conflict, "search-failed",
	"the search took too long", "use a plainer pattern, or search one directory")

type searching struct {
	Pattern string `json:"pattern" minLength:"1" maxLength:"256" doc:"Text, or a regular expression. (?i) before it ignores case."`
	Path    string `json:"path,omitzero" maxLength:"1024" doc:"Only in this directory or file."`
}

// grepFlags returns the ways to ask git for a pattern, best first. It is taken as
// text too: a model that looks for "f(x)" seldom escapes it.
func grepFlags(pattern string) [][]string {
	letters := "--no-ignore-case"
	if rest, anyCase := strings.CutPrefix(pattern, "(?i)"); anyCase {
		pattern, letters = rest, "--ignore-case"
	}
	// Go's syntax has no back-references, and bounds repetition.
	literal := regexp.QuoteMeta(pattern)
	if _, err := syntax.Parse(pattern, syntax.Perl); err != nil || literal == pattern {
		return [][]string{{letters, "-F", "-e", pattern}}
	}
	// Models write Perl's dialect, which is also much the faster. Not every git has it.
	extended := strings.NewReplacer(`\\`, `\\`, `\d`, "[0-9]", "(?:", "(").Replace(pattern)
	return [][]string{{letters, "-P", "-e", "(*ANYCRLF)(?:" + pattern + ")|" + literal}, {letters, "-E", "-e", "(" + extended + ")|" + literal}}
}

func (f *Files) search(ctx context.Context, in searching, out *Result) error {
	out.Read.Path, out.Read.Pattern = cmp.Or(in.Path, "."), in.Pattern
	dir, _, err := f.below(ctx, in.Path)
	if err != nil {
		return err
	}
	if strings.ContainsAny(in.Pattern, "\x00\n") {
		return errSearch.Because("a pattern is one line").Then("search for a part of it")
	}
	limited, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	found := matches{files: f, out: out}
	for _, flags := range grepFlags(in.Pattern) {
		// What is binary is judged by its content, since .gitattributes could hide any file.
		args := slices.Concat([]string{"grep", "--no-color", "--no-column", "--no-textconv", "--no-recurse-submodules", "--full-name", "-z", "-n", "--text"},
			flags, []string{string(f.Tree), "--", cmp.Or(dir, f.Under, ".")})
		err = f.git.stream(limited, "", args, func(r *bufio.Reader) (bool, error) { return found.read(limited, r) })
		if !errors.Is(err, ErrGit) || found.shown > 0 {
			break
		}
	}
	switch {
	case limited.Err() != nil && ctx.Err() == nil:
		return errSearch
	case err != nil && !errors.Is(err, errNothing):
		return err
	case found.more:
		out.note("there are more; narrow the pattern or the path")
	case len(out.Read.Found) == 0:
		out.note("no line matches")
	}
	return nil
}

type match struct{ path, number, line string }

// matches takes git's output into a result. Those in files that are withheld take no place from others.
type matches struct {
	files *Files
	out   *Result
	shown int
	more  bool
}

func (ms *matches) read(ctx context.Context, r *bufio.Reader) (whole bool, _ error) {
	for !whole && !ms.more {
		var batch []match
		var names []string
		for !whole && len(batch) <= maxMatchFiles {
			m, ok := nextMatch(r)
			if m.path, whole = strings.TrimPrefix(m.path, string(ms.files.Tree)+":"), !ok; ms.files.objects[m.path] != "" {
				batch, names = append(batch, m), append(names, m.path)
			}
		}
		if err := ms.files.judge(ctx, slices.Compact(names)); err != nil {
			return false, err
		}
		for _, m := range batch {
			ms.more = ms.more || ms.files.verdict(m.path) == clean && !ms.add(m)
		}
	}
	return whole, nil
}

func (ms *matches) add(m match) bool {
	found := &ms.out.Read.Found
	fresh := !slices.Contains(*found, m.path)
	if ms.shown == maxMatches || fresh && len(*found) == maxMatchFiles || !ms.out.add("%s:%s: %s", Quoted(m.path), m.number, m.line) {
		return false
	}
	if ms.shown++; fresh {
		*found = append(*found, m.path)
	}
	return true
}

func nextMatch(r *bufio.Reader) (m match, ok bool) {
	name, err := r.ReadString(0)
	number, _ := r.ReadString(0) // ends as the name does
	if err != nil {
		return m, false
	}
	line, long, _ := r.ReadLine()
	m = match{strings.TrimSuffix(name, "\x00"), strings.TrimSuffix(number, "\x00"), text.Line(printable(string(line)), 300)}
	for long {
		_, long, _ = r.ReadLine()
	}
	return m, true
}
