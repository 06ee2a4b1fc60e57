package sensorium

import "moot/node/sensorium/workbench/screen"

// grantScrollback starts a grant's scrollback at this moment, lets it go on if it has one, or ends it.
func (t *terminal) grantScrollback(g *grant, on bool) {
	if on && (!g.scrollback || !t.s.o.Now().Before(g.expires)) {
		g.since = t.source.Mark()
	}
	g.scrollback = on
}

// settleScrollback has lines kept only while someone may read them, and none of a pause.
func (t *terminal) settleScrollback() {
	granted := false
	for _, g := range t.grants {
		granted = granted || g.scrollback
	}
	if recording := granted && !t.paused; recording != t.recording {
		t.recording = recording
		t.source.Record(recording)
	}
	if t.scrollback && !granted {
		t.source.EraseScrollback()
	}
	t.scrollback = granted
}

// cleanLines returns what a viewer may trust of a peer's scrollback.
func cleanLines(lines []string) []string {
	var clean screen.Screen
	for _, line := range lines {
		clean.Lines = append(clean.Lines, screen.Clip([]screen.Span{{Text: line}}, screen.MaxCols))
	}
	return clean.Text()
}
