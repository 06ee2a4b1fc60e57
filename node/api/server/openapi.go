package server

import (
	"maps"
	"reflect"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/api"
)

// openAPI describes the routed operations with the same schemas that check
// their input.
func (m *mux) openAPI(version string) (api.Bytes, error) {
	registry := shape.NewRegistry()
	doc := huma.OpenAPI{
		OpenAPI:  "3.1.0",
		Info:     &huma.Info{Title: "moot local API", Version: version},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas:         registry,
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, op := range m.operations {
		doc.AddOperation(op.describe(registry))
	}
	return doc.MarshalJSON()
}

func (op operation) describe(registry huma.Registry) *huma.Operation {
	const plain = "application/json"
	mediaType := plain
	if op.stream {
		mediaType = api.StreamType
	}
	described := &huma.Operation{
		Method: op.method, Path: op.path, Summary: op.summary,
		Responses: map[string]*huma.Response{
			"200":     {Description: "Done", Content: content(registry, op.out, mediaType)},
			"default": {Description: "Refused", Content: content(registry, reflect.TypeFor[refusal.Body](), plain)},
		},
	}
	for _, match := range api.Placeholder.FindAllStringSubmatch(op.path, -1) {
		described.Parameters = append(described.Parameters,
			&huma.Param{Name: match[1], In: "path", Required: true, Schema: &huma.Schema{Type: huma.TypeString}})
	}
	switch {
	case op.in == reflect.TypeFor[api.None]():
	case inQuery(op.method):
		params := registry.Schema(op.in, false, "")
		for _, name := range slices.Sorted(maps.Keys(params.Properties)) {
			described.Parameters = append(described.Parameters, &huma.Param{
				Name: name, In: "query", Required: slices.Contains(params.Required, name), Schema: params.Properties[name],
			})
		}
	default:
		described.RequestBody = &huma.RequestBody{Content: content(registry, op.in, plain)}
	}
	return described
}

func content(registry huma.Registry, t reflect.Type, mediaType string) map[string]*huma.MediaType {
	if t == reflect.TypeFor[api.Bytes]() {
		return map[string]*huma.MediaType{"*/*": {}}
	}
	return map[string]*huma.MediaType{mediaType: {Schema: registry.Schema(t, true, "")}}
}
