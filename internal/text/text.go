// Package text turns what people and peers hand us into text that is safe to use.
package text

import (
	"strings"
	"unicode"

	xunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns a saved file as UTF-8 without a byte order mark. A mark
// selects UTF-8 or UTF-16; a file without one is returned as it is.
func Decode(saved []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(xunicode.BOMOverride(transform.Nop), saved)
	return decoded, err
}

// Inert returns s with nothing in it that a terminal would act on or that
// reorders what is shown. Line feeds and tabs stay; the rest of the control
// characters are shown as U+FFFD, so their presence is not hidden.
func Inert(s string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(s, "\r\n", "\n"))
}

// Line returns s as one inert line of at most limit characters.
func Line(s string, limit int) string { return Cut(Inert(strings.Join(strings.Fields(s), " ")), limit) }

// Cut returns s in at most limit characters, of which the last shows that it was cut.
func Cut(s string, limit int) string {
	runes := []rune(s)
	if len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return string(runes)
}
