package testkit

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
)

// Saved returns a text, written with line feeds, as editors and shells save it.
func Saved(text string) map[string]string {
	crlf := strings.ReplaceAll(text, "\n", "\r\n")
	in16 := func(order unicode.Endianness) string {
		saved, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(crlf) // it can encode any text
		return saved
	}
	return map[string]string{
		"clean": text, "CRLF": crlf, "BOM": "\ufeff" + text, "BOM and CRLF": "\ufeff" + crlf,
		"UTF-16LE": in16(unicode.LittleEndian), "UTF-16BE": in16(unicode.BigEndian),
	}
}
