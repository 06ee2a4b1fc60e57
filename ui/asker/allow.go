package asker

import (
	"regexp"
	"strings"
)

// allowance takes a name bare, or quoted as a refusal prints it.
var allowance = regexp.MustCompile(`^--allow-secret[ =]+('(?:[^']|'\\'')*'|\S+)\s*`)

// CutAllowances takes each `--allow-secret NAME` off the start of a typed line.
func CutAllowances(line string) (names []string, rest string) {
	for {
		match := allowance.FindStringSubmatch(line)
		if match == nil {
			return names, line
		}
		name := match[1]
		if len(name) > 1 && name[0] == '\'' && name[len(name)-1] == '\'' {
			name = strings.ReplaceAll(name[1:len(name)-1], `'\''`, "'")
		}
		names, line = append(names, name), line[len(match[0]):]
	}
}
