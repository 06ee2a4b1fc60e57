package notes

import (
	"math"
	"math/bits"
)

// BM25's parameters. Passages are already of similar size, so length counts
// for less than the usual 0.75, which would favour one-liners.
const (
	saturation = 1.2
	lengthBias = 0.5
)

// What a word counts for outside a passage's body, where it counts 1.
const (
	titleWeight   = 1.5
	contextWeight = 0.3
)

// otherFormWeight is less than 1, since what looks like a form of a word may be another word.
const otherFormWeight = 0.5

const (
	maxQueryTerms = 64
	// A long question counts as this many terms, since no passage has all of
	// its words.
	keyTerms = 6
	// A relevant passage holds this share of the question, by rarity of terms,
	// and scores this share of the best one's score.
	minCoverage = 0.5
	minRelative = 0.6
	maxRelevant = maxQuotes + 5 // leaves the critique some to choose from
)

// Gains, as shares of a score.
const (
	adjacentGain = 0.3 // for two terms side by side, as in the question
	titleGain    = 0.6 // for a heading made of the question's words
)

// A hit is a passage with how well it fits a question.
type hit struct {
	*passage
	score float64
}

// A query is the distinct words of a question, numbered in their order.
type query struct {
	size   int
	sought map[term]sought
	sieve  [sieveSize]bool // spares nearly all other terms the look into the map
}

// sought says which word of the question a term stands for, and what it counts for.
type sought struct {
	index  int
	weight float64
}

const sieveSize = 4096

func newQuery(question []term) *query {
	q := &query{sought: map[term]sought{}}
	for _, t := range question {
		if q.size < maxQueryTerms {
			q.seek(t, sought{q.size, 1})
			q.size = len(q.sought)
		}
	}
	return q
}

// seek adds a term, unless the query has it.
func (q *query) seek(t term, as sought) {
	if _, ok := q.sought[t]; !ok {
		q.sought[t], q.sieve[t%sieveSize] = as, true
	}
}

// A match is how often a passage has each term of the query.
type match struct {
	*passage
	counts   []float64
	held     uint64 // bit i: it has term i
	adjacent uint64 // bit i: term i follows term i-1, as in the question
	titled   int    // words of the heading that the question has
}

// match counts into counts, which has a place for each term.
func (q *query) match(p *passage, counts []float64) (match, bool) {
	clear(counts)
	m := match{passage: p, counts: counts}
	count := func(terms []term, weight float64) (found int) {
		previous, after := 0, -1
		for at, t := range terms {
			if !q.sieve[t%sieveSize] {
				continue
			}
			as, ok := q.sought[t]
			if !ok {
				continue
			}
			i := as.index
			counts[i] += weight * as.weight
			m.held |= 1 << i
			if at == after && i == previous+1 && weight >= 1 {
				m.adjacent |= 1 << i
			}
			previous, after, found = i, at+1, found+1
		}
		return found
	}
	count(p.body, 1)
	m.titled = count(p.title, titleWeight)
	if m.held == 0 {
		return m, false // where it is filed does not make it a match
	}
	count(p.context, contextWeight)
	return m, true
}

// A census is what ranking needs to know of all the passages together.
type census struct {
	passages, words int
	holders         []float64 // of each term
}

// scan returns the passages that share a term with the query, in their order.
func (q *query) scan(passages []*passage) ([]match, census) {
	var matches []match
	seen := census{passages: len(passages), holders: make([]float64, q.size)}
	counts := make([]float64, q.size)
	for _, p := range passages {
		seen.words += len(p.body)
		if m, ok := q.match(p, counts); ok {
			matches, counts = append(matches, m), make([]float64, len(counts))
			for i, n := range m.counts {
				seen.holders[i] += min(n, 1)
			}
		}
	}
	return matches, seen
}

// A scale is what a match is measured against.
type scale struct {
	rarity     []float64
	shares     []float64 // what each term counts toward coverage
	meanLength float64
}

func (c census) scale() scale {
	total, terms := float64(c.passages), len(c.holders)
	s, whole := scale{make([]float64, terms), make([]float64, terms), float64(c.words) / total}, 0.0
	for i, n := range c.holders {
		s.rarity[i] = math.Log(1 + (total-n+0.5)/(n+0.5))
		// In a small folder on one subject that subject's words are
		// everywhere, and must still count.
		s.shares[i] = 2 + s.rarity[i]
		whole += s.shares[i]
	}
	whole *= min(1, keyTerms/float64(terms))
	for i := range s.shares {
		s.shares[i] /= whole
	}
	return s
}

// coverage is how much of the question these terms are.
func (s scale) coverage(held uint64) (sum float64) {
	for ; held != 0; held &= held - 1 {
		sum += s.shares[bits.TrailingZeros64(held)]
	}
	return sum
}

func (m match) score(s scale) (score float64) {
	damping := saturation * (1 - lengthBias + lengthBias*float64(len(m.body))/s.meanLength)
	for held := m.held; held != 0; held &= held - 1 {
		i := bits.TrailingZeros64(held)
		score += s.rarity[i] * m.counts[i] * (saturation + 1) / (m.counts[i] + damping)
		if m.adjacent&(1<<i) != 0 {
			score += adjacentGain * (s.rarity[i-1] + s.rarity[i])
		}
	}
	// More of the question beats more of one word.
	score *= m.weight * min(s.coverage(m.held), 1)
	if m.titled > 0 {
		score *= 1 + titleGain*float64(m.titled)/float64(max(len(m.title), min(len(m.counts), keyTerms)))
	}
	return score
}

// An outline is what the postings tell of a passage's match.
type outline struct {
	held     uint64 // bit i: it has term i
	stressed uint64 // bit i: term i may count for more than one word of the body
	matched  bool   // a term is in the body or title
	titled   bool
}

func (o *outline) note(i int, p presence) {
	if p >= mostContext && p != once || o.held&(1<<i) != 0 { // or in a second form
		o.stressed |= 1 << i
	}
	o.held |= 1 << i
	o.matched, o.titled = o.matched || p >= once, o.titled || p == titled
}

// ceiling is no less than the score of any passage with this outline. It takes
// no look at the passage, which in a large folder is most of the cost of a score.
func (s scale) ceiling(o outline) (score float64) {
	for rest := o.held; rest != 0; rest &= rest - 1 {
		i := bits.TrailingZeros64(rest)
		if o.stressed&(1<<i) != 0 {
			score += s.rarity[i] * (saturation + 1)
		} else {
			score += s.rarity[i] * (saturation + 1) / (1 + saturation*(1-lengthBias))
		}
		if o.held<<1&(1<<i) != 0 {
			score += adjacentGain * (s.rarity[i-1] + s.rarity[i])
		}
	}
	if o.titled {
		score *= 1 + titleGain
	}
	return score * leadWeight * min(s.coverage(o.held), 1)
}
