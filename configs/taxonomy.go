package configs

import _ "embed" // for go:embed

// Taxonomy is the topics that a new federation starts with.
//
//go:embed taxonomy.toml
var Taxonomy []byte
