// Package upstream judges records by the Orbiplex JSON Schemas that lie beside
// the checkout. It is the tests' oracle, independent of moot's own checks; the
// program never imports it.
package upstream

import (
	"bytes"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"moot/acceptance/testkit"
)

// Validate fails the test unless raw is valid by the named schema, such as "room.v1".
func Validate(t testing.TB, schemaName string, raw []byte) {
	t.Helper()
	if err := Verdict(t, schemaName, raw); err != nil {
		t.Errorf("not a valid upstream %s: %v", schemaName, err)
	}
}

// Verdict returns why the named schema refuses raw, or nil. Formats are asserted.
func Verdict(t testing.TB, schemaName string, raw []byte) error {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return err
	}
	return compile(t, schemaName).Validate(value)
}

// Read returns a file of the upstream data, such as "valid/basic.room.json".
func Read(t testing.TB, file string) []byte {
	t.Helper()
	raw, err := os.ReadFile(testkit.Shared(t, filepath.Join("orbiplex", file)))
	testkit.Must(t, err)
	return raw
}

// An Example is one row of upstream's index.
type Example struct {
	Schema string
	Valid  bool
	File   string // empty for a schema that has no example
}

// Examples returns the rows of a group, such as "round".
func Examples(t testing.TB, group string) []Example {
	t.Helper()
	var examples []Example
	for line := range strings.Lines(string(Read(t, "index.tsv"))) {
		if row := strings.Fields(line); len(row) == 4 && row[0] == group {
			examples = append(examples, Example{row[1], row[2] == "valid", strings.TrimPrefix(row[3], "-")})
		}
	}
	if len(examples) == 0 {
		t.Fatalf("the index has no group %q", group)
	}
	return examples
}

var compiled sync.Map // schema name → *jsonschema.Schema

func compile(t testing.TB, name string) *jsonschema.Schema {
	t.Helper()
	if schema, ok := compiled.Load(name); ok {
		return schema.(*jsonschema.Schema)
	}
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) {
		return regexp.Compile(strings.ReplaceAll(pattern, `\u0000`, `\x00`)) // Go has no \u escape
	})
	compiler.UseLoader(folder(testkit.Shared(t, "orbiplex/schemas")))
	schema, err := compiler.Compile("file:///" + name + ".schema.json")
	testkit.Must(t, err)
	compiled.Store(name, schema)
	return schema
}

// folder loads every schema from one directory by file name, whatever host its
// URL names, so the oracle never uses the network.
type folder string

func (dir folder) Load(url string) (any, error) {
	raw, err := os.ReadFile(filepath.Join(string(dir), path.Base(url)))
	if err != nil {
		return nil, err
	}
	schema, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	// Schemas refer to each other by file name, which cannot be resolved
	// against a URN in $id.
	if members, ok := schema.(map[string]any); ok {
		delete(members, "$id")
	}
	return schema, err
}
