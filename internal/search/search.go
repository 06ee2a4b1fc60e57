// Package search matches a person's words against what the store holds. There is no
// index: nothing has to be built for an old home, or cleaned after a retraction.
package search

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/unicode/norm"

	"moot/internal/refusal"
	"moot/internal/text"
)

// Limits of a search.
const (
	MaxResults   = 50
	maxWords     = 16
	excerptChars = 300
	excerptLead  = 80 // bytes before the first word
)

// ErrWords refuses what cannot be searched for.
var ErrWords = refusal.New(refusal.Store, refusal.Invalid, "bad-search", "there is nothing to search for", "give from 1 to 16 words")

// A Kind says what was found.
type Kind string

// The kinds.
const (
	Message  Kind = "message"
	Question Kind = "question"
	Answer   Kind = "answer"
	Finding  Kind = "finding"
)

// A Result is one thing that holds all the words.
type Result struct {
	Kind   Kind      `json:"kind" enum:"message,question,answer,finding"`
	ID     string    `json:"id" doc:"Of the message, the round or the finding."`
	Text   string    `json:"text" doc:"As one line. Of a long text, the part around the first word."`
	At     time.Time `json:"at"`
	From   string    `json:"from,omitzero"`
	Room   string    `json:"room,omitzero"`
	RoomID string    `json:"room_id,omitzero"`
	Seq    uint64    `json:"seq,omitzero" doc:"Its place in the room's ledger."`
	Query  string    `json:"query,omitzero"`
}

// A Query finds texts that hold all its words, in any order and case, and are no
// older than Since. It serves one goroutine.
type Query struct {
	Since time.Time

	words, escaped [][]byte
	scratch        []byte
}

// New returns a query for what a person typed.
func New(typed string, since time.Time) (*Query, error) {
	q := &Query{Since: since, words: bytes.Fields(fold(nil, []byte(typed)))}
	if len(q.words) > maxWords {
		return nil, ErrWords.Because("that is more than %d words", maxWords)
	} else if len(q.words) == 0 {
		return nil, ErrWords
	}
	for _, word := range q.words {
		quoted, err := jsontext.AppendQuote(nil, word)
		if err != nil {
			return nil, ErrWords.Because("the words are not valid UTF-8")
		}
		q.escaped = append(q.escaped, quoted[1:len(quoted)-1])
	}
	return q, nil
}

// fold appends s without what case and the encoding of accents make different.
func fold(to, s []byte) []byte {
	start := len(to)
	to = append(to, s...)
	for i, c := range s {
		if c >= utf8.RuneSelf {
			return append(to[:start], bytes.ToLower(bytes.ToUpper(norm.NFC.Bytes(s)))...)
		} else if 'A' <= c && c <= 'Z' {
			to[start+i] = c + 'a' - 'A'
		}
	}
	return to
}

func (q *Query) holds(s []byte, words [][]byte) bool {
	q.scratch = fold(q.scratch[:0], s)
	return !slices.ContainsFunc(words, func(word []byte) bool { return !bytes.Contains(q.scratch, word) })
}

// MayMatch is false of JSON in which no string can match. It is far cheaper than decoding.
func (q *Query) MayMatch(stored []byte) bool { return q.holds(stored, q.escaped) }

// Add appends r if it matches, with its text cut to an excerpt.
func (q *Query) Add(found []Result, r Result) []Result {
	if r.At.Before(q.Since) || !q.holds([]byte(r.Text), q.words) {
		return found
	}
	// Folding seldom changes a length, so the place is near enough.
	if at := min(bytes.Index(q.scratch, q.words[0]), len(r.Text)) - excerptLead; at > 0 && utf8.RuneCountInString(r.Text) > excerptChars {
		r.Text = "…" + strings.ToValidUTF8(r.Text[at:], "")
	}
	r.Text = text.Line(r.Text, excerptChars)
	return append(found, r)
}

// Newest returns the latest MaxResults, newest first, and whether there were more.
func Newest(found []Result) (_ []Result, more bool) {
	slices.SortStableFunc(found, func(a, b Result) int { return b.At.Compare(a.At) })
	return found[:min(len(found), MaxResults)], len(found) > MaxResults
}
