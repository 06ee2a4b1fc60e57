// Package choice reads which of some lettered choices a model's reply has made.
// It does not guess: a reply that names none, or several alike, has made none.
package choice

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// marks are what models put around a letter: brackets, emphasis and TeX.
const marks = `(?:[\s:：*_"'“„«「$(（{\[}` + "`" + `]|\\[(\[]|\\(?:boxed|text|textbf|mathbf|mathrm)\b)*`

// abroad is "the answer is" for a model that keeps to the question's language.
const abroad = `(?:antwort|réponse|respuesta|resposta|risposta|odpowiedź|ответ)(?: (?:correct[ae]|corrett?a))?[*_ ]*(?:(?:ist|lautet|est|es|é|è|to)[ :]|[:—])|` +
	`(?:答案|答え|正解|정답)\**(?:[是为為は은:：])`

var (
	// stated finds the words that announce a choice. What follows them is judged by named.
	stated = regexp.MustCompile(`(?i)(?:\b(?:answer|(?:correct|right|best|closest|final|my) (?:choice|option|vote))(?: to [^.\n]{1,40}?| here)?[*_ ]*` +
		`(?:(?:is|would be|must be|should be)\b(?:,? (?:therefore|thus|clearly|definitely|probably|(?:most )?likely),?)?|"?:|=)|` +
		`\bI(?:['’]d|['’]ll| would| will)? (?:choose|pick|select|vote(?: for)?|go with)\b|\\boxed\b|<answer>|(?m:^[#* ]*(?:final )?answer\**\r?$|^\W*(?:vote|choice)\**:)|` + abroad + `)` +
		marks + `(?:(?:la |l')?(?:option|choice|letter|opción)\b` + marks + `|la )?`)
	praised = regexp.MustCompile(`(?:\b(?i:option|choice) \(?|\(|\*\*|(?m:^))([A-Z])[)*]* is (?:the )?(?:correct|right|best)\b`)
	// opening finds a reply that begins with its letter, and closing one that ends with it.
	opening = regexp.MustCompile(`^` + marks + `(?:(?i:option|choice) )?([A-Z])(?:[.:](?:\PL|$)|[)\]*]|\s*(?:\n|$))`)
	closing = regexp.MustCompile(`(?:\(([A-Z])\)|\n[^\pL\pN]*([A-Z]))[^\pL\pN]*$`)
	faulted = regexp.MustCompile(`^[^.\n]{0,30}\b(?:is|are) (?:wrong|incorrect|not (?:right|correct))\b`)
	lone    = regexp.MustCompile(`^[(*\[]*[a-z][)*\].]*$`)
	listed  = regexp.MustCompile(`(?m)^\W*[A-Z][.):]`)
	letter  = regexp.MustCompile(`^(?:([A-Z])(?:$|[^\p{Latin}\pN'’=+#-])|([a-z])(?:[)\]]|[.*]*\s*$))`)
	// word tells the article and the pronoun from the letters that look like them.
	word = regexp.MustCompile(`^(?:A (?:\pL|\d)|I [a-z])`)
	why  = regexp.MustCompile(`^[AI] (?:because|since|as|given|is|weil|car|parce|porque)\b`)
	// hedge finds a second letter offered beside the first.
	hedge = regexp.MustCompile(`^[A-Za-z][)\]*]*\s*(?:,|/|&|,? ?or\b|,? ?and\b|oder|ou|o|или|或者?|和)[\s(\[*]*[A-Z](?:[)\]*.,。]|\s*$|\s+(?:or|and)\b|\s*\n)`)
	// doubt, earlier in its sentence, makes a statement a supposition or someone else's.
	doubt     = regexp.MustCompile(`(?i)\b(?:if|whether|suppose|(?:might|may|could|some|others|people) (?:think|say|argue|claim)|not (?:think|sure|say)|don't think|wrong|incorrect|tempting)\b[^.,;:\n]{0,30}$`)
	supposing = regexp.MustCompile(`(?i)\b(?:if|otherwise|had|were)\b[^.\n]*\bwould be\b[^.\n]*$`)
	// reasons finds where the words of a choice end, and why it was made begins.
	reasons    = regexp.MustCompile(`(?i)^[*_]*(?:yes|no)\b[*_]*([,:;!]| [-–—])|([.!][*_]*\s|\n|,? (?:because|since)\b)`)
	correction = regexp.MustCompile(`(?i)\b(?:wait|actually|however|but|instead|correction|mistake|final|therefore|thus|hence|so)\b`)
)

// A statement is a choice that a reply announces, and where.
type statement struct{ index, from, to int }

const unclear = -1

// Read returns the index of the choice that a reply makes.
func Read(reply string, choices []string) (index int, ok bool) {
	reply = strings.TrimSpace(reply)
	choices = slices.Clone(choices)
	for i, choice := range choices {
		choices[i] = plain(choice)
	}
	if all := statements(reply, choices); len(all) > 0 {
		index = settle(reply, all)
	} else if m := opening.FindStringSubmatch(reply); m != nil && len(listed.FindAllString(reply, 2)) < 2 &&
		!hedge.MatchString(strings.TrimLeft(reply, "(*[")) && !faulted.MatchString(reply[len(m[0]):]) {
		index = int(m[1][0] - 'A')
	} else if m := closing.FindStringSubmatch(reply); m != nil && !rejects(reply) {
		index = int((m[1] + m[2])[0] - 'A')
	} else if lone.MatchString(reply) {
		index = int(strings.Trim(reply, "(*[")[0] - 'a')
	} else if index = spelled(reply, choices); index == unclear && !namesTwo(reply, choices) {
		index = spelled(beforeReasons(reply), choices)
	}
	return index, index >= 0 && index < len(choices)
}

// statements returns the choices that a reply announces. Praise for a choice, and
// what the answer would be in another case, count only if there is nothing firmer.
func statements(reply string, choices []string) []statement {
	var firm, weak []statement
	add := func(to *[]statement, index int, at []int) {
		if !doubt.MatchString(reply[max(0, at[0]-60):at[0]]) {
			*to = append(*to, statement{index, at[0], at[1]})
		}
	}
	for _, at := range stated.FindAllStringIndex(reply, -1) {
		if index, found := named(reply[at[1]:], choices); found && supposing.MatchString(reply[max(0, at[0]-120):at[1]]) {
			add(&weak, index, at)
		} else if found {
			add(&firm, index, at)
		}
	}
	if len(firm) > 0 {
		return firm
	}
	for _, at := range praised.FindAllStringSubmatchIndex(reply, -1) {
		add(&weak, int(reply[at[2]]-'A'), at)
	}
	slices.SortStableFunc(weak, func(a, b statement) int { return a.from - b.from })
	return weak
}

// named returns the choice that a text begins with, by its letter or in its own words.
func named(rest string, choices []string) (index int, found bool) {
	line, _, _ := strings.Cut(rest[:min(len(rest), 4096)], "\n")
	if hedge.MatchString(line) {
		return unclear, true
	}
	if m := letter.FindStringSubmatch(line); m != nil && (!word.MatchString(line) || why.MatchString(line)) {
		if index = int(strings.ToUpper(m[1] + m[2])[0] - 'A'); index < len(choices) {
			return index, true
		}
	}
	if index = spelled(line, choices); index == unclear {
		index = spelled(beforeReasons(line), choices)
	}
	return index, index != unclear
}

func beforeReasons(text string) string {
	if at := reasons.FindStringSubmatchIndex(text); at != nil {
		return text[:max(at[2], at[4])]
	}
	return text
}

// namesTwo reports whether a reply goes through the choices, a line for each.
func namesTwo(reply string, choices []string) bool {
	seen := map[int]bool{unclear: true}
	for line := range strings.Lines(reply) {
		seen[spelled(beforeReasons(line), choices)] = true
	}
	return len(seen) > 2
}

// settle takes a later statement over an earlier one only if the reply corrects itself between them.
func settle(reply string, all []statement) int {
	held := all[0]
	for _, s := range all[1:] {
		switch {
		case s.index == held.index, held.index == unclear, correction.MatchString(reply[min(held.to, s.to):s.to]):
			held = s
		case len(all) > 2:
			return held.index // a model that does not stop goes on to questions of its own
		default:
			return unclear
		}
	}
	return held.index
}

var negation = regexp.MustCompile(`(?i)(?:\b(?:not|neither|nor|or|and|than|except)\b|n't\b)[^.\n]{0,20}$`)

// rejects reports whether a reply's last words deny the letter that it ends with, or pair it with another.
func rejects(reply string) bool {
	return negation.MatchString(strings.TrimRight(reply[max(0, len(reply)-60):], ". "))
}

func plain(text string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimFunc(strings.TrimRight(text, ".*_ \r\n"), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune("*_\"'`$!", r)
	})), " "))
}

// spelled returns the one of some plain choices that a text spells out, and nothing besides.
func spelled(text string, choices []string) int {
	said := plain(text)
	index := slices.Index(choices, said)
	if said == "" || slices.Contains(choices[index+1:], said) {
		return unclear
	}
	return index
}
