package attachment

import (
	"regexp"
	"strconv"
	"strings"

	"moot/internal/text"
)

const maxPath = 200 // characters

// A file is a stretch of an attachment: one file's changes, or text that is no file's.
type file struct {
	path   string // within a diff
	text   string
	before int  // lines of the attachment above it
	signed bool // its lines begin with a space, + or -
	binary bool // git gave no lines for it
}

// split cuts a diff at each file's header. Every byte is in one stretch, also of
// a diff that no tool would apply.
func split(diff string) []file {
	var files []file
	current, named, inHunks := file{signed: true}, false, false
	start, at, lines := 0, 0, 0
	begin := func(path string) {
		if current.text = diff[start:at]; at > start {
			files = append(files, current)
		}
		current, named, inHunks, start = file{path: path, before: lines, signed: true}, false, false, at
	}
	for line := range strings.Lines(diff) {
		if names, ok := strings.CutPrefix(line, "diff --git "); ok {
			begin(gitPath(strings.TrimSuffix(names, "\n")))
		} else if path, ok := headerPath(diff[at:]); ok {
			if named || current.path == "" {
				begin(path)
			}
			named = true
		} else if strings.HasPrefix(line, "Binary files ") && current.path != "" && !named {
			current.binary = true
		} else if strings.HasPrefix(line, "@@") {
			inHunks = current.path != ""
		} else if inHunks && strings.IndexByte(" +-\\\n", line[0]) < 0 {
			begin("") // or what follows a lock file would, like that, not be searched for secrets
		}
		at, lines = at+len(line), lines+1
	}
	begin("")
	return files
}

var (
	// secondName ends the header of a file that was renamed.
	secondName = regexp.MustCompile(` "?[bciw2]/.*$`)
	gitPrefix  = regexp.MustCompile(`^[abciow12]/`)
)

// gitPath returns the later of the two names in git's header.
func gitPath(names string) string {
	half := len(names) / 2
	first, second := names[:half], strings.TrimPrefix(names[half:], " ")
	if first == second { // with --no-prefix
		return clean(unquote(second))
	}
	bare := func(name string) string { return gitPrefix.ReplaceAllString(unquote(name), "") }
	if bare(first) != bare(second) {
		if second = strings.TrimPrefix(secondName.FindString(names), " "); second == "" {
			second = names
		}
	}
	return clean(bare(second))
}

// headerPath returns the file that rest begins with the two header lines of.
func headerPath(rest string) (string, bool) {
	if !strings.HasPrefix(rest, "--- ") {
		return "", false
	}
	lines := strings.SplitN(rest, "\n", 3)
	if len(lines) < 3 || !strings.HasPrefix(lines[1], "+++ ") || !strings.HasPrefix(lines[2], "@@") {
		return "", false
	}
	name, _, _ := strings.Cut(lines[1][len("+++ "):], "\t")
	if name == "/dev/null" {
		name, _, _ = strings.Cut(lines[0][len("--- "):], "\t")
	}
	return clean(gitPrefix.ReplaceAllString(unquote(name), "")), true
}

func unquote(name string) string {
	if plain, err := strconv.Unquote(name); err == nil && name[0] == '"' {
		return plain
	}
	return name
}

func clean(path string) string { return text.Line(path, maxPath) }

// content returns a stretch as the files hold it, old lines and new alike.
func (f file) content() string {
	if !f.signed {
		return text.Words(f.text)
	}
	var b strings.Builder
	for line := range strings.Lines(text.Words(f.text)) {
		if strings.IndexByte(" +-", line[0]) >= 0 && !strings.HasPrefix(line, "-----BEGIN") {
			line = line[1:]
		}
		b.WriteString(line)
	}
	return b.String()
}
