package console_test

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
)

var update = flag.Bool("update", false, "rewrite web/api.d.ts")

func TestTypesAreCurrent(t *testing.T) {
	const path = "web/api.d.ts"
	want := declarations(describe(t, nodetest.New(t, "a", "").Start()))
	if *update {
		testkit.Must(t, os.WriteFile(path, []byte(want), 0o644))
	}
	got, err := os.ReadFile(path)
	testkit.Must(t, err)
	if string(got) != want {
		t.Errorf("%s is behind the API: run `make console-types`", path)
	}
}

func sorted[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

// declarations puts the API's description in TypeScript.
func declarations(doc openAPI) string {
	var out strings.Builder
	out.WriteString("// Code generated from the API's description by `make console-types`. DO NOT EDIT.\n\ndeclare namespace Api {\n")
	for _, name := range sorted(doc.Components.Schemas) {
		pkg, short, qualified := strings.Cut(name, ".")
		if declared := doc.Components.Schemas[name].String(); qualified {
			fmt.Fprintf(&out, "  namespace %s { type %s = %s }\n", pkg, short, declared)
		} else {
			fmt.Fprintf(&out, "  type %s = %s\n", name, declared)
		}
	}
	out.WriteString("\n  type Route =\n")
	for _, path := range sorted(doc.Paths) {
		var segments []string
		for segment := range strings.SplitSeq(path, "/") {
			if segment = strconv.Quote(segment); api.Placeholder.MatchString(segment) {
				segment = "string"
			}
			segments = append(segments, segment)
		}
		for _, method := range sorted(doc.Paths[path]) {
			op := doc.Paths[path][method]
			fmt.Fprintf(&out, "    | { method: %q; path: [%s]; in: %s; out: %s }\n",
				strings.ToUpper(method), strings.Join(segments, ", "), op.input(), op.Responses["200"].declared("unknown"))
		}
	}
	return out.String() + "}\n"
}

func (op operation) input() string {
	if op.RequestBody != nil {
		return op.RequestBody.declared("Blob | ArrayBuffer")
	}
	var members []string
	for _, p := range op.Parameters {
		if p.In == "query" {
			members = append(members, member(p.Name, p.Required, "string | number"))
		}
	}
	if members == nil {
		return "{ [name: string]: never }"
	}
	return "{ " + strings.Join(members, "; ") + " }"
}

// declared returns the type of a body; one without a schema has the type raw.
func (b body) declared(raw string) string {
	for _, content := range b.Content {
		if content.Schema != nil {
			return content.Schema.String()
		}
	}
	return raw
}

func member(name string, required bool, declared string) string {
	if strings.ContainsAny(name, "/-.@$") {
		name = strconv.Quote(name)
	}
	if !required {
		name += "?"
	}
	return name + ": " + declared
}

type schema struct {
	Ref        string             `json:"$ref"`
	Type       jsontext.Value     `json:"type"` // a name, or a name and "null"
	Enum       []jsontext.Value   `json:"enum"`
	Items      *schema            `json:"items"`
	Properties map[string]*schema `json:"properties"`
	Required   []string           `json:"required"`
	Additional jsontext.Value     `json:"additionalProperties"` // a boolean or a schema
}

func (s *schema) String() string {
	if name, ok := strings.CutPrefix(s.Ref, "#/components/schemas/"); ok {
		return "Api." + name
	}
	var choices []string
	for _, value := range s.Enum {
		choices = append(choices, string(value))
	}
	if choices == nil {
		for kind := range strings.SplitSeq(strings.Trim(string(s.Type), "[]"), ",") {
			choices = append(choices, s.as(strings.Trim(kind, `"`)))
		}
	}
	return strings.Join(choices, " | ")
}

func (s *schema) as(kind string) string {
	switch kind {
	case "":
		return "unknown"
	case "integer":
		return "number"
	case "array":
		return "Array<" + s.Items.String() + ">"
	case "object":
		var values schema
		if json.Unmarshal(s.Additional, &values) == nil || len(s.Properties) == 0 {
			return "{ [name: string]: " + values.String() + " }"
		}
		var members []string
		for _, name := range sorted(s.Properties) {
			members = append(members, member(name, slices.Contains(s.Required, name), s.Properties[name].String()))
		}
		return "{ " + strings.Join(members, "; ") + " }"
	}
	return kind
}
