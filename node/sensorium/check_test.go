package sensorium

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"moot/acceptance/testkit"
	"moot/acceptance/testkit/upstream"
	"moot/attestation"
	"moot/internal/shape"
	"moot/node/room/seal"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench/screen"
	"moot/relay"
)

func validate(t *testing.T, records ...record.Named) {
	t.Helper()
	t.Run("upstream accepts the records", func(t *testing.T) {
		for _, r := range records {
			raw, err := json.Marshal(r)
			testkit.Must(t, err)
			upstream.Validate(t, r.SchemaName(), raw)
		}
	})
}

// A bench is a viewer that is handed replies directly.
type bench struct {
	*viewer
	descriptor record.Descriptor
}

func newBench() bench {
	about := record.Context{Impact: string(Production), Summary: "the live database"}
	return bench{&viewer{}, describe("build", attestation.NewKey().Node(), "generation:1", about, time.Now())}
}

func oneLine(text string) screen.Screen {
	return screen.Screen{Rows: 1, Cols: 80, Lines: [][]screen.Span{{{Text: text}}}}
}

func (b bench) reply(at position, s screen.Screen) lookReply {
	now := time.Now()
	return lookReply{
		Descriptor: b.descriptor, Status: record.NewStatus(b.descriptor.Interface, record.Published, now),
		Update: &update{at, resultOf(b.descriptor, picture{raw: encodeScreen(s), taken: now}, now)},
	}
}

func (b bench) expect(t *testing.T, what string, reply lookReply, want error) {
	t.Helper()
	if _, err := b.see(reply, reply.Update, position{}); !errors.Is(err, want) {
		t.Errorf("%s: got %v, want %v", what, err, want)
	}
}

func TestRefusal12SecondDigest(t *testing.T) {
	b, at := newBench(), position{1, 3, 7}
	b.expect(t, "the first", b.reply(at, oneLine("FAIL")), nil)
	b.expect(t, "a second digest", b.reply(at, oneLine("ok")), ErrConflict)
	b.expect(t, "the first again", b.reply(at, oneLine("FAIL")), nil)
	b.expect(t, "the next", b.reply(position{1, 3, 8}, oneLine("ok")), nil)
}

func TestRefusal13StaleEpochOrMembership(t *testing.T) {
	b := newBench()
	for _, known := range []position{{Epoch: 3}, {Membership: 6}} {
		reply := b.reply(position{2, 5, 7}, oneLine("ok"))
		if _, err := b.see(reply, reply.Update, known); !errors.Is(err, ErrStale) {
			t.Errorf("behind the room at %+v: %v", known, err)
		}
	}
	b.expect(t, "the first", b.reply(position{2, 5, 7}, oneLine("ok")), nil)
	b.expect(t, "an earlier epoch", b.reply(position{1, 5, 8}, oneLine("ok")), ErrStale)
	b.expect(t, "an earlier membership", b.reply(position{2, 4, 8}, oneLine("ok")), ErrStale)
	b.expect(t, "an earlier screen", b.reply(position{2, 5, 6}, oneLine("ok")), ErrStale)
}

func TestRefusal15OrderedEvents(t *testing.T) {
	b := newBench()
	for what, spoil := range map[string]func(*record.Descriptor, *record.ReadResult){
		"ordered events": func(d *record.Descriptor, _ *record.ReadResult) { d.Delivery = "ordered-events" },
		"an event":       func(_ *record.Descriptor, r *record.ReadResult) { r.Frames[0].Kind = "event" },
		"a cursor":       func(_ *record.Descriptor, r *record.ReadResult) { r.Next = "7" },
		"a subscription": func(_ *record.Descriptor, r *record.ReadResult) { r.Delivery = "subscription" },
		"two frames":     func(_ *record.Descriptor, r *record.ReadResult) { r.Frames = slices.Repeat(r.Frames, 2) },
		"no frame":       func(_ *record.Descriptor, r *record.ReadResult) { r.Frames = nil },
	} {
		reply := b.reply(position{}, oneLine("ok"))
		spoil(&reply.Descriptor, &reply.Update.Result)
		b.expect(t, what, reply, ErrSchema)
	}
}

func TestRefusal17OperationalContext(t *testing.T) {
	b := newBench()
	for what, about := range map[string]record.Context{
		"missing": {}, "malformed": {Impact: "harmless"}, "oversized": {Impact: "test", Summary: strings.Repeat("é", 257)},
	} {
		reply := b.reply(position{}, oneLine("ok"))
		reply.Descriptor.Context, reply.Update.Result.Context = about, about
		b.expect(t, what, reply, ErrContext)
	}
	reply := b.reply(position{}, oneLine("ok"))
	reply.Update.Result.Context.Impact = string(Test)
	b.expect(t, "downgraded", reply, ErrContextStale)
	reply = b.reply(position{}, oneLine("ok"))
	reply.Update.Result.Generation = "generation:0"
	b.expect(t, "of another generation", reply, ErrGeneration)
}

func TestAViewerGetsNoEscapeCodes(t *testing.T) {
	b := newBench()
	b.descriptor.Context.Summary = "\x1b[2J"
	reply := b.reply(position{}, oneLine("a\x1b]52;c;AAAA\ab"))
	validate(t, reply.Descriptor, reply.Status, reply.Update.Result, reply.Update.Result.Frames[0])
	sight, err := b.see(reply, reply.Update, position{})
	if err != nil || strings.ContainsAny(sight.Rows[0]+sight.Summary, "\x1b\a") {
		t.Errorf("got %q and %q, %v", sight.Rows, sight.Summary, err)
	}
}

func TestTheLargestScreenFitsAFrame(t *testing.T) {
	b := newBench()
	for _, cell := range []string{"\U0001d400", `"`, "\"\u0301\u0302\u0303"} {
		s := screen.Screen{Rows: screen.MaxRows, Cols: screen.MaxCols}
		line := make([]screen.Span, s.Cols)
		for i := range line {
			line[i] = screen.Span{Text: cell, Style: screen.Style{Fg: screen.RGB | screen.Color(i)}}
		}
		s.Lines = slices.Repeat([][]screen.Span{line}, s.Rows)
		raw, err := json.Marshal(b.reply(position{}, s).Update)
		testkit.Must(t, err)
		if len(raw)+seal.Overhead > relay.MaxFrameBytes {
			t.Errorf("a screen of %q takes %d bytes", cell, len(raw))
		}
		u, err := shape.Decode[update](raw)
		testkit.Must(t, err)
		sight, err := sightOf(b.descriptor, u.Result)
		if err != nil || len(cell) <= 4 && !slices.Equal(sight.Rows, s.Text()) {
			t.Errorf("a screen of %q lost text: %v", cell, err)
		}
	}
}
