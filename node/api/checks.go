package api

import (
	"moot/internal/store"
	"moot/node/ops/doctor"
	"moot/node/ops/probe"
)

// Diagnose examines the running node. A check that fails is part of the
// report, not a refusal of the call.
var Diagnose = Endpoint[doctor.Request, doctor.Report]{get, "/v1/doctor", "Check the node from authority toward the carrier; pings the members"}

// DiagnoseLoss is the part of Diagnose that names single points of loss.
var DiagnoseLoss = Endpoint[None, doctor.Report]{get, "/v1/doctor/loss", "Check what the loss of one machine would take with it; contacts nobody"}

// Drills on the node's own federation. No agent and no content is involved.
var (
	DrillFederation = Endpoint[None, probe.Survey]{post, "/v1/drills/federation", "Ask every member and relay for an answer"}
	DrillFailover   = Stream[probe.Plan, probe.Event]{post, "/v1/drills/relay-failover", "Count a test room's messages across a change of relay"}
)

// GetUsage reads every key of the store, so it takes longer than GetStatus.
var GetUsage = Endpoint[None, Usage]{get, "/v1/usage", "Count what the node holds, on disk and in memory"}

// Usage is what a node holds.
type Usage struct {
	Disk       store.Space   `json:"disk"`
	Tables     []store.Tally `json:"tables"`
	HeapBytes  uint64        `json:"heap_bytes" doc:"In use at the last garbage collection."`
	Goroutines int           `json:"goroutines"`
}
