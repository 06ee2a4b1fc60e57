// Package guide reads the commands out of a page of the manual, so that a test
// runs what the reader is told to type.
//
// Every shell block names the machines that it is typed on, after its language,
// where a rendered page does not show it:
//
//	```sh on=ana,bo
//	moot join TICKET
//	```
//
// A shell block that names none is an error, so no command escapes the test.
// Blocks in other languages are passed over. A word in capitals stands for
// something that the reader pastes in; see Step.Fill.
package guide

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/testkit"
)

// A Step is one command on one machine.
type Step struct {
	Section string // the heading above it
	Line    int    // where it starts in the page
	On      string
	Command string // for sh -c
}

// Read returns the steps of a page, given by its path in the checkout.
// PATH#HEADING reads only the part of the page under that "## " heading.
func Read(t testing.TB, path string) []Step {
	t.Helper()
	file, heading, partial := strings.Cut(path, "#")
	content, err := os.ReadFile(filepath.Join(testkit.Root(), file))
	testkit.Must(t, err)
	page := string(content)
	if partial {
		page = under(heading, page)
	}
	steps, err := parse(page)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return steps
}

// under empties the lines of the page's other parts, so that steps keep their line numbers.
func under(heading, page string) string {
	lines, within := strings.Split(page, "\n"), false
	for i, line := range lines {
		if title, starts := strings.CutPrefix(line, "## "); starts {
			within = strings.TrimSpace(title) == heading
		}
		if !within {
			lines[i] = ""
		}
	}
	return strings.Join(lines, "\n")
}

var shells = []string{"sh", "bash", "shell", "console"}

// parse gives each of a block's machines the whole block in turn.
func parse(page string) (steps []Step, err error) {
	var section string
	lines := strings.Split(strings.ReplaceAll(page, "\r\n", "\n"), "\n")
	for i := 0; i < len(lines); i++ {
		if strings.HasPrefix(lines[i], "#") {
			section = strings.TrimLeft(lines[i], "# ")
		}
		info, fenced := strings.CutPrefix(strings.TrimSpace(lines[i]), "```")
		if !fenced {
			continue
		}
		length := slices.IndexFunc(lines[i+1:], func(line string) bool { return strings.TrimSpace(line) == "```" })
		if length < 0 {
			return nil, fmt.Errorf("line %d: the block does not end", i+1)
		}
		if language, rest, _ := strings.Cut(info, " "); slices.Contains(shells, language) {
			machines, named := strings.CutPrefix(rest, "on=")
			if !named || machines == "" {
				return nil, fmt.Errorf("line %d: the block does not say on=MACHINE", i+1)
			}
			for machine := range strings.SplitSeq(machines, ",") {
				steps = append(steps, commands(Step{Section: section, Line: i + 2, On: machine}, lines[i+1:][:length])...)
			}
		}
		i += length + 1
	}
	if len(steps) == 0 {
		return nil, errors.New("the page has no commands")
	}
	return steps, nil
}

// commands splits a block, which starts where first says, into its commands.
// A here-document is part of its command.
func commands(first Step, block []string) (steps []Step) {
	continued, document := false, false
	for i, line := range block {
		if document {
			steps[len(steps)-1].Command += "\n" + line
			document = line != "EOF"
			continue
		}
		switch line = strings.TrimSpace(line); {
		case continued:
			steps[len(steps)-1].Command += "\n" + line
		case line == "" || strings.HasPrefix(line, "#"):
			continue
		default:
			steps = append(steps, Step{first.Section, first.Line + i, first.On, line})
		}
		continued, document = strings.HasSuffix(line, `\`), strings.HasSuffix(line, "<<'EOF'")
	}
	return steps
}

var word = regexp.MustCompile(`\S+`)

// Fill returns the command with each word that is a key of pasted replaced by
// its value, quoted for the shell.
func (s Step) Fill(pasted map[string]string) string {
	return word.ReplaceAllStringFunc(s.Command, func(w string) string {
		if value, ok := pasted[w]; ok {
			return "'" + strings.ReplaceAll(value, "'", `'\''`) + "'"
		}
		return w
	})
}
