package inquirium

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A markup is how a family of models sets off the reasoning that it writes
// before a reply, where its server does not take that out.
type markup struct{ leading, open, close *regexp.Regexp }

func markedBy(open, closing string) markup {
	return markup{regexp.MustCompile(`(?i)^\s*(?:` + open + `)`), regexp.MustCompile(`(?i)` + open), regexp.MustCompile(`(?i)` + closing)}
}

var markups = []markup{
	markedBy(`<think>`, `</think>`), // DeepSeek, Qwen, GLM, Phi, Granite and most others
	markedBy(`<thinking>`, `</thinking>`),
	markedBy(`<thought>`, `</thought>`),                        // EXAONE Deep
	markedBy(`<seed:think>`, `</seed:think>`),                  // Seed-OSS
	markedBy(`\[THINK\]`, `\[/THINK\]`),                        // Magistral
	markedBy(`◁think▷`, `◁/think▷`),                            // Kimi
	markedBy(`<\|START_THINKING\|>`, `<\|END_THINKING\|>`),     // Command
	markedBy(`<\|begin_of_thought\|>`, `<\|end_of_thought\|>`), // OpenThinker
	markedBy(`<\|channel>thought`, `<channel\|>`),              // Gemma
	markedBy(`(?:<\|start\|>assistant)?<\|channel\|>analysis<\|message\|>`, // gpt-oss
		`(?:<\|end\|><\|start\|>assistant)?<\|channel\|>final<\|message\|>`),
}

// wrappers are what some of those models then put around the reply itself.
var wrappers = [][2]string{
	{"<answer>", "</answer>"}, {"<response>", "</response>"},
	{"<|START_RESPONSE|>", "<|END_RESPONSE|>"}, {"<|begin_of_solution|>", "<|end_of_solution|>"},
}

// dropReasoning removes the reasoning that an output begins with, and reports
// whether that came to an end. Any later tag is part of the reply: a review may
// well quote one.
func dropReasoning(output string) (reply string, closed bool) {
	reply, reasoned := output, false
	for {
		m, rest, opened := opening(reply)
		if !opened {
			break
		}
		ends := m.close.FindAllStringIndex(rest, -1)
		if len(ends) == 0 {
			return "", false
		}
		end, found := outsideCode(rest, ends, func([]int) bool { return true })
		if !found { // the reasoning ends in code
			end = ends[0]
		}
		reply, reasoned = rest[end[1]:], true
	}
	if !reasoned {
		if reply, reasoned = afterUnopened(output); !reasoned {
			return output, true
		}
	}
	for _, w := range wrappers {
		if inner, ok := strings.CutPrefix(strings.TrimSpace(reply), w[0]); ok && strings.HasSuffix(inner, w[1]) {
			return strings.TrimSuffix(inner, w[1]), true
		}
	}
	return reply, true
}

func opening(output string) (_ markup, rest string, found bool) {
	for _, m := range markups {
		if at := m.leading.FindStringIndex(output); at != nil {
			return m, output[at[1]:], true
		}
	}
	return markup{}, "", false
}

// afterUnopened returns what follows reasoning that a chat template opened in
// the prompt, so that the output holds only its end.
func afterUnopened(output string) (reply string, found bool) {
	for _, m := range markups {
		tags := m.close.FindAllStringIndex(output, -1)
		end, found := outsideCode(output, tags, func(tag []int) bool { return endsThought(output[:tag[0]]) })
		// A reply that shows a whole block has its opening tag too.
		if found && !m.open.MatchString(output[:end[0]]) {
			return output[end[1]:], true
		}
	}
	return "", false
}

// endsThought reports whether a tag after this text stands where a model ends
// its reasoning: at the start of a line, or hard against a word or sentence.
// One that is being talked about follows a space, a quote or a diff's sign.
func endsThought(before string) bool {
	last, _ := utf8.DecodeLastRuneInString(before)
	return before == "" || unicode.IsLetter(last) || unicode.IsDigit(last) || strings.ContainsRune("\n.!?。！？", last)
}

// codeFence finds a fence, also one that opens a list item.
var codeFence = regexp.MustCompile("^\\s*(?:[-*+] +|\\d+[.)] +)?(`{3,}|~{3,})")

// A codeScanner follows which lines of Markdown are code, or quoted.
type codeScanner struct {
	fence            string // that opened the code block which the line is in
	inHunk, indented bool
	inProse          bool // an indented line would only continue the one before
}

// next takes a line, and returns where its prose begins, if it has any.
func (s *codeScanner) next(line string) (from int, prose bool) {
	blank := strings.TrimSpace(line) == ""
	s.inHunk = strings.HasPrefix(line, hunkStart) || s.inHunk && isHunkLine(line)
	s.indented = !s.inProse && (strings.HasPrefix(line, "    ") || line[0] == '\t')
	s.inProse = !blank && !s.indented
	if mark := codeFence.FindStringSubmatch(line); mark != nil && !s.inHunk {
		from = len(mark[0])
		switch rest := strings.TrimSpace(line[from:]); {
		case s.fence == "":
			s.fence = mark[1]
		case strings.HasPrefix(mark[1], s.fence) && (rest == "" || rest[0] == '<'): // not one that names a language
			s.fence = ""
		}
	}
	return from, s.fence == "" && !s.inHunk && !s.indented && line[0] != '>'
}

var backticks = regexp.MustCompile("`+")

// outsideCode returns the first of the tags that fits, and is in no code block,
// code span, block quote or hunk of a diff.
func outsideCode(text string, tags [][]int, fits func(tag []int) bool) (tag []int, found bool) {
	var code codeScanner
	start := 0
	for line := range strings.Lines(text) {
		if len(tags) == 0 {
			break
		}
		from, prose := code.next(line)
		ticks, counted := 0, start+from
		for start += len(line); len(tags) > 0 && tags[0][0] < start; tags = tags[1:] {
			ticks, counted = ticks+len(backticks.FindAllStringIndex(text[counted:tags[0][0]], -1)), tags[0][0]
			if prose && ticks%2 == 0 && fits(tags[0]) {
				return tags[0], true
			}
		}
	}
	return nil, false
}
