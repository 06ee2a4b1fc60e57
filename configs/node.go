package configs

import _ "embed" // for go:embed

// Node is the commented config that a new home starts with.
//
//go:embed node.toml
var Node []byte
