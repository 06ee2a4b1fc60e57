// Package shape is the door through which JSON from outside becomes a struct.
//
// Constraints are declared on the type. Field constraints are huma's struct
// tags (pattern, enum, minLength, maximum, minItems, uniqueItems, format, ...),
// so the same declaration validates input and describes it in OpenAPI. A field
// is required unless it is tagged omitzero. Unknown members are refused unless
// the struct has a field `_ struct{} additionalProperties:"true"`. Constraints
// between fields are Rules.
package shape

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path"
	"reflect"
	"regexp"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/validation"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/internal/refusal"
)

// Limits on one record or API body.
const (
	MaxBytes = 1 << 20
	MaxDepth = 64
)

// Refusals of malformed input.
var (
	ErrTooLarge = refusal.New(refusal.Record, refusal.TooLarge, "too-large",
		"the record is larger than 1 MiB", "send less")
	ErrTooDeep = refusal.New(refusal.Record, refusal.TooLarge, "too-deep",
		"the JSON nests deeper than 64 levels", "flatten it")
	ErrSyntax = refusal.New(refusal.Record, refusal.Invalid, "bad-json",
		"not valid JSON", "send one UTF-8 JSON value without duplicate keys")
	ErrShape = refusal.New(refusal.Record, refusal.Invalid, "bad-shape",
		"the record does not have the required shape", "correct the field that the message names")
)

func init() {
	huma.DefaultArrayNullable = false
	huma.ValidateStrictCasing = true
	// People read these too, after the name of a flag.
	validation.MsgExpectedMinimumNumber = "expected at least %.15g"
	validation.MsgExpectedMaximumNumber = "expected at most %.15g"
	validation.MsgExpectedBePattern = "expected %s"
	validation.MsgExpectedMinLength = "expected at least %d characters"
	validation.MsgExpectedMaxLength = "expected at most %d characters"
}

// schemas caches the schema of each type that was decoded. A registry is not
// safe for concurrent use, and grows only on a type's first use.
var schemas = struct {
	sync.RWMutex
	registry huma.Registry
	byType   map[reflect.Type]*huma.Schema
}{registry: NewRegistry(), byType: map[reflect.Type]*huma.Schema{}}

var notInName = regexp.MustCompile(`[\w./-]*/|\W`)

// NewRegistry returns a schema registry that names types with their package,
// since several packages have an Offer or a Policy.
func NewRegistry() huma.Registry {
	return huma.NewMapRegistry("#/components/schemas/", func(t reflect.Type, hint string) string {
		for t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if t.Name() == "" {
			return hint
		}
		return path.Base(t.PkgPath()) + "." + notInName.ReplaceAllString(t.Name(), "")
	})
}

func schemaOf(t reflect.Type) *huma.Schema {
	schemas.RLock()
	s := schemas.byType[t]
	schemas.RUnlock()
	if s == nil {
		schemas.Lock()
		defer schemas.Unlock()
		s = schemas.registry.Schema(t, true, "Anonymous"+fmt.Sprint(len(schemas.byType)))
		schemas.byType[t] = s
	}
	return s
}

// Decode checks raw against the limits and T's constraints, and returns it as a T.
func Decode[T any](raw []byte) (T, error) {
	if len(raw) > MaxBytes {
		var zero T
		return zero, ErrTooLarge
	}
	return DecodeLarge[T](raw)
}

// DecodeLarge is Decode for input whose size the caller has already bounded.
func DecodeLarge[T any](raw []byte) (T, error) {
	var value T
	if err := Check(reflect.TypeFor[T](), raw); err != nil {
		return value, err
	}
	if err := json.Unmarshal(raw, &value); err != nil {
		return value, ErrShape.Because("%s", brief(err.Error()))
	}
	return value, nil
}

// Check tests raw against the nesting limit and the constraints of type t.
func Check(t reflect.Type, raw []byte) error {
	if err := checkDepth(raw); err != nil {
		return err
	}
	var tree any
	if err := json.Unmarshal(raw, &tree); err != nil {
		return ErrSyntax.Because("not valid JSON: %s", brief(err.Error()))
	}
	schema := schemaOf(t)
	schemas.RLock()
	defer schemas.RUnlock()
	if err := checkLists(schema, tree, huma.NewPathBuffer(nil, 0)); err != nil {
		return err
	}
	if err := validate(schema, tree, huma.NewPathBuffer(nil, 0)); err != nil {
		return err
	}
	return checkRules(schema, tree, "")
}

func validate(schema *huma.Schema, tree any, at *huma.PathBuffer) error {
	var result huma.ValidateResult
	huma.Validate(schemas.registry, schema, at, huma.ModeWriteToServer, tree, &result)
	if len(result.Errors) > 0 {
		// The offending value is left out: it may be a secret or a megabyte.
		detail, _ := errors.AsType[*huma.ErrorDetail](result.Errors[0])
		return misshapen(detail.Location, detail.Message)
	}
	return nil
}

func checkDepth(raw []byte) error {
	dec := jsontext.NewDecoder(bytes.NewBuffer(raw))
	for tokens := 0; ; tokens++ {
		// No record has this many. In a larger file of empty objects, each three
		// bytes would become a hundred.
		if tokens > MaxBytes {
			return ErrTooLarge.Because("the JSON has more than a million parts")
		}
		if _, err := dec.ReadToken(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return ErrSyntax.Because("not valid JSON: %s", brief(err.Error()))
		}
		if dec.StackDepth() > MaxDepth {
			return ErrTooDeep
		}
	}
}

func misshapen(at, problem string) error {
	if at = strings.TrimPrefix(at, "."); at == "" {
		return ErrShape.Because("%s", brief(problem))
	}
	refused := ErrShape.Because("%s: %s", brief(at), brief(problem)).About(brief(at))
	refused.Problem = brief(problem)
	return refused
}

// brief bounds text that may quote the input.
func brief(s string) string { return fmt.Sprintf("%.300s", s) }

// Text is the schema of a string type that matches pattern and has at most
// maxLength characters. Named id types return it from their Schema method.
func Text(pattern string, maxLength int) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeString, Pattern: pattern, MaxLength: &maxLength}
	s.PrecomputeMessages()
	return s
}

// Enum is the schema of a string type with a closed set of values.
func Enum[T ~string](values ...T) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeString}
	for _, v := range values {
		s.Enum = append(s.Enum, string(v))
	}
	s.PrecomputeMessages()
	return s
}

// Object is a JSON object that moot carries but does not interpret.
type Object jsontext.Value

// Schema implements huma.SchemaProvider.
func (Object) Schema(huma.Registry) *huma.Schema {
	s := &huma.Schema{Type: huma.TypeObject, AdditionalProperties: true}
	s.PrecomputeMessages()
	return s
}

// MarshalJSON returns the object's bytes.
func (o Object) MarshalJSON() ([]byte, error) {
	if len(o) == 0 {
		return []byte("{}"), nil
	}
	return o, nil
}

// UnmarshalJSON keeps the object's bytes.
func (o *Object) UnmarshalJSON(raw []byte) error {
	*o = bytes.Clone(raw)
	return nil
}
