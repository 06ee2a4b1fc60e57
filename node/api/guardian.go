package api

import "moot/node/permit/guardian"

// The models that review requests for tools.
var (
	GetGuardian  = Endpoint[None, guardian.Models]{get, "/v1/guardian", "Show which agents' models do auto-review"}
	BindGuardian = Endpoint[guardian.Change, guardian.Models]{post, "/v1/guardian", "Choose Guardian's model or its classifier"}
)
