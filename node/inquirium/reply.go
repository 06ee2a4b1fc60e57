package inquirium

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxOutput is the most bytes of reply, reasoning included, that a runtime
// holds before it gives up on a babbling model.
const MaxOutput = 1 << 20

const cutNotice = "\n\n[cut: the reply had "

// finish returns what may leave the host of a runtime's output.
func finish(output string, limit int, generated bool) (string, error) {
	if !utf8.ValidString(output) || strings.ContainsRune(output, 0) {
		return "", Fail(Malformed, "the output is not UTF-8 text")
	}
	reply := output
	// Among plain line feeds, a carriage return is content: a patch for a file that has them.
	if strings.Count(output, "\r\n") == strings.Count(output, "\n") {
		reply = strings.ReplaceAll(output, "\r\n", "\n")
	}
	if generated {
		var closed bool
		if reply, closed = dropReasoning(reply); !closed {
			return "", Fail(Incomplete, "the output ends inside the model's reasoning")
		}
	}
	if reply = trim(reply); reply == "" {
		return "", Fail(Empty, "%d bytes of output held no reply", len(output))
	}
	runes := []rune(reply)
	if len(runes) <= limit {
		return reply, nil
	}
	notice := fmt.Sprintf(cutNotice+"%d characters and the limit is %d]", len(runes), limit)
	if limit <= len(notice) {
		return "", Fail(Malformed, "the reply has %d characters and the limit is %d", len(runes), limit)
	}
	return string(runes[:limit-len(notice)]) + notice, nil
}

var blankStart = regexp.MustCompile(`^(?:\s*\n| \b)`)

// trim takes the blank lines off both ends of a reply, but not the first line's
// indentation, nor the blank context that a closing diff needs in order to apply.
func trim(reply string) string {
	reply = blankStart.ReplaceAllString(reply, "")
	if !endsInHunk(reply) {
		return strings.TrimRightFunc(reply, unicode.IsSpace)
	}
	return strings.TrimSuffix(reply, "\n") + "\n"
}

const hunkStart = "@@ -"

// isHunkLine reports whether a line can continue a hunk of a diff. Git also
// takes an empty line as blank context.
func isHunkLine(line string) bool { return strings.ContainsRune(" +-\\\n", rune(line[0])) }

func endsInHunk(reply string) (inHunk bool) {
	for line := range strings.Lines(reply) {
		inHunk = strings.HasPrefix(line, hunkStart) || inHunk && isHunkLine(line)
	}
	return inHunk
}
