package api

import "moot/node/team"

const (
	inTeam   = "/v1/teams/{team}"
	inThread = inTeam + "/threads/{handle}"
)

// Teams. A team's name is its room's, so attachments go up by UploadToRoom.
var (
	OpenTeam        = Endpoint[team.Opening, team.Team]{post, "/v1/teams", "Get a controller's team, making it if need be"}
	FollowTeam      = Stream[None, team.Team]{get, inTeam + "/watch", "Follow a team's threads and their states, without content"}
	StartThread     = Endpoint[team.Assignment, team.Thread]{post, inTeam + "/threads", "Start a participant in a role"}
	FollowThread    = Stream[ThreadCursor, team.Update]{get, inThread + "/watch", "Follow a thread's transcript and its live text"}
	TellThread      = Endpoint[team.Words, team.Line]{post, inThread + "/input", "Queue the owner's words for one thread alone"}
	InterruptThread = Endpoint[None, team.Thread]{post, inThread + "/interrupt", "Cancel a thread's running turn"}
)

// ThreadCursor says where a client's copy of a transcript ends.
type ThreadCursor struct {
	After Count `json:"after,omitzero,string" doc:"An update's cursor; without it, the whole transcript is sent."`
}
