package shape

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
)

// Ruled is a struct with constraints between its fields. They are checked
// wherever the struct appears, after the constraints on single fields.
type Ruled interface{ Rules() []Rule }

// members is a JSON object under inspection, before it has a type.
type members = map[string]any

// A Rule is a statement about a JSON object. Fields are named as in JSON;
// "a.b" is member b of member a.
type Rule struct {
	says  string
	holds func(members) bool
}

func lookup(object members, field string) (any, bool) {
	name, rest, nested := strings.Cut(field, ".")
	value, ok := object[name]
	if !nested {
		return value, ok
	}
	inner, _ := value.(members)
	return lookup(inner, rest)
}

// Where states that field is present and passes test. T is the field's plain
// JSON type: string, float64, bool or []any.
func Where[T any](field, says string, test func(T) bool) Rule {
	return Rule{field + " " + says, func(object members) bool {
		value, _ := lookup(object, field)
		typed, ok := value.(T)
		return ok && test(typed)
	}}
}

// Is states that field has one of the values.
func Is[T string | bool | float64](field string, values ...T) Rule {
	words := make([]string, len(values))
	for i, v := range values {
		words[i] = fmt.Sprint(v)
	}
	return Where(field, "is "+strings.Join(words, " or "), func(v T) bool { return slices.Contains(values, v) })
}

// Has states that all the fields are present.
func Has(fields ...string) Rule { return presence(fields, true, " is given") }

// Lacks states that all the fields are absent.
func Lacks(fields ...string) Rule { return presence(fields, false, " is absent") }

func presence(fields []string, want bool, says string) Rule {
	return Rule{strings.Join(fields, ", ") + says, func(object members) bool {
		return !slices.ContainsFunc(fields, func(field string) bool {
			_, ok := lookup(object, field)
			return ok != want
		})
	}}
}

// AtMost states that number low does not exceed number high, if both are given.
func AtMost(low, high string) Rule {
	return Rule{low + " is at most " + high, func(object members) bool {
		a, _ := lookup(object, low)
		b, _ := lookup(object, high)
		x, hasLow := a.(float64)
		y, hasHigh := b.(float64)
		return !hasLow || !hasHigh || x <= y
	}}
}

// Not states that the rule does not hold.
func Not(rule Rule) Rule {
	return Rule{"not (" + rule.says + ")", func(object members) bool { return !rule.holds(object) }}
}

// All states that every rule holds.
func All(rules ...Rule) Rule {
	return counted(rules, "%s", " and ", func(n int) bool { return n == len(rules) })
}

// Any states that at least one rule holds.
func Any(rules ...Rule) Rule {
	return counted(rules, "(%s)", ") or (", func(n int) bool { return n > 0 })
}

// One states that exactly one rule holds.
func One(rules ...Rule) Rule {
	return counted(rules, "either (%s)", ") or (", func(n int) bool { return n == 1 })
}

func counted(rules []Rule, format, joint string, enough func(int) bool) Rule {
	words := make([]string, len(rules))
	for i, rule := range rules {
		words[i] = rule.says
	}
	return Rule{fmt.Sprintf(format, strings.Join(words, joint)), func(object members) bool {
		n := 0
		for _, rule := range rules {
			if rule.holds(object) {
				n++
			}
		}
		return enough(n)
	}}
}

// If states that whenever the condition holds, so do the consequences.
func If(condition Rule, consequences ...Rule) Rule {
	then := All(consequences...)
	return Rule{then.says + " when " + condition.says, func(object members) bool {
		return !condition.holds(object) || then.holds(object)
	}}
}

// checkRules walks a tree that has passed its schema. It applies Rules, and
// refuses null for an optional field, which huma lets through.
func checkRules(schema *huma.Schema, tree any, at string) error {
	var rules []Rule
	if schema.Ref != "" {
		if ruled, ok := reflect.New(schemas.registry.TypeFromRef(schema.Ref)).Interface().(Ruled); ok {
			rules = ruled.Rules()
		}
		schema = schemas.registry.SchemaFromRef(schema.Ref)
	}
	switch value := tree.(type) {
	case nil:
		if schema.Type != "" && !schema.Nullable {
			return misshapen(at, "expected "+schema.Type+", not null")
		}
	case []any:
		for i := 0; schema.Items != nil && i < len(value); i++ {
			if err := checkRules(schema.Items, value[i], fmt.Sprintf("%s[%d]", at, i)); err != nil {
				return err
			}
		}
	case members:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			member := schema.Properties[name]
			if member == nil {
				member, _ = schema.AdditionalProperties.(*huma.Schema)
			}
			if member == nil {
				continue
			}
			if err := checkRules(member, value[name], at+"."+name); err != nil {
				return err
			}
		}
		for _, rule := range rules {
			if !rule.holds(value) {
				return misshapen(at, "required: "+rule.says)
			}
		}
	}
	return nil
}
