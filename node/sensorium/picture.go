package sensorium

import (
	"bytes"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/node/room"
	"moot/node/sensorium/workbench/screen"
)

const (
	// maxScreenBytes leaves room in a relay frame for the records around a screen.
	maxScreenBytes = 500 << 10
	// maxRowBytes is a full row of the longest characters. That many rows fit
	// maxScreenBytes even if JSON has to escape a character in every cell.
	maxRowBytes = 4 * screen.MaxCols
)

// A picture is a screen, encoded and numbered. The number rises when the content changes.
type picture struct {
	raw      jsontext.Value
	sequence uint64
	taken    time.Time
}

func (p picture) at(view room.Projection) position {
	return position{Epoch: view.Epoch, Membership: view.MembershipHighWater, Sequence: p.sequence}
}

// capture makes the picture current.
func (t *terminal) capture() {
	t.picture.taken = t.s.o.Now()
	if raw := encodeScreen(t.source.Screen()); !bytes.Equal(raw, t.picture.raw) {
		t.picture.raw = raw
		t.picture.sequence++
	}
}

// encodeScreen makes any screen fit a frame. One that is too large, such as a
// huge window with another colour in every cell, keeps its text and loses its styles.
func encodeScreen(s screen.Screen) jsontext.Value {
	raw, err := json.Marshal(s)
	if err == nil && len(raw) <= maxScreenBytes {
		return raw
	}
	rows := s.Text()
	s.Lines = make([][]screen.Span, len(rows))
	for i, row := range rows {
		s.Lines[i] = []screen.Span{{Text: strings.ToValidUTF8(row[:min(len(row), maxRowBytes)], "")}}
	}
	raw, _ = json.Marshal(s) // only invalid UTF-8 could make it fail
	return raw
}
