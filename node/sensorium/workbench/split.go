package workbench

import (
	"bytes"
	"unicode/utf8"

	"github.com/charmbracelet/x/ansi"
)

// maxSequence bounds an escape sequence. Longer ones carry pictures, titles or
// the clipboard, none of which is part of the screen.
const maxSequence = 256

// A splitter cuts output into whole characters and whole escape sequences,
// wherever the reads happened to end. The emulator is then never in the middle
// of either, and can be given corrections between them.
type splitter struct {
	partial  []byte // the start of a UTF-8 character
	sequence []byte // the start of an escape sequence
}

func (s *splitter) split(output []byte, text, sequence func([]byte)) {
	if len(s.partial) > 0 {
		output, s.partial = append(s.partial, output...), nil
	}
	for len(output) > 0 {
		if len(s.sequence) > 0 || output[0] == ansi.ESC {
			s.extend(output[:1], text, sequence)
			output = output[1:]
			continue
		}
		end := bytes.IndexByte(output, ansi.ESC)
		if end < 0 {
			end = whole(output)
			output, s.partial = output[:end], bytes.Clone(output[end:])
		}
		text(output[:end])
		output = output[end:]
	}
}

// whole returns the length of text without an unfinished last character.
func whole(text []byte) int {
	for i := len(text) - 1; i >= max(len(text)-utf8.UTFMax, 0); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return i
		}
	}
	return len(text)
}

// extend adds one byte to the current sequence.
func (s *splitter) extend(next []byte, text, sequence func([]byte)) {
	b, kind := next[0], byte(0)
	if len(s.sequence) > 1 {
		kind = s.sequence[1]
	}
	finish := func(end byte) {
		// Of the strings, only a question about the default colours matters.
		if len(s.sequence) < maxSequence && (!startsString(kind) || colorQuery.Match(s.sequence)) {
			sequence(append(s.sequence, end))
		}
		s.sequence = s.sequence[:0]
	}
	switch {
	case b == ansi.ESC:
		if startsString(kind) {
			finish(ansi.BEL)
		}
		s.sequence = append(s.sequence[:0], b)
	case b == ansi.CAN, b == ansi.SUB:
		s.sequence = s.sequence[:0]
	case kind == ']' && b == ansi.BEL:
		finish(b)
	case b < ' ' && !startsString(kind):
		text(next)
	case b >= ansi.DEL:
	case kind == 0 && b >= '0' && b != '[' && !startsString(b), kind == '[' && b >= '@', kind >= ' ' && kind < '0' && b >= '0':
		finish(b)
	case len(s.sequence) < maxSequence:
		s.sequence = append(s.sequence, b)
	}
}

func startsString(b byte) bool { return b == ']' || b == 'P' || b == 'X' || b == '^' || b == '_' }
