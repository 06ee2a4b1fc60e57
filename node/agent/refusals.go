package agent

import "moot/internal/refusal"

func refuse(kind refusal.Kind, code refusal.Code, message, next string) *refusal.Refusal {
	return refusal.New(refusal.Agent, kind, code, message, next)
}

// Refusals about profiles and lifecycle.
var (
	ErrUnknown = refuse(refusal.NotFound, "unknown-agent",
		"there is no such agent", "see `moot agent list`, or add one with `moot agent add`")
	ErrName = refuse(refusal.Invalid, "bad-agent-name",
		"that is not a name for an agent", "use up to 32 lower-case letters, digits, -, _ and dots between them, such as code-reviewer or gpt-4.1")
	ErrProfile = refuse(refusal.Invalid, "bad-profile",
		"the profile is not valid", "see `moot agent add --help`")
	ErrTools = refuse(refusal.Invalid, "bad-tools",
		"the tools cannot be granted", "pass --folder with a project's own directory")
	ErrClassifier = refuse(refusal.Denied, "classifier-only",
		"a classifier takes no part in rounds", "add the model once more, under another name and without --classifier")
	ErrExternal = refuse(refusal.Denied, "external-agent",
		"moot never starts an external agent", "add it to a standing room with `moot room add`, or name an agent with another runtime")
	ErrNoModel = refuse(refusal.Invalid, "no-model",
		"the agent has no model that can do this", "name an agent with a model")
	ErrProbe = refuse(refusal.Conflict, "test-failed",
		"the agent failed its test", "see why with `moot agent show`")
	ErrUntested = refuse(refusal.Conflict, "untested",
		"the agent has not passed its test", "its owner can run `moot agent test`")
	ErrNoSession = refuse(refusal.NotFound, "no-session",
		"the agent has no such session", "`moot agent show` lists its sessions")
	ErrExists = refuse(refusal.Conflict, "agent-exists",
		"an agent of that name has other settings", "change it with `moot agent set`, or choose another name")
	ErrBuiltIn = refuse(refusal.Denied, "built-in-agent",
		"the name chair belongs to the built-in chair", "add an agent under another name; `moot ask --chair NAME` makes it the chair")
	ErrWidens = refuse(refusal.Denied, "child-widens",
		"a child may only narrow its parent", "narrow the child, or add it as an agent of its own")
	ErrHasChildren = refuse(refusal.Conflict, "has-children",
		"the agent has children", "remove them first")
	ErrSuspended = refuse(refusal.Conflict, "agent-suspended",
		"the agent is disabled", "its owner can run `moot agent enable`")
	ErrStopped = refuse(refusal.Conflict, "agent-stopped",
		"the agent was stopped", "its owner can add it anew with `moot agent add --replace`")
)

// Refusals about bindings and calls. All are final, so a round goes on without
// the agent instead of waiting for it.
var (
	ErrUnbound = refuse(refusal.NotFound, "unknown-binding",
		"the agent is not bound to this round", "bind it first")
	ErrRebound = refuse(refusal.Conflict, "binding-conflict",
		"the binding exists with other terms", "use a new binding id")
	ErrReleased = refuse(refusal.Conflict, "binding-ended",
		"the agent's part in this round has ended", "start a new round")
	ErrNotGranted = refuse(refusal.Denied, "not-granted",
		"the agent was not granted that capability", "its owner can list it in `moot agent set NAME --grant`")
	ErrBudget = refuse(refusal.Denied, "budget-spent",
		"the agent's budget is spent", "daily budgets start anew at 00:00 UTC; the agent's owner can see the limit with `moot agent show`, and raise it with `moot agent set`")
	ErrInterrupted = refuse(refusal.Conflict, "turn-interrupted",
		"the turn was interrupted before it finished, and is not run twice", "ask again")
	ErrLost = refuse(refusal.Conflict, "turn-lost",
		"the turn finished, but its text is no longer in memory", "ask again")
)

// Refusals about effects.
var (
	ErrUnknownEffect = refuse(refusal.NotFound, "unknown-effect",
		"there is no such proposal", "see what is waiting with `moot inbox`")
	ErrEffectDiffers = refuse(refusal.Conflict, "effect-differs",
		"the content is not what was proposed", "propose the new content under a new key")
	ErrEffectState = refuse(refusal.Conflict, "effect-state",
		"the proposal is not in a state that allows this", "see what is waiting with `moot inbox`")
	ErrTooManyEffects = refuse(refusal.Denied, "too-many-effects",
		"the agent has made too many proposals in this round", "start a new round")
)
