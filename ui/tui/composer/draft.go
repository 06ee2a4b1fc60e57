package composer

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"moot/ui/tui/grid"
)

const (
	// A paste beyond either of these is folded into a placeholder.
	maxPasteBytes = 2000
	maxPasteLines = 20

	// maxShownBytes bounds what a keystroke lays out. A draft that grows
	// beyond it, by whatever means, is folded whole.
	maxShownBytes = 32 << 10
)

// A draft is text with a cursor. An edit writes to nothing that a copy shares.
type draft struct {
	shown  string // with placeholders in it
	folds  []fold // in order
	cursor int    // an offset in shown, never inside a placeholder
}

// A fold is a placeholder, which is edited as one character, and its text.
type fold struct {
	from, to int
	text     string
}

// text returns what a part of shown stands for.
func (d draft) text(from, to int) string {
	var b strings.Builder
	for _, f := range d.folds {
		if f.from >= from && f.to <= to {
			b.WriteString(d.shown[from:f.from])
			b.WriteString(f.text)
			from = f.to
		}
	}
	b.WriteString(d.shown[from:to])
	return b.String()
}

func (d draft) value() string { return d.text(0, len(d.shown)) }

// replace puts s in place of a part of shown, and the cursor after it.
func (d *draft) replace(from, to int, s string) {
	var kept []fold
	for _, f := range d.folds {
		if f.to <= from {
			kept = append(kept, f)
		} else if shift := len(s) - (to - from); f.from >= to {
			kept = append(kept, fold{f.from + shift, f.to + shift, f.text})
		}
	}
	*d = draft{d.shown[:from] + s + d.shown[to:], kept, from + len(s)}
	if len(d.shown) > maxShownBytes {
		whole := d.value()
		*d = draft{}
		d.insertFolded(whole)
	}
}

func (d *draft) insert(s string) { d.replace(d.cursor, d.cursor, s) }

func (d *draft) insertFolded(s string) {
	size := humanize.Bytes(uint64(len(s)))
	if lines := strings.Count(strings.TrimSuffix(s, "\n"), "\n") + 1; lines > 1 {
		size = fmt.Sprintf("%s lines, %s", humanize.Comma(int64(lines)), size)
	}
	label := "[pasted " + size + "]"
	if len(d.shown)+len(label) > maxShownBytes {
		d.insert(s) // which folds everything
		return
	}
	d.insert(label)
	f := fold{d.cursor - len(label), d.cursor, s}
	i, _ := slices.BinarySearchFunc(d.folds, f, func(a, b fold) int { return a.from - b.from })
	d.folds = slices.Insert(d.folds, i, f)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// clean gives text one kind of line end, and makes it the UTF-8 that JSON needs.
// Control codes are the owner's to send: they stay, and are drawn inert.
func clean(s string) string {
	return lineEnds.Replace(strings.ToValidUTF8(strings.TrimPrefix(s, "\ufeff"), string(unicode.ReplacementChar)))
}

func (d *draft) paste(s string) {
	if s = clean(s); len(s) > maxPasteBytes || strings.Count(s, "\n") > maxPasteLines {
		d.insertFolded(s)
	} else {
		d.insert(s)
	}
}

// spans returns shown, with its placeholders in a style of their own.
func (d draft) spans(placeholder grid.Style) (spans []grid.Span) {
	at := 0
	for _, f := range d.folds {
		spans = append(spans, grid.Span{Text: d.shown[at:f.from]}, grid.Span{Text: d.shown[f.from:f.to], Style: placeholder})
		at = f.to
	}
	return append(spans, grid.Span{Text: d.shown[at:]})
}

// around returns the ends of the character or placeholder that holds an offset.
func (d draft) around(at int) (from, to int) {
	start, end := d.lineStart(at), len(d.shown)
	for _, f := range d.folds {
		switch {
		case f.to <= at:
			start = max(start, f.to)
		case f.from <= at:
			return f.from, f.to
		default:
			end = min(end, f.from)
		}
	}
	for i, g := range grid.Glyphs(d.shown[start:end]) {
		if to := start + i + len(g.Text); to > at {
			return start + i, to
		}
	}
	return end, end
}

// The motions return where the cursor would go.

func (d draft) left() int {
	from, _ := d.around(max(0, d.cursor-1))
	return from
}

func (d draft) right() int {
	_, to := d.around(d.cursor)
	return to
}

func (d draft) lineStart(at int) int { return strings.LastIndexByte(d.shown[:at], '\n') + 1 }

func (d draft) lineEnd() int {
	line, _, _ := strings.Cut(d.shown[d.cursor:], "\n")
	return d.cursor + len(line)
}

func inWord(r rune) bool { return !unicode.IsSpace(r) }

func (d draft) wordLeft() int {
	from, _ := d.around(len(strings.TrimRightFunc(strings.TrimRightFunc(d.shown[:d.cursor], unicode.IsSpace), inWord)))
	return from
}

func (d draft) wordRight() int {
	rest := strings.TrimLeftFunc(strings.TrimLeftFunc(d.shown[d.cursor:], unicode.IsSpace), inWord)
	_, to := d.around(max(d.cursor, len(d.shown)-len(rest)-1))
	return to
}
