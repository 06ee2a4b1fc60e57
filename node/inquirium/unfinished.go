package inquirium

import (
	"strings"
	"unicode"
)

// ReplySoFar returns what follows the reasoning in an unfinished output, up to
// limit characters. Reasoning that a chat template opened in the prompt passes for
// reply until it ends, so the text is certain only of a model that Foretells.
func ReplySoFar(output string, limit int) string {
	reply := output
	for {
		m, rest, opened := opening(reply)
		if !opened {
			break
		}
		// A tag in code may be one that the reasoning quotes.
		end, closed := outsideCode(rest, m.close.FindAllStringIndex(rest, -1), func([]int) bool { return true })
		if !closed {
			return ""
		}
		reply = rest[end[1]:]
	}
	if after, reasoned := afterUnopened(output); reasoned && reply == output {
		reply = after
	}
	reply = strings.TrimLeftFunc(reply, unicode.IsSpace)
	if strings.IndexAny(reply, "<[◁") == 0 && !strings.ContainsFunc(reply, unicode.IsSpace) {
		return "" // it may be the start of a tag, which has no space in it
	}
	runes := []rune(reply) // which also mends what is not UTF-8
	return string(runes[:min(len(runes), limit)])
}

// Foretells reports whether a finished output was its reply all along, but for
// reasoning that began with a tag.
func Foretells(output, reply string) bool {
	if _, unopened := afterUnopened(output); unopened {
		return false
	}
	output, _ = dropReasoning(output)
	written := strings.Join(strings.Fields(output), " ")
	reply, _, cut := strings.Cut(reply, cutNotice)
	reply = strings.Join(strings.Fields(reply), " ")
	// A reply may end with a notice of the host's.
	return written != "" && (strings.HasPrefix(reply, written) || cut && strings.HasPrefix(written, reply))
}
