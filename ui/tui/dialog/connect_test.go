package dialog_test

import (
	"slices"
	"strings"
	"testing"

	"moot/acceptance/nodetest"
	"moot/node/agent"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/inquirium/typesafe/typesafetest"
	"moot/node/team"
	"moot/ui/tui/dialog"
)

func hasAgent(have api.Agents, name agent.Name) bool {
	return slices.ContainsFunc(have.Agents, func(a agent.Agent) bool { return a.Profile.Name == name })
}

func (w world) connect(t *testing.T) {
	const good, bad = "sk-GOOD-91c7e2a04b", "sk-BAD-5d20f3a881"
	locked := modelServer(t, good)
	has := func(name agent.Name) bool { return hasAgent(nodetest.Must(w.ana, api.ListAgents, none), name) }
	storedKeys := func() string { return strings.Join(nodetest.Must(w.ana, api.ListCredentials, none).Names, " ") }

	t.Setenv("MOOT_CONNECT_FROM", "nonesuch")
	open(t, dialog.Connect(w.env(t))).sees("MOOT_CONNECT_FROM take one of", "Next:").press("esc").closes()

	t.Setenv("MOOT_CONNECT_FROM", "openai="+modelServer(t, "")+",openai="+locked+",openai="+modelServer(t, mute))
	u := open(t, dialog.Connect(w.env(t))).sees("› alpha found", "alpha-2 found", "alpha-3 found").fits()
	u.press("down", "enter").sees("nothing was kept").fits()
	equal(t, has("alpha-2"), false)
	u.press("down", "enter").sees("Testing")
	nodetest.Await(w.ana, api.ListAgents, "the test to begin", func(have api.Agents) bool { return hasAgent(have, "alpha-3") })
	u.press("esc").sees("look again")
	equal(t, has("alpha-3"), false)
	u.press("home", "enter").sees("alpha is ready", "alpha connected").press("r").sees("alpha connected")

	// The mock's address is on the screen before there is a key, without which Enter sends nothing.
	u.goTo("openai").press("enter").sees("Connect openai").press("shift+tab").paste(locked).sees("sent only to " + locked)
	u.press("tab").paste(bad).sees("••••").lacks(bad).fits().press("enter").sees("nothing was kept").lacks(bad)
	equal(t, storedKeys(), "")
	u.press("ctrl+u").paste("\ufeff"+good+"\r\n").press("enter").sees("openai is ready", "openai connected").lacks(good)
	equal(t, u.press("esc").closes(), "Connected alpha, openai. Use it with /model or /team.")
	equal(t, storedKeys(), "openai")

	nodetest.Must(w.ana, api.BindRole.At("zenith"), role.Binding{Agent: "openai"})
	nodetest.Must(w.ana, api.StartThread.At(string(w.team)), team.Assignment{Role: role.Zenith, Words: team.Words{Key: "z", Text: "borrow it"}})
	u = open(t, dialog.Disconnect(w.env(t))).goTo("lead").fits().press("enter").sees("Disconnect lead?", "controller runs on it").press("esc")
	u.goTo("openai openai").press("enter").sees("Disconnect openai?", "API key, openai, is deleted", "anew: zenith").fits()
	u.press("enter", "n").sees("› openai")
	equal(t, has("openai"), true)
	equal(t, u.press("enter").sees("Disconnect openai?").press("y").closes(), "Disconnected openai.")
	equal(t, has("openai"), false)
	equal(t, has("lead"), true)
	equal(t, storedKeys(), "")

	jev := typesafetest.Serve(t, "A number").URL
	u = open(t, dialog.Connect(w.env(t))).sees("typesafe classifies").fits().goTo("typesafe").press("enter").sees("Connect typesafe")
	u.press("shift+tab").paste(jev).sees("sent only to " + jev).press("tab").paste(typesafetest.Key).press("enter")
	u.sees("typesafe is ready", "toolsearch-classifier").fits().press("esc").closes()
	equal(t, nodetest.Must(w.ana, api.GetGuardian, none).Classifier, "typesafe")
}
