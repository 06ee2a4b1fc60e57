package api

import "moot/node/tools/profile"

// What agents may propose to run or read.
var (
	ListProfiles  = Endpoint[None, profile.Listing]{get, "/v1/profiles", "List what agents may propose to run or read, and the isolation in force"}
	PutProfile    = Endpoint[profile.Profile, profile.Profile]{post, "/v1/profiles", "Give an agent a command or file profile, in place of any of that name"}
	RemoveProfile = Endpoint[None, None]{del, "/v1/agents/{name}/profiles/{profile}", "Take a profile away"}
)
