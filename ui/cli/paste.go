package cli

import (
	"os"

	"moot/node/inquirium/process"
)

var pasteable = process.Pasteable

func option(flag, value string) string {
	if value == "" {
		return ""
	}
	return " " + flag + " " + pasteable(value)
}

// program is how this binary was called. A newcomer's may not be on the PATH yet.
func program() string { return pasteable(os.Args[0]) }
