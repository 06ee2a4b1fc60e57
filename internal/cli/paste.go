package cli

import (
	"os"
	"regexp"

	"moot/node/inquirium/process"
)

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// pasteable quotes s for a command that the reader may paste.
func pasteable(s string) string {
	if needsNoQuotes.MatchString(s) {
		return s
	}
	return process.Quote(s)
}

func option(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + flag + " " + pasteable(value)
}

// program is how this binary was called. A newcomer's may not be on the PATH yet.
func program() string { return pasteable(os.Args[0]) }
