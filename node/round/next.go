package round

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/corpus"
	"moot/relay"
)

// An Action is a step that a driver can take.
type Action string

// The actions of both sides, then the requester's, then the provider's.
const (
	Wait Action = "wait"
	Stop Action = "stop"

	Baseline      Action = "baseline"
	TestPatch     Action = "test-patch"
	Dispatch      Action = "dispatch"
	Select        Action = "select"
	OpenRoom      Action = "open-room"
	Invite        Action = "invite"
	GrantTerminal Action = "grant-terminal"
	Call          Action = "call"
	Drop          Action = "drop"
	Sift          Action = "sift"
	Draft         Action = "draft"
	Accept        Action = "accept"
	Publish       Action = "publish"
	Settle        Action = "settle"
	Satisfy       Action = "satisfy"
	Fail          Action = "fail"
	Lapse         Action = "lapse"

	Join          Action = "join"
	Ready         Action = "ready"
	DecideRole    Action = "decide-role"
	DecideOverlay Action = "decide-overlay"
	Think         Action = "think"
	Speak         Action = "speak"
	ReportLost    Action = "report-lost"
	End           Action = "end"
)

// A Step is what to do now.
type Step struct {
	Do      Action
	Seat    int              // Drop, TestPatch
	Why     corpus.Absence   // Drop
	Cause   *refusal.Refusal // Fail
	Overlay corpus.OverlayID // DecideOverlay, Think, Speak, ReportLost

	Until    time.Time            // Wait: when to look again if nothing changes; zero is never
	Awaiting []attestation.NodeID // Wait: whose absence would change the step
}

// ErrDeadline ends a round that ran out of time before any turn was asked for.
var ErrDeadline = refusal.New(refusal.Round, refusal.Conflict, "deadline",
	"the round's deadline passed before the panel could begin", "run `moot doctor`, then ask again").About("timeout_ms")

const (
	// hearingGrace is how long turns have to come once this node can hear again: time
	// for their senders to find the relay and the room, however long it was gone.
	hearingGrace = 3 * relay.MaxRedialDelay
	// receiptWait is how long closing waits for payees. Later receipts still count.
	receiptWait = 2 * time.Second
)

// Facts are all that the requester's next step depends on.
type Facts struct {
	Round    *corpus.Round
	Ready    map[attestation.ParticipantID]bool
	Away     map[attestation.NodeID]bool // those that have been out of reach, and whether they still are
	Revoked  map[attestation.NodeID]bool
	Testing  map[attestation.ParticipantID]bool // those whose patches have gone to the tests
	Supplied bool                               // the attachments are in memory

	Self    attestation.NodeID
	Woke    time.Time // when this node last started, or came out of sleep
	Offline time.Time // when it was last seen without a relay
	// Deaf is how long it has been either in this phase. Being offline counts up to the deadline.
	Deaf      time.Duration
	Uncarried bool // the room is on no relay that works
}

// Next returns the requester's next step.
func Next(f Facts, now time.Time) Step {
	r := f.Round
	switch {
	case r.Closed():
		return Step{Do: Stop}
	case r.Chairing.Attempts == 0 && len(r.Turns) == 0 && !f.invited() && !now.Before(r.Query.Deadline):
		if missing := r.Unexamined(); len(missing) > 0 {
			return Step{Do: Fail, Cause: ErrDeadline.Because("%s was not uploaded before the round's deadline", missing[0].Label).Then("ask again")}
		}
		return Step{Do: Fail, Cause: ErrDeadline}
	case r.Terms.Quiet && r.Answer.IsZero() && !now.Before(r.Query.Expires()):
		return Step{Do: Lapse}
	case r.Terms.Manual:
		// The caller takes the steps. The node still names who is away or silent.
		if step := f.watch(now); f.invited() && step.Do == Drop || len(step.Awaiting) > 0 {
			return step
		}
		return f.idle(now)
	case r.BidsClosed.IsZero() && len(r.Unexamined()) > 0:
		return f.idle(now)
	case r.OwesBaseline():
		return Step{Do: Baseline}
	case r.BidsClosed.IsZero():
		return Step{Do: Dispatch}
	case r.Confirming:
		return f.idle(now)
	case r.Selected.IsZero():
		return Step{Do: Select}
	case r.Policy.Room == "":
		return Step{Do: OpenRoom}
	case !f.invited():
		return Step{Do: Invite}
	case r.OwesGrants():
		return Step{Do: GrantTerminal}
	case r.Listening():
		if at := slices.IndexFunc(r.Panel, func(s corpus.Seat) bool { return r.Untested(&s) && !f.Testing[s.Participant] }); at >= 0 {
			return Step{Do: TestPatch, Seat: at}
		}
		if step, busy := f.deliberate(now); busy {
			return step
		}
	}
	return f.conclude(now)
}

func (f Facts) invited() bool {
	return slices.ContainsFunc(f.Round.Panel, func(s corpus.Seat) bool { return !s.Invite.IsZero() })
}

// idle waits for someone else, waking for the deadline and for the room's end.
func (f Facts) idle(now time.Time) Step {
	for _, at := range []time.Time{f.Round.Query.Deadline, f.Round.Query.Expires()} {
		if now.Before(at) {
			return Step{Do: Wait, Until: at}
		}
	}
	return Step{Do: Wait}
}

// deliberate calls whoever the method wants to hear next, and waits for them.
func (f Facts) deliberate(now time.Time) (Step, bool) {
	watch := f.watch(now)
	if _, uncalled, _ := f.Round.Upcoming(now); watch.Do != Drop && len(uncalled) > 0 && f.Supplied {
		return Step{Do: Call}, true
	}
	return watch, watch.Do == Drop || len(watch.Awaiting) > 0
}

// watch drops the first panelist who owes a turn and is gone or late. Otherwise
// it waits for those who owe one.
func (f Facts) watch(now time.Time) Step {
	r, wait := f.Round, Step{Do: Wait}
	for i := range r.Panel {
		seat := &r.Panel[i]
		if !r.Awaited(seat) || seat.Invite.IsZero() || r.Spare(seat) {
			continue
		}
		due := f.due(seat)
		switch {
		case f.Revoked[seat.Node]:
			return Step{Do: Drop, Seat: i, Why: corpus.Absence{Outcome: corpus.OutcomeAway, Reason: "its node is no longer a member"}}
		case !now.Before(due):
			return Step{Do: Drop, Seat: i, Why: f.late(seat, now)}
		case wait.Until.IsZero() || due.Before(wait.Until):
			wait.Until = due
		}
		wait.Awaiting = append(wait.Awaiting, seat.Node)
	}
	return wait
}

// due returns when a panelist's time is up. Time in which this node could not
// hear counts against nobody, though a node that stays offline gives up in the end.
func (f Facts) due(seat *corpus.Seat) time.Time {
	r := f.Round
	due := r.Due(corpus.PhaseAnswer)
	if turn := r.Pending(seat); turn != nil {
		_, wasAway := f.Away[seat.Node]
		due = r.Patience(turn, wasAway)
	}
	due, deaf := due.Add(f.Deaf), f.Woke
	if seat.Node != f.Self && f.Offline.After(deaf) {
		deaf = f.Offline
		if last := latest(r.Query.Deadline, f.Woke.Add(hearingGrace)); deaf.After(last) {
			deaf = last
		}
	}
	if deaf.After(r.Selected) {
		return latest(due, deaf.Add(hearingGrace))
	}
	return due
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// late says at which step a panelist fell silent.
func (f Facts) late(seat *corpus.Seat, now time.Time) corpus.Absence {
	why := corpus.Absence{Outcome: corpus.OutcomeSilent, Reason: "its turn did not come in time"}
	switch turn := f.Round.Pending(seat); {
	case seat.Node != f.Self && f.Offline.Equal(now):
		why = corpus.Absence{Outcome: corpus.OutcomeAway, Reason: "the asker's node was offline, and could not hear it"}
	case seat.Node != f.Self && f.Uncarried:
		why = corpus.Absence{Outcome: corpus.OutcomeAway, Reason: "no relay carried the round's room, so it could not be heard"}
	case f.Away[seat.Node]:
		why = corpus.Absence{Outcome: corpus.OutcomeAway, Reason: "its node could not be reached"}
	case turn != nil && turn.Overlay.Status == corpus.Accepted && now.Before(turn.Overlay.Expires):
		why = corpus.Absence{Outcome: corpus.OutcomeLate, Reason: "the others had answered long before; a higher quorum waits for more answers"}
	case !f.Ready[seat.Participant]:
		why.Reason = "it did not get ready in the room in time"
	case seat.Assignment.Status == corpus.Proposed:
		why.Reason = "it did not decide on its role in time"
	case turn != nil && turn.Overlay.Status == corpus.Proposed:
		why.Reason = "it did not decide on its overlay in time"
	case turn == nil && !f.Supplied:
		why = corpus.Absence{Outcome: corpus.OutcomeLost, Reason: "the attachments were not in the requester's memory"}
	}
	return why
}

// conclude takes the round from the last turn to its close. Only the
// requester's approval gets it past the draft.
func (f Facts) conclude(now time.Time) Step {
	r := f.Round
	owing := func(s corpus.Seat) bool { // its receipt, or its word of being ready, which its turn may have overtaken
		return s.Out == nil && (s.Deal.State() == corpus.DealPending || r.Spoken(&s) > 0 && !f.Ready[s.Participant])
	}
	switch r.State() {
	case corpus.StateDeliberating:
		if r.OwesSifting() {
			return Step{Do: Sift}
		}
		if !r.OwesTests() {
			return Step{Do: Draft}
		}
	case corpus.StateDraft:
		if r.Draft.Accepted == 0 && !r.Terms.Trial {
			return Step{Do: Accept}
		}
		if r.Terms.Beforehand {
			return Step{Do: Publish}
		}
	case corpus.StatePublished:
		return Step{Do: Settle}
	case corpus.StateSettled:
		if until := r.Settled.Add(receiptWait); now.Before(until) && slices.ContainsFunc(r.Panel, owing) {
			return Step{Do: Wait, Until: until}
		}
		return Step{Do: Satisfy}
	}
	return f.idle(now)
}

// NextFor returns a provider's next step. holds reports whether a turn's text
// is still in memory.
func NextFor(e *corpus.Engagement, holds func(attestation.Digest) bool, now time.Time) Step {
	wait := Step{Do: Wait, Until: e.Query.Expires()}
	byPolicy := func(step Step) Step {
		if e.Manual {
			return wait
		}
		return step
	}
	switch {
	case e.Ended:
		return Step{Do: Stop}
	case !now.Before(wait.Until):
		return Step{Do: End}
	case e.Out != nil, e.Assignment.Status == corpus.Declined:
		return wait
	case !e.Joined:
		return byPolicy(Step{Do: Join})
	case !e.Ready:
		return byPolicy(Step{Do: Ready})
	case e.Assignment.Status == corpus.Proposed:
		return byPolicy(Step{Do: DecideRole})
	}
	for _, duty := range e.Duties {
		id := duty.Overlay.ID
		switch {
		case duty.Done || duty.Overlay.Status == corpus.Declined:
			continue
		case duty.Overlay.Status == corpus.Proposed:
			return byPolicy(Step{Do: DecideOverlay, Overlay: id})
		case duty.Content == "":
			return Step{Do: Think, Overlay: id}
		case !holds(duty.Content):
			return Step{Do: ReportLost, Overlay: id}
		case !duty.Digest.IsZero():
			return Step{Do: Speak, Overlay: id}
		case e.Review && !duty.Approved:
			return wait
		}
		return byPolicy(Step{Do: Speak, Overlay: id})
	}
	return wait
}
