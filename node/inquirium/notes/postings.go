package notes

import (
	"cmp"
	"math/bits"
	"slices"
	"strings"
	"sync"
)

// A posting says that a passage has a term: the passage's slot, and below it
// the term's presence there.
type posting uint32

// A presence below once is how often a term is in a passage's context and
// nowhere else in it.
type presence = posting

const (
	mostContext presence = 4 + iota // where a context counts as much as the body
	once                            // in the body, and nowhere else
	repeated                        // in the body, and again there or in the context
	titled

	presenceBits = 3
)

func (p posting) slot() int          { return int(p >> presenceBits) }
func (p posting) presence() presence { return p & (1<<presenceBits - 1) }

// A slot holds a passage, or nothing once its file has changed.
type slot struct {
	*passage
	of *file
}

// postings is the inverted index of a folder. A file's passages have
// consecutive slots. Removing them leaves their postings behind, until half of
// the slots are empty, so a change costs in proportion to the file.
type postings struct {
	byTerm map[term][]posting
	stems  []string // of those terms
	slots  []slot
	live   int // slots with a passage
	words  int // in the bodies of those

	outlines []outline // by slot; each search fills them anew
}

// learn takes over the stems that a lexicon has met. It comes before add.
func (x *postings) learn(lex *lexicon) {
	for _, stem := range lex.met {
		t := termOf(stem)
		if _, known := x.byTerm[t]; !known {
			x.byTerm[t], x.stems = nil, append(x.stems, strings.Clone(stem)) // or it would keep its file
		}
	}
	clear(lex.met)
	lex.met = lex.met[:0]
}

func (x *postings) add(f *file, passages []*passage) {
	f.first, f.count = len(x.slots), len(passages)
	for _, p := range passages {
		for _, t := range p.body {
			x.post(t, once)
		}
		for _, t := range p.title {
			x.post(t, titled)
		}
		for _, t := range p.context {
			x.post(t, 1)
		}
		x.slots, x.live, x.words = append(x.slots, slot{p, f}), x.live+1, x.words+len(p.body)
	}
}

// post notes a term of the passage that gets the next slot. Its context comes last.
func (x *postings) post(t term, p presence) {
	list, next := x.byTerm[t], posting(len(x.slots))<<presenceBits
	if last := len(list) - 1; last < 0 || list[last].slot() != len(x.slots) {
		x.byTerm[t] = append(list, next|p)
	} else if before := list[last].presence(); before < once {
		list[last] = next | min(before+p, mostContext)
	} else {
		list[last] = next | max(before, p, repeated)
	}
}

func (x *postings) remove(f *file) {
	for i := f.first; i < f.first+f.count; i++ {
		x.live, x.words = x.live-1, x.words-len(x.slots[i].body)
		x.slots[i] = slot{}
	}
}

// compact closes the gaps between slots, once they are the greater part.
func (x *postings) compact() {
	if 2*x.live >= len(x.slots) {
		return
	}
	slots, moved := make([]slot, 0, x.live), make([]posting, len(x.slots))
	for i, s := range x.slots {
		if s.passage == nil {
			continue
		}
		if len(slots) == 0 || slots[len(slots)-1].of != s.of {
			s.of.first = len(slots)
		}
		moved[i], slots = posting(len(slots))<<presenceBits, append(slots, s)
	}
	byTerm := map[term][]posting{}
	for t, list := range x.byTerm {
		var kept []posting
		for _, p := range list {
			if x.slots[p.slot()].passage != nil {
				kept = append(kept, moved[p.slot()]|p.presence())
			}
		}
		if kept != nil {
			byTerm[t] = kept
		}
	}
	x.slots, x.byTerm = slots, byTerm
	x.stems = slices.DeleteFunc(x.stems, func(stem string) bool { return byTerm[termOf(stem)] == nil })
}

// has reports whether a passage has exactly this text.
func (x *postings) has(lex *lexicon, text string) bool {
	terms := lex.terms(withoutLinks(text))
	if len(terms) == 0 {
		return false
	}
	rarest := slices.MinFunc(terms, func(a, b term) int { return cmp.Compare(len(x.byTerm[a]), len(x.byTerm[b])) })
	return slices.ContainsFunc(x.byTerm[rarest], func(p posting) bool {
		s := x.slots[p.slot()]
		return s.passage != nil && s.text == text
	})
}

// searchParts are scored side by side: a question of common words can make a
// third of the folder worth scoring.
const searchParts = 4

// answer is search for a question in any language. lex has made the passages that came with it.
func (x *postings) answer(q question, lex *lexicon, brought []*passage) []hit {
	if q.language != inAnother {
		if found := x.search(newQuery(q.terms), brought); found != nil || q.language == inEnglish {
			return found
		}
	}
	return x.search(q.loosely(x.stems, lex.met), brought)
}

// search returns what is worth quoting of the folder and of the passages that
// came with the call, best first. The postings tell how rare each term is and
// which terms a passage has, so only those that can be relevant are scored.
func (x *postings) search(q *query, brought []*passage) []hit {
	matches, seen := q.scan(brought)
	seen.passages, seen.words = seen.passages+x.live, seen.words+x.words

	x.outlines = slices.Grow(x.outlines[:0], len(x.slots))[:len(x.slots)]
	clear(x.outlines)
	for t, as := range q.sought {
		for _, p := range x.byTerm[t] {
			x.outlines[p.slot()].note(as.index, p.presence())
		}
	}
	for i, s := range x.slots {
		if s.passage == nil {
			x.outlines[i] = outline{}
		}
	}
	for t, as := range q.sought {
		var byPresence [titled + 1]float64 // whole numbers, whose sum does not depend on the order of slots
		for _, p := range x.byTerm[t] {
			if x.outlines[p.slot()].matched {
				byPresence[p.presence()]++
			}
		}
		for n, passages := range byPresence {
			seen.holders[as.index] += passages * min(float64(n)*contextWeight, 1) * as.weight
		}
		// A passage with several forms of a word has been counted for each.
		seen.holders[as.index] = min(seen.holders[as.index], float64(seen.passages))
	}

	var parts [searchParts]shortlist
	var scoring sync.WaitGroup
	scale := seen.scale()
	for n := range parts {
		scoring.Go(func() {
			counts := make([]float64, q.size)
			for i := n * len(x.slots) / searchParts; i < (n+1)*len(x.slots)/searchParts; i++ {
				if s, o := x.slots[i], x.outlines[i]; o.matched && scale.suffices(o.held) && scale.ceiling(o) >= parts[n].floor() {
					m, _ := q.match(s.passage, counts)
					parts[n].offer(hit{s.passage, m.score(scale)}, place{s.of.order, i})
				}
			}
		})
	}
	scoring.Wait()
	var best shortlist
	for _, f := range slices.Concat(parts[:]...) {
		best.offer(f.hit, f.at)
	}
	for i, m := range matches {
		if scale.suffices(m.held) {
			best.offer(hit{m.passage, m.score(scale)}, place{maxFiles, i})
		}
	}
	return best.hits()
}

// suffices reports whether a passage with these terms holds enough of the
// question, and more than a single word if the question has more.
func (s scale) suffices(held uint64) bool {
	return bits.OnesCount64(held) >= min(2, len(s.rarity)) && s.coverage(held) >= minCoverage
}

// A place decides between equal scores: the earlier file, then the earlier passage.
type place struct{ file, passage int }

type finalist struct {
	hit
	at place
}

func (f finalist) compare(other finalist) int {
	return cmp.Or(cmp.Compare(other.score, f.score),
		cmp.Compare(f.at.file, other.at.file), cmp.Compare(f.at.passage, other.at.passage))
}

// A shortlist is the best hits so far, best first and without repeats.
type shortlist []finalist

// floor is the score below which a hit cannot be among those quoted.
func (l shortlist) floor() float64 {
	switch len(l) {
	case 0:
		return 0
	case maxRelevant:
		return max(minRelative*l[0].score, l[maxRelevant-1].score)
	}
	return minRelative * l[0].score
}

func (l *shortlist) offer(h hit, at place) {
	list, next := *l, finalist{h, at}
	if h.score < list.floor() {
		return
	}
	if i := slices.IndexFunc(list, func(f finalist) bool { return f.text == h.text }); i < 0 {
		list = append(list, next)
	} else if next.compare(list[i]) < 0 {
		list[i] = next
	}
	slices.SortFunc(list, finalist.compare)
	*l = list[:min(len(list), maxRelevant)]
}

// hits leaves out those that are far behind the best.
func (l shortlist) hits() (hits []hit) {
	for _, f := range l {
		if f.score >= l.floor() {
			hits = append(hits, f.hit)
		}
	}
	return hits
}
