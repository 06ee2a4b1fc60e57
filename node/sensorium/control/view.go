package control

import (
	"time"

	"moot/node/sensorium/record"
)

// A LeaseID names one tenure of one holder.
type LeaseID = record.LeaseID

// A Claim asks for control of a terminal.
type Claim struct {
	WaitMS int64  `json:"wait_ms,omitzero" minimum:"1" maximum:"600000" doc:"How long to queue behind another holder. Without it, a busy terminal is refused at once."`
	Name   string `json:"name,omitzero" pattern:"^[A-Za-z0-9_-]+$" maxLength:"64" doc:"A new name for this claim, by which the holder can hand control to it."`
}

// A Hold is a lease that this node keeps for a local client. Input renews it,
// so it lapses when the client has gone away.
type Hold struct {
	Lease   LeaseID   `json:"lease"`
	Epoch   uint64    `json:"epoch"`
	Expires time.Time `json:"expires"`
}

// Release gives a lease back.
type Release struct {
	Lease LeaseID `json:"lease"`
	To    string  `json:"to,omitzero" pattern:"^[A-Za-z0-9_-]+$" maxLength:"64" doc:"The name of a waiting claim, which then goes ahead of the queue."`
}

// An Input is one effect on a terminal: keys, a size or a signal.
type Input struct {
	Lease  LeaseID `json:"lease,omitzero" doc:"A lease from a claim. Without one, control is claimed for this input and then released."`
	Keys   []byte  `json:"keys,omitzero" doc:"At most 64 KiB."`
	Rows   int     `json:"rows,omitzero" minimum:"1" maximum:"200"`
	Cols   int     `json:"cols,omitzero" minimum:"1" maximum:"500"`
	Signal string  `json:"signal,omitzero" enum:"TERM,INT,KILL,STOP,CONT"`
}

// A Receipt says what became of an input.
type Receipt = record.Receipt
