package config

import (
	"encoding"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"

	"moot/internal/refusal"
)

// A statement is a table's header or an assignment.
type statement struct {
	key        string // dotted, in lower case as the decoder matches it
	line       int
	header     bool
	start, end int // of an assignment's value
}

// statements returns what a file says, up to any fault in its syntax.
func statements(source []byte) (all []statement, err error) {
	var parser unstable.Parser
	var table []string
	for parser.Reset(source); parser.NextExpression(); {
		node := parser.Expression()
		s, key := statement{header: node.Kind != unstable.KeyValue}, table
		if s.header {
			key = nil
		}
		for parts := node.Key(); parts.Next(); {
			key = append(slices.Clip(key), string(parts.Node().Data))
			shape := parser.Shape(parts.Node().Raw)
			s.line, s.end = shape.Start.Line, shape.End.Offset
		}
		if s.header {
			table = key
			for s.end < len(source) && strings.IndexByte(" \t]", source[s.end]) >= 0 {
				s.end++
			}
		} else {
			s.start, s.end = int(node.Value().Raw.Offset), int(node.Raw.Offset+node.Raw.Length)
		}
		s.key = strings.ToLower(strings.Join(key, "."))
		all = append(all, s)
	}
	return all, parser.Error()
}

// firstMistake decodes ever more of the file until that fails, so that every
// mistake has its line, whichever check finds it. A good file has each setting
// at most once, which bounds the work.
func firstMistake(source []byte) *refusal.Refusal {
	all, syntax := statements(source)
	lines := map[string]int{}
	for _, s := range all {
		var mistake *refusal.Refusal
		if earlier := lines[s.key]; earlier > 0 {
			mistake = ErrInvalid.Because("%s is already on line %d", s.key, earlier)
		} else if _, err := decode(source[:s.end]); err != nil {
			mistake = explain(s, err)
		}
		if lines[s.key] = s.line; mistake != nil {
			return mistake.Because("line %d: %s", s.line, mistake.Message)
		}
	}
	if bad, ok := errors.AsType[*unstable.ParserError](syntax); ok {
		return explainSyntax(source, bad)
	}
	return nil
}

func explain(s statement, err error) *refusal.Refusal {
	if checked, ok := errors.AsType[*refusal.Refusal](err); ok {
		return checked
	}
	known := settings(reflect.TypeFor[Config](), "")
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		key := s.key
		if isTable(known[key]) { // written inline, so the fault is inside
			parts := unknown.Errors[0].Key()
			key += "." + parts[len(parts)-1]
		}
		return explainUnknown(key, s.header, known)
	}
	if form := formOf(known[s.key]); form != "" {
		return ErrInvalid.Because("%s must be %s", s.key, form)
	}
	return ErrInvalid.Because("%s: %s", s.key, strings.TrimPrefix(err.Error(), "toml: "))
}

// explainUnknown names the key that was probably meant, in whichever table.
func explainUnknown(key string, header bool, known map[string]reflect.Type) *refusal.Refusal {
	what := "setting"
	if header {
		what = "table"
	}
	unknown := ErrInvalid.Because("there is no %s %.80q", what, key)
	table, name := splitKey(key)
	meant, least := "", 2*max(1, min(len(name)/2, 3))+2
	for _, candidate := range slices.Sorted(maps.Keys(known)) {
		itsTable, itsName := splitKey(candidate)
		// Half an edit more for another table, so that ties go to this one.
		cost := 2 * levenshtein.ComputeDistance(fmt.Sprintf("%.80s", name), itsName)
		if itsTable != table {
			cost++
		}
		if cost < least && isTable(known[candidate]) == header {
			meant, least = candidate, cost
		}
	}
	switch itsTable, itsName := splitKey(meant); {
	case meant == "":
		return unknown
	case itsTable == table:
		return unknown.Because("%s; did you mean %s?", unknown.Message, itsName)
	case itsTable == "":
		return unknown.Because("%s; did you mean %s, above the first [table]?", unknown.Message, itsName)
	default:
		return unknown.Because("%s; did you mean %s, under [%s]?", unknown.Message, itsName, itsTable)
	}
}

func splitKey(key string) (table, name string) {
	dot := strings.LastIndexByte(key, '.')
	return key[:max(dot, 0)], key[dot+1:]
}

func explainSyntax(source []byte, bad *unstable.ParserError) *refusal.Refusal {
	var parser unstable.Parser
	parser.Reset(source)
	at := parser.Shape(parser.Range(bad.Highlight)).Start
	// The parser names a byte, and what a word processor put in takes several.
	switch r, size := utf8.DecodeRune(source[at.Offset:]); {
	case r == 0, r == utf8.RuneError && size == 1:
		return ErrInvalid.Because("line %d: the file is not in UTF-8", at.Line).Then("save it as UTF-8, then run `moot up` again")
	case r >= utf8.RuneSelf && size > 0:
		return ErrInvalid.Because("line %d: the character %#U cannot stand here", at.Line, r).
			Then("type the line again with plain spaces and straight quotes, then run `moot up` again")
	}
	return ErrInvalid.Because("line %d: %s", at.Line, bad.Message).
		Then("write a setting as key = \"text\" or key = 3, then run `moot up` again")
}

// settings returns the type of each key below a table, and of each table.
func settings(table reflect.Type, prefix string) map[string]reflect.Type {
	known := map[string]reflect.Type{}
	for field := range table.Fields() {
		key := prefix + field.Tag.Get("toml")
		if known[key] = field.Type; isTable(field.Type) {
			maps.Copy(known, settings(field.Type, key+"."))
		}
	}
	return known
}

func isTable(t reflect.Type) bool {
	return t != nil && t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// formOf says how a value is written, or nothing if the decoder says it better.
func formOf(t reflect.Type) string {
	switch t {
	case reflect.TypeFor[Duration]():
		return `a length of time such as "90s", "10m" or "2h"`
	case reflect.TypeFor[slog.Level]():
		return `"debug", "info", "warn" or "error"`
	case reflect.TypeFor[netip.AddrPort]():
		return `an IP address and a port, such as "127.0.0.1:0"`
	case reflect.TypeFor[int](), reflect.TypeFor[int64]():
		return "a whole number, without quotes"
	case reflect.TypeFor[string]():
		return "text in quotes"
	case reflect.TypeFor[[]string]():
		return `a list such as ["one", "two"]`
	}
	return ""
}
