package dialog_test

import (
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"

	"moot/acceptance/nodetest"
	"moot/acceptance/testkit"
	"moot/node/agent/role"
	"moot/node/api"
	"moot/node/team"
	"moot/ui/tui/dialog"
)

func (w world) controllerModel(t *testing.T) (b role.Binding) {
	testkit.Must(t, api.Follow(t.Context(), w.ana.Client, api.FollowTeam.At(string(w.team)), none, func(now team.Team) (bool, error) {
		b = now.Threads[0].Binding
		return false, nil
	}))
	return b
}

func (w world) role(name role.Name) role.Role {
	all := nodetest.Must(w.ana, api.GetRoster, none).Roles
	if at := slices.IndexFunc(all, func(r role.Role) bool { return r.Name == name }); at >= 0 {
		return all[at]
	}
	return role.Role{}
}

func (w world) model(t *testing.T) {
	before := w.controllerModel(t)
	u := open(t, dialog.Model(w.env(t))).sees("› alpha lead · openai · in use", "▸ Model", "[medium]", "[on]").lacks("bo/sage").fits()
	u.press("tab").sees("▸ Effort").press("tab").sees("▸ Fast").press("tab").sees("▸ Model")
	u.press("shift+tab").sees("▸ Fast").press("space").sees("[off]").press("shift+tab").sees("▸ Effort").press("space").sees("[high]")
	u.press("down").sees("› alpha plain", "▸ Model", "Effort not for this model", "Fast not for this model")
	u.press("tab", "right", "f").sees("▸ Model").lacks("[")
	u.press("down", "tab").sees("› alpha quick", "▸ Fast").press("shift+tab").sees("▸ Model")
	equal(t, u.press("esc").closes(), "")
	equal(t, w.controllerModel(t), before)

	u = open(t, dialog.Model(w.env(t))).sees("[medium]")
	u.press("right", "right", "right", "right").sees("[max]").press("left").sees("[xhigh]").press("F").sees("[off]")
	equal(t, u.press("enter").closes(), "The controller now runs on alpha (lead) · xhigh.")
	equal(t, w.controllerModel(t), role.Binding{Agent: "lead", Model: "alpha", Effort: "xhigh"})

	u = open(t, dialog.Model(w.env(t))).sees("[xhigh]", "[off]").click("low").sees("[low]")
	u.click("lead · openai").closes()
	equal(t, w.controllerModel(t), role.Binding{Agent: "lead", Model: "alpha", Effort: "low"})
}

func (w world) roles(t *testing.T) {
	u := open(t, dialog.Team(w.env(t))).sees("Roles › self", "breeze not set", "System roles guardian").fits()
	u.press("enter").sees("The controller's model").press("esc").sees("System roles")

	u.press("a", "Bad Name", "enter").sees("› Description").press("writes tests", "enter").sees("is not a name for a role", "Next: use up to 32").fits()
	u.press("shift+tab", "ctrl+u", "orbit", "enter").sees("there is a role orbit already")
	u.paste(strings.Repeat("x", 1<<20)).sees("Name holds at most 64 characters", "orbit")
	u.press("ctrl+w", "xtesterr", "backspace", "home", "delete", "enter").sees("› tester", "Saved the role tester")
	u.press("e").sees("writes tests").paste("\r\n漢字" + hostile).press("enter").sees("Saved the role").fits()
	equal(t, w.role("tester").Description, "writes tests 漢字[2J]0;owned")

	u.press("enter").sees("The model for tester", "bo/dear 7 credits a message", "bo/sage no credits").fits()
	u.click("bo/dear").sees("› tester bo/dear · 7 credits a message")
	equal(t, w.role("tester").Binding.MaxPrice, 7)
	u.press("enter").sees("› bo/dear 7 credits a message · in use").press("home", "esc").sees("› tester bo/dear")
	u.press("r").sees("Reset tester")
	equal(t, w.role("tester").Binding, role.Binding{})

	// The cursor stays on its role when another client adds one above it.
	nodetest.Must(w.ana, api.DefineRole, role.Definition{Name: "auditor", Description: hostile})
	u.sees("auditor", "› tester").press("d").sees("Remove the role tester?").fits().press("enter", "n").sees("› tester")
	u.press("d", "y").sees("Removed the role tester")
	equal(t, w.role("tester").Name, "")
	u.goTo("auditor").fits()
	u.program.Send(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
	u.sees("› guardian").press("d").lacks("Remove").press("enter").sees("The model for guardian", "plain").lacks("bo/sage")
	u.press("esc", "down", "enter").sees("guardian-classifier", "Nothing here suits").press("enter", "esc")
	u.resize(40, 9).press("end").sees("› toolsearch-cl…").click("Esc").closes()
}

func (w world) sets(t *testing.T) {
	u := open(t, dialog.Team(w.env(t))).goTo("orbit").press("enter").goTo("alpha plain").press("enter").sees("orbit now runs on")
	u.press("s", "cheap", "enter").sees("Binding sets › cheap in use")
	u.goTo("orbit").press("enter").goTo("alpha quick").press("enter").sees("› orbit alpha (quick) · fast").lacks("in use")
	u.press("s", "cheap", "enter").sees("Replace the set cheap?").press("n", "esc")
	u.press("end", "enter").sees("would be lost").press("y").sees("Applied the set cheap")
	equal(t, w.role(role.Orbit).Binding, role.Binding{Agent: "plain", Model: "alpha"})
	u.press("d", "y").sees("Deleted the set cheap")
	equal(t, len(nodetest.Must(w.ana, api.GetRoster, none).Sets), 0)
}

func (w world) restart(t *testing.T) {
	u := open(t, dialog.Team(w.env(t))).sees("orbit").press("a", "survivor", "tab", "outlives the node")
	w.ana.Stop()
	u.press("enter").sees("no node is running", "Next: start it with `moot up`", "outlives the node")
	w.ana.Start()
	u.press("enter").sees("› survivor")
	nodetest.Must(w.ana, api.DefineRole, role.Definition{Name: "latecomer", Description: "comes late"})
	u.sees("latecomer", "Saved the role survivor")
}
