package notes

import (
	"cmp"
	"math"
	"slices"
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
	score    float64
	coverage float64
	enough   bool // shares more than a single word, if the question has more
}

// A match is how often a passage has each term of the query.
type match struct {
	*passage
	counts   []float64
	titled   int    // words of the heading that the question has
	adjacent uint64 // bit i: term i follows term i-1, as in the question
}

// rank returns the passages that share a term with the question, best first.
func rank(question []term, passages []*passage) []hit {
	query := map[term]int{}
	for _, t := range question {
		if _, ok := query[t]; !ok && len(query) < maxQueryTerms {
			query[t] = len(query)
		}
	}
	var matches []match
	holders, words := make([]float64, len(query)), 0
	for _, p := range passages {
		words += len(p.body)
		if m, ok := p.match(query); ok {
			matches = append(matches, m)
			for i, n := range m.counts {
				holders[i] += min(n, 1)
			}
		}
	}
	total := float64(len(passages))
	rarity := make([]float64, len(query))
	for i, n := range holders {
		rarity[i] = math.Log(1 + (total-n+0.5)/(n+0.5))
	}
	hits := make([]hit, len(matches))
	whole := stake(rarity)
	for i, m := range matches {
		hits[i] = m.score(rarity, whole, float64(words)/total)
	}
	slices.SortStableFunc(hits, func(a, b hit) int { return cmp.Compare(b.score, a.score) })
	return hits
}

// share is what a term counts toward coverage. In a small folder on one
// subject that subject's words are everywhere, and must still count.
func share(rarity float64) float64 { return 2 + rarity }

// stake is the share of a passage that covers the whole question.
func stake(rarity []float64) float64 {
	sum := 0.0
	for _, r := range rarity {
		sum += share(r)
	}
	return sum * min(1, keyTerms/float64(len(rarity)))
}

func (p *passage) match(query map[term]int) (match, bool) {
	m := match{passage: p}
	count := func(terms []term, weight float64) (found int) {
		previous := -2
		for _, t := range terms {
			i, ok := query[t]
			if !ok {
				previous = -2
				continue
			}
			if m.counts == nil {
				m.counts = make([]float64, len(query))
			}
			m.counts[i] += weight
			if i == previous+1 && weight >= 1 {
				m.adjacent |= 1 << i
			}
			previous, found = i, found+1
		}
		return found
	}
	count(p.body, 1)
	m.titled = count(p.title, titleWeight)
	if m.counts == nil {
		return m, false // where it is filed does not make it a match
	}
	count(p.context, contextWeight)
	return m, true
}

func (m match) score(rarity []float64, whole, meanLength float64) hit {
	h, shared := hit{passage: m.passage}, 0
	damping := saturation * (1 - lengthBias + lengthBias*float64(len(m.body))/meanLength)
	for i, n := range m.counts {
		if n == 0 {
			continue
		}
		shared++
		h.coverage += share(rarity[i]) / whole
		h.score += rarity[i] * n * (saturation + 1) / (n + damping)
		if m.adjacent&(1<<i) != 0 {
			h.score += adjacentGain * (rarity[i-1] + rarity[i])
		}
	}
	// More of the question beats more of one word.
	h.score *= m.weight * min(h.coverage, 1)
	if m.titled > 0 {
		h.score *= 1 + titleGain*float64(m.titled)/float64(max(len(m.title), min(len(m.counts), keyTerms)))
	}
	h.enough = shared >= min(2, len(m.counts))
	return h
}

// relevant keeps the hits that are worth quoting, without repeats.
func relevant(hits []hit) []hit {
	var kept []hit
	for _, h := range hits {
		if len(kept) == maxRelevant || len(kept) > 0 && h.score < minRelative*kept[0].score {
			break
		}
		if h.enough && h.coverage >= minCoverage && !slices.ContainsFunc(kept, func(k hit) bool { return k.text == h.text }) {
			kept = append(kept, h)
		}
	}
	return kept
}
