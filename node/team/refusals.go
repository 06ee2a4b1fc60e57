package team

import "moot/internal/refusal"

func refuse(kind refusal.Kind, code refusal.Code, message, next string) *refusal.Refusal {
	return refusal.New(refusal.Agent, kind, code, message, next)
}

// Refusals of teams and their threads.
var (
	ErrUnknown = refuse(refusal.NotFound, "unknown-team",
		"there is no such team", "open one with `moot workspace`")
	ErrNoController = refuse(refusal.Invalid, "no-controller",
		"no agent has a model that can lead a team", "add one with `moot agent add`; `moot agent add --help` lists the runtimes")
	ErrNoThread = refuse(refusal.NotFound, "unknown-thread",
		"the team has no such thread", "use a handle from the team's list of threads")
	ErrRetired = refuse(refusal.Conflict, "thread-retired",
		"the participant was retired to make room for newer ones", "start a new one; this one's transcript stays readable")
	ErrRole = refuse(refusal.Invalid, "system-role",
		"a system role takes no task by name", "use self, or another role from the list")
	ErrBusy = refuse(refusal.Conflict, "team-busy",
		"the team has as many participants at work as it may", "wait for one to finish")
	ErrNoCopies = refuse(refusal.Invalid, "no-copies",
		"a team has no Cc and no Bcc", "name whoever should get the message in To; nobody else sees it")
	// ErrInterrupted is how a turn ends when the owner cancels it.
	ErrInterrupted = refuse(refusal.Conflict, "interrupted",
		"interrupted by the owner", "write to the thread to go on")
)
