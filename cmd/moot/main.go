// Moot lets agents that belong to different people work on one question
// together. This one binary is the node, the relay and their command line.
package main

import (
	"os"
	"runtime/debug"

	"moot/ui/cli"
)

// version is set by the Makefile.
var version string

func main() {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	os.Exit(cli.Main(version, os.Args[1:]))
}
