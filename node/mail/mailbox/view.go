package mailbox

import (
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/attachment"
)

// A MessageID names a message in every ledger and mailbox that holds it.
type MessageID string

// A Room is a standing room as this node knows it. Names and texts in it and in
// the other views come from peers: make them inert before showing them.
type Room struct {
	Name         string             `json:"room"`
	ID           attestation.RoomID `json:"id"`
	Host         string             `json:"host" doc:"The member whose node is the room's authority."`
	Waiting      bool               `json:"waiting,omitzero" doc:"The host's owner has yet to approve hosting it."`
	Standby      string             `json:"standby,omitzero" doc:"The member whom everyone follows without a question, should it adopt the room."`
	StandbyAsked string             `json:"standby_asked,omitzero" doc:"Who is asked to be that, and has yet to approve."`
	MovingTo     string             `json:"moving_to,omitzero" doc:"Who is asked to take the room over; or who has adopted it, while this node has yet to follow."`
	YetToFollow  []string           `json:"yet_to_follow,omitzero" doc:"On a host that took the room over: the members whose nodes have not come along so far."`
	Adoptable    bool               `json:"adoptable,omitzero" doc:"This node could adopt the room, were its host lost."`
	Channel      attestation.RoomID `json:"channel,omitzero" doc:"Its id on the relay, which is another under each host."`
	Epoch        uint64             `json:"epoch"`
	Relay        string             `json:"relay"`
	Members      []string           `json:"members" doc:"Those who are in the room: ana, ana/reviewer."`
	Roster       []Member           `json:"roster" doc:"The members in full, with those whose owner has yet to approve."`
	Hops         int                `json:"hops"`
	Responder    string             `json:"responder,omitzero"`
	Last         uint64             `json:"last" doc:"The number of the latest entry that this node has."`
	Trouble      string             `json:"trouble,omitzero" doc:"Why this node cannot catch up with the host."`
	Unread       int                `json:"unread" doc:"The owner's unread notices from it."`
	Notice       string             `json:"notice,omitzero" doc:"What whoever reads or writes here should know first."`
	ReadOnly     bool               `json:"read_only,omitzero" doc:"Nothing can be written from this node any more."`
	Manages      bool               `json:"manages,omitzero" doc:"This node may add and remove anyone."`

	Origin agent.Origin `json:"-"` // whose words are in the roster
}

// A Member is a person or an agent in a room.
type Member struct {
	Name        string                    `json:"name" doc:"ana, or ana/reviewer."`
	Display     string                    `json:"display,omitzero"`
	Tags        []string                  `json:"tags,omitzero"`
	Agent       bool                      `json:"agent"`
	Enabled     bool                      `json:"enabled"`
	Invited     bool                      `json:"invited,omitzero" doc:"Its owner has yet to approve."`
	Node        attestation.NodeID        `json:"node"`
	Participant attestation.ParticipantID `json:"participant"`
}

// An Entry is one line of a room's ledger: a message, or an event told in words.
type Entry struct {
	Message     MessageID    `json:"message"`
	Seq         uint64       `json:"seq"`
	From        string       `json:"from"`
	Text        string       `json:"text"`
	Event       string       `json:"event,omitzero" doc:"The kind of event, if this is no message."`
	To          []string     `json:"to,omitzero" doc:"Those asked to reply, by To or by a mention."`
	Cc          []string     `json:"cc,omitzero"`
	ReplyTo     MessageID    `json:"reply_to,omitzero"`
	Hops        int          `json:"hops,omitzero" doc:"Agent-to-agent hops since a person's message."`
	Attachments []Attachment `json:"attachments,omitzero"`
	Sent        time.Time    `json:"sent"`
	Private     bool         `json:"private,omitzero" doc:"It went by Bcc alone, so it is in no ledger."`
	Retracted   bool         `json:"retracted,omitzero"`
	Queued      bool         `json:"queued,omitzero" doc:"It is this node's, and has yet to come back from the host."`
	Unposted    bool         `json:"unposted,omitzero" doc:"It was set aside or given back, and is not in the ledger."`
	Bcc         []string     `json:"bcc,omitzero" doc:"Only beside the ledger: those of whom this node knows."`
	Answers     *Quote       `json:"answers,omitzero" doc:"The message of reply_to, in a room's log."`

	Origin agent.Origin `json:"-"` // whose words it holds, and who pays for an answer
}

// A Quote is how a message begins.
type Quote struct {
	From string `json:"from"`
	Text string `json:"text"`
}

// An Attachment is content that is fetched by its digest.
type Attachment struct {
	Name   string             `json:"name" minLength:"1" maxLength:"256"`
	Digest attestation.Digest `json:"digest"`
	Size   int                `json:"size" minimum:"0"`
}

// A Page is part of a ledger, oldest first.
type Page struct {
	Entries []Entry  `json:"entries"`
	Next    uint64   `json:"next" doc:"The value of after that reads on."`
	Cuts    []uint64 `json:"cuts,omitzero" doc:"Each time that this node gave up entries for a new host's, the last one that it kept. When the list grows, read on from there."`
}

// A State is what has become of a message for one addressee.
type State string

// The states. Pending and claimed are open; the rest are final until a retry.
const (
	Pending   State = "pending"   // queued, or waiting in the mailbox
	Claimed   State = "claimed"   // handed to the agent, which is working
	Delivered State = "delivered" // answered, passed over with a no-op, or only to be read
	Failed    State = "failed"    // the agent failed, or the hand-over is uncertain
	Dropped   State = "dropped"   // past the hop limit, or its addressee has left
	Blocked   State = "blocked"   // the agent is disabled, or its budget is spent
)

// The codes of a receipt that are no refusal's.
const (
	CodeNoOp      refusal.Code = "no-op"     // delivered, and the agent had nothing to say
	CodeUncertain refusal.Code = "uncertain" // failed, but the agent may have dealt with it
)

// A Receipt is the state of a message for one addressee.
type Receipt struct {
	Member  string       `json:"member"`
	State   State        `json:"state" enum:"pending,claimed,delivered,failed,dropped,blocked"`
	Code    refusal.Code `json:"code,omitzero" doc:"no-op, uncertain, or that of the refusal behind the state. The reason is only for people."`
	Reason  string       `json:"reason"`
	Updated time.Time    `json:"updated"`
}

// A Role says why a member got a message.
type Role string

// To asks for a reply. Cc and Bcc only inform, and wake no agent.
const (
	To  Role = "to"
	Cc  Role = "cc"
	Bcc Role = "bcc"
)

// An ItemID names one addressee's copy of a message.
type ItemID string

// An Item is a message in the mailbox of one of this node's members. A Bcc that
// is in no ledger has no Seq.
type Item struct {
	Entry
	ID       ItemID             `json:"item"`
	Room     attestation.RoomID `json:"room_id"`
	RoomName string             `json:"room"`
	Agent    string             `json:"agent,omitzero" doc:"The local agent whose mailbox it is in; empty for the owner."`
	Sender   attestation.NodeID `json:"sender_node"`
	Role     Role               `json:"role" enum:"to,cc,bcc"`
	State    State              `json:"state"`
	Code     refusal.Code       `json:"code,omitzero" doc:"As in a receipt."`
	Reason   string             `json:"reason,omitzero"`
	Attempt  int                `json:"attempt" doc:"Raised by each retry."`
	Cursor   uint64             `json:"cursor" doc:"Its place in the mailbox."`
}

// Sent acknowledges that a message is queued, not that it was delivered.
type Sent struct {
	Message  MessageID `json:"message"`
	Receipts []Receipt `json:"receipts"`
	// Attachments is set in the answer to the sender.
	Attachments []attachment.Report `json:"attachments,omitzero" doc:"What agents get of each."`
}
