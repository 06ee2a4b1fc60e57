package team

import (
	"time"

	"moot/attestation"
	"moot/node/agent/role"
	"moot/node/corpus"
	"moot/node/mail/mailbox"
)

// A Name is a team's label, which is also its standing room's.
type Name string

// A Handle is a thread's short name within its team.
type Handle string

// Parent is the controller's handle.
const Parent Handle = "parent"

// A Team is a controller and its participants. It holds none of their text.
type Team struct {
	Name    Name               `json:"team"`
	Room    attestation.RoomID `json:"room_id"`
	Dir     string             `json:"dir,omitzero" doc:"The repository that it works on."`
	Unused  bool               `json:"unused,omitzero" doc:"Nothing has been said in it."`
	Threads []Thread           `json:"threads" doc:"The controller, then the participants from the oldest."`
}

// A State is what a thread is doing.
type State string

// The states. A follow-up sets any thread running again.
const (
	Running State = "running" // it has mail that is queued or in hand
	Done    State = "done"
	Failed  State = "failed"
)

// A Thread is one agent's conversation in a team.
type Thread struct {
	Handle  Handle         `json:"handle"`
	Role    role.Name      `json:"role,omitzero" doc:"The controller has none."`
	Agent   string         `json:"agent" doc:"The agent that inbox items and traces name; NODE/AGENT if it is another node's."`
	Binding role.Binding   `json:"binding" doc:"The model that it runs on."`
	State   State          `json:"state" enum:"running,done,failed"`
	Reason  string         `json:"reason,omitzero" doc:"Why it failed."`
	Context Context        `json:"context,omitzero"`
	Spent   corpus.Spent   `json:"spent,omitzero" doc:"By all of its turns."`
	Patch   corpus.PatchID `json:"patch,omitzero" doc:"Its changes, until they are applied or dropped."`
}

// A Context is how full a model's context was at its latest call, in tokens.
// What the runtime did not report is zero.
type Context struct {
	Used   int64 `json:"used,omitzero"`
	Window int64 `json:"window,omitzero"`
}

// A Kind says what a line of a transcript is.
type Kind string

// The kinds.
const (
	Input    Kind = "input"    // the owner's words to this thread
	Reply    Kind = "reply"    // the agent's answer to them
	Incoming Kind = "incoming" // mail from Peer that is addressed to this thread
	Outgoing Kind = "outgoing" // mail from this thread to Peer
	Notice   Kind = "notice"   // the node's words, such as a failure or an interruption
	Used     Kind = "tool"     // a tool that the agent called
	Changed  Kind = "patch"    // what came of its changes to the repository
)

// A Delivery is how far the owner's input has come.
type Delivery string

// The steps. Nothing is handed over twice, so the last three are final.
const (
	Queued    Delivery = "queued"
	Sent      Delivery = "sent"
	Uncertain Delivery = "uncertain"
	Unsent    Delivery = "unsent"
)

// A Line is one message of a thread's transcript. Its text may be a model's or
// a peer's: make it inert before showing it.
type Line struct {
	Seq         uint64    `json:"seq" doc:"Its place in the thread. A line that changes is sent again under the same number."`
	Kind        Kind      `json:"kind" enum:"input,reply,incoming,outgoing,notice,tool,patch"`
	Peer        Handle    `json:"peer,omitzero"`
	Text        string    `json:"text"`
	Attachments []string  `json:"attachments,omitzero" doc:"Their names."`
	Delivery    Delivery  `json:"delivery,omitzero" doc:"Of an input."`
	Key         string    `json:"key,omitzero" doc:"The idempotency key that an input was given with."`
	At          time.Time `json:"at"`

	message mailbox.MessageID
	mail    mailbox.Status
	to      Handle // if it is overheard
}

// An Update is what is new in a thread. The first comes at once.
type Update struct {
	Lines  []Line `json:"lines" doc:"New or changed, in order."`
	Cursor uint64 `json:"cursor" doc:"Resumes after this update, also across restarts."`
	More   bool   `json:"more,omitzero" doc:"This is a page, and the next follows at once."`
	Live   string `json:"live,omitzero" doc:"All that the agent has written so far in its running turn; it replaces the previous update's."`
}

// An Opening asks for a controller's team, which is made if there is none.
type Opening struct {
	Controller string `json:"controller,omitzero" doc:"A local agent. Without it, the last one used in that repository, else the last one used, else the default chair, else any with a model."`
	Dir        string `json:"dir,omitzero" maxLength:"4096" doc:"A directory. Each git repository has teams of its own, and all other directories share theirs."`
	Team       Name   `json:"team,omitzero" maxLength:"64" doc:"This very team, in place of the directory's."`
	New        bool   `json:"new,omitzero" doc:"Begin a new conversation, in a new team. The old one's participants are retired."`
	Beside     bool   `json:"beside,omitzero" doc:"Begin a new conversation, and leave the old team as it is."`
}

// Words are what the owner gives a thread. The same key with the same words
// changes nothing, so a client may ask again after a lost connection.
type Words struct {
	Key          string               `json:"idempotency_key" minLength:"1" maxLength:"64"`
	Text         string               `json:"text"`
	Attachments  []mailbox.Attachment `json:"attachments,omitzero" maxItems:"64" doc:"Uploaded to the team's room beforehand."`
	AllowSecrets []string             `json:"allow_secrets,omitzero" maxItems:"256" maxLength:"256" doc:"Files whose secrets a participant on another node may have from now on, or \"message\"."`
}

// An Assignment is the owner's first words to a new participant. For the
// reviewer the text is optional, and says what to look for.
type Assignment struct {
	Words
	Role role.Name `json:"role"`
	Dir  string    `json:"dir,omitzero" maxLength:"4096" doc:"The directory whose repository the reviewer reviews."`
}
