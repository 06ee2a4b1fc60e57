package cli_test

import (
	"os"
	"testing"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/ops/doctor"
)

func TestDoctor(t *testing.T) {
	t.Parallel()
	u := newcomer(t)
	u.refused("no-node", "doctor")
	if _, err := os.Stat(string(u.Home)); err == nil {
		t.Error("the doctor made a home")
	}
	u.must("up")
	contains(t, u.must("doctor").Stdout, "moot agent add", "moot backup FILE", "Nothing is broken")
	get[doctor.Report](u, "ok checks.check checks.layer checks.verdict checks.message", "doctor")
	get[struct{}](u, "refusals", "status")
	u.refused("unknown-topic", "doctor", "--topic", "cooking")
	u.refused("not-found", "doctor", "ffff")

	u.must("down")
	contains(t, u.refused("not-running", "doctor").Message, "stopped")
	testkit.Must(t, os.WriteFile(u.Home.Config(), []byte("lisen = ''\n"), 0o600))
	u.refused("bad-config", "doctor")
	if report := clustertest.JSON[doctor.Report](t, u.Run(t, "doctor", "--json")); report.OK || len(report.Checks) != 3 {
		t.Errorf("a stopped node's report: %+v", report)
	}
}
