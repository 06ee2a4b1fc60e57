package cli_test

import (
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/node/api"
	"moot/node/team"
)

// leadsATeam makes helper a controller, and returns its new session.
func leadsATeam(t *testing.T, ana user, before bridge) bridge {
	ana.agent("zenith", "echo Twelve files.")
	clustertest.Call(t, ana.node, api.OpenTeam, team.Opening{Controller: "helper"})
	b := connect(t, ana.launch("--as", "helper"))
	b.called = before.called
	b.refused("StartThread", `{"role":"guardian","task":"count the files"}`, team.ErrRole.Code)
	b.must("StartThread", `{"role":"zenith","task":"count the files"}`, "Started ash")
	b.must("WaitThread", `{}`, "from ash", "Twelve files.", "None of them is at work")
	b.must("ReadThread", `{"handle":"ash"}`, "Twelve files.")
	return b
}
