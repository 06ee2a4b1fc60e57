package sensorium

import (
	"time"

	"moot/attestation"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench/screen"
)

// A Generation names one run of a terminal's program.
type Generation string

// An InterfaceID names one publication of a terminal. A change of its impact
// class supersedes the publication with another.
type InterfaceID string

// An Impact says how much harm a mistake at the terminal can do.
type Impact string

// The impact classes, from least to most.
const (
	Research     Impact = "research"
	Experimental Impact = "experimental"
	Test         Impact = "test"
	Production   Impact = "production"
	Critical     Impact = "critical"
)

// NewTerminal asks for a program to be run and shared. Nobody sees it before a grant.
type NewTerminal struct {
	Name    string   `json:"name"`
	Room    string   `json:"room,omitzero" doc:"A standing room. Without one, the terminal waits for a round."`
	Command []string `json:"command" minItems:"1"`
	Dir     string   `json:"dir"`
	Env     []string `json:"env,omitzero" doc:"The program's whole environment. It is never stored."`
	Isolate bool     `json:"isolate,omitzero" doc:"Keep the program within dir and off the network, or refuse to start it."`
	Read    []string `json:"read_only,omitzero" maxItems:"16" doc:"Further folders that an isolated program may read."`
	Rows    int      `json:"rows,omitzero" minimum:"1"`
	Cols    int      `json:"cols,omitzero" minimum:"1"`
	Impact  Impact   `json:"impact,omitzero" enum:"research,experimental,test,production,critical" doc:"The default is production."`
	Summary string   `json:"summary,omitzero" doc:"What the terminal is connected to, for those who watch."`
}

// A Terminal is one of this node's shared terminals.
type Terminal struct {
	Name       string      `json:"name"`
	Room       string      `json:"room,omitzero"`
	Interface  InterfaceID `json:"interface"`
	Generation Generation  `json:"generation"`
	Impact     Impact      `json:"impact"`
	Isolated   bool        `json:"isolated"`
	Paused     bool        `json:"paused"`
	Exit       *int        `json:"exit,omitzero" doc:"Set once the program has ended."`
	Viewers    []Viewer    `json:"viewers"`
	Holder     string      `json:"holder,omitzero" doc:"Who holds the control lease."`

	Descriptor record.Descriptor `json:"descriptor"`
	Status     record.Status     `json:"status"`
	Withdrawn  *Withdrawal       `json:"withdrawn,omitzero" doc:"The publication that this one superseded."`
}

// A Withdrawal is the end of a publication.
type Withdrawal struct {
	Status record.Status `json:"status"`
	Reason string        `json:"reason,omitzero"`
}

// A Viewer is a member who holds a grant.
type Viewer struct {
	Member      string                    `json:"member"`
	Participant attestation.ParticipantID `json:"participant"`
	Node        attestation.NodeID        `json:"node"`
	Room        attestation.RoomID        `json:"room_id"`
	Control     bool                      `json:"control"`
	Scrollback  bool                      `json:"scrollback,omitzero"`
	Watching    bool                      `json:"watching" doc:"The screen is being sent to it now."`
	Expires     time.Time                 `json:"expires"`

	Channel attestation.RoomID `json:"-"` // Room's, on the relay
}

// NewGrant lets a member of the terminal's room see it, for a time.
type NewGrant struct {
	Member     string `json:"member"`
	Control    bool   `json:"control,omitzero" doc:"Also grant asking for control."`
	Scrollback bool   `json:"scrollback,omitzero" doc:"Also grant the lines that leave the top of the screen from now on."`
	ForMS      int64  `json:"for_ms,omitzero" minimum:"1" maximum:"86400000" doc:"The default is an hour."`
}

// A Sight is a terminal as a viewer is allowed to see it now.
type Sight struct {
	Terminal   string             `json:"terminal" doc:"OWNER/NAME"`
	Rows       []string           `json:"rows"`
	Screen     screen.Screen      `json:"screen"`
	Owner      attestation.NodeID `json:"owner"`
	Room       attestation.RoomID `json:"room_id,omitzero" doc:"Absent when owners look at their own."`
	Interface  InterfaceID        `json:"interface"`
	Generation Generation         `json:"generation"`
	Impact     Impact             `json:"impact"`
	Summary    string             `json:"summary,omitzero"`
	Digest     attestation.Digest `json:"digest"`
	Captured   time.Time          `json:"captured"`
	Tier       record.Tier        `json:"tier"`
	Ended      bool               `json:"ended,omitzero" doc:"The program has ended, and this is its last screen."`
	Scrollback bool               `json:"scrollback,omitzero" doc:"The viewer may read scrollback too."`
	Scrolled   []string           `json:"scrolled,omitzero" doc:"In a read of the scrollback: its lines, oldest first."`

	// Typists are the nodes that have sent input to one of this node's own terminals.
	Typists []attestation.NodeID `json:"-"`
	// Channel is Room's, on the relay.
	Channel attestation.RoomID `json:"-"`
}
