package server_test

import (
	"fmt"
	"slices"
	"testing"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/api"
	"moot/node/api/broker"
	"moot/node/mail/mailbox"
	"moot/node/sensorium"
)

// These are the reads that a live view of a room needs.
func TestViewsOfARoom(t *testing.T) {
	nodes := nodetest.Federation(t, "ana", "bo")
	ana, bo := nodes[0], nodes[1]
	nodetest.Must(ana, api.CreateRoom, mailbox.NewRoom{Name: "design"})
	nodetest.Must(ana, api.AddToRoom.At("design"), api.MemberName{Name: "bo"})
	say := func(text string) mailbox.MessageID {
		return nodetest.Must(ana, api.Say.At("design"), mailbox.Letter{Text: text}).Message
	}
	first, second := say("@bo one"), say("two")
	say("three")

	t.Run("the map follows a move", func(t *testing.T) {
		live := func(epoch uint64) func(api.Map) bool {
			return func(m api.Map) bool {
				return len(m.Rooms) == 1 && m.Rooms[0].Live && m.Rooms[0].Epoch >= epoch && m.Rooms[0].Name == "design"
			}
		}
		before := nodetest.Await(bo, api.GetMap, "the room to be live", live(1))
		if r := before.Rooms[0]; r.Host != before.Peers[0].Node || len(r.Nodes) != 2 || r.Relay != before.Relays[0].URL {
			t.Errorf("the map is %+v", before)
		}
		nodetest.Must(ana, api.MoveRoom.At("design"), api.None{})
		nodetest.Await(bo, api.GetMap, "the next epoch", live(before.Rooms[0].Epoch+1))
	})

	t.Run("the ledger is read backwards", func(t *testing.T) {
		last := nodetest.Must(ana, api.GetRoom.At("design"), api.None{}).Last
		page := nodetest.Must(ana, api.ReadLog.At("design"), api.Reading{Paging: api.Paging{Before: api.Count(last), Last: 1}})
		if len(page.Entries) != 1 || page.Entries[0].Message != second {
			t.Errorf("before the last entry is %+v", page)
		}
	})

	t.Run("receipts come together", func(t *testing.T) {
		asked := api.MessageIDs{Messages: fmt.Sprintf("%s,m-unknown,%s", first, second)}
		var got []mailbox.Sent
		testkit.Eventually(t, "the delivery", func() bool {
			got = nodetest.Must(ana, api.ListReceipts, asked).Messages
			return got[0].Receipts[0].State == mailbox.Delivered
		})
		if len(got) != 3 || got[0].Receipts[0].Member != "bo" || got[2].Message != second || len(got[1].Receipts)+len(got[2].Receipts) != 0 {
			t.Errorf("the receipts are %+v", got)
		}
	})

	t.Run("a viewer hears of its grants", func(t *testing.T) {
		nodetest.Must(ana, api.ShareTerminal, sensorium.NewTerminal{Name: "build", Room: "design", Command: []string{"/bin/cat"}, Dir: t.TempDir()})
		watch := func(cursor broker.Cursor) broker.Batch {
			return nodetest.Must(bo, api.Watch, api.WatchQuery{Topics: string(sensorium.FeedsTopic), Cursor: cursor})
		}
		heard := func(change func(), want ...sensorium.FeedState) {
			t.Helper()
			cursor := watch("").Cursor
			change()
			changed := watch(cursor).Changed
			var states []sensorium.FeedState
			for _, g := range nodetest.Must(bo, api.ListFeeds, api.None{}).Terminals {
				states = append(states, g.State)
			}
			if len(changed) == 0 || !slices.Equal(states, want) {
				t.Fatalf("heard %v and found %v, want a notice and %v", changed, states, want)
			}
		}
		heard(func() { nodetest.Must(ana, api.GrantTerminal.At("build"), sensorium.NewGrant{Member: "bo"}) }, sensorium.Live)
		heard(func() { nodetest.Must(ana, api.PauseTerminal.At("build"), api.None{}) }, sensorium.Paused)
		heard(func() { nodetest.Must(ana, api.RevokeTerminal.At("build"), api.MemberName{Name: "bo"}) })
	})
}
