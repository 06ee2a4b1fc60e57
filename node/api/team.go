package api

import (
	"moot/node/agent/role"
	"moot/node/team"
)

const (
	inTeam   = "/v1/teams/{team}"
	inThread = inTeam + "/threads/{handle}"
)

// Teams. A team's name is its room's, so attachments go up by UploadToRoom.
var (
	OpenTeam        = Endpoint[team.Opening, team.Team]{post, "/v1/teams", "Get a controller's team in a repository, making it if need be"}
	FollowTeam      = Stream[None, team.Team]{get, inTeam + "/watch", "Follow a team's threads and their states, without content"}
	StartThread     = Endpoint[team.Assignment, team.Thread]{post, inTeam + "/threads", "Start a participant in a role"}
	FollowThread    = Stream[ThreadCursor, team.Update]{get, inThread + "/watch", "Follow a thread's transcript and its live text"}
	TellThread      = Endpoint[team.Words, team.Line]{post, inThread + "/input", "Queue the owner's words for one thread alone"}
	InterruptThread = Endpoint[None, team.Thread]{post, inThread + "/interrupt", "Cancel a thread's running turn"}
	ListTeamFiles   = Endpoint[None, TeamFiles]{get, inTeam + "/files", "List the files of a team's repository"}
)

// TeamFiles are those that git does not ignore.
type TeamFiles struct {
	Paths []string `json:"paths" doc:"At most 100,000."`
}

// ThreadCursor says where a client's copy of a transcript ends.
type ThreadCursor struct {
	After Count `json:"after,omitzero,string" doc:"An update's cursor; without it, the whole transcript is sent."`
}

// Roles, and the models that play them. Changes are announced on the topic "role".
var (
	GetRoster  = Endpoint[None, role.Roster]{get, "/v1/roles", "List the roles, their bindings and the binding sets"}
	DefineRole = Endpoint[role.Definition, role.Roster]{post, "/v1/roles", "Add a custom role, or change its description"}
	RemoveRole = Endpoint[None, role.Roster]{del, "/v1/roles/{role}", "Remove a custom role"}
	BindRole   = Endpoint[role.Binding, role.Roster]{post, "/v1/roles/{role}/binding", "Bind a role; an empty binding restores its default"}
	SaveSet    = Endpoint[None, role.Roster]{post, "/v1/binding-sets/{set}", "Save the present bindings under a name"}
	ApplySet   = Endpoint[None, role.Roster]{post, "/v1/binding-sets/{set}/apply", "Replace the bindings with a saved set"}
	RemoveSet  = Endpoint[None, role.Roster]{del, "/v1/binding-sets/{set}", "Delete a saved set"}
	ListModels = Endpoint[None, Models]{get, "/v1/models", "List the models and offers that a role can be bound to"}
	SetModel   = Endpoint[role.Binding, None]{post, inTeam + "/model", "Change the model of a team's controller, keeping the conversation"}
)

// Teams as they stand, for scripts.
var (
	ListTeams = Endpoint[None, Teams]{get, "/v1/teams", "List the teams"}
	GetTeam   = Endpoint[None, team.Team]{get, inTeam, "Show a team's threads and their states"}
)

// Teams is all of a node's teams.
type Teams struct {
	Teams []team.Team `json:"teams"`
}

// Models is what a role can be bound to: this node's models, then others' offers.
type Models struct {
	Models []role.Choice `json:"models"`
}
