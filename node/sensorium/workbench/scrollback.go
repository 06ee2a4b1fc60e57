package workbench

import (
	"slices"

	"moot/node/sensorium/workbench/screen"
)

// maxScrollbackBytes bounds the text that is kept for viewers, as maxScrolled does its lines.
const maxScrollbackBytes = 128 << 10

// A Mark is a place in a terminal's scrollback. The zero Mark is its start.
type Mark uint64

// A scrollback is the text of the last lines that left the top while it was recording.
type scrollback struct {
	recording bool
	lines     []string
	bytes     int
	end       Mark // after the last line
}

func (s *scrollback) add(lines []string) {
	for _, line := range lines {
		s.lines, s.bytes, s.end = append(s.lines, line), s.bytes+len(line), s.end+1
		for len(s.lines) > maxScrolled || s.bytes > maxScrollbackBytes {
			s.lines, s.bytes = s.lines[1:], s.bytes-len(s.lines[0])
		}
	}
}

func (s *scrollback) erase() { s.lines, s.bytes = nil, 0 }

// collect takes the lines that have left the top from the library, which holds
// the last maxScrolled. It runs only when they are asked for, so a flood costs no more.
func (e *emulator) collect() {
	var lines [][]screen.Span
	for _, line := range e.vt.Scrollback().Lines() {
		lines = append(lines, spans(len(line), line.At))
	}
	e.vt.ClearScrollback()
	e.unviewed = append(e.unviewed, lines...)
	e.unviewed = slices.Delete(e.unviewed, 0, max(len(e.unviewed)-maxScrolled, 0))
	if e.scrollback.recording {
		e.scrollback.add(screen.Screen{Lines: lines}.Text())
	}
}

// withScrollback calls use with the scrollback as of now.
func (t *Terminal) withScrollback(use func(*scrollback)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.emulator.collect()
	use(&t.emulator.scrollback)
}

// Record says whether lines that leave the top from now on enter the scrollback. At first they do not.
func (t *Terminal) Record(on bool) { t.withScrollback(func(s *scrollback) { s.recording = on }) }

// EraseScrollback forgets the lines recorded so far.
func (t *Terminal) EraseScrollback() { t.withScrollback((*scrollback).erase) }

// Mark returns the place after every line that has left the top so far.
func (t *Terminal) Mark() (end Mark) {
	t.withScrollback(func(s *scrollback) { end = s.end })
	return end
}

// Scrollback returns what is left of the lines recorded after a mark, oldest first.
func (t *Terminal) Scrollback(after Mark) (lines []string) {
	t.withScrollback(func(s *scrollback) {
		lines = slices.Clone(s.lines[len(s.lines)-min(int(s.end-after), len(s.lines)):])
	})
	return lines
}
