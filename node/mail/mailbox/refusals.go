package mailbox

import "moot/internal/refusal"

// Refusals of rooms and their members.
var (
	ErrName = refusal.New(refusal.Mail, refusal.Invalid, "bad-room-name",
		"that cannot be a room's name", "use up to 64 lower-case letters, digits, dots, hyphens and underscores")
	ErrUnknownRoom = refusal.New(refusal.Mail, refusal.NotFound, "unknown-room",
		"this node is in no such room", "see `moot room list`, or make one with `moot room create`")
	ErrAmbiguousRoom = refusal.New(refusal.Mail, refusal.Conflict, "ambiguous-room",
		"several rooms have that name", "name it as HOST/ROOM")
	ErrExists = refusal.New(refusal.Mail, refusal.Conflict, "room-exists",
		"the host already has a room of that name", "choose another name")
	ErrWaiting = refusal.New(refusal.Mail, refusal.Conflict, "room-waiting",
		"the room's host has yet to approve hosting it", "ask its owner to run `moot inbox` and `moot approve`")
	ErrClosed = refusal.New(refusal.Mail, refusal.Conflict, "room-closed",
		"the room's host has deleted it, or is no longer in this node's federation", "create a new room; this one's log stays readable until `moot room delete`")
	ErrDeleted = refusal.New(refusal.Mail, refusal.Conflict, "room-deleted",
		"the node's owner has deleted the room there, for good", "create a new room")
	ErrNotManager = refusal.New(refusal.Mail, refusal.Denied, "not-manager",
		"only the room's creator and its host may do that", "ask one of them")
	ErrNotMember = refusal.New(refusal.Mail, refusal.Denied, "not-in-room",
		"the sender is not in the room", "have its creator or its host run `moot room add`")
	ErrFull = refusal.New(refusal.Mail, refusal.Conflict, "room-full",
		"the room has its 256 members", "remove one first")
	ErrSettings = refusal.New(refusal.Mail, refusal.Invalid, "bad-setting",
		"the room cannot have that setting", "give a hop limit from 0 to 1000, and one of the room's agents as responder")
	ErrBehind = refusal.New(refusal.Mail, refusal.Unavailable, "catching-up",
		"this node has yet to catch up with the room", "check that the room's host is up, and try again")
	ErrRecord = refusal.New(refusal.Mail, refusal.Invalid, "bad-record",
		"the record does not belong in the room", "run the same version of moot on both nodes")
	ErrMoved = refusal.New(refusal.Mail, refusal.Unavailable, "room-moving",
		"the room is passing to another host", "try again; if `moot inbox` asks whether to follow it, decide that first")
	ErrHostAnswers = refusal.New(refusal.Mail, refusal.Conflict, "host-answers",
		"the room's host still answers", "have its owner run `moot room transfer`; if its machine was stolen, revoke it first")
	ErrAdopted = refusal.New(refusal.Mail, refusal.Conflict, "room-adopted",
		"another member hosts the room now", "follow it, or decline to, in `moot inbox`")
	ErrIsHost = refusal.New(refusal.Mail, refusal.Conflict, "already-host",
		"that node is the room's host", "name another member")
	ErrNotAsked = refusal.New(refusal.Mail, refusal.Denied, "not-asked",
		"the node was not asked to host the room", "have its host run `moot room transfer`")
	ErrQuota = refusal.New(refusal.Mail, refusal.Denied, "over-quota",
		"the node holds all that it takes from one peer", "ask its owner to free some with `moot room delete`, or to raise the limit under [mail] in config.toml")
)

// Refusals of messages.
var (
	ErrUnknownName = refusal.New(refusal.Mail, refusal.NotFound, "unknown-name",
		"nobody in the room has that name", "see the members with `moot room show`; put an @word in backticks to keep it from routing")
	ErrAmbiguousName = refusal.New(refusal.Mail, refusal.Conflict, "ambiguous-name",
		"several members have that name", "use the full name, OWNER/AGENT")
	ErrInvited = refusal.New(refusal.Mail, refusal.Conflict, "not-approved",
		"the agent's owner has yet to approve its joining", "ask its owner to run `moot inbox` and `moot approve`")
	ErrText = refusal.New(refusal.Mail, refusal.Invalid, "bad-text",
		"the message is empty", "give it some text")
	ErrTooLarge = refusal.New(refusal.Mail, refusal.TooLarge, "message-too-large",
		"the message is longer than 65,536 characters", "shorten it, or send the text as an attachment")
	ErrKeyReused = refusal.New(refusal.Mail, refusal.Conflict, "idempotency-conflict",
		"another message was sent under that idempotency key", "use a new key for a new message")
	ErrUnknownMessage = refusal.New(refusal.Mail, refusal.NotFound, "unknown-message",
		"this node neither sent that message nor was sent it", "check the id; a message's receipts are on its sender's node")
	ErrNotSender = refusal.New(refusal.Mail, refusal.Denied, "not-sender",
		"only the node that sent a message can retract it", "ask its sender")
	ErrUnknownAttachment = refusal.New(refusal.Mail, refusal.NotFound, "unknown-attachment",
		"the room has no such attachment", "check the digest; upload an attachment before sending it")
)
