// Package screen is a terminal's picture: characters with colours, and a
// cursor. It is all that a viewer ever gets, so no escape code of the shared
// program reaches another terminal.
package screen

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// Limits of a screen.
const (
	MaxRows = 200
	MaxCols = 500
)

// A Screen is what a terminal shows at one moment.
type Screen struct {
	Rows   int      `json:"rows" minimum:"1" maximum:"200"`
	Cols   int      `json:"cols" minimum:"1" maximum:"500"`
	Lines  [][]Span `json:"lines" maxItems:"200"`
	Cursor Cursor   `json:"cursor"`
	Modes  Modes    `json:"modes,omitzero"`
}

// Modes say how the program wants keys and the mouse reported.
type Modes uint16

// The input modes.
const (
	CursorKeys Modes = 1 << iota
	Keypad
	BracketedPaste
	Focus
	MousePress
	MouseClick
	MouseDrag
	MouseMotion
	MouseSGR
)

// DECModes gives each input mode's number in a terminal's escape codes, in the
// order of their bits.
var DECModes = [...]int{1, 66, 2004, 1004, 9, 1000, 1002, 1003, 1006}

// A Span is a run of characters in one style.
type Span struct {
	Text  string `json:"t"`
	Style Style  `json:"s,omitzero"`
}

// A Style is how characters look. The zero Style is the terminal's default.
type Style struct {
	Fg    Color `json:"f,omitzero"`
	Bg    Color `json:"b,omitzero"`
	Attrs uint8 `json:"a,omitzero"`
}

// The bits of Style.Attrs.
const (
	Bold uint8 = 1 << iota
	Faint
	Italic
	Underline
	Blink
	Reverse
	Strike
)

// A Color is 0 for the default, 1 to 256 for a palette entry plus one, or RGB
// with the red, green and blue bytes below it.
type Color uint32

// RGB marks a direct colour.
const RGB Color = 1 << 24

// A Cursor counts from 0 at the top left.
type Cursor struct {
	Row    int  `json:"row" minimum:"0"`
	Col    int  `json:"col" minimum:"0"`
	Hidden bool `json:"hidden,omitzero"`
}

// Text returns the rows without their styles or trailing blanks.
func (s Screen) Text() []string {
	rows := make([]string, len(s.Lines))
	for i, line := range s.Lines {
		var row strings.Builder
		for _, span := range line {
			row.WriteString(span.Text)
		}
		rows[i] = strings.TrimRight(row.String(), " ")
	}
	return rows
}

// Wide returns the characters on the screen that take two columns, each once.
func (s Screen) Wide() []string {
	wide := map[string]bool{}
	for _, line := range s.Lines {
		for _, span := range line {
			if utf8.RuneCountInString(span.Text) == len(span.Text) {
				continue // ASCII
			}
			for cell, width := range Cells(span.Text) {
				if width > 1 {
					wide[cell] = true
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(wide))
}
