package room

import (
	"reflect"
	"testing"

	"moot/acceptance/testkit/upstream"
	"moot/internal/shape"
)

func TestUpstreamExamplesGetTheirVerdicts(t *testing.T) {
	types := map[string]reflect.Type{
		"agora-record.v1":        reflect.TypeFor[Record](),
		"room.v1":                reflect.TypeFor[Opening](),
		"room-policy.v1":         reflect.TypeFor[Policy](),
		"room-membership.v1":     reflect.TypeFor[Membership](),
		"room-event.v1":          reflect.TypeFor[Event](),
		"room-relay-endpoint.v1": reflect.TypeFor[Endpoint](),
		"room-live-message.v2":   reflect.TypeFor[LiveMessage](),
	}
	seen := map[string]bool{}
	for _, example := range upstream.Examples(t, "round") {
		if typ, ok := types[example.Schema]; ok {
			seen[example.Schema] = true
			if err := shape.Check(typ, upstream.Read(t, example.File)); (err == nil) != example.Valid {
				t.Errorf("%s: %v", example.File, err)
			}
		}
	}
	if len(seen) != len(types) {
		t.Errorf("examples cover only %v", seen)
	}
}
