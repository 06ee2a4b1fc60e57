package notes

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	// draftQuotes is how many passages a draft has, unless there are more
	// panelists than that.
	draftQuotes = 4
	// maxProse is the most characters that a draft takes from one turn of prose.
	maxProse = 4000

	chairSpeaker   = "the chair"
	draftSignature = "(Extractive draft: the panel's own words, chosen by how they match the question. No model combined or checked them.)"
)

// An exhibit is one quotation in a draft, with all who brought it.
type exhibit struct {
	quote    // without a source, it is a turn of prose
	speakers []string
	place    int // among its speaker's exhibits, which come best first
	score    float64
}

func (e exhibit) String() string {
	if e.source == "" {
		return blockQuote(e.text) + "\n— " + strings.Join(e.speakers, "; ")
	}
	return e.quote.String() + ", quoted by " + list(e.speakers)
}

// draft arranges the panel's turns into one answer: each panelist's best
// passage, the best first, then what supports them, then who found nothing.
func draft(lex *lexicon, question question, turns []contribution, own []hit, limit int) string {
	if len(own) > 0 {
		turns = append(turns, contribution{speaker: chairSpeaker, quotes: []quote{own[0].quote()}})
	}
	exhibits, silent := collect(turns)
	rate(lex, question, exhibits)
	exhibits = choose(exhibits)

	closing := draftSignature
	if len(silent) > 0 {
		closing = fmt.Sprintf("%s found nothing relevant.\n\n%s", list(silent), closing)
	}
	if len(exhibits) == 0 {
		return "The panel has no answer to this question.\n\n" + closing
	}
	// An equal share each, so that a long-winded panelist cannot push another out.
	share := (limit - len(closing)) / len(exhibits)
	var parts []string
	for _, e := range exhibits {
		overhead := len(exhibit{quote{"", e.source, e.heading}, e.speakers, 0, 0}.String()) + len("\n\n")
		e.text = abridge(lex, question, e.text, min(maxProse, share-overhead))
		parts = append(parts, e.String())
	}
	return strings.Join(append(parts, closing), "\n\n")
}

// collect returns what was said, once each, and who had nothing to say.
func collect(turns []contribution) (exhibits []*exhibit, silent []string) {
	brought, byGist := map[string]int{}, map[string]*exhibit{}
	add := func(speaker, credit string, q quote) {
		key := gist(q.text)
		e := byGist[key]
		if e == nil {
			e = &exhibit{quote: q, place: brought[speaker]}
			exhibits, byGist[key] = append(exhibits, e), e
		}
		if !slices.ContainsFunc(e.speakers, func(s string) bool { return s == speaker || strings.HasPrefix(s, speaker+",") }) {
			if e.source != "" {
				credit = speaker
			}
			e.speakers, e.place = append(e.speakers, credit), min(e.place, brought[speaker])
			brought[speaker]++
		}
	}
	for _, t := range turns {
		for _, q := range t.quotes {
			add(t.speaker, t.speaker, q)
		}
		if t.prose != "" {
			add(t.speaker, t.label, quote{text: flatten(t.prose)})
		}
	}
	for _, t := range turns {
		if brought[t.speaker] == 0 && !slices.Contains(silent, t.speaker) {
			silent = append(silent, t.speaker)
		}
	}
	return exhibits, silent
}

// flatten turns the block quotes in prose into quotation marks, so that they
// neither nest in ours nor pass for the speaker's own words.
func flatten(prose string) string {
	lines, fenced := strings.Split(prose, "\n"), false
	for i, line := range lines {
		if fenced = fenced != isFence(line); fenced || !strings.HasPrefix(line, ">") {
			continue
		}
		if lines[i] = quoteMarks.ReplaceAllString(line, ""); lines[i] != "" {
			lines[i] = "“" + lines[i] + "”"
		}
	}
	return strings.Join(lines, "\n")
}

// scores rates texts against the question; zero where they share no word.
func scores(lex *lexicon, question question, quotes []quote) []float64 {
	passages := make([]*passage, len(quotes))
	for i, q := range quotes {
		passages[i] = &passage{line: i, body: lex.terms(q.text), title: lex.terms(q.heading), weight: 1}
	}
	scores := make([]float64, len(quotes))
	query := newQuery(question.terms)
	if question.language == inAnother {
		query = question.loosely(lex.met)
	}
	matches, seen := query.scan(passages)
	scale := seen.scale()
	for _, m := range matches {
		scores[m.line] = m.score(scale)
	}
	return scores
}

func rate(lex *lexicon, question question, exhibits []*exhibit) {
	quotes := make([]quote, len(exhibits))
	for i, e := range exhibits {
		quotes[i] = e.quote
	}
	for i, score := range scores(lex, question, quotes) {
		exhibits[i].score = score
	}
}

// choose orders exhibits and drops the weak ones. Every turn of prose stays:
// word counts cannot tell which of them holds a change of mind.
func choose(exhibits []*exhibit) []*exhibit {
	slices.SortStableFunc(exhibits, func(a, b *exhibit) int {
		return cmp.Or(cmp.Compare(a.place, b.place), cmp.Compare(b.score, a.score))
	})
	best, quoted := 0.0, 0
	return slices.DeleteFunc(exhibits, func(e *exhibit) bool {
		if e.source == "" {
			return false
		}
		best = max(best, e.score)
		if e.place > 0 && (quoted >= draftQuotes || e.score < minRelative*best) {
			return true
		}
		quoted++
		return false
	})
}

const omission = "[…]"

// abridge fits text, once quoted, into room characters. It keeps the opening
// and the close, where an answer and a revision are, then the paragraphs that
// match the question best, and marks what it leaves out.
func abridge(lex *lexicon, question question, text string, room int) string {
	cost := func(s string) int { return utf8.RuneCountInString(blockQuote(s + "\n\n" + omission + "\n\n")) }
	if cost(text) <= room {
		return text
	}
	lines := strings.Split(text, "\n")
	var paragraphs []quote
	for _, b := range blocks(lines, false) {
		for _, p := range cut(lines, b) {
			paragraphs = append(paragraphs, quote{text: p.text})
		}
	}
	score, order := scores(lex, question, paragraphs), make([]int, len(paragraphs))
	for i := range order {
		order[i] = i
	}
	if len(order) > 2 {
		order = slices.Concat(order[:1], order[len(order)-1:], order[1:len(order)-1])
		slices.SortStableFunc(order[2:], func(a, b int) int { return cmp.Compare(score[b], score[a]) })
	}
	keep, left := make([]bool, len(paragraphs)), room-cost("")
	for _, i := range order {
		if keep[i] = cost(paragraphs[i].text) <= left; keep[i] {
			left -= cost(paragraphs[i].text)
		}
	}
	if !slices.Contains(keep, true) {
		return fmt.Sprintf("%.*s %s", max(left, 0), strings.Join(strings.Fields(text), " "), omission)
	}
	var kept []string
	for i, p := range paragraphs {
		if keep[i] {
			kept = append(kept, p.text)
		} else if i == 0 || keep[i-1] {
			kept = append(kept, omission)
		}
	}
	return strings.Join(kept, "\n\n")
}
