package claudecode

import (
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/inquirium"
)

// Effect says what one of Claude Code's file tools would edit, or only read. An edit
// with an argument that is not known here has neither, and so is shown as it came.
func Effect(tool string, input jsontext.Value) (edits []inquirium.Edit, reads []string) {
	whole := func(into any) bool { return json.Unmarshal(input, into, json.RejectUnknownMembers(true)) == nil }
	switch tool {
	case "Edit":
		var in struct {
			File string `json:"file_path"`
			Old  string `json:"old_string"`
			New  string `json:"new_string"`
			All  bool   `json:"replace_all"`
		}
		if whole(&in) {
			return []inquirium.Edit{{Path: in.File, Old: in.Old, New: in.New, Everywhere: in.All}}, nil
		}
	case "Write":
		var in struct {
			File    string `json:"file_path"`
			Content string `json:"content"`
		}
		if whole(&in) {
			return []inquirium.Edit{{Path: in.File, New: in.Content, Whole: true}}, nil
		}
	case "Read", "Glob", "Grep":
		var in struct {
			File    string `json:"file_path"`
			Path    string `json:"path"`
			Pattern string `json:"pattern"`
		}
		if json.Unmarshal(input, &in) != nil {
			return nil, nil
		}
		if p := in.Pattern; tool == "Glob" && (filepath.IsAbs(p) || strings.ContainsAny(p, `~\`) || strings.Contains(p, "..") || strings.Contains(p, "{/") || strings.Contains(p, ",/")) {
			return nil, nil
		}
		return nil, []string{in.File, in.Path} // an empty one is the working folder
	}
	return nil, nil
}
