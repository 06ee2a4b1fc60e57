package notes

import (
	"hash/maphash"
	"iter"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kljensen/snowball/english"
	"github.com/kljensen/snowball/russian"
	"golang.org/x/text/unicode/norm"
)

// A term is the hash of a stemmed word.
type term uint64

var termSeed = maphash.MakeSeed()

func termOf(stem string) term { return term(maphash.String(termSeed, stem)) }

// filler is what questions are wrapped in, beyond the stemmer's stop words.
var filler = map[string]bool{
	"actually": true, "also": true, "anyone": true, "could": true, "describe": true, "didn": true, "doesn": true,
	"explain": true, "happen": true, "happens": true, "isn": true, "know": true, "ll": true, "many": true, "may": true,
	"mean": true, "might": true, "much": true, "must": true, "please": true, "really": true, "shall": true,
	"tell": true, "us": true, "ve": true, "want": true, "whether": true, "work": true, "works": true, "difference": true, "gets": true,
	"would": true,
}

func isEnglishWrapping(word string) bool { return english.IsStopWord(word) || filler[word] }

// maxWord is in bytes. What is longer is a hash or an encoded blob.
const maxWord = 64

// A lexicon remembers the terms of words for the length of one job, because
// stemming is most of the cost of indexing.
type lexicon struct {
	known map[string][]term
	met   []string // the stems behind the terms that it has given, some of them twice
}

func newLexicon() *lexicon { return &lexicon{known: map[string][]term{}} }

const maxLexicon = 100_000 // words

// unspaced scripts have no spaces between words, or Korean none before a particle. So
// each character is a term, and the ranking's reward for adjacent terms finds the words.
var unspaced = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai}

// words yields the words of a text.
func words(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		start := 0
		for i, r := range s + " " {
			alone := r > unicode.MaxLatin1 && unicode.In(r, unspaced...)
			if !alone && (unicode.IsLetter(r) || unicode.IsDigit(r) || r > unicode.MaxLatin1 && unicode.IsMark(r)) {
				if start < 0 {
					start = i
				}
				continue
			}
			if start >= 0 && start < i && i-start <= maxWord && !yield(s[start:i]) {
				return
			}
			if start = -1; alone && !yield(string(r)) {
				return
			}
		}
	}
}

// terms returns the terms of a text, in order.
func (lex *lexicon) terms(s string) []term {
	var terms []term
	for word := range words(s) {
		terms = append(terms, lex.word(word)...)
	}
	return terms
}

func (lex *lexicon) word(word string) []term {
	terms, ok := lex.known[word]
	if ok {
		return terms
	}
	for _, stem := range stems(word) {
		terms, lex.met = append(terms, termOf(stem)), append(lex.met, stem)
	}
	if len(lex.known) < maxLexicon {
		lex.known[word] = terms
	}
	return terms
}

var (
	// People ask how to "back up", and the manual says "backup".
	compound = regexp.MustCompile(`^(\pL{3,})(?:up|out|down)s?$`)
	// The stemmer leaves the s on a word without a vowel, such as RFCs.
	pluralAcronym = regexp.MustCompile(`^([A-Z]{2,})s$`)
)

// stems returns a word's stem and, for an identifier such as SyncWrites, the
// stems of its parts before that.
func stems(word string) (stems []string) {
	parts := humps(word)
	if m := compound.FindStringSubmatch(word); m != nil && parts == nil {
		parts = m[1:]
	}
	for _, part := range append(parts, pluralAcronym.ReplaceAllString(word, "$1")) {
		part = strings.ToLower(norm.NFKC.String(part))
		switch first, _ := utf8.DecodeRuneInString(part); {
		case isEnglishWrapping(part):
		case unicode.Is(unicode.Cyrillic, first):
			stems = append(stems, unaccented(russian.Stem(plainCyrillic.Replace(part), true)))
		default:
			stems = append(stems, english.Stem(unaccented(part), true))
		}
	}
	return stems
}

var (
	// The stemmer needs й, but knows neither ё nor marks of stress.
	plainCyrillic = strings.NewReplacer("ё", "е", "\u0301", "")
	// plainLetters are typed in place of letters that Unicode does not take apart.
	plainLetters = strings.NewReplacer("ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ł", "l", "đ", "d", "ı", "i", "ς", "σ")
	// accents are the marks that people leave out: those of Latin, Greek and Cyrillic,
	// and the vowels of Hebrew and Arabic. In other scripts a mark makes another letter.
	accents = &unicode.RangeTable{R16: []unicode.Range16{{Lo: 0x300, Hi: 0x36f, Stride: 1}, {Lo: 0x591, Hi: 0x5c7, Stride: 1}, {Lo: 0x64b, Hi: 0x65f, Stride: 1}}}
)

// unaccented returns a word in lower case as a plain keyboard types it.
func unaccented(word string) string {
	if isASCII(word) {
		return word
	}
	return norm.NFC.String(plainLetters.Replace(strings.Map(func(r rune) rune {
		if unicode.Is(accents, r) {
			return -1
		}
		return r
	}, norm.NFD.String(word))))
}

func isASCII(s string) bool { return utf8.RuneCountInString(s) == len(s) }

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
