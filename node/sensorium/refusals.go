package sensorium

import "moot/internal/refusal"

// Refusals on the owner's node.
var (
	ErrUnknown = refusal.New(refusal.Sensorium, refusal.NotFound, "unknown-terminal",
		"this node shares no such terminal", "see `moot term list`")
	ErrName = refusal.New(refusal.Sensorium, refusal.Invalid, "bad-terminal-name",
		"that cannot be a terminal's name", "use up to 64 letters, digits, dots, dashes and underscores, starting with a letter or digit")
	ErrExists = refusal.New(refusal.Sensorium, refusal.Conflict, "terminal-exists",
		"a terminal of that name is running", "choose another name, or end it with `moot term stop`")
	ErrTooMany = refusal.New(refusal.Sensorium, refusal.Conflict, "too-many-terminals",
		"this node has reached its limit of 64 terminals, or of 64 feeds", "end one with `moot term stop`")
	ErrNoRoom = refusal.New(refusal.Sensorium, refusal.Conflict, "terminal-without-room",
		"the terminal is in no standing room", "show it to a panel with `moot ask --term`, or share it anew with --room")
	ErrNotMember = refusal.New(refusal.Sensorium, refusal.Denied, "not-in-room",
		"the terminal's owner and its viewer must both be in the room", "see `moot room show`, and add who is missing with `moot room add`")
	ErrNoGrant = refusal.New(refusal.Sensorium, refusal.NotFound, "no-grant",
		"that member holds no grant", "see who does with `moot term who`")
	ErrAmbiguous = refusal.New(refusal.Sensorium, refusal.Invalid, "ambiguous-viewer",
		"several viewers have that name", "name the agent as OWNER/AGENT")
	ErrTerms = refusal.New(refusal.Sensorium, refusal.Invalid, "bad-terms",
		"a grant lasts at most 24 hours", "grant it for less, and again later")
	ErrAgentControl = refusal.New(refusal.Sensorium, refusal.Denied, "only-people-type",
		"an agent cannot be given control of a terminal", "grant it without --control, and type what it advises yourself")
	ErrStopped = refusal.New(refusal.Sensorium, refusal.Unavailable, "stopped",
		"the node is shutting down", "start it with `moot up` and try again")
)

// Refusals that a viewer meets.
var (
	// ErrNotFound is the one answer to everyone who may not see a terminal, so
	// that it tells nothing of which terminals exist.
	ErrNotFound = refusal.New(refusal.Sensorium, refusal.NotFound, "interface/not-found",
		"there is no such terminal, or you hold no current grant for it",
		"ask its owner for `moot term grant NAME MEMBER`; an agent's grant is for that agent alone")
	ErrAddress = refusal.New(refusal.Sensorium, refusal.Invalid, "bad-terminal-address",
		"a terminal to look at goes by OWNER/NAME", "name it like ana/build")
	ErrPaused = refusal.New(refusal.Sensorium, refusal.Unavailable, "interface/not-published",
		"the terminal's owner has paused it", "wait for their `moot term resume`")
	ErrNoFeed = refusal.New(refusal.Sensorium, refusal.Unavailable, "interface/source-unavailable",
		"the feed cannot pass through the room's relay", "wait, since it resumes by itself; `moot doctor` tells more")
	ErrOverloaded = refusal.New(refusal.Sensorium, refusal.Limited, "interface/overloaded",
		"this grant is being watched 16 times already", "close one of them")
	ErrNoControl = refusal.New(refusal.Sensorium, refusal.Denied, "interface/invoke-forbidden",
		"you may see this terminal, but not control it", "ask its owner for `moot term grant NAME MEMBER --control`")
	ErrNoScrollback = refusal.New(refusal.Sensorium, refusal.Denied, "no-scrollback",
		"this terminal's scrollback has not been granted", "its owner can run `moot term grant NAME MEMBER --scrollback`")
	ErrEnded = refusal.New(refusal.Sensorium, refusal.Conflict, "interface/source-ended",
		"the terminal's program has ended", "have its owner share a new one")
)

// Refusals of what an owner's node sends.
var (
	ErrSchema = refusal.New(refusal.Sensorium, refusal.Invalid, "interface/schema-mismatch",
		"the feed is not one latest-state snapshot of a screen", askAgain)
	ErrContext = refusal.New(refusal.Sensorium, refusal.Invalid, "interface/operational-context-invalid",
		"the impact class or summary is missing or malformed",
		"use research, experimental, test, production or critical, and texts of at most 512 bytes")
	ErrContextStale = refusal.New(refusal.Sensorium, refusal.Conflict, "interface/operational-context-stale",
		"the screen comes with another impact class or summary than was published", askAgain)
	ErrGeneration = refusal.New(refusal.Sensorium, refusal.Conflict, "interface/source-generation-mismatch",
		"the screen is from another run of the program than was published", askAgain)
	ErrSuperseded = refusal.New(refusal.Sensorium, refusal.Conflict, "interface/superseded",
		"the screen belongs to a publication that has been withdrawn", "ask the terminal's owner for a new grant")
	ErrStale = refusal.New(refusal.Sensorium, refusal.Unavailable, "interface/stale-view",
		"the screen is from an earlier relay epoch, membership or moment than this node knows", "try again in a moment")
	ErrConflict = refusal.New(refusal.Sensorium, refusal.Conflict, "interface/conflicting-view",
		"the owner's node sent two screens under one epoch and sequence", askAgain)
)

const askAgain = "have the terminal's owner upgrade moot and share it again"
