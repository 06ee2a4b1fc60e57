package api

import (
	"moot/node/agent/role"
	"moot/node/team"
)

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
