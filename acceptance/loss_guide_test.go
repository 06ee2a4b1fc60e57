package acceptance_test

import (
	"regexp"
	"strings"
	"testing"

	"moot/acceptance/cluster"
	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/api"
	"moot/node/mail/mailbox"
)

func TestTheGuideToALostMachine(t *testing.T) {
	t.Parallel()
	c, ctx := clustertest.New(t), testkit.Context(t)
	team, err := c.StartOutbound(ctx, 2, "ana", "bo", "cy", "dee", "eve")
	testkit.Must(t, err)
	spare, err := c.StartNodes(ctx, cluster.Spec{Name: "spare"})
	testkit.Must(t, err)
	ana, bo, cy, dee, eve := team.Nodes[0], team.Nodes[1], team.Nodes[2], team.Nodes[3], team.Nodes[4]
	// The second relay is the one that the reader starts later.
	clustertest.Call(t, ana, api.RemoveRelay, api.RelayURL{URL: team.Relays[1].URL})
	clustertest.Call(t, ana, api.CreateRoom, mailbox.NewRoom{Name: "design"})
	o := office{t: t, ana: ana, bo: bo, room: "design"}
	o.seat(bo, "bo")
	o.seat(cy, "cy")
	o.say(ana, "before the loss")

	awaitRoom := func(n *cluster.Node, what string, wanted func(mailbox.Room) bool) {
		await(t, n, api.GetRoom.At(o.room), what, wanted)
	}
	before := map[string]func(){
		"moot inbox": func() {
			await(t, bo, api.GetInbox, "the request", func(inbox api.Inbox) bool { return len(inbox.Items) > 0 })
		},
		"moot member revoke dee": func() {
			for _, n := range []*cluster.Node{bo, cy} {
				awaitRoom(n, "the standby", func(r mailbox.Room) bool { return r.Standby == "bo" })
			}
			dee.Kill()
		},
		"moot keeper remove": ana.Kill,
		"moot member revoke ana": func() {
			await(t, bo, api.GetStatus, "the removal", func(s api.Status) bool { return s.Peers[0].Name == "ana" && !s.Peers[0].Root })
		},
		"moot room adopt": func() {
			testkit.Eventually(t, "the doctor's advice", func() bool { return strings.Contains(on(cy).Run(t, "doctor").Stdout, "moot room adopt ana/design") })
		},
		"moot room log": func() { awaitRoom(cy, "the new host", func(r mailbox.Room) bool { return r.Host == "bo" }) },
		"moot relay add": func() {
			team.Relays[0].Kill()
			eve.Kill()
			o.restart(cy) // which ends its direct paths
		},
	}
	homes := map[string]home.Home{"spare": spare[0].Home}
	for _, n := range team.Nodes {
		homes[n.Name] = n.Home
	}
	reader{
		homes: homes, dir: t.TempDir(), env: []string{"MOOT_PASSPHRASE=correct horse"}, before: before,
		pasted: map[string]string{"URL": team.Relays[1].URL, "OLD_URL": team.Relays[0].URL},
		copied: map[string]*regexp.Regexp{"ID": regexp.MustCompile(`(?m)^(\S+)  room-standby`), "TICKET": regexp.MustCompile(`(?m)^(moot\S{100,})$`)},
	}.follow(t, "docs/guides/a-machine-is-lost-or-stolen.md", "the only keeper is ana", "moot room standby ana/design bo", "knows of no backup",
		"Revoked ana", "bo now hosts design", "before the loss")

	// All that is left meets on the new relay, and the spare machine is eve.
	testkit.Eventually(t, "cy to reach the new eve", func() bool {
		pong, err := api.Call(testkit.Context(t), cy.Client, api.Ping.At("eve"), none)
		return err == nil && pong.Node == spare[0].Status.Node
	})
	o.say(cy, "after it")
	o.requireLog(bo, "ana: before the loss", "cy: after it")
}
