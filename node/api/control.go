package api

import (
	"moot/node/sensorium/control"
)

// Control of a terminal that another has granted. The node keeps the lease and
// the sequence. Input under a lease that has ended is refused, and the node
// never claims again by itself. Input is never to be sent a second time: after
// effect-unknown, only the screen can say whether it arrived.
var (
	ClaimControl   = Endpoint[control.Claim, control.Hold]{post, inFeed + "/control", "Take the control lease of a granted terminal"}
	ReleaseControl = Endpoint[control.Release, None]{del, inFeed + "/control", "Give the control lease back"}
	TypeInto       = Endpoint[control.Input, control.Receipt]{post, inFeed + "/input", "Send keys, a size or a signal to a granted terminal"}
)
