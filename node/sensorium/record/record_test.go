package record_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/internal/shape"
	"moot/node/sensorium/record"
)

func TestWhatIsConstructedIsValidUpstream(t *testing.T) {
	now, id := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC), record.NewInterfaceID()
	for _, r := range []record.Named{
		record.Classify(record.Public), record.Classify(record.Community), record.Classify(record.Personal),
		record.NewCause("node:a", now), record.NewStatus(id, record.Suspended, now), record.NewInput("terminal:1", []byte("ls\r")),
		record.DescribeScreen(record.Publication{
			Interface: id, Name: "build", Publisher: "node:a", MaxTier: record.Community, Topic: "terminal",
			Generation: "generation:1", Context: record.Context{Impact: "test"}, Published: now, Expires: now,
		}),
	} {
		raw, err := json.Marshal(r)
		testkit.Must(t, err)
		upstream.Validate(t, r.SchemaName(), raw)
	}
}

func TestASummaryIsBoundedInBytes(t *testing.T) {
	for letters, want := range map[int]error{256: nil, 257: shape.ErrShape} {
		raw, err := json.Marshal(record.Context{Impact: "test", Summary: strings.Repeat("é", letters)})
		testkit.Must(t, err)
		if _, err := shape.Decode[record.Context](raw); !errors.Is(err, want) {
			t.Errorf("%d two-byte letters: %v", letters, err)
		}
	}
}

func TestInputMustMatchItsDigest(t *testing.T) {
	input := record.NewInput("terminal:1", []byte("ls"))
	if typed, err := input.Bytes(); err != nil || string(typed) != "ls" {
		t.Errorf("got %q, %v", typed, err)
	}
	input.Base64 = record.NewInput("terminal:1", []byte("rm")).Base64
	if _, err := input.Bytes(); !errors.Is(err, shape.ErrShape) {
		t.Errorf("other bytes: %v", err)
	}
}
