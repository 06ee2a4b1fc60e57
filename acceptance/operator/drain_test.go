package operator_test

import (
	"strings"
	"testing"

	"moot/acceptance"
	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/relay"
)

const gaveUp = "before all of its rooms have moved"

func TestARelayMovesItsRoomsBeforeItStops(t *testing.T) {
	t.Parallel()
	o, err := clustertest.New(t).StartOutbound(testkit.Context(t), 2, "ana", "bo")
	testkit.Must(t, err)
	ana, bo := o.Nodes[0], o.Nodes[1]
	var stopped *cluster.Relay
	result, err := acceptance.Failover(testkit.Context(t), ana.Client, acceptance.Kill, func(url relay.URL) error {
		stopped = o.RelayAt(string(url))
		return stopped.Terminate(testkit.Context(t))
	})
	testkit.Must(t, err)
	wantAll(t, content(ana.Home.Log()), `"why":"the relay is stopping"`)
	if log := content(stopped.Home.Log()); strings.Contains(log, gaveUp) || result.Lost+result.Duplicated > 0 || result.Sent == 0 || result.From == result.To {
		t.Errorf("%+v\n%s", result, log)
	}
	t.Logf("%d sent, the longest gap %d ms", result.Sent, result.GapMS)

	// The one that is left has a room too, and nobody to wait for.
	lone := o.Relays[0]
	if lone == stopped {
		lone = o.Relays[1]
	}
	cli := clustertest.CLI{Home: ana.Home}
	cli.Must(t, "room", "create", "team")
	cli.Must(t, "room", "add", "team", "bo")
	testkit.Eventually(t, "the room to be live", func() bool {
		for _, item := range clustertest.Call(t, bo, api.GetInbox, none).Items {
			clustertest.Call(t, bo, api.Approve.At(string(item.ID)), none)
		}
		return clustertest.Call(t, ana, api.GetRoom.At("team"), none).Relay == lone.URL
	})
	testkit.Must(t, lone.Terminate(testkit.Context(t)))
	if log := content(lone.Home.Log()); strings.Contains(log, gaveUp) || !strings.Contains(log, "relay stopped") {
		t.Errorf("the lone relay's log:\n%s", log)
	}
}

func TestANodeMovesItsRelaysRoomsBeforeItStops(t *testing.T) {
	t.Parallel()
	ctx := testkit.Context(t)
	nodes, err := clustertest.New(t).StartNodes(ctx, cluster.Spec{Name: "root", Host: "127.0.0.1"}, cluster.Spec{Name: "ana", Host: "127.0.0.1"}, cluster.Spec{Name: "bo"})
	testkit.Must(t, err)
	root, ana, bo := nodes[0], nodes[1], nodes[2]
	testkit.Must(t, root.Admit(ctx, ana, bo))
	testkit.Must(t, cluster.Outbound{Nodes: nodes, Relays: make([]*cluster.Relay, 2)}.AwaitRelays(ctx))
	cli := clustertest.CLI{Home: ana.Home}
	cli.Must(t, "room", "create", "team")
	cli.Must(t, "room", "add", "team", "bo")
	carrier := func() relay.URL { return relay.URL(clustertest.Call(t, ana, api.GetRoom.At("team"), none).Relay) }
	testkit.Eventually(t, "the room to be on the root's relay", func() bool { return carrier() != "" && carrier().Node() == root.Status.Node })

	testkit.Must(t, root.Terminate(ctx))
	awaitText(t, ana.Home.Log(), `"why":"the relay is stopping"`)
	if log := content(root.Home.Log()); strings.Contains(log, gaveUp) || carrier().Node() != ana.Status.Node {
		t.Errorf("the room is at %s, and the root's log:\n%s", carrier(), log)
	}
}
