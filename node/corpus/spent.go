package corpus

// Spent is what calls to models took. For a colleague's agent it is its node's own word.
type Spent struct {
	Calls     int   `json:"calls" minimum:"0" maximum:"1000000000"`
	Tokens    int64 `json:"tokens" minimum:"0" maximum:"1000000000000"`
	Cost      int64 `json:"cost_micros" minimum:"0" maximum:"1000000000000" doc:"Millionths of a dollar, paid by the agent's owner."`
	Uncounted bool  `json:"uncounted,omitzero" doc:"Some call's tokens are not known, so there were more."`
	Unpriced  bool  `json:"unpriced,omitzero" doc:"Some call's cost is not known, so it may have been more."`
}

// Plus returns the sum.
func (s Spent) Plus(t Spent) Spent {
	return Spent{s.Calls + t.Calls, s.Tokens + t.Tokens, s.Cost + t.Cost, s.Uncounted || t.Uncounted, s.Unpriced || t.Unpriced}
}

// modelless reports whether a turn is known to have taken no model.
func (s *Spent) modelless() bool { return s != nil && s.Tokens == 0 && !s.Uncounted }

// SpentBy returns what a panelist's turns took. One that it began and never reported on is a call of unknown size.
func (r *Round) SpentBy(seat *Seat) (sum Spent) {
	for _, turn := range r.Turns {
		switch {
		case turn.Speaker() != seat.Participant:
		case turn.Spent != nil:
			sum = sum.Plus(*turn.Spent)
		case turn.Overlay.Status == Accepted:
			sum = sum.Plus(Spent{Calls: 1, Uncounted: true, Unpriced: true})
		}
	}
	return sum
}

// ChairSpent returns what the chair's calls took. A round of store format 1 has only their number.
func (r *Round) ChairSpent() Spent {
	if n := r.Chairing.Attempts; r.Query.Question.Value.Method.Name == "" && n > 0 {
		return Spent{Calls: n, Uncounted: true, Unpriced: true}
	}
	return r.Chairing.Spent
}

// Spent returns what the panel and the chair have taken.
func (r *Round) Spent() Spent {
	sum := r.ChairSpent()
	for i := range r.Panel {
		sum = sum.Plus(r.SpentBy(&r.Panel[i]))
	}
	return sum
}

// MaxParts is how many calls one turn of a review or a fix takes at most. Any other takes one.
const MaxParts = 48

// record keeps what a panelist's node says of a turn.
func (r *Round) record(t *Turn, spent Spent) {
	most := 1
	if r.Review != nil || r.Fix != nil {
		most = MaxParts
	}
	if spent.Calls = min(spent.Calls, most); t.Spent == nil {
		t.Spent = &spent
	}
}
