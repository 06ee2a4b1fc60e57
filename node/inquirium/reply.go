package inquirium

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

// MaxOutput is the most bytes of reply, reasoning included, that a runtime
// holds before it gives up on a babbling model.
const MaxOutput = 1 << 20

// finish returns what may leave the host of a runtime's output.
func finish(output string, limit int, generated bool) (string, error) {
	if !utf8.ValidString(output) || strings.ContainsRune(output, 0) {
		return "", Fail(Malformed, "the output is not UTF-8 text")
	}
	reply := strings.ReplaceAll(output, "\r\n", "\n")
	if generated {
		var closed bool
		if reply, closed = dropReasoning(reply); !closed {
			return "", Fail(Incomplete, "the output ends inside the model's reasoning")
		}
	}
	if reply = strings.TrimSpace(reply); reply == "" {
		return "", Fail(Empty, "%d bytes of output held no reply", len(output))
	}
	runes := []rune(reply)
	if len(runes) <= limit {
		return reply, nil
	}
	notice := fmt.Sprintf("\n\n[cut: the reply had %d characters and the limit is %d]", len(runes), limit)
	if limit <= len(notice) {
		return "", Fail(Malformed, "the reply has %d characters and the limit is %d", len(runes), limit)
	}
	return string(runes[:limit-len(notice)]) + notice, nil
}

var reasoningTag = regexp.MustCompile("(?i)`?<(/?)(?:think|thinking)>`?")

// dropReasoning removes <think> blocks, and reports whether all were closed.
// A tag between backticks is being talked about, not used.
func dropReasoning(output string) (reply string, closed bool) {
	var kept strings.Builder
	from, inside := 0, false
	for _, at := range reasoningTag.FindAllStringSubmatchIndex(output, -1) {
		start, end, closing := at[0], at[1], at[3] > at[2]
		before, after := output[start] == '`', output[end-1] == '`'
		switch {
		case before && after:
			continue
		case before:
			start++
		case after:
			end--
		}
		switch {
		case closing && !inside:
			// Some chat templates open the block themselves, in the prompt.
			kept.Reset()
		case !closing && !inside:
			kept.WriteString(output[from:start])
		}
		from, inside = end, !closing
	}
	return kept.String() + output[from:], !inside
}
