package acceptance_test

import (
	"strings"
	"testing"

	"moot/acceptance"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/api"
	"moot/node/ops/probe"
)

func requireFailover(t *testing.T, result clustertest.Result, members string) probe.Failover {
	t.Helper()
	f := clustertest.JSON[probe.Failover](t, result)
	if f.Epochs < 2 || f.From == f.To || f.Sent == 0 || f.Lost != 0 || f.Duplicated != 0 || f.GapMS == 0 || strings.Join(f.Members, " ") != members {
		t.Errorf("%+v", f)
	}
	return f
}

func TestTheFailoverDrill(t *testing.T) {
	t.Parallel()
	for _, fault := range []acceptance.Fault{acceptance.Kill, acceptance.Blackhole} {
		t.Run(string(fault), func(t *testing.T) {
			t.Parallel()
			s := newScratch(t)
			f := requireFailover(t, s.cli().Must(t, "drill", "relay-failover", "--fault", string(fault), "--json"), "a b c")
			t.Logf("gap: %d ms", f.GapMS)
			s.requireClean()
		})
	}
	for _, flags := range []string{"--fault=flood", "--fault=move", "--fault=kill --live"} {
		if result := (clustertest.CLI{}).Run(t, strings.Fields("drill relay-failover "+flags)...); result.Code != 2 {
			t.Errorf("%s: %+v", flags, result)
		}
	}
}

func TestDrillsOnOnesOwnFederation(t *testing.T) {
	t.Parallel()
	o, err := clustertest.New(t).StartOutbound(testkit.Context(t), 2, "a", "b", "c")
	testkit.Must(t, err)
	b, c := on(o.Nodes[1]), o.Nodes[2]
	live := []string{"drill", "relay-failover", "--live", "--json"}

	survey := clustertest.JSON[probe.Survey](t, b.Must(t, "drill", "federation", "--json"))
	if len(survey.Peers) != 2 || survey.Peers[1].RTTMS == 0 || len(survey.Relays) != 2 || survey.Relays[1].RTTMS == 0 || survey.Hosts != 1 || survey.FederationTest {
		t.Errorf("%+v", survey)
	}
	if shown := b.Must(t, "drill", "federation").Stdout; !strings.Contains(shown, "no federation test") {
		t.Errorf("one host passes for a federation:\n%s", shown)
	}
	requireFailover(t, b.Must(t, live...), "b a c")
	if inbox := clustertest.Call(t, c, api.GetInbox, none); len(inbox.Items) > 0 {
		t.Errorf("the drill asked for %+v", inbox)
	}

	c.Kill()
	if f := requireFailover(t, b.Must(t, live...), "b a"); len(f.Absent) != 1 || f.Absent[0].Name != "c" {
		t.Errorf("absent: %+v", f.Absent)
	}

	o.Relays[0].Kill()
	result := b.Run(t, "drill", "federation", "--json")
	requireRefusal(t, result, probe.ErrSilence)
	if s := clustertest.JSON[probe.Survey](t, result); s.Peers[0].Error != nil || s.Peers[1].Error == nil || (s.Relays[0].Error == nil) == (s.Relays[1].Error == nil) {
		t.Errorf("%+v", s)
	}
	result = b.Run(t, live...)
	requireRefusal(t, result, probe.ErrRelays)
	if next := clustertest.JSON[refusal.Body](t, result).Error.Next; !strings.Contains(next, "relay serve --federation "+string(c.Status.Federation)) {
		t.Errorf("it does not say how to add a relay: %s", next)
	}
}
