package agent

import (
	"context"
	"errors"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/inquirium"
)

// A Job is one call to a model.
type Job struct {
	Task   Task
	Origin Origin // of all that the task shows; its Payer's budget is charged
	Permit Permit // without it, every request for a tool is denied

	worker attestation.ParticipantID // tells the agent from a later one of its name
}

// A Task is a RoundTurn, a MailTurn, a Trial, a Loan, a Consultation or a Classification.
type Task interface {
	// terms says on what terms the task may run now, or refuses it. It is asked
	// at each stage, so a profile that was narrowed meanwhile holds at once.
	terms(s *Service, tx *store.Tx, payer attestation.NodeID) (terms, error)
	// prepare writes the call, once the job has its slot and its session.
	prepare(ctx context.Context, r *run) error
}

// terms are all that the runner needs to know of a kind of task.
type terms struct {
	chain chain
	free  bool // a test, which no budget pays for

	// A turn is the agent's own speech. It waits for one of the agent's slots and
	// for room on the disk, is shown to watchers, and is held to a round's budget.
	turn bool
	talk conversation // of a turn
	step string       // names a turn in the trace

	// seat is the binding of a turn in a round, which runs each step at most once.
	seat *binding
}

func (t terms) binding() BindingID {
	if t.seat == nil {
		return ""
	}
	return t.seat.ID
}

// check returns a job's terms, and holds it to the agent that it first found.
func (j *Job) check(s *Service, tx *store.Tx) (terms, error) {
	t, err := j.Task.terms(s, tx, j.Origin.Payer)
	if err != nil {
		return t, err
	}
	if j.worker == "" {
		j.worker = t.chain[0].Participant
	}
	if j.worker != t.chain[0].Participant {
		return t, notRunning(t.chain.name(), Stopped)
	}
	return t, nil
}

// accounts are the limits that a job is charged to.
func (t terms) accounts(now time.Time, payer attestation.NodeID) accounts {
	if t.free {
		return nil
	}
	list := dailyAccounts(t.chain, dayOf(now), payer)
	if t.turn {
		list = append(list, roundAccount(t.chain[0], t.seat, now))
	}
	return list
}

// Accept refuses a job that could not start now. One that it accepts will run on
// that very agent or not at all.
func (s *Service) Accept(tx *store.Tx, job *Job) error {
	t, err := job.check(s, tx)
	if err != nil {
		return err
	}
	return s.hasBudget(tx, t.chain, job.Origin.Payer)
}

// An Outcome is what a job has produced.
type Outcome struct {
	Text    string
	Digest  attestation.Digest     // of Text
	Context inquirium.Context      // as far as the runtime reports it
	Weights inquirium.Distribution // of a Classification
	Charge  Charge                 // also beside an error
	// WithoutTools is set if the model turned out to take none.
	WithoutTools bool

	streams Streams
}

// A Charge is what a job has cost. It is zero if no call was made.
type Charge struct {
	Amount
	Counted bool // the runtime reported the tokens; otherwise they are an estimate
	Priced  bool // the cost is the runtime's own figure, or follows from the agent's price
}

// An Ending says how a job ended, for those who must act on it.
type Ending int

// The endings.
const (
	Answered    Ending = iota
	Failed             // the call went wrong, or could not be made
	Blocked            // the agent's owner can let it work again
	Gone               // there is no such agent, or it was stopped for good
	Interrupted        // cut short: the agent may have acted on it
	Lost               // answered once, and the text is no longer in memory
)

// EndingOf sorts an error of Do or Accept.
func EndingOf(err error) Ending {
	switch {
	case err == nil:
		return Answered
	case errors.Is(err, ErrInterrupted):
		return Interrupted
	case errors.Is(err, ErrLost):
		return Lost
	case errors.Is(err, ErrUnknown), errors.Is(err, ErrStopped):
		return Gone
	case errors.Is(err, ErrSuspended), errors.Is(err, ErrBudget), errors.Is(err, ErrNotGranted):
		return Blocked
	}
	return Failed
}
