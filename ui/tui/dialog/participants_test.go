package dialog_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/mail/mailbox"
	"moot/node/sensorium"
	"moot/node/team"
	"moot/ui/tui/dialog"
	"moot/ui/tui/terminal"
)

func (w world) participants(t *testing.T) {
	u := open(t, dialog.Participants(w.env(t), nil)).sees("No participants yet").press("enter")
	started := nodetest.Must(w.ana, api.StartThread.At(string(w.team)), team.Assignment{Role: role.Self, Words: team.Words{Key: "k", Text: "look"}})
	u.sees("› " + string(started.Handle) + " done self alpha (lead)").lacks("parent").press("enter").closes()
	equal(t, u.picked, dialog.Picked{Handle: started.Handle})
	open(t, dialog.Participants(w.env(t), nil)).press("ctrl+g").closes()

	nodetest.Must(w.bo, api.CreateRoom, mailbox.NewRoom{Name: "ops"})
	nodetest.Must(w.bo, api.AddToRoom.At("ops"), api.MemberName{Name: "ana"})
	nodetest.Await(w.ana, api.ListRooms, "the room", func(all api.Rooms) bool {
		return slices.ContainsFunc(all.Rooms, func(r mailbox.Room) bool { return r.Name == "ops" && slices.Contains(r.Members, "ana") })
	})
	for name, script := range map[string]string{
		"build":   `printf 'first \033[31mred\033[m\033]0;owned\a\n'; seq 15; printf '漢字%60s' far; read -r line`,
		"over":    `echo farewell`,
		"private": `read -r line`,
	} {
		nodetest.Must(w.bo, api.ShareTerminal, sensorium.NewTerminal{
			Name: name, Room: "ops", Command: []string{"sh", "-c", script}, Dir: "/", Env: []string{"PATH=" + os.Getenv("PATH")}, Impact: sensorium.Test,
		})
		if name != "private" {
			nodetest.Must(w.bo, api.GrantTerminal.At(name), sensorium.NewGrant{Member: "ana"})
		}
	}
	u = open(t, dialog.Participants(w.env(t), nil)).sees("Terminals", "bo/build live test", "bo/over").lacks("private").fits()
	u.click("bo/build").closes()
	equal(t, u.picked, dialog.Picked{Terminal: "bo/build"})

	open(t, terminal.New(w.env(t), "bo", "over")).sees("farewell", "the program has ended")
	open(t, terminal.New(w.env(t), "bo", "private")).sees("no current grant", "Next: ask its owner")

	pane := terminal.New(w.env(t), "bo", "build")
	u = open(t, pane).sees("first red", "漢字 far", "live · test").fits()
	equal(t, strings.Contains(u.raw(), "\x1b[0;31mred"), true)
	u.resize(40, 6).sees("漢字", "part of 80×24").lacks("first").lacks("far")
	u.press("right", "right", "right").sees("far").press("end", "pgup", "pgup", "pgup").sees("first red").press("end").sees("漢字")
	nodetest.Must(w.bo, api.PauseTerminal.At("build"), none)
	u.sees("owner has paused it").lacks("漢字").fits()
	nodetest.Must(w.bo, api.ResumeTerminal.At("build"), none)
	u.sees("漢字").within(pane.Close)
	nodetest.Await(w.bo, api.GetTerminal.At("build"), "the viewer to go", func(v sensorium.Terminal) bool { return !v.Viewers[0].Watching })

	u = open(t, terminal.New(w.env(t), "bo", "build")).sees("漢字")
	nodetest.Must(w.bo, api.RevokeTerminal.At("build"), api.MemberName{Name: "ana"})
	u.sees("no current grant", "ended").lacks("漢字")
	equal(t, len(nodetest.Must(w.ana, api.ListFeeds, none).Terminals), 1)
	equal(t, len(nodetest.Must(w.bo, api.ListFeeds, none).Terminals), 3)
}
