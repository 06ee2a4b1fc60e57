package repo

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"moot/internal/text"
	"moot/node/corpus"
)

// Limits of a change, after what is left out.
const (
	maxChangedFiles = 2000
	maxDiffBytes    = 4 << 20
	maxMessageChars = 8000
	maxGuideChars   = 16000
	maxNamed        = 200 // of the files that are left out
)

// A Change is what a reviewer is given.
type Change struct {
	Guide    Guide         `json:"guide,omitzero"`
	Messages string        `json:"messages,omitzero" maxLength:"8000" doc:"Of its commits, oldest first."`
	Files    []ChangedFile `json:"files" maxItems:"2000"`

	LeftOut []corpus.Omission `json:"-"`
}

// A Guide is the repository's advice to agents as it stands on the base, so that no change can rewrite its own review.
type Guide struct {
	Name string `json:"name" maxLength:"64"`
	Text string `json:"text" maxLength:"16000"`
}

// A ChangedFile is one file of a change.
type ChangedFile struct {
	Path   string `json:"path"`
	From   string `json:"from,omitzero" doc:"Its path before a rename."`
	Status string `json:"status" enum:"added,modified,renamed,deleted"`
	Note   string `json:"note,omitzero" doc:"What changed besides its lines."`
	Hunks  []Hunk `json:"hunks"`
}

// A Hunk is a run of changed lines, with those around them.
type Hunk struct {
	Old   int      `json:"old" doc:"The number of its first line before the change."`
	New   int      `json:"new"`
	Lines []string `json:"lines" minLength:"1" doc:"Each begins with a space, + or -."`
}

// An entry is one line of git's raw diff.
type entry struct {
	oldMode, newMode, oldObject, newObject string
	ChangedFile
}

func (e entry) oldPath() string { return cmp.Or(e.From, e.Path) }

const submoduleMode, linkMode = "160000", "120000"

// ChangeOf compares a snapshot with its base. It is the same each time. Lines are
// compared as text, so how a file is saved and what .gitattributes says hide nothing.
func ChangeOf(ctx context.Context, s corpus.Snapshot, scratch string) (c Change, err error) {
	g := git{top: s.Dir}
	entries, err := g.entries(ctx, s)
	if err != nil {
		return c, err
	}
	marked, err := g.markedOnBase(ctx, s, entries, scratch)
	if err != nil {
		return c, err
	}
	var objects []string
	for i, e := range entries {
		// Code that moves to where no review looks is seen to go.
		was := entry{e.oldMode, "000000", e.oldObject, "", ChangedFile{Path: e.From, Status: "deleted"}}
		if e.From != "" && e.leftOutByName(marked).Why != "" && was.leftOutByName(marked).Why == "" {
			entries[i] = was
			entries = append(entries, e)
		}
	}
	entries = slices.DeleteFunc(entries, func(e entry) bool {
		if out := e.leftOutByName(marked); out.Why != "" {
			c.LeftOut = append(c.LeftOut, out)
			return true
		}
		for _, side := range [][2]string{{e.oldMode, e.oldObject}, {e.newMode, e.newObject}} {
			if isFile(side[0]) {
				objects = append(objects, side[1])
			}
		}
		return false
	})
	if c.LeftOut = slices.Compact(c.LeftOut); len(entries) > maxChangedFiles {
		return c, ErrSize.Because("%d files changed, and a review takes %d", len(entries), maxChangedFiles)
	}
	contents, err := g.read(ctx, objects...)
	if err != nil {
		return c, err
	}
	size := 0
	for _, e := range entries {
		before, after := contents[e.oldObject], contents[e.newObject]
		if out := e.leftOut(s.Allowed, before, after); out.Why != "" {
			c.LeftOut = append(c.LeftOut, out)
			continue
		}
		compared := diff.Diff("", ended(before.text), "", ended(after.text))
		if size += len(compared); size > maxDiffBytes {
			return c, ErrSize.Because("the diff exceeds %d MiB, at %.200q", maxDiffBytes>>20, e.Path)
		}
		e.Hunks = hunksOf(string(compared))
		e.Note = e.note()
		c.Files = append(c.Files, e.ChangedFile)
	}
	c.LeftOut = abridged(c.LeftOut)
	if c.Messages, err = g.messages(ctx, s); err != nil {
		return c, err
	}
	c.Guide, err = g.guide(ctx, s)
	return c, err
}

// abridged counts the omissions that a signed answer has no room to name. Those that matter are named first.
func abridged(all []corpus.Omission) []corpus.Omission {
	if len(all) <= maxNamed+1 {
		return all
	}
	matters := func(out corpus.Omission) bool { return out.Unreviewed || out.Secret }
	all = slices.Concat(slices.DeleteFunc(slices.Clone(all), func(out corpus.Omission) bool { return !matters(out) }), slices.DeleteFunc(all, matters))
	return append(all[:maxNamed], corpus.Omission{
		Path: fmt.Sprint(len(all)-maxNamed, " more files"), Why: "too many to name",
		Unreviewed: slices.ContainsFunc(all[maxNamed:], func(out corpus.Omission) bool { return out.Unreviewed }),
	})
}

// CheckAny refuses a change that has no file to review.
func (c Change) CheckAny(ctx context.Context, s corpus.Snapshot) error {
	var named []string
	all := slices.Concat(s.LeftOut, c.LeftOut)
	for _, out := range all {
		named = append(named, out.String())
	}
	switch {
	case len(c.Files) > 0:
		return nil
	case slices.ContainsFunc(all, func(out corpus.Omission) bool { return out.Unreviewed }):
		return ErrWithheld.Because("all that changed is left out: %s", text.Line(strings.Join(named, "; "), 600))
	case len(named) > 0:
		return ErrNoChange.Because("all that changed is left out of a review: %s", text.Line(strings.Join(named, "; "), 600))
	case s.Since == "HEAD":
		return ErrNoChange.Because("nothing has changed since HEAD")
	}
	return git{top: s.Dir}.lacks(ctx, ErrNoChange.Because("nothing has changed since %s", s.Since))
}

func (g git) entries(ctx context.Context, s corpus.Snapshot) (entries []entry, err error) {
	out, err := g.run(ctx, "", "diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", "--ignore-submodules=none", string(s.Base), string(s.Tree))
	for rest := fields(out); err == nil && len(rest) >= 2; rest = rest[2:] {
		var e entry
		var letter string
		_, err = fmt.Sscan(rest[0][1:], &e.oldMode, &e.newMode, &e.oldObject, &e.newObject, &letter)
		e.Status = cmp.Or(map[string]string{"A": "added", "D": "deleted"}[letter], "modified")
		if strings.HasPrefix(letter, "R") {
			e.Status, e.From, rest = "renamed", printable(rest[1]), rest[1:]
		}
		e.Path = rest[1]
		entries = append(entries, e)
	}
	return entries, err
}

// markedOnBase returns the paths that the base's .gitattributes calls generated or vendored.
func (g git) markedOnBase(ctx context.Context, s corpus.Snapshot, entries []entry, scratch string) (map[string]string, error) {
	dir, err := os.MkdirTemp(scratch, "index-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	g.index = filepath.Join(dir, "index")
	if _, err := g.run(ctx, "", "read-tree", "--no-sparse-checkout", string(s.Base)); err != nil {
		return nil, err
	}
	var paths []string
	for _, e := range entries {
		paths = append(paths, e.Path, e.oldPath())
	}
	return g.attributed(ctx, slices.Compact(paths), "--cached", "linguist-generated", "linguist-vendored")
}

var (
	lockFile  = regexp.MustCompile(`(?:\.lock|\.lockb|\.lockfile|[-.]lock\.(?:json|yaml|hcl)|^npm-shrinkwrap\.json|^go\.(?:work\.)?sum|^Package\.resolved)$`)
	minified  = regexp.MustCompile(`\.min\.(?:js|css)$|\.(?:js|css)\.map$`)
	vendorDir = regexp.MustCompile(`^(?:.*?/)??(?:vendor|node_modules|third_party|bower_components)/`)
	// The marks of Go, of Meta's tools and of protoc, in a comment.
	generatedMark = regexp.MustCompile(`(?m)^\s*[/#*;<!-]+\s*(?:Code generated .* DO NOT EDIT|.*@generated\b|Generated by the protocol buffer compiler)`)
)

func (e entry) leftOutByName(marked map[string]string) corpus.Omission {
	out, base := corpus.Omission{Path: printable(e.Path)}, path.Base(e.Path)
	switch {
	case !utf8.ValidString(e.Path):
		out.Why, out.Unreviewed = "its name is not UTF-8", true
	case vendorDir.MatchString(e.Path):
		out.Path, out.Why = vendorDir.FindString(e.Path), "vendored"
	case lockFile.MatchString(base):
		out.Why = "a lock file"
	case minified.MatchString(base):
		out.Why = "generated"
	case marked[e.Path] != "":
		out.Why = strings.TrimPrefix(marked[e.Path], "linguist-")
	case e.newMode == linkMode, e.oldMode == linkMode && e.Status == "deleted":
		out.Why, out.Unreviewed = "a link", isFile(e.oldMode)
	}
	return out
}

func (e entry) leftOut(allowed []string, before, after content) corpus.Omission {
	out := corpus.Omission{Path: e.Path}
	generated := func(c content) bool { return generatedMark.MatchString(c.text[:min(len(c.text), 1000)]) }
	if slices.Contains(allowed, e.Path) {
		allowed = []string{e.Path, e.oldPath()}
	}
	switch secret := secretIn(allowed, e.Path, after.text); {
	case secret != "" || secretIn(allowed, e.oldPath(), before.text) != "":
		out.Why, out.Secret, out.Unreviewed = cmp.Or(secret, "it seems to have held a secret"), true, e.Status != "deleted"
	case after.unshown != "":
		// A file of text does not leave a review by being padded.
		out.Why, out.Unreviewed = after.unshown, before.text != ""
	case e.Status == "deleted" && before.unshown != "":
		out.Why = before.unshown
	case (e.Status == "added" || generated(before)) && (e.Status == "deleted" || generated(after)):
		out.Why = "generated"
	}
	return out
}

func (e entry) note() string {
	switch {
	case e.newMode == submoduleMode || e.oldMode == submoduleMode:
		return fmt.Sprintf("a submodule, from commit %.12s to %.12s", e.oldObject, e.newObject)
	case isFile(e.oldMode) && isFile(e.newMode) && e.oldMode != e.newMode:
		return fmt.Sprintf("its mode changes from %s to %s", e.oldMode[3:], e.newMode[3:])
	case len(e.Hunks) == 0 && e.Status != "added" && e.Status != "deleted" && e.oldObject != e.newObject:
		return "only its line ends or its encoding change"
	}
	return ""
}

func ended(s string) []byte {
	if s != "" && !strings.HasSuffix(s, "\n") {
		s += "\n"
	}
	return []byte(s)
}

func hunksOf(unified string) (hunks []Hunk) {
	for line := range strings.Lines(unified) {
		var h Hunk
		var count int
		if line[0] == '@' {
			_, _ = fmt.Sscanf(line, "@@ -%d,%d +%d", &h.Old, &count, &h.New) // as the library writes it
			hunks = append(hunks, Hunk{Old: max(h.Old, 1), New: max(h.New, 1)})
		} else if last := len(hunks) - 1; last >= 0 {
			hunks[last].Lines = append(hunks[last].Lines, strings.TrimSuffix(line, "\n"))
		}
	}
	return hunks
}

func (g git) messages(ctx context.Context, s corpus.Snapshot) (string, error) {
	if s.Head == "" {
		return "", nil
	}
	out, err := g.run(ctx, "", "log", "-z", "--no-show-signature", "--no-merges", "--reverse", "--max-count=50", "--encoding=UTF-8", "--format=%B", string(s.Base)+".."+string(s.Head), "--")
	var messages []string
	for _, message := range fields(out) {
		if message = strings.TrimSpace(decode([]byte(message)).text); secretIn(nil, "message", message) == "" {
			messages = append(messages, message)
		}
	}
	return text.Cut(strings.Join(messages, "\n\n"), maxMessageChars), err
}

func (g git) guide(ctx context.Context, s corpus.Snapshot) (Guide, error) {
	out, err := g.run(ctx, "", "ls-tree", "-z", "--full-tree", string(s.Base), "AGENTS.md", "CLAUDE.md")
	for _, listed := range fields(out) {
		about, name, _ := strings.Cut(listed, "\t")
		if !isFile(about) {
			continue
		}
		object := about[strings.LastIndex(about, " ")+1:]
		read, err := g.read(ctx, object)
		if words := read[object].text; err != nil || words != "" && secretIn(s.Allowed, name, words) == "" {
			return Guide{name, text.Cut(words, maxGuideChars)}, err
		}
	}
	return Guide{}, err
}
