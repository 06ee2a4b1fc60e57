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
const marks = `(?:[\s:*_"'$({\[}` + "`" + `]|\\[(\[]|\\(?:boxed|text|textbf|mathbf|mathrm)\b)*`

var (
	// stated finds the words that announce a choice. What follows them is judged by named.
	stated = regexp.MustCompile(`(?i)(?:\b(?:answer|(?:correct|right|best|closest|final|my) (?:choice|option|vote))(?: to [^.\n]{1,40}?)?[*_ ]*` +
		`(?:(?:is|would be|must be|should be)\b|"?:|=)|\bI(?:'d| would| will)? (?:choose|pick|select|vote for|go with)\b|\\boxed\b)` +
		marks + `(?:(?:option|choice|letter)\b` + marks + `)?`)
	praised = regexp.MustCompile(`(?:\b(?i:option|choice) \(?|\(|\*\*|(?m:^))([A-Z])[)*]* is (?:the )?(?:correct|right|best)\b`)
	// opening finds a reply that begins with its letter, and closing one that ends with it.
	opening = regexp.MustCompile(`^` + marks + `(?:(?i:option|choice) )?([A-Z])(?:[.):\]*]|\s*(?:\n|$))`)
	closing = regexp.MustCompile(`(?:\(([A-Z])\)|\n\W*([A-Z]))\W*$`)
	lone    = regexp.MustCompile(`^[(*\[]*[a-z][)*\].]*$`)
	listed  = regexp.MustCompile(`(?m)^\W*[A-Z][.):]`)
	letter  = regexp.MustCompile(`^(?:([A-Z])(?:$|[^\pL\pN'’=+-])|([a-z])(?:[)\]]|[.*]*\s*$))`)
	// word tells the article and the pronoun from the letters that look like them.
	word = regexp.MustCompile(`^(?:A (?:\pL|\d)|I [a-z])`)
	why  = regexp.MustCompile(`^[AI] (?:because|since|as|given|is)\b`)
	// hedge finds a second letter offered beside the first.
	hedge = regexp.MustCompile(`^[A-Za-z][)\]*]*\s*(?:,|/|&|,? ?or\b|,? ?and\b)[\s(\[*]*[A-Z](?:[)\]*.,]|\s*$|\s+(?:or|and)\b|\s*\n)`)
	// doubt, earlier in its sentence, makes a statement a supposition or someone else's.
	doubt      = regexp.MustCompile(`(?i)\b(?:if|whether|suppose|might (?:think|say)|not (?:think|sure|say)|don't think|wrong|incorrect|tempting)\b[^.,;:\n]{0,30}$`)
	correction = regexp.MustCompile(`(?i)\b(?:wait|actually|however|but|instead|correction|mistake|final|therefore|thus|hence|so)\b`)
)

// A statement is a choice that a reply announces, and where.
type statement struct{ index, from, to int }

const unclear = -1

// Read returns the index of the choice that a reply makes.
func Read(reply string, choices []string) (index int, ok bool) {
	reply = strings.TrimSpace(reply)
	index = unclear
	if all := statements(reply, choices); len(all) > 0 {
		index = settle(reply, all)
	} else if m := opening.FindStringSubmatch(reply); m != nil && len(listed.FindAllString(reply, 2)) < 2 && !hedge.MatchString(strings.TrimLeft(reply, "(*[")) {
		index = int(m[1][0] - 'A')
	} else if m := closing.FindStringSubmatch(reply); m != nil && !rejects(reply) {
		index = int((m[1] + m[2])[0] - 'A')
	} else if lone.MatchString(reply) {
		index = int(strings.Trim(reply, "(*[")[0] - 'a')
	} else {
		index = spelled(reply, choices)
	}
	return index, index >= 0 && index < len(choices)
}

func statements(reply string, choices []string) (all []statement) {
	add := func(index, from, to int) {
		if !doubt.MatchString(reply[max(0, from-60):from]) {
			all = append(all, statement{index, from, to})
		}
	}
	for _, at := range stated.FindAllStringIndex(reply, -1) {
		if index, found := named(reply[at[1]:], choices); found {
			add(index, at[0], at[1])
		}
	}
	for _, at := range praised.FindAllStringSubmatchIndex(reply, -1) {
		add(int(reply[at[2]]-'A'), at[0], at[1])
	}
	slices.SortStableFunc(all, func(a, b statement) int { return a.from - b.from })
	return all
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
	sentence, _, _ := strings.Cut(line, ". ")
	index = max(spelled(line, choices), spelled(sentence, choices))
	return index, index != unclear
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

// spelled returns the one choice that a text spells out, and nothing besides.
func spelled(text string, choices []string) int {
	plain := func(s string) string {
		return strings.ToLower(strings.Join(strings.Fields(strings.TrimFunc(s, func(r rune) bool {
			return unicode.IsSpace(r) || strings.ContainsRune("*_\"'`$!", r)
		})), " "))
	}
	said, index := plain(strings.TrimRight(text, ". ")), unclear
	for i, choice := range choices {
		if plain(strings.TrimRight(choice, ". ")) == said {
			if index != unclear {
				return unclear
			}
			index = i
		}
	}
	return index
}
