package doctor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"moot/internal/refusal"
	"moot/node/corpus"
	"moot/node/room"
	"moot/node/round"
)

var (
	errAwaited    = cause(refusal.Round, "awaited", "")
	errUnapproved = cause(refusal.Approval, "awaits-owner", "read it with `moot inbox`, then `moot approve ID`")
	errBehind     = cause(refusal.Room, "behind-high-water", "wait: this node fetches the rest; if it stays behind, check the requester with `moot ping NAME`")
	errMissed     = cause(refusal.Room, "cursor-gap", "nothing: a turn that is needed is fetched by its digest, and one that is lost is named in the answer")
	errUnwatched  = cause(refusal.Room, "not-watching", "ask again; if the round should still be open, restart the node with `moot down` and `moot up`")
)

type roundFacts struct {
	round.Inspection
	now   time.Time
	named bool // the user asked about this round
}

// matters reports whether a round's failure is today's problem, not history.
func (f roundFacts) matters(q corpus.Query) bool { return f.named || f.now.Before(q.Expires()) }

// Deliberations examines rounds step by step, on both sides.
func (n Node) Deliberations() Domain {
	return Examine(func(_ context.Context, req Request) (roundFacts, error) {
		inspection, err := n.Rounds.Inspect(req.Query)
		return roundFacts{inspection, n.Now(), req.Query != ""}, err
	}, roundChecks)
}

// A stage is a stretch of a round, and the name of its check.
type stage string

const (
	stageBid    stage = "bid"
	stageJoin   stage = "join"
	stageTurn   stage = "turn"
	stageSeen   stage = "turn-seen"
	stageAnswer stage = "answer"
)

var roundChecks = []Check[roundFacts]{
	stageBid.check(refusal.Corpus), stageJoin.check(refusal.Room), stageTurn.check(refusal.Agent),
	stageSeen.check(refusal.Room), stageAnswer.check(refusal.Corpus),
}

// A symptom is something amiss at one stage. It is fatal if it cost the round
// its result, or on a provider this node's part in it.
type symptom struct {
	stage stage
	fatal bool
	cause *refusal.Refusal
}

func (s stage) check(layer refusal.Layer) Check[roundFacts] {
	return Check[roundFacts]{string(s), layer, func(f roundFacts) (all []Finding) {
		add := func(q corpus.Query, symptoms []symptom) {
			for _, symptom := range symptoms {
				if symptom.stage == s {
					finding := found(failIf(symptom.fatal && f.matters(q)), symptom.cause)
					finding.Query = q.ID
					all = append(all, finding)
				}
			}
		}
		for _, a := range f.Asked {
			add(a.Query, askedSymptoms(a))
		}
		for _, e := range f.Served {
			// The requester's side tells the whole story of this node's own rounds.
			if e.Query.Node != e.Node {
				add(e.Query, servedSymptoms(e))
			}
		}
		return all
	}}
}

func askedSymptoms(a round.Asked) (all []symptom) {
	failedWith := func(r *refusal.Refusal) bool { return a.Failure != nil && errors.Is(a.Failure, r) }
	for _, c := range a.Candidates {
		// A bid that was merely outbid has no code.
		if c.Code != "" || c.State == corpus.CandidateCountered {
			all = append(all, symptom{stageBid, failedWith(corpus.ErrNoBids), refusedBid(c)})
		}
	}
	for i := range a.Panel {
		seat := &a.Panel[i]
		at := progress{invited: !seat.Invite.IsZero(), ready: a.Ready[seat.Participant], role: seat.Assignment.Status}
		if turn := a.Pending(seat); turn != nil {
			at.overlay = turn.Overlay.Status
		}
		if seat.Out != nil && seat.Out.Outcome == corpus.OutcomeSpare || a.Spare(seat) {
			continue
		}
		if seat.Out != nil {
			all = append(all, symptom{at.stageOf(*seat.Out), failedWith(corpus.ErrNoTurns), absent(seat.Name(), *seat.Out, "on "+seat.Provider+", ")})
		} else if !a.Closed() && at.invited && a.Awaited(seat) {
			all = append(all, at.waiting(seat.Name(), "it goes on by itself; `moot doctor` on "+seat.Provider+" shows that side"))
		}
	}
	explained := slices.ContainsFunc(all, func(s symptom) bool { return s.fatal })
	switch {
	case a.Failure != nil && !explained:
		all = append(all, symptom{stageOfRound(a.Round), true, a.Failure})
	case a.State() == corpus.StateDeliberating && a.Activated && slices.ContainsFunc(a.Panel, func(s corpus.Seat) bool { return s.Node != a.Query.Node }):
		all = append(all, sessionSymptoms(a.Session)...)
	}
	return append(all, openSymptoms(a)...)
}

func stageOfRound(r *corpus.Round) stage {
	switch {
	case r.Selected.IsZero():
		return stageBid
	case len(r.Turns) == 0:
		return stageJoin
	case r.Speakers() == 0:
		return stageTurn
	}
	return stageAnswer
}

// openSymptoms says what an open round waits for, other than its panel.
func openSymptoms(a round.Asked) []symptom {
	id := a.Query.ID
	switch state := a.State(); {
	case state == corpus.StateConfirming:
		return []symptom{{stageBid, false, errUnapproved.Because("the attachments wait for you to confirm the panel")}}
	case state == corpus.StateStalled:
		return []symptom{{stageAnswer, true, a.Chairing.Failure}}
	case state == corpus.StateDraft:
		return []symptom{{stageAnswer, false, errUnapproved.Because("a draft is ready, and is no answer until you publish it").Then("run `moot round publish %s`", id)}}
	case state != corpus.StateDeliberating:
	case a.Policy.Room != "" && !a.Activated && !a.Terms.Manual:
		return []symptom{{stageJoin, false, errAwaited.Because("the room is not on a relay yet").Then("%s", room.ErrNoRelay.Next)}}
	case a.Unsupplied > 0 && a.Speakers() == 0:
		return []symptom{{stageTurn, false, round.ErrContentLost.Because("the attachments are not in this node's memory").Then("upload them, or ask again")}}
	case !a.Listening():
		return []symptom{{stageAnswer, false, errAwaited.Because("the chair %s is drafting", a.Terms.Chair).Then("follow it with `moot round show %s`", id)}}
	}
	return nil
}

func servedSymptoms(e round.Served) []symptom {
	at := progress{invited: !e.Invite.IsZero(), ready: e.Ready, role: e.Assignment.Status}
	var pending *corpus.Duty
	out := e.Out
	for i, duty := range e.Duties {
		if out = cmp.Or(duty.Excuse, out); !duty.Done {
			pending, at.overlay = &e.Duties[i], duty.Overlay.Status
		}
	}
	who := e.Agent + ", asked by " + e.Requester + ","
	if out != nil && out.Outcome != corpus.OutcomeSpare {
		// Declining, withdrawing and running out of budget are the owner's choices.
		broken := out.Outcome == corpus.OutcomeFailed && !chosen(*out)
		return []symptom{{at.stageOf(*out), broken, absent(who, *out, "")}}
	}
	var all []symptom
	switch {
	case e.Ended || !at.invited:
		return nil
	case pending != nil && !pending.Digest.IsZero():
		all = append(all, symptom{stageSeen, false, errAwaited.Because("%s has sent a turn that is not yet acknowledged", who).
			Then("it is sent again by itself; check the requester with `moot ping %s`", e.Requester)})
	case pending != nil && pending.Content != "" && e.Review && !pending.Approved:
		all = append(all, symptom{stageTurn, false, errUnapproved.Because("%s has a turn that waits for your approval", who)})
	case e.Manual:
		all = append(all, at.waiting(who, "the offer is manual, so your script takes each step through the API"))
	case pending != nil || len(e.Duties) == 0:
		all = append(all, at.waiting(who, "it goes on by itself; check the requester with `moot ping "+e.Requester+"`"))
	}
	if e.Joined {
		all = append(all, sessionSymptoms(e.Session)...)
	}
	return all
}

// sessionSymptoms says why a turn that is sent to an open room might go unseen.
func sessionSymptoms(s room.SessionStatus) (all []symptom) {
	switch {
	case !s.Running:
		return []symptom{{stageSeen, false, errUnwatched.Because("this node is no longer in the round's room")}}
	case s.Trouble != nil:
		// The other troubles pass when a relay or the authority is back.
		lasting := errors.Is(s.Trouble, room.ErrUnannounced) || errors.Is(s.Trouble, room.ErrForked)
		all = append(all, symptom{stageSeen, lasting, s.Trouble.Because("the room is paused in epoch %d: %s", s.Epoch, s.Trouble.Message)})
	}
	if s.HighWater < s.Announced {
		all = append(all, symptom{stageSeen, false, errBehind.Because("this node has %d of the room's %d facts", s.HighWater, s.Announced)})
	}
	if s.Missed > 0 {
		all = append(all, symptom{stageSeen, false, errMissed.Because("this node fell behind, and missed %d of the room's messages", s.Missed)})
	}
	return all
}

// progress is how far a panelist has come, as either side knows it.
type progress struct {
	invited, ready bool
	role, overlay  corpus.ProposalStatus
}

func (p progress) stage() stage {
	if !p.ready && p.role == "" {
		return stageJoin
	}
	return stageTurn
}

func (p progress) stageOf(out corpus.Absence) stage {
	if out.Outcome == corpus.OutcomeLost {
		return stageSeen
	}
	return p.stage()
}

func (p progress) waiting(who, next string) symptom {
	what := "has yet to give its turn"
	switch {
	case p.stage() == stageJoin:
		what = "has yet to join the room and get ready"
	case p.role == "":
		what = "has yet to be assigned a role"
	case p.role == corpus.Proposed:
		what = "has yet to decide on its role"
	case p.overlay == "":
		what = "has yet to be called for a turn"
	case p.overlay == corpus.Proposed:
		what = "has yet to decide on its overlay"
	}
	return symptom{p.stage(), false, errAwaited.Because("%s %s", who, what).Then("%s", next)}
}
