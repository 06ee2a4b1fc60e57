package cli_test

import (
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
)

func TestRolesAndTeamsFromAScript(t *testing.T) {
	u := members(t, "ana")[0]
	contains(t, u.must("team", "list", "--json").Stdout, `{"teams":[]}`)
	u.must("agent", "add", "coder", "--runtime", "codex", "--command", "/bin/sh")
	get[api.Models](u, "models.binding models.efforts", "role", "models")
	contains(t, u.must("role", "add", "tester", "Writes tests.").Stdout, "the controller's model")
	contains(t, u.must("role", "bind", "tester", "coder", "--model", "large", "--effort", "high", "--fast").Stdout, "coder (large, high, fast)")
	u.must("role", "set", "save", "deep")
	u.must("role", "bind", "tester", "--default")
	u.must("role", "set", "apply", "deep")
	contains(t, u.must("role", "list").Stdout, "coder (large, high, fast)", "deep (current)", "no agent is named orbit")
	get[role.Roster](u, "roles.name sets.current", "role", "list")
	refusalOf(t, u.Run(t, "role", "bind", "tester", "--json"), 2, "usage")
	u.refused(role.ErrNoOffer.Code, "role", "bind", "tester", "bob/qa")
	u.must("role", "set", "remove", "deep")
	u.must("role", "remove", "tester")
	u.refused(role.ErrUnknown.Code, "role", "bind", "tester", "coder")

	clustertest.Call(t, u.node, api.OpenTeam, team.Opening{})
	contains(t, u.must("team", "list").Stdout, "team-coder")
	get[team.Team](u, "team threads.handle threads.state", "team", "show", "team-coder")
	u.refused(team.ErrUnknown.Code, "team", "show", "nobody")
}
