package shape

import (
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"
)

// maxCompared bounds a list of objects that must be distinct. It is twice the
// membership of the largest room.
const maxCompared = 512

// checkLists refuses, before huma sees them, the lists that would cost it far
// more than their size. It goes on past maxItems, keeps an error for every
// fault of every item, and compares objects pairwise for uniqueItems: a
// megabyte of small objects would hold it for minutes.
func checkLists(schema *huma.Schema, tree any, at *huma.PathBuffer) error {
	if schema == nil {
		return nil
	}
	if schema.Ref != "" {
		schema = schemas.registry.SchemaFromRef(schema.Ref)
	}
	switch value := tree.(type) {
	case []any:
		return checkList(schema, value, at)
	case members:
		for name, member := range value {
			inner := schema.Properties[name]
			if inner == nil {
				inner, _ = schema.AdditionalProperties.(*huma.Schema)
			}
			at.Push(name)
			if err := checkLists(inner, member, at); err != nil {
				return err
			}
			at.Pop()
		}
	}
	return nil
}

func checkList(schema *huma.Schema, items []any, at *huma.PathBuffer) error {
	if schema.MaxItems != nil && len(items) > *schema.MaxItems {
		return misshapen(at.String(), fmt.Sprintf("expected at most %d items", *schema.MaxItems))
	}
	long := len(items) > maxCompared
	if long && schema.UniqueItems && slices.ContainsFunc(items, isComposite) {
		return misshapen(at.String(), fmt.Sprintf("expected at most %d items", maxCompared))
	}
	for i := 0; schema.Items != nil && i < len(items); i++ {
		at.PushIndex(i)
		err := checkLists(schema.Items, items[i], at)
		if err == nil && long { // stop at the first bad item
			err = validate(schema.Items, items[i], at)
		}
		if err != nil {
			return err
		}
		at.Pop()
	}
	return nil
}

func isComposite(value any) bool {
	switch value.(type) {
	case []any, members:
		return true
	}
	return false
}
