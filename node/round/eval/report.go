package eval

import (
	"cmp"
	"math"
	"math/bits"
	"slices"
	"time"

	"moot/attestation"
	"moot/node/corpus"
)

// A Report is what an evaluation found. Names and failures come from peers and
// models: make them inert before showing them.
type Report struct {
	ID        attestation.Digest `json:"id" doc:"The same for the same panel, method and questions."`
	Name      string             `json:"name,omitzero"`
	Finished  time.Time          `json:"finished"`
	Method    string             `json:"method" doc:"Such as vote, or vote+panel if only some questions have choices."`
	Chair     string             `json:"chair,omitzero"`
	Judge     string             `json:"judge,omitzero"`
	Questions int                `json:"questions"`
	Members   []Member           `json:"members" doc:"Each by its first answer, given alone."`
	Panel     Result             `json:"panel" doc:"With what the method needs, not what scoring every member took."`
	Gain      Gain               `json:"gain" doc:"Of the panel over its best member."`
	Best      []string           `json:"best" doc:"The panel to use: the smallest that no larger one is shown to beat."`
	BestRight int                `json:"best_right"`
	Spent     corpus.Spent       `json:"spent" doc:"On all of it, the judge included."`
}

// A Member is one seat's result.
type Member struct {
	Agent string `json:"agent" doc:"NODE/AGENT, and from an agent's second seat on its number, as in bo/gpu#2."`
	Result
}

// A Result is how a member or the panel did, and what that took over all questions.
type Result struct {
	Right    int     `json:"right"`
	Accuracy float64 `json:"accuracy" doc:"From 0 to 1."`
	Low      float64 `json:"low" doc:"Of its 95% confidence interval."`
	High     float64 `json:"high"`
	Unclear  int     `json:"unclear" doc:"Replies in which no choice, or on which no verdict, could be read. They count as wrong."`
	Failed   int     `json:"failed" doc:"Calls that gave no reply. They count as wrong."`
	Failure  string  `json:"failure,omitzero" doc:"Why the first of those failed."`
	corpus.Spent
}

// A Gain is a difference in accuracy on the same questions.
type Gain struct {
	Over       string  `json:"over"`
	Difference float64 `json:"difference" doc:"From -1 to 1."`
	Low        float64 `json:"low" doc:"Of its 95% confidence interval. The gain is shown only if this is above 0."`
	High       float64 `json:"high"`
}

// A mark is one graded reply.
type mark struct {
	Right   bool          `json:"right,omitzero"`
	Unclear bool          `json:"unclear,omitzero"`
	Choice  corpus.Letter `json:"choice,omitzero"`
	Failure string        `json:"failure,omitzero"`
	Spent   corpus.Spent  `json:"spent"`
}

// graded is a finished question.
type graded struct {
	Members []mark       `json:"members"`
	Panel   mark         `json:"panel"`
	Spent   corpus.Spent `json:"spent"`
}

// z is the normal distribution's bound for 95%.
const z = 1.959964

// wilson returns the score interval of a proportion.
func wilson(right, of int) (low, high float64) {
	n := float64(of)
	p := float64(right) / n
	middle, half := p+z*z/(2*n), z*math.Sqrt(p*(1-p)/n+z*z/(4*n*n))
	return max(0, (middle-half)/(1+z*z/n)), min(1, (middle+half)/(1+z*z/n))
}

// gain compares two runs over the same questions. Only those on which they differ
// bear on it. The interval is Bonett and Price's, which holds for few questions too.
func gain(of, over []bool) Gain {
	var won, lost float64
	for i := range of {
		if of[i] && !over[i] {
			won++
		} else if over[i] && !of[i] {
			lost++
		}
	}
	n := float64(len(of) + 2)
	middle := (won - lost) / n
	half := z * math.Sqrt(((won+lost+2)/n-middle*middle)/n)
	return Gain{Difference: (won - lost) / float64(len(of)), Low: max(-1, middle-half), High: min(1, middle+half)}
}

// resultOf sums up one mark of each question, and also returns which were right.
func resultOf(all []graded, of func(graded) mark) (r Result, right []bool) {
	for _, g := range all {
		m := of(g)
		right, r.Spent, r.Failure = append(right, m.Right), r.Plus(m.Spent), cmp.Or(r.Failure, m.Failure)
		switch {
		case m.Right:
			r.Right++
		case m.Failure != "":
			r.Failed++
		case m.Unclear:
			r.Unclear++
		}
	}
	r.Accuracy = float64(r.Right) / float64(len(all))
	r.Low, r.High = wilson(r.Right, len(all))
	return r, right
}

// A team is some of the seats, in their order, and how they did together.
type team struct {
	seats []int
	right []bool
	total int
}

// maxRecounted is how many of the best members are tried in every combination.
const maxRecounted = 8

// recount returns the best vote of each size from two on, among the best of the ranked members.
func recount(all []graded, questions []Question, ranked []team) []team {
	ranked = ranked[:min(len(ranked), maxRecounted)]
	bySize := make([]team, len(ranked)+1)
	for set := range uint(1) << len(ranked) {
		var t team
		for i, member := range ranked {
			if set>>i&1 == 1 {
				t.seats = append(t.seats, member.seats[0])
			}
		}
		slices.Sort(t.seats)
		chosen := make([]corpus.Letter, len(t.seats))
		for q, g := range all {
			for i, seat := range t.seats {
				chosen[i] = g.Members[seat].Choice
			}
			right := string(corpus.CountOf(chosen).Choice) == questions[q].Answer
			if t.right = append(t.right, right); right {
				t.total++
			}
		}
		if best := &bySize[bits.OnesCount(set)]; best.seats == nil || t.total > best.total {
			*best = t
		}
	}
	return bySize[2:]
}

func (e *evaluation) report(all []graded) Report {
	r := Report{Name: e.request.Name, Method: e.method, Chair: string(e.chair), Judge: e.request.Judge, Questions: len(all)}
	var alone []team
	var whole team
	for i, sp := range e.lineup.Panel {
		result, right := resultOf(all, func(g graded) mark { return g.Members[i] })
		r.Members, alone, whole.seats = append(r.Members, Member{sp.Label(), result}), append(alone, team{[]int{i}, right, result.Right}), append(whole.seats, i)
	}
	r.Panel, whole.right = resultOf(all, func(g graded) mark { return g.Panel })
	whole.total = r.Panel.Right
	for _, g := range all {
		r.Spent = r.Spent.Plus(g.Spent)
	}
	slices.SortStableFunc(alone, func(a, b team) int {
		return cmp.Or(cmp.Compare(b.total, a.total), cmp.Compare(r.Members[a.seats[0]].Cost, r.Members[b.seats[0]].Cost))
	})
	best := alone[0]
	r.Gain = gain(whole.right, best.right)
	r.Gain.Over = r.Members[best.seats[0]].Agent

	larger := []team{whole}
	if e.method == string(corpus.MethodVote) {
		larger = append(recount(all, e.questions, alone), whole)
	}
	for _, t := range larger {
		if gain(t.right, best.right).Low > 0 {
			best = t
		}
	}
	for _, seat := range best.seats {
		r.Best = append(r.Best, e.lineup.Panel[seat].Name())
	}
	r.BestRight = best.total
	return r
}
