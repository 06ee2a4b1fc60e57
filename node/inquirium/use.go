package inquirium

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A Use is a call of a tool, as its agent's owner is told of it. All of its text comes from a model.
type Use struct {
	Tool    string
	Subject string // such as the file or the command
}

// UseOf picks a call's subject from its arguments, by the names that harnesses and moot give them.
func UseOf(tool string, arguments jsontext.Value) Use {
	var in struct {
		Command string `json:"command"`
		Pattern string `json:"pattern"`
		Query   string `json:"query"`
		URL     string `json:"url"`
		File    string `json:"file_path"`
		Path    string `json:"path"`
	}
	_ = json.Unmarshal(arguments, &in) // or the name alone is shown
	return Use{tool, strings.TrimSpace(cmp.Or(in.Command, in.Pattern, in.Query, in.URL) + " " + cmp.Or(in.File, in.Path))}
}

// An Edit is a change to a file that a harness asks to make.
type Edit struct {
	Path, Old, New string
	Whole          bool // New takes the place of whatever the file holds
	Everywhere     bool // that Old stands
}

// A Copy is a folder of the node's in which a harness works, in place of the one that it was granted.
type Copy struct {
	Dir  string
	Read []string // what its links lead to
}
