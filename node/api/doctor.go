package api

import "moot/node/ops/doctor"

// Diagnose examines the running node. A check that fails is part of the
// report, not a refusal of the call.
var Diagnose = Endpoint[doctor.Request, doctor.Report]{get, "/v1/doctor", "Check the node from authority toward the carrier; pings the members"}
