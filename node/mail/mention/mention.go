// Package mention finds whom a message addresses with @name.
//
// A message is Markdown. Its prose is what remains without code, block quotes
// and quoted passages, and only a mention in prose counts: to show or repeat
// one must wake nobody. Nor is the @ of an e-mail address or a URL a mention,
// or one that a backslash escapes.
package mention

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// Find returns the names that text mentions, spelt as in names, and the
// mentions that match none, without their @. Both are in the order of first use.
//
// Case does not matter, nor how accents are encoded, and the longest name wins. Names that differ only in
// case match together, so that the caller sees the ambiguity.
func Find(text string, names []string) (matched, unknown []string) {
	if !strings.Contains(text, "@") {
		return nil, nil
	}
	known, seen := index(names), map[string]bool{}
	for _, passage := range prose(norm.NFC.String(text)) {
		passage = url.ReplaceAllString(unquoted(passage), gap)
		for i, ended := 0, -1; i < len(passage); i++ {
			if passage[i] == '\\' {
				i++
				continue
			}
			// In @ana@bo the second is the host of an address.
			if passage[i] != '@' || i == ended || !mayStart(passage[:i]) {
				continue
			}
			found, length := known.longest(passage[i+1:])
			if length == 0 {
				length = wordLength(passage[i+1:])
			}
			typed := passage[i+1 : i+1+length]
			i += length
			if ended = i + 1; length == 0 || strings.HasPrefix(passage[ended:], "@") {
				continue
			}
			if key := Key(typed); !seen[key] {
				seen[key] = true
				if matched = append(matched, found...); found == nil {
					unknown = append(unknown, typed)
				}
			}
		}
	}
	return matched, unknown
}

// url matches one with a scheme, and a host with a path: example.org/@ana.
var url = regexp.MustCompile(`(?:://|\bmailto:|(?:^|[^@\w.-])[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}/)[!#-(*-;=?-~]*`)

// mayStart reports whether an @ after this text can begin a mention.
func mayStart(before string) bool {
	r, _ := utf8.DecodeLastRuneInString(strings.TrimRight(before, "_+-"))
	return !inWord(r)
}

// A trie holds names by their folded characters, so that the work for a mention
// does not grow with the size of the room.
type trie struct {
	next  map[rune]*trie
	names []string // that end here
}

func index(names []string) *trie {
	root, added := &trie{}, map[string]bool{}
	for _, name := range names {
		if name == "" || added[name] {
			continue
		}
		added[name] = true
		at := root
		for _, r := range Key(name) {
			if at.next == nil {
				at.next = map[rune]*trie{}
			}
			if at.next[r] == nil {
				at.next[r] = &trie{}
			}
			at = at.next[r]
		}
		at.names = append(at.names, name)
	}
	return root
}

// longest returns the longest names that s starts with, and the bytes they take.
func (t *trie) longest(s string) (names []string, length int) {
	for i := 0; i < len(s); {
		r, size := utf8.DecodeRuneInString(s[i:])
		if t = t.next[fold(r)]; t == nil {
			break
		}
		if i += size; t.names != nil && !continues(s[i:]) {
			names, length = t.names, i
		}
	}
	return names, length
}

// Key is equal for two spellings of one name.
func Key(name string) string { return strings.Map(fold, norm.NFC.String(name)) }

// fold makes letters that differ in case the same, and a wrapped line a space.
func fold(r rune) rune {
	if unicode.IsSpace(r) {
		return ' '
	}
	return unicode.ToLower(unicode.ToUpper(r))
}

// continues reports whether rest carries a name on. Without this, a mistyped
// @ana/reviewers would go to ana.
func continues(rest string) bool {
	if len(rest) > 0 && rest[0] == '.' {
		rest = rest[1:]
	} else {
		rest = strings.TrimLeft(rest, joiners)
	}
	r, _ := utf8.DecodeRuneInString(rest)
	return inWord(r)
}

// joiners are part of a name between its letters, and punctuation at its end.
const joiners = "/-_"

// wordLength returns the length of the name that s starts with.
func wordLength(s string) (length int) {
	for i, r := range s {
		switch {
		case inWord(r):
			length = i + utf8.RuneLen(r)
		case length == 0, !strings.ContainsRune(joiners, r) && (r != '.' || i > length):
			return length
		}
	}
	return length
}

// inWord leaves out the scripts that put no space between a name and its neighbours.
func inWord(r rune) bool {
	return unicode.In(r, unicode.L, unicode.N, unicode.M) &&
		!unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Thai)
}
