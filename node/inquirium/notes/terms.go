package notes

import (
	"hash/maphash"
	"regexp"
	"strings"
	"unicode"

	"github.com/kljensen/snowball/english"
	"golang.org/x/text/unicode/norm"
)

// A term is the hash of a stemmed word.
type term uint64

var termSeed = maphash.MakeSeed()

// filler is what questions are wrapped in, beyond the stemmer's stop words.
var filler = map[string]bool{
	"actually": true, "also": true, "anyone": true, "could": true, "describe": true, "didn": true, "doesn": true,
	"explain": true, "happen": true, "happens": true, "isn": true, "know": true, "ll": true, "many": true, "may": true,
	"mean": true, "might": true, "much": true, "must": true, "please": true, "really": true, "shall": true,
	"tell": true, "us": true, "ve": true, "want": true, "whether": true, "work": true, "works": true, "difference": true, "gets": true,
	"would": true,
}

// maxWord is in bytes. What is longer is a hash or an encoded blob.
const maxWord = 64

// A lexicon remembers the terms of words for the length of one job, because
// stemming is most of the cost of indexing.
type lexicon map[string][]term

const maxLexicon = 100_000 // words

// unspaced scripts have no spaces between words, so each character is a term,
// and the ranking's reward for adjacent terms finds the words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai}

// terms returns the terms of a text, in order.
func (lex lexicon) terms(s string) []term {
	var terms []term
	start := 0
	for i, r := range s + " " {
		alone := r > unicode.MaxLatin1 && unicode.In(r, unspaced...)
		if !alone && (unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxLatin1 && unicode.IsMark(r)) {
			if start < 0 {
				start = i
			}
			continue
		}
		if start >= 0 && start < i && i-start <= maxWord {
			terms = append(terms, lex.word(s[start:i])...)
		}
		if start = -1; alone {
			terms = append(terms, lex.word(string(r))...)
		}
	}
	return terms
}

var (
	// People ask how to "back up", and the manual says "backup".
	compound = regexp.MustCompile(`^(\pL{3,})(?:up|out|down)s?$`)
	// The stemmer leaves the s on a word without a vowel, such as RFCs.
	pluralAcronym = regexp.MustCompile(`^([A-Z]{2,})s$`)
)

// word returns a word's term and, for an identifier such as SyncWrites, the
// terms of its parts before that.
func (lex lexicon) word(word string) []term {
	terms, ok := lex[word]
	if ok {
		return terms
	}
	parts := humps(word)
	if m := compound.FindStringSubmatch(word); m != nil && parts == nil {
		parts = m[1:]
	}
	for _, part := range append(parts, pluralAcronym.ReplaceAllString(word, "$1")) {
		part = strings.ToLower(norm.NFKC.String(part))
		if !english.IsStopWord(part) && !filler[part] {
			terms = append(terms, term(maphash.String(termSeed, english.Stem(part, true))))
		}
	}
	if len(lex) < maxLexicon {
		lex[word] = terms
	}
	return terms
}

// humps splits HTTPClient into HTTP and Client. A plain word has none.
func humps(word string) []string {
	var parts []string
	runes, start := []rune(word), 0
	for i := 1; i < len(runes); i++ {
		// Two letters must follow an acronym, or URLs would be UR and Ls.
		afterAcronym := i+2 < len(runes) && unicode.IsLower(runes[i+1])
		if unicode.IsUpper(runes[i]) && (unicode.IsLower(runes[i-1]) || afterAcronym) {
			parts, start = append(parts, string(runes[start:i])), i
		}
	}
	if start == 0 {
		return nil
	}
	return append(parts, string(runes[start:]))
}
