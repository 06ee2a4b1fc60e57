package corpus

import (
	"slices"
	"time"
)

// leastPatience is the shortest that a late panelist is waited for.
const leastPatience = 10 * time.Second

// Listening reports whether panelists may be called: until the chair begins,
// and again once it has named a contradiction.
func (r *Round) Listening() bool {
	return r.Chairing.Attempts == 0 || r.Comparison.Draft != "" && r.Comparison.Attempt == r.Chairing.Attempts
}

// Upcoming returns the phase that the panel is in or goes on to, and who is yet
// to be called in it. It reports false when the next word is the chair's, or the draft's.
func (r *Round) Upcoming(now time.Time) (_ Phase, uncalled []*Seat, ok bool) {
	if !r.Listening() {
		return Phase{}, nil, false
	}
	compared := r.Chairing.Attempts > 0
	for i, p := range r.Query.Method().Phases {
		turns := r.turnsIn(p.Name)
		switch {
		case p.Who == Chair && !compared:
			return Phase{}, nil, false
		case p.Who == Chair:
			compared = false
			continue
		case i == 0 || len(turns) > 0 && now.Before(r.Due(p.Name)) || len(turns) == 0 && r.fits(p, now):
			uncalled = r.wanted(p, i == 0)
		}
		owed := func(t *Turn) bool { return !t.Spoken() && r.Seat(t.Speaker()).Out == nil }
		if p.Who == Majority && slices.ContainsFunc(turns, owed) && now.Sub(r.Selected) > r.Due(p.Name).Sub(now) {
			uncalled = r.wanted(Phase{Name: p.Name, Who: Everyone}, true) // while they still have half of the time
		}
		if len(uncalled) > 0 || slices.ContainsFunc(turns, owed) {
			return p, uncalled, true
		}
	}
	return Phase{}, nil, false
}

func (r *Round) turnsIn(phase PhaseName) (turns []*Turn) {
	for i := range r.Turns {
		if r.Turns[i].Phase == phase {
			turns = append(turns, &r.Turns[i])
		}
	}
	return turns
}

// wanted returns those who should speak in a phase, and have not been called.
func (r *Round) wanted(p Phase, first bool) (seats []*Seat) {
	if !first && r.Speakers() < max(2, r.Terms.Quorum) {
		return nil
	}
	for i := range r.Panel {
		seat := &r.Panel[i]
		switch {
		case seat.Out != nil, r.TurnOf(seat, p.Name) != nil:
		case !first && r.Spoken(seat) == 0:
		case p.Who == Others && r.Review.Disputes[seat.Participant].Digest == "":
		case p.Who == Named && len(r.Comparison.about(seat)) == 0:
		default:
			seats = append(seats, seat)
		}
	}
	if p.Who == Majority {
		return seats[:min(len(seats), r.votesLacking(len(seats)))]
	}
	return seats
}

// Spare reports whether a panelist has not been needed so far.
func (r *Round) Spare(seat *Seat) bool {
	first := r.Query.Method().Phases[0]
	return seat.Out == nil && r.TurnOf(seat, first.Name) == nil && !slices.Contains(r.wanted(first, true), seat)
}

// Due returns when a phase's turns must be in. The time from selection to the
// deadline is shared out, so that a silent panelist cannot use up the chair's.
func (r *Round) Due(phase PhaseName) time.Time {
	phases, share := r.Query.Method().Phases, 0
	for _, p := range phases {
		if share += p.Share; p.Name == phase {
			break
		}
	}
	if len(r.Panel) == 1 { // who has nobody to argue with
		share = max(share, 100-phases[len(phases)-1].Share)
	}
	return r.Selected.Add((r.Query.Deadline.Sub(r.Selected) * time.Duration(share) / 100).Truncate(time.Millisecond))
}

// pace is how long the slowest of some turns took.
func pace(turns []*Turn) (longest time.Duration) {
	for _, t := range turns {
		if !t.Heard.IsZero() {
			longest = max(longest, t.Heard.Sub(t.Overlay.Proposed))
		}
	}
	return longest
}

// fits reports whether a phase can finish, at the pace of the first, and leave
// the chair as long again.
func (r *Round) fits(p Phase, now time.Time) bool {
	if p.Who == Others { // to check is less work than to review, and no chair follows
		return now.Before(r.Due(p.Name))
	}
	turn := pace(r.turnsIn(PhaseAnswer))
	return now.Add(turn).Before(r.Due(p.Name)) && now.Add(2*turn).Before(r.Query.Deadline)
}

// Patience returns until when a turn is waited for. Once the quorum and half of
// its phase are in, that is as long again as they took. A panelist without a
// model sets no pace, and one whose owner sends each turn is not held to it. One that
// has been out of reach gets longer.
func (r *Round) Patience(turn *Turn, wasAway bool) time.Time {
	called, until := r.turnsIn(turn.Phase), turn.Overlay.Expires
	heard := slices.DeleteFunc(slices.Clone(called), func(t *Turn) bool { return t.Heard.IsZero() || t.Spent.modelless() })
	// It is quick to give up on a fix, or to find nothing in a change.
	if r.Fix != nil && len(r.Fix.Equals()) == 0 || r.OwesSifting() && r.Review.FailOn != "" {
		return until
	}
	if r.Terms.Manual || r.Seat(turn.Speaker()).Bid.Value.Extensions.Attended || 2*len(heard) < len(called) || r.Speakers() < r.Terms.Quorum {
		return until
	}
	from := turn.Overlay.Proposed
	for _, t := range heard {
		if t.Heard.After(from) {
			from = t.Heard
		}
	}
	brief := r.Query.Deadline.Sub(r.Selected) / 30
	if wasAway || r.OwesSifting() || 2*len(heard) == len(called) { // the quicker of two is often the weaker
		brief *= 6
	}
	return earlier(until, from.Add(max(pace(heard), brief, leastPatience)))
}
