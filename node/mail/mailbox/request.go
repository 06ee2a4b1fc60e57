package mailbox

import (
	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
)

// Limits of a standing room.
const (
	MaxMessageChars    = 65536
	MaxAttachmentBytes = attachment.MaxBytes
	MaxMembers         = 256
	DefaultHops        = 8
	maxHops            = 1000
)

// NewRoom asks for a standing room.
type NewRoom struct {
	Name string `json:"room"`
	On   string `json:"on,omitzero" doc:"The member whose node hosts it. Its owner is asked."`
	Settings
}

// Settings change a room. What is left out stays as it is.
type Settings struct {
	Hops      *int    `json:"hops,omitzero" minimum:"0" maximum:"1000" doc:"Agent-to-agent hops allowed after a person's message."`
	Responder *string `json:"responder,omitzero" doc:"The agent that gets a person's unaddressed messages; empty for none."`
}

// A Letter is a message to send.
type Letter struct {
	Key          string       `json:"idempotency_key,omitzero" maxLength:"256" doc:"The same key and letter give the same message."`
	As           string       `json:"as,omitzero" doc:"The local agent that speaks; empty for the owner."`
	Text         string       `json:"text"`
	To           []string     `json:"to,omitzero" maxItems:"256"`
	Cc           []string     `json:"cc,omitzero" maxItems:"256"`
	Bcc          []string     `json:"bcc,omitzero" maxItems:"256"`
	ReplyTo      MessageID    `json:"reply_to,omitzero"`
	Attachments  []Attachment `json:"attachments,omitzero" maxItems:"64" doc:"Uploaded to the room beforehand."`
	AllowSecrets []string     `json:"allow_secrets,omitzero" maxItems:"256" maxLength:"256" doc:"Files whose secrets may go to other members, as their reports name them."`

	// Origin says whose words an agent had read when it wrote the letter.
	Origin agent.Origin `json:"-"`
	// Relayed marks a person's letter that passes on such words, as a panel's answer is.
	Relayed bool `json:"-"`
	// ForAgents is set where no person gets the letter, so a file that agents cannot read is refused.
	ForAgents bool `json:"-"`
	// Exact routes by the lists alone: no mention counts, nor the default responder.
	Exact bool `json:"-"`
	// Returning marks a result on its way back to whoever asked for it. It counts
	// no hop, so work that the limit let begin is not lost to it.
	Returning bool `json:"-"`

	// What Examine found in the attachments, and in a diff that a person gave as the text.
	examined, pasted []attachment.Report
}

// An ItemQuery selects part of a mailbox.
type ItemQuery struct {
	store.Window
	State State // in place of a Window, Pending or Claimed selects open items
	First int   // if not 0, only the first so many of those

	Room attestation.RoomID // if set, only those of this room
	Role Role               // if set, only those that came so
}

// RecentBccs selects the Bccs of a room among a mailbox's last items.
func RecentBccs(room attestation.RoomID) ItemQuery {
	return ItemQuery{Window: store.Window{Last: 256}, Room: room, Role: Bcc}
}
