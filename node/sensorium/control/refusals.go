package control

import "moot/internal/refusal"

func refuse(kind refusal.Kind, code refusal.Code, message, next string) *refusal.Refusal {
	return refusal.New(refusal.Sensorium, kind, code, message, next)
}

const claimAgain = "look at the screen, then ask for control again"

// Refusals of remote control. After any but ErrUnknown, the terminal is as it was.
var (
	ErrRequired = refuse(refusal.Conflict, "control-required",
		"this input has no control lease behind it", claimAgain)
	ErrBusy = refuse(refusal.Conflict, "control-busy",
		"someone else is typing in this terminal", "try again when they have finished")
	ErrClaimExists = refuse(refusal.Conflict, "control-claim-exists",
		"there is already such a claim to this terminal", "try again in a minute, when an unused lease has lapsed")
	ErrStale = refuse(refusal.Conflict, "control-stale",
		"this lease is not the current one", claimAgain)
	ErrExpired = refuse(refusal.Conflict, "control-expired",
		"the control lease has lapsed: it lasts a minute without input, and an hour in all", claimAgain)
	ErrPreempted = refuse(refusal.Conflict, "control-preempted",
		"the owner has taken the terminal back", "ask for control again once the owner has stopped typing for 10 seconds")
	ErrNoTaker = refuse(refusal.Conflict, "control-no-taker",
		"no claim of that name is waiting for a handoff", "ask for the claim's name again, or release control without one")
	ErrReplaced = refuse(refusal.Conflict, "source-replaced",
		"the terminal has been restarted or published anew", claimAgain)
	ErrInvalid = refuse(refusal.Invalid, "input-invalid",
		"an input is one of: keys, rows with columns, a signal", "send exactly one of them")
	ErrTooLarge = refuse(refusal.TooLarge, "input-too-large",
		"one input holds at most 64 KiB", "send it in smaller pieces")
	ErrMethod = refuse(refusal.Denied, "method-denied",
		"a terminal takes only input, resize and signal", "compare versions with `moot status`")
	ErrRate = refuse(refusal.Limited, "rate-limited",
		"input is coming faster than the terminal takes it", "wait a moment, then send this input again")
	ErrConflict = refuse(refusal.Conflict, "idempotency-conflict",
		"the idempotency key was already used for another input", "use a new key for each input")
	ErrFailed = refuse(refusal.Conflict, "effect-failed",
		"the terminal did not take the input", "check with `moot term read` that its program still runs")
	// ErrUnknown is of a kind that no caller takes for retryable.
	ErrUnknown = refuse(refusal.Conflict, "effect-unknown",
		"the input may or may not have reached the terminal, and is not sent again", "look with `moot term read` before you type more")

	errGivenUp = ErrStale.Because("control has been given back")
	errVoided  = ErrStale.Because("control ended with a pause or a change of the grant")
)
