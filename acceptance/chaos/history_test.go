// Package chaos_test kills and partitions real nodes and relays under traffic,
// and then checks what they hold against what they had acknowledged.
//
//	seed ─▶ traffic ─▶ nodes ◀─ faults
//	           │         │ └──▶ model
//	           ▼         ▼        ▼
//	          ops      states   calls  ═ history ─▶ check ─▶ violations
//
// The checker is a pure function and is always tested. The run itself needs the
// build tag hardening. A seed fixes the traffic and the faults' dice, but not how
// the kernel schedules the processes, so the evidence of a failure is its history.
package chaos_test

import (
	"math"
	"time"

	"moot/attestation"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
	"moot/node/round"
)

// Each node has these two agents, and creates a room of its own name.
const (
	worker agent.Name = "worker" // answers mail, and sits on others' panels
	editor agent.Name = "editor" // chairs its owner's rounds
)

func workerOf(node string) string { return node + "/" + string(worker) }

// A mark is the whole text of one message or question, and so names it
// wherever it turns up: in a ledger, a mailbox or a prompt.
type mark string

// reply is what the model answers.
func (m mark) reply() string { return "re " + string(m) }

// A tick orders the starts and acknowledgements of all operations.
type tick int64

// never is the end of an operation that was not acknowledged: it may have taken
// effect at any time after its start, or not at all.
const never tick = math.MaxInt64

// An op is one thing that a node's owner asked for.
type op struct {
	Node       string
	Start, End tick
}

func (o op) acked() bool         { return o.End != never }
func (o op) before(next op) bool { return o.End < next.Start }

type message struct {
	op
	Room string
	Mark mark
	To   string              // the node whose worker is to answer, if any
	Bcc  string              // the node whose owner gets a blind copy, if any
	IDs  []mailbox.MessageID // one for each acknowledgement
}

// public reports whether the message belongs in the ledger.
func (m message) public() bool { return m.To != "" || m.Bcc == "" }

// A glimpse is part of a ledger, as a node showed it during the run.
type glimpse struct {
	op
	Room    string
	Entries []entry
}

// methods are those that questions use, in turn.
var methods = []corpus.MethodName{corpus.MethodPanel, corpus.MethodVote, corpus.MethodDebate, corpus.MethodDirect}

type question struct {
	op
	Mark   mark
	Method corpus.MethodName
	Calm   bool // asked after the last fault had healed
}

type topic struct {
	op
	Term string
}

type repricing struct {
	op
	Price int64
}

type move struct {
	op
	Room    string
	Channel attestation.RoomID // epochs count anew under each host
	Epoch   uint64
}

// A keeperChange ends when all whom it concerns show it.
type keeperChange struct {
	op
	Adds    bool
	Keepers []string // after it
}

// A transfer asks a node to host a room.
type transfer struct {
	op
	Room, To string
}

// An adoption takes a room from a host that is down.
type adoption struct {
	op
	Room string
	// The adopter's first record comes after From, and no later than Until.
	From, Until uint64
	Settled     tick // from then on, all nodes followed one host again
}

// A restore replaces a node's home with a backup. It starts when the old home is
// lost, and ends when the node has recovered and its owner has renewed its budgets.
type restore struct {
	op
	Backup tick    // when that was begun
	Kept   state   // what the node held just before
	Others []state // what the other nodes held when the home was lost
}

// A reading is a worker's count of calls, as its node showed it during the run.
type reading struct {
	op
	Day   string
	Calls int64
}

// A call is a request that reached the model.
type call struct {
	Node    string
	Agent   agent.Name
	Purpose inquirium.Purpose
	Mark    mark
	Tick    tick
	At      time.Time
	Tokens  int64 // as the model reported them
}

func (c call) op() op { return op{c.Node, c.Tick, c.Tick} }

type entry struct {
	Seq        uint64
	ID         mailbox.MessageID
	From, Text string
}

// An event is a record of a ledger that is no message.
type event struct {
	Seq            uint64
	Kind, By, Text string
}

type roomState struct {
	Ledger           []entry
	Events           []event
	Queued, Unposted []entry  // beside the ledger
	Cuts             []uint64 // the records after which the node gave up its copy for another host's
	Host, MovingTo   string
	Channel          attestation.RoomID
	Epoch            uint64
	Trouble          string
}

type roundState struct {
	round.View
	Unverified  string // why its bundle was refused
	RootChanges int    // that its bundle holds
}

type deal struct {
	Query        corpus.QueryID
	Payer, Payee string
	Contract     corpus.ContractID
	Price        int64
	State        corpus.DealState
	Receipt      string // its digest
}

type spend struct {
	Day string
	agent.Amount
}

// A state is what one node holds.
type state struct {
	Federation       attestation.ParticipantID
	Keepers, Members []string
	Undecided        int                 // proposals and items in the inbox
	Returned         []mailbox.MessageID // of which its owner was told that they did not arrive
	Kills            int
	Outbox           int
	Rooms            map[string]roomState
	Blind            []mark // its owner's blind copies
	Receipts         map[mark][]mailbox.Receipt
	Topics           []string
	Prices           map[string]int64 // by provider
	Rounds           []roundState
	Deals            []deal
	Spent            map[agent.Name]spend
}

// A history is all that the checker knows.
type history struct {
	Federation    attestation.ParticipantID // as founded
	Founder       string
	Messages      []message
	Glimpses      []glimpse
	Questions     []question
	Topics        []topic
	Repricings    []repricing
	Moves         []move
	KeeperChanges []keeperChange
	Transfers     []transfer
	Adoptions     []adoption
	Restores      []restore
	Approvals     []approval.Kind
	Readings      []reading
	Calls         []call
	Nodes         map[string]state
}

func (h history) question(m mark) question {
	for _, q := range h.Questions {
		if q.Mark == m {
			return q
		}
	}
	return question{}
}
