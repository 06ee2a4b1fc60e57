package text

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Reading is a saved file as a model gets it, and what that took.
type Reading struct {
	Text        string
	Diff        bool
	Uncoloured  bool   // colour codes were taken out
	OddBytes    int    // are not UTF-8, and stand as \xf6
	Unseen      int    // control and invisible characters, which stand as ⟨\r⟩ or ⟨\ufeff⟩
	FirstUnseen string // the escape of the first of those
}

// Read returns a saved file as UTF-8 with line feeds, or false if it is binary.
//
// How the whole was saved makes no difference: a byte order mark, UTF-16, CRLF,
// a terminal's colours. Everything within it does, so two lines that differ in
// the file differ in the reading. No encoding is guessed.
func Read(saved []byte) (Reading, bool) {
	decoded, err := Decode(saved)
	if err != nil || signature(saved) != "" {
		return Reading{}, false
	}
	s := string(decoded)
	if !strings.Contains(s, "\n") { // among line feeds, a lone CR redraws a line and does not end it
		s = strings.ReplaceAll(s, "\r", "\n")
	}
	form := formOf(s)
	if !form.diff && garbled(s) {
		return Reading{}, false
	}
	if form.crlf {
		s = strings.ReplaceAll(s, "\r\n", "\n")
	}
	plain := form.uncolour(s)
	r := Reading{Diff: form.diff, Uncoloured: len(plain) < len(s)}
	r.escape(plain)
	return r, true
}

// The brackets set an escape apart from source code that spells the same one.
const escapeOpen, escapeClose = "⟨", "⟩"

func (r *Reading) escape(s string) {
	oddByte := `\x%02x`
	if strings.Contains(s, `\x`) {
		oddByte = escapeOpen + oddByte + escapeClose
	}
	var b strings.Builder
	copied, before := 0, '\n'
	for i := 0; i < len(s); {
		c, size := utf8.DecodeRuneInString(s[i:])
		if odd := c == utf8.RuneError && size == 1; odd || r.unseen(before, c) {
			b.WriteString(s[copied:i])
			if copied = i + size; odd {
				r.OddBytes++
				fmt.Fprintf(&b, oddByte, s[i])
			} else {
				escape := escapeOpen + strings.Trim(strconv.QuoteRuneToASCII(c), "'") + escapeClose
				r.Unseen, r.FirstUnseen = r.Unseen+1, cmp.Or(r.FirstUnseen, escape)
				b.WriteString(escape)
			}
		}
		i, before = i+size, c
	}
	r.Text = b.String() + s[copied:]
}

// unseen reports whether a reader would miss a character. Prose keeps the marks
// that its script needs; in a diff, one may be all that has changed.
func (r *Reading) unseen(before, c rune) bool {
	const nonJoiner, joiner = '\u200c', '\u200d'
	switch {
	case c <= unicode.MaxLatin1 && unicode.IsControl(c):
		return c != '\n' && c != '\t' && (c != '\f' || r.Diff)
	case c <= unicode.MaxASCII:
		return false
	case c == nonJoiner || c == joiner:
		return r.Diff && before <= unicode.MaxASCII
	case r.Diff:
		return unicode.In(c, unicode.Cf, unicode.Zl, unicode.Zp)
	}
	return '\u202a' <= c && c <= '\u202e' // these reorder a line
}

var unescaped = strings.NewReplacer(escapeOpen+`\r`+escapeClose, "", escapeOpen, " ", escapeClose, " ")

// Words returns part of a reading with its escapes set off from the words beside
// them, for matching against patterns. Lines keep their numbers.
func Words(read string) string { return unescaped.Replace(read) }
