package api

import "moot/node/mail/mailbox"

// A room is named by its name, by HOST/name where that is ambiguous, or by its id.
const inRoom = "/v1/rooms/{room}"

// Standing rooms.
var (
	ListRooms      = Endpoint[None, Rooms]{get, "/v1/rooms", "List the standing rooms that this node is in"}
	CreateRoom     = Endpoint[mailbox.NewRoom, mailbox.Room]{post, "/v1/rooms", "Create a standing room"}
	GetRoom        = Endpoint[None, mailbox.Room]{get, inRoom, "Show a room"}
	DeleteRoom     = Endpoint[None, mailbox.Room]{del, inRoom, "Delete this node's copy of a room; on its host, close it for everyone"}
	ConfigureRoom  = Endpoint[mailbox.Settings, mailbox.Room]{post, inRoom + "/settings", "Set the hop limit or the default responder"}
	AddToRoom      = Endpoint[MemberName, mailbox.Room]{post, inRoom + "/members", "Add a person or an agent"}
	RemoveFromRoom = Endpoint[MemberName, mailbox.Room]{del, inRoom + "/members", "Remove a person or an agent"}
	MoveRoom       = Endpoint[None, mailbox.Room]{post, inRoom + "/move", "Start a new epoch on another relay"}
	TransferRoom   = Endpoint[MemberName, mailbox.Room]{post, inRoom + "/transfer", "Ask a member's node to host the room from now on; naming its host takes that back"}
	SetStandby     = Endpoint[MemberName, mailbox.Room]{post, inRoom + "/standby", "Ask a member's node to be the room's standby"}
	ClearStandby   = Endpoint[None, mailbox.Room]{del, inRoom + "/standby", "Leave the room without a standby"}
	AdoptRoom      = Endpoint[None, mailbox.Room]{post, inRoom + "/adopt", "Host a room whose host is lost"}
	Say            = Endpoint[mailbox.Letter, mailbox.Sent]{post, inRoom + "/messages", "Queue a message"}
	ReadLog        = Endpoint[Reading, mailbox.Page]{get, inRoom + "/messages", "Read a page of the ledger"}
	ReadAside      = Endpoint[None, mailbox.Aside]{get, inRoom + "/aside", "Read what is in no ledger: queued messages, and Bccs from and to the owner"}
	UploadToRoom   = Endpoint[Bytes, mailbox.Attachment]{put, inRoom + "/attachments", "Upload an attachment for a message to come"}
	GetAttachment  = Endpoint[None, Bytes]{get, inRoom + "/attachments/{digest}", "Fetch a message's attachment"}
)

// Mail.
var (
	ListMail     = Endpoint[MailQuery, Mail]{get, "/v1/mail", "List a mailbox"}
	WaitForMail  = Endpoint[MailWait, Mail]{post, "/v1/mail/wait", "Wait for an external agent's mail, and hand it over"}
	DrainMail    = Endpoint[None, None]{post, "/v1/mail/drain", "Wait until no mail of a local agent is pending or claimed"}
	GetReceipts  = Endpoint[None, Receipts]{get, "/v1/mail/{message}/receipts", "Show what became of a message"}
	ListReceipts = Endpoint[MessageIDs, ReceiptsByMessage]{get, "/v1/mail/receipts", "Show what became of several messages"}
	Retract      = Endpoint[None, mailbox.Retraction]{post, "/v1/mail/{message}/retract", "Remove a message from this node from every member's copy"}
	RetryMail    = Endpoint[None, Receipts]{post, "/v1/mail/{message}/retry", "Hand a failed or blocked message over again"}
)

// Rooms is the standing rooms that this node is in.
type Rooms struct {
	Rooms  []mailbox.Room `json:"rooms"`
	Former []string       `json:"former" doc:"The rooms that it is out of but still has a copy of, as HOST/name."`
	Left   []mailbox.Room `json:"left" doc:"Those rooms in full."`
}

// Reading selects a page of a ledger.
type Reading struct {
	Paging
	WaitMS Count `json:"wait_ms,omitzero,string" doc:"How long to wait if there is nothing yet."`
}

// MailQuery selects a mailbox.
type MailQuery struct {
	As string `json:"as,omitzero" doc:"A local agent; without it, the owner."`
	Paging
}

// MailWait waits for mail that has not been handed over.
type MailWait struct {
	As     string `json:"as"`
	Room   string `json:"room,omitzero"`
	WaitMS int64  `json:"wait_ms,omitzero" minimum:"1" maximum:"900000" doc:"The default is 30000."`
}

// Mail is items of a mailbox, oldest first.
type Mail struct {
	Mail []mailbox.Item `json:"mail"`
}

// Receipts is what became of a message, for each addressee.
type Receipts struct {
	Receipts []mailbox.Receipt `json:"receipts"`
}

// MessageIDs names some messages.
type MessageIDs struct {
	Messages string `json:"messages" maxLength:"8192" doc:"Comma-separated ids."`
}

// ReceiptsByMessage is the receipts of the messages that were asked for, in that order.
type ReceiptsByMessage struct {
	Messages []mailbox.Sent `json:"messages" doc:"A message that is neither from nor for this node has no receipts."`
}
