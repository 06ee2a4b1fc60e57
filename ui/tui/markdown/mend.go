package markdown

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// mend prepares the beginning of a text for showing. It holds back an ending
// whose meaning the next characters decide, and returns the marks that would
// close what is open, so that "**bo" is bold already and nothing shifts later.
func mend(source string) (settled, closers string) {
	done, line := lastLine(source)
	content := strings.TrimLeft(line, " \t>")
	undecided := strings.Trim(content, " \t-=+*_#`~.)0123456789") == "" ||
		strings.HasPrefix(content, "```") || strings.HasPrefix(content, "~~~") || tableRow(content)
	if !undecided {
		line = strings.TrimRight(line, " \t*~`\\")
		return done + line, unclosed(line)
	}
	// A table's first row is a paragraph until the second has come.
	earlier, previous := lastLine(strings.TrimSuffix(done, "\n"))
	if _, before := lastLine(strings.TrimSuffix(earlier, "\n")); tableRow(previous) && !tableRow(before) {
		return earlier, ""
	}
	return done, ""
}

func lastLine(s string) (before, line string) {
	at := strings.LastIndexByte(s, '\n') + 1
	return s[:at], s[at:]
}

func tableRow(line string) bool { return strings.HasPrefix(strings.TrimLeft(line, " \t>"), "|") }

// unclosed returns the marks that end the code, emphasis or link that is open
// at the end of line.
func unclosed(line string) string {
	var open []string
	for i := 0; i < len(line); {
		mark := line[i : i+1]
		if strings.Contains("`*~", mark) {
			mark = line[i : len(line)-len(strings.TrimLeft(line[i:], mark))]
		}
		before, _ := utf8.DecodeLastRuneInString(line[:i])
		i += len(mark)
		after, _ := utf8.DecodeRuneInString(line[i:])
		innermost := ""
		if len(open) > 0 {
			innermost = open[len(open)-1]
		}
		switch {
		case strings.HasPrefix(innermost, "`") || innermost == ")": // no other mark counts in there
			if mark == innermost {
				open = open[:len(open)-1]
			}
		case mark == `\`:
			i++
		case mark[0] == '`':
			open = append(open, mark)
		case mark == "[":
			open = append(open, "")
		case mark == "]" && len(open) > 0 && innermost == "":
			open = open[:len(open)-1]
			if after == '(' {
				open = append(open, ")")
			}
		case mark[0] != '*' && mark != "~~":
		case innermost != "" && innermost[0] == mark[0] && !unicode.IsSpace(before) && (inWord(before) || !inWord(after)):
			for n := len(mark); n > 0 && len(open) > 0 && strings.HasPrefix(open[len(open)-1], mark[:1]); {
				n -= len(open[len(open)-1])
				open = open[:len(open)-1]
			}
		case !inWord(before) && (inWord(after) || strings.ContainsRune("`[\"(", after)):
			open = append(open, mark)
		}
	}
	slices.Reverse(open)
	return strings.Join(open, "")
}

func inWord(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }
