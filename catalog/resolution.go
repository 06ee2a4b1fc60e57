package catalog

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"

	"moot/attestation"
	"moot/internal/shape"
)

// A Result is how a resolution ended.
type Result string

// The results of a resolution.
const (
	Resolved   Result = "resolved"
	Ambiguous  Result = "ambiguous"
	Unresolved Result = "unresolved"
)

// A Resolution records which topic a question's keywords point to, and why.
type Resolution struct {
	Version    int                `json:"schema/v" enum:"1"`
	ID         string             `json:"resolution/id" pattern:"^topic-resolution:[A-Za-z0-9._:-]+$"`
	Taxonomy   attestation.Digest `json:"taxonomy/digest"`
	Matcher    string             `json:"resolver/version" minLength:"1" maxLength:"128"`
	Epsilon    float64            `json:"epsilon" minimum:"0"`
	Keywords   []string           `json:"query/keywords" minItems:"1" maxItems:"64" minLength:"1" maxLength:"128"`
	Result     Result             `json:"result" enum:"resolved,ambiguous,unresolved"`
	Term       Term               `json:"topic/term,omitzero"`
	Score      float64            `json:"score,omitzero" minimum:"0"`
	Matches    []Match            `json:"matched/labels" maxItems:"256"`
	Candidates []Candidate        `json:"candidates" maxItems:"32"`
	Reason     *string            `json:"ambiguous/reason,omitzero" nullable:"true" minLength:"1" maxLength:"512"`
	Issued     time.Time          `json:"issued-at"`
	Resolver   attestation.NodeID `json:"resolver/node-id"`
	Signature  Signature          `json:"signature"`
	Extensions shape.Object       `json:"extensions,omitzero"`
}

// A Match is a keyword that counted toward the best candidate.
type Match struct {
	Keyword string `json:"keyword" minLength:"1" maxLength:"128"`
	Term    Term   `json:"term"`
	Kind    string `json:"kind" enum:"leaf,ancestor,alias"`
}

// A Candidate is a topic that some keyword points to.
type Candidate struct {
	Term  Term    `json:"topic/term"`
	Score float64 `json:"score" minimum:"0"`
}

// Rules implements shape.Ruled.
func (Resolution) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("result", string(Resolved)), shape.Has("topic/term", "score")),
		shape.If(shape.Is("result", string(Ambiguous)), shape.Has("ambiguous/reason")),
	}
}

// Signing implements attestation.Record.
func (r Resolution) Signing() attestation.Signing {
	return attestation.Signing{Schema: "topic-resolution.v1", Signer: string(r.Resolver)}
}

// Sign stamps r and signs it as the node that resolved it. The format needs at
// least one keyword.
func (r Resolution) Sign(node *attestation.Key, now time.Time) (attestation.Signed[Resolution], error) {
	r.ID, r.Issued, r.Resolver = "topic-resolution:"+attestation.Nonce(), now, node.Node()
	return attestation.Sign(node, r)
}

// The format's limits.
const (
	maxKeywords      = 64
	maxKeywordLength = 128
	maxCandidates    = 32
)

// Points for a keyword that names a topic, names one of its ancestors or is
// another of their labels; and for all matches lying on one path. A lead
// under epsilon decides nothing.
const (
	leafPoints     = 4
	ancestorPoints = 2
	aliasPoints    = 1
	onePathPoints  = 2
	epsilon        = 1
)

var stopWords = strings.Fields(`a about an and any are as at be been but by can could did do does for from had has have
	how i if in into is it its me my no not of on or our please should so than that the their them then there these they
	this those to us was we were what when where which who whom why will with would you your`)

// fold lower-cases s and strips its diacritics.
func fold(s string) string {
	folded, _, _ := transform.String(transform.Chain(norm.NFKD, runes.Remove(runes.In(unicode.Mn)), norm.NFC), s) // none of them fails
	return strings.ToLower(folded)
}

// Keywords returns the first 64 distinct words of text, folded, without stop
// words. It keeps "c++" and "c#" whole.
func Keywords(text string) []string {
	var keywords []string
	separates := func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) && r != '+' && r != '#' }
	for word := range strings.FieldsFuncSeq(fold(text), separates) {
		word = strings.TrimLeft(word, "+#")
		if word == "" || utf8.RuneCountInString(word) > maxKeywordLength || slices.Contains(stopWords, word) || slices.Contains(keywords, word) {
			continue
		}
		if keywords = append(keywords, word); len(keywords) == maxKeywords {
			break
		}
	}
	return keywords
}

// A hit is a keyword found among a topic's labels. It is named if it is the
// topic's term or first label.
type hit struct{ named bool }

// Resolve scores each topic that a keyword points to. The result is unsigned.
func (t Taxonomy) Resolve(keywords []string) Resolution {
	r := Resolution{Version: 1, Taxonomy: t.Digest, Matcher: "moot-1", Epsilon: epsilon, Keywords: keywords, Result: Unresolved}
	hits, matched := t.hits(keywords)
	parents := t.tree()
	for term := range hits {
		score, _ := scorePath(parents.path(term), keywords, hits, matched)
		r.Candidates = append(r.Candidates, Candidate{term, score})
	}
	if len(r.Candidates) == 0 {
		return r
	}
	slices.SortFunc(r.Candidates, func(a, b Candidate) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(a.Term, b.Term))
	})
	r.Candidates = r.Candidates[:min(len(r.Candidates), maxCandidates)]
	best := r.Candidates[0]
	_, r.Matches = scorePath(parents.path(best.Term), keywords, hits, matched)
	if len(r.Candidates) > 1 && best.Score-r.Candidates[1].Score < epsilon {
		r.Result, r.Reason = Ambiguous, new("the two best topics score the same")
		return r
	}
	r.Result, r.Term, r.Score = Resolved, best.Term, best.Score
	return r
}

// hits returns each topic's hits by keyword, and how many keywords hit at all.
// A plural also hits its singular label.
func (t Taxonomy) hits(keywords []string) (map[Term]map[string]hit, int) {
	spellings := map[string][]string{}
	for _, keyword := range keywords {
		folded := fold(keyword)
		spellings[folded] = append(spellings[folded], keyword)
		if singular, ok := strings.CutSuffix(folded, "s"); ok && len(singular) > 2 {
			spellings[singular] = append(spellings[singular], keyword)
		}
	}
	hits, matched := map[Term]map[string]hit{}, map[string]bool{}
	for _, topic := range t.Topics {
		for i, label := range topic.Labels {
			for _, keyword := range spellings[fold(label)] {
				if hits[topic.Term] == nil {
					hits[topic.Term] = map[string]hit{}
				}
				named := i == 0 || strings.EqualFold(label, string(topic.Term))
				hits[topic.Term][keyword] = hit{named || hits[topic.Term][keyword].named}
				matched[keyword] = true
			}
		}
	}
	return hits, len(matched)
}

// scorePath counts each keyword once, at the nearest topic on the path that has it.
func scorePath(path []Term, keywords []string, hits map[Term]map[string]hit, matched int) (score float64, matches []Match) {
	for _, keyword := range keywords {
		for depth, term := range path {
			h, ok := hits[term][keyword]
			if !ok {
				continue
			}
			kind, points := "alias", aliasPoints
			if h.named && depth == 0 {
				kind, points = "leaf", leafPoints
			} else if h.named {
				kind, points = "ancestor", ancestorPoints
			}
			score, matches = score+float64(points), append(matches, Match{keyword, term, kind})
			break
		}
	}
	if len(matches) >= matched {
		score += onePathPoints
	}
	return score, matches
}
