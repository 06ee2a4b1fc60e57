package api

import (
	"moot/internal/refusal"
	"moot/node/sensorium"
	"moot/node/sensorium/control"
)

const (
	inTerminal = "/v1/terminals/{name}"
	inFeed     = "/v1/feeds/{owner}/{name}"
)

// This node's own terminals.
var (
	ListTerminals  = Endpoint[None, Terminals]{get, "/v1/terminals", "List this node's shared terminals"}
	ShareTerminal  = Endpoint[sensorium.NewTerminal, sensorium.Terminal]{post, "/v1/terminals", "Run a program in a shared terminal"}
	GetTerminal    = Endpoint[None, sensorium.Terminal]{get, inTerminal, "Show a terminal and who may see it"}
	StopTerminal   = Endpoint[None, sensorium.Terminal]{del, inTerminal, "End the program and every grant"}
	GrantTerminal  = Endpoint[sensorium.NewGrant, sensorium.Terminal]{post, inTerminal + "/grants", "Let a member see the terminal"}
	RevokeTerminal = Endpoint[MemberName, sensorium.Terminal]{del, inTerminal + "/grants", "End a grant; returns once the audience has shrunk"}
	PauseTerminal  = Endpoint[None, sensorium.Terminal]{post, inTerminal + "/pause", "Hide the screen from everyone"}
	ResumeTerminal = Endpoint[None, sensorium.Terminal]{post, inTerminal + "/resume", "Show the screen again"}
	SetImpact      = Endpoint[NewImpact, sensorium.Terminal]{post, inTerminal + "/impact", "Publish the terminal under another impact class, which ends every grant"}
)

// Terminals that others have granted.
var (
	ListFeeds      = Endpoint[None, sensorium.Feeds]{get, "/v1/feeds", "List the terminals that the owner may see, asking the members of their rooms"}
	ReadFeed       = Endpoint[Viewing, sensorium.Sight]{get, inFeed, "Read a granted terminal's current screen"}
	ReadScrollback = Endpoint[None, sensorium.Sight]{get, inFeed + "/scrollback", "Read the screen, with the lines that have left it since scrollback was granted"}
	WatchFeed      = Stream[Viewing, FeedUpdate]{get, inFeed + "/watch", "Follow a granted terminal's screen"}
)

// Terminals is this node's shared terminals.
type Terminals struct {
	Terminals []sensorium.Terminal `json:"terminals"`
}

// NewImpact is a change of impact class.
type NewImpact struct {
	Impact sensorium.Impact `json:"impact" enum:"research,experimental,test,production,critical"`
	Reason string           `json:"reason,omitzero" doc:"At most 512 bytes."`
}

// Viewing says who looks.
type Viewing struct {
	As string `json:"as,omitzero" doc:"A local agent; without it, the owner."`
}

// A FeedUpdate is the latest screen, or why there is none. The stream goes on
// after a refusal that may pass, such as a pause or a change of relay.
type FeedUpdate struct {
	Sight   *sensorium.Sight `json:"sight,omitzero"`
	Wide    []string         `json:"wide,omitzero" doc:"The screen's characters that take two columns, for a client without a table of widths."`
	Refused *refusal.Refusal `json:"refused,omitzero"`
	Ended   bool             `json:"ended,omitzero"`
}

// Control of a terminal that another has granted. The node keeps the lease and
// the sequence. Input under a lease that has ended is refused, and the node
// never claims again by itself. Input is never to be sent a second time: after
// effect-unknown, only the screen can say whether it arrived.
var (
	ClaimControl   = Endpoint[control.Claim, control.Hold]{post, inFeed + "/control", "Take the control lease of a granted terminal"}
	ReleaseControl = Endpoint[control.Release, None]{del, inFeed + "/control", "Give the control lease back"}
	TypeInto       = Endpoint[control.Input, control.Receipt]{post, inFeed + "/input", "Send keys, a size or a signal to a granted terminal"}
)
