package text

import (
	"bytes"
	"cmp"
	"net/http"
	"strings"
	"unicode/utf8"
)

// MediaType returns the type of a file that Read finds binary, by its content.
func MediaType(saved []byte) string { return cmp.Or(signature(saved), unknownType) }

const unknownType = "application/octet-stream"

// signature returns the type that a binary format's first bytes announce, if any.
func signature(saved []byte) string {
	const tarMagicAt = 257
	magic := saved[min(tarMagicAt, len(saved)):]
	switch sniffed := http.DetectContentType(saved); {
	case sniffed == "application/pdf": // which may be all ASCII
		return sniffed
	case bytes.IndexByte(saved, 0) < 0: // text may well begin with "GIF89a"
		return ""
	case bytes.HasPrefix(magic, []byte("ustar\x00")) || bytes.HasPrefix(magic, []byte("ustar  \x00")):
		return "application/x-tar"
	case sniffed == unknownType || strings.HasPrefix(sniffed, "text/"):
		return ""
	case (sniffed == "image/bmp" || sniffed == "audio/mpeg") && !garbled(string(saved)): // "BM" and "ID3" begin words too
		return ""
	default:
		return sniffed
	}
}

// garbled reports whether s has more control bytes than stray into text. A run of
// them counts once, as where a crash left a block of zeros in a log.
func garbled(s string) bool {
	controls, runs, odd, inRun := 0, 0, 0, false
	for _, c := range s {
		control := c < '\a' || c > '\r' && c < ' ' && c != '\x1b'
		if control {
			controls++
			if !inRun {
				runs++
			}
		} else if c == utf8.RuneError {
			odd++
		}
		inRun = control
	}
	return controls*2 > len(s) || // mostly padding
		runs > 8 && runs*50 > len(s) || // records or compressed data
		runs > 1 && (controls+odd)*3 > len(s) // the same, but short
}
