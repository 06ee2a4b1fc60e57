package permit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"moot/internal/home"
	"moot/internal/sandbox"
	"moot/internal/text"
)

// onlyReads reports whether an action reads within its folder, and does nothing else.
func (a Action) onlyReads() bool {
	return a.Work != nil && a.Folder != "" && len(a.Permission.Reads) > 0 && !slices.ContainsFunc(a.Permission.Reads, func(path string) bool {
		// A harness may expand or trim these, or take .. before it follows a link.
		if strings.ContainsAny(path, "~$") || path != strings.TrimSpace(path) || slices.Contains(strings.Split(path, "/"), "..") {
			return true
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(a.Folder, path)
		}
		resolved, err := filepath.EvalSymlinks(path)
		return err != nil || !home.Inside(resolved, a.Folder)
	})
}

// shown returns what the owner reads of an action: its edits as a diff, or else its very words.
func (a Action) shown() string {
	var lines []string
	for _, e := range a.Permission.Edits {
		name := e.Path
		if a.Folder != "" {
			name = strings.TrimPrefix(name, a.Folder+"/")
		}
		heading := "File: " + strings.ReplaceAll(name, "\n", `\n`)
		if e.Whole {
			if old, unread := sandbox.Read(a.Folder, name, maxAction); unread == nil {
				e.Old = string(old)
			} else {
				heading += ", in place of anything that it holds"
			}
		} else if e.Everywhere {
			heading += ", wherever these lines stand"
		}
		lines = append(lines, heading)
		if !strings.HasSuffix(e.Old, "\n") && !strings.HasSuffix(e.New, "\n") && e.Old != "" && e.New != "" {
			e.Old, e.New = e.Old+"\n", e.New+"\n" // parts of lines, whose ends stay
		}
		var begun bool
		for line := range strings.Lines(string(diff.Diff("", []byte(e.Old), "", []byte(e.New)))) {
			if strings.HasPrefix(line, "@@") {
				begun, line = true, "@@" // its numbers count from the quotation, and not from the file
			}
			if begun {
				lines = append(lines, strings.TrimSuffix(line, "\n"))
			}
		}
	}
	if len(lines) == 0 {
		return text.Inert(a.Permission.Action)
	}
	return text.Inert(strings.Join(lines, "\n"))
}
