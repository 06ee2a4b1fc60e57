// Package chaos_test kills and partitions real nodes and relays under traffic,
// and then checks what they hold against what they had acknowledged.
//
//	seed ─▶ traffic ─▶ nodes ◀─ faults
//	           │         │ └──▶ model
//	           ▼         ▼        ▼
//	          ops      states   calls  ═ history ─▶ check ─▶ violations
//
// The checker is a pure function and is always tested. The run itself needs the
// build tag hardening. A seed fixes the traffic and the faults, but not how the
// kernel schedules the processes, so the evidence of a failure is its history.
package chaos_test

import (
	"math"
	"time"

	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

// Each node has these two agents, and hosts a room of its own name.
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

type question struct {
	op
	Mark mark
	Calm bool // asked after the last fault had healed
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
	Room  string
	Epoch uint64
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
	At      time.Time
	Tokens  int64 // as the model reported them
}

type entry struct {
	Seq        uint64
	ID         mailbox.MessageID
	From, Text string
}

type roomState struct {
	Ledger  []entry
	Epoch   uint64
	Trouble string
}

type roundState struct {
	round.View
	Unverified string // why its bundle was refused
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

// A state is what one node holds at the end.
type state struct {
	Kills    int
	Outbox   int
	Rooms    map[string]roomState
	Blind    []mark // its owner's blind copies
	Receipts map[mark][]mailbox.Receipt
	Topics   []string
	Prices   map[string]int64 // by provider
	Rounds   []roundState
	Deals    []deal
	Spent    map[agent.Name]spend
}

// A history is all that the checker knows.
type history struct {
	Messages   []message
	Glimpses   []glimpse
	Questions  []question
	Topics     []topic
	Repricings []repricing
	Moves      []move
	Readings   []reading
	Calls      []call
	Nodes      map[string]state
}
