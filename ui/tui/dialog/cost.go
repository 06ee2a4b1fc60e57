package dialog

import (
	tea "charm.land/bubbletea/v2"

	"moot/node/corpus"
	"moot/node/team"
	"moot/ui/asker"
)

// Cost lists what each thread has spent.
func Cost(env Env, threads []team.Thread) Dialog {
	var rows []Shortcut
	var sum corpus.Spent
	for _, t := range threads {
		rows, sum = append(rows, Shortcut{string(t.Handle), asker.Spent(t.Spent) + " · " + describe(t.Binding)}), sum.Plus(t.Spent)
	}
	h := &help{box: newBox(env), title: "Spent by this team", shortcuts: append(rows, Shortcut{"in all", asker.Spent(sum)})}
	return h.open(h, func() tea.Cmd { return nil })
}
