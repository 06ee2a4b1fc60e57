package api

import "moot/node/ops/probe"

// Drills on the node's own federation. No agent and no content is involved.
var (
	DrillFederation = Endpoint[None, probe.Survey]{post, "/v1/drills/federation", "Ask every member and relay for an answer"}
	DrillFailover   = Stream[probe.Plan, probe.Event]{post, "/v1/drills/relay-failover", "Count a test room's messages across a change of relay"}
)
