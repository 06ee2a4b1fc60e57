package room

import "moot/internal/refusal"

// Refusals of rooms and seats.
var (
	ErrUnknown = refusal.New(refusal.Room, refusal.NotFound, "unknown-room",
		"this node is not in that room", "check the room's id, and join the room first")
	ErrExists = refusal.New(refusal.Room, refusal.Conflict, "room-exists",
		"the room is already open on other terms", "open a room with a new id")
	ErrClosed = refusal.New(refusal.Room, refusal.Conflict, "room-closed",
		"the room has closed or expired", "open a new room")
	ErrNotAuthority = refusal.New(refusal.Room, refusal.Denied, "not-authority",
		"only the room's authority may do this", "do it on the node that opened the room")
	ErrIrremovable = refusal.New(refusal.Room, refusal.Denied, "authority-irremovable",
		"a room's authority cannot be removed from it", "close the room instead")
	ErrNotListed = refusal.New(refusal.Room, refusal.Denied, "not-listed",
		"the participant is not on the room's access list", "open a room that lists the participant")
	ErrFull = refusal.New(refusal.Room, refusal.Conflict, "room-full",
		"the room's seats are all taken", "remove a member first")
	ErrNoSeat = refusal.New(refusal.Room, refusal.Denied, "no-seat",
		"the participant has no seat in the room, or has lost it", "ask the room's authority for an invitation")
	ErrSeated = refusal.New(refusal.Room, refusal.Conflict, "seated-elsewhere",
		"the participant's seat is on another node", "use that node, or have the seat revoked and granted anew")
	ErrNotJoined = refusal.New(refusal.Room, refusal.Conflict, "not-joined",
		"the participant has not joined the room", "join the room first")
	ErrBusy = refusal.New(refusal.Room, refusal.Limited, "room-busy",
		"the room kept changing before the step could be numbered", "try again")
	ErrStopped = refusal.New(refusal.Room, refusal.Unavailable, "stopped",
		"the node is shutting down", "start it with `moot up` and try again")
)

// Refusals of facts.
var (
	ErrFact = refusal.New(refusal.Room, refusal.Invalid, "bad-fact",
		"the record is not a fact of this room", "get the room's facts from its authority")
	ErrSigner = refusal.New(refusal.Room, refusal.Denied, "wrong-signer",
		"the fact was signed by someone who may not state it", "get the room's facts from its authority")
	ErrGap = refusal.New(refusal.Room, refusal.Conflict, "fact-gap",
		"the fact is not the room's next", "get the room's facts from its authority")
	ErrForked = refusal.New(refusal.Room, refusal.Conflict, "pending-conflict",
		"the room has two different facts under one number", "have its authority open a new room")
	ErrStaleEpoch = refusal.New(refusal.Room, refusal.Conflict, "stale-epoch",
		"the room has moved on to a later relay epoch", "use the room's current endpoint")
	ErrLogFull = refusal.New(refusal.Room, refusal.TooLarge, "too-many-facts",
		"the room has reached its limit of 65,536 facts", "close it and open a new room")
)

// Refusals of relays and live messages.
var (
	ErrNoRelay = refusal.New(refusal.Room, refusal.Unavailable, "no-relay",
		"no relay is there to carry the room, so only seats on this node can take part",
		"see which relays answer with `moot status`, or add one with `moot relay add`")
	ErrUnannounced = refusal.New(refusal.Room, refusal.Denied, "unannounced-relay",
		"the room's relay is not one that the federation announces", "have a keeper add it with `moot relay add`")
	ErrSilent = refusal.New(refusal.Room, refusal.Unavailable, "no-heartbeat",
		"the authority's heartbeats do not come through the room's relay",
		"check that the authority's node is up; the room resumes by itself")
	ErrRingLost = refusal.New(refusal.Room, refusal.Unavailable, "ring-lost",
		"the relay has lost the room's buffer", "wait: the authority starts a new epoch")
	ErrMute = refusal.New(refusal.Room, refusal.Denied, "no-speak-grant",
		"the participant may not speak in this room", "ask the room's authority for the speak grant")
	ErrMessage = refusal.New(refusal.Room, refusal.Invalid, "bad-message",
		"the message does not match its room, sender, size or digest", "send it again from an up-to-date moot")
	ErrTooLarge = refusal.New(refusal.Room, refusal.TooLarge, "message-too-large",
		"the message is larger than 500 KiB as JSON", "send less")
	ErrRefReused = refusal.New(refusal.Room, refusal.Conflict, "ref-reused",
		"another message was accepted under this ref", "send the new message under a new ref")
	ErrUnheard = refusal.New(refusal.Room, refusal.Invalid, "unknown-content-type",
		"the room's authority takes no messages of this content type", "upgrade moot on the authority's node")
)
