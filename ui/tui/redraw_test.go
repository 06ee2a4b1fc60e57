package tui

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	uv "github.com/charmbracelet/ultraviolet"

	"moot/internal/home"
	"moot/node/team"
)

const benchmarkAnswer = "## Finding %d\n\nThe relay **drops** a frame when `ring.Full()` holds, so 漢字 and 🙂 arrive late; " +
	"see [the notes](https://example.org/notes).\n\n- bound the ring\n- count the drops\n\n" +
	"```go\nif ring.Full() {\n\treturn errGap\n}\n```\n\n| case | frames |\n|---|--:|\n| idle | 0 |\n| busy | 4,096 |\n"

// crowdedWorkspace returns a workspace of 200×50 with two panes of so many messages each.
func crowdedWorkspace(b *testing.B, messages int) *model {
	// Its commands are never run, so it needs no node.
	m := newModel(b.Context(), nil, Options{Home: home.Home(b.TempDir())},
		team.Team{Name: "team", Threads: []team.Thread{{Handle: team.Parent, Agent: "lead"}, {Handle: "ash", Agent: "ash"}}})
	m.showBehind("ash")
	kinds := []team.Kind{team.Input, team.Outgoing, team.Incoming, team.Reply}
	lines := make([]team.Line, messages)
	for i := range lines {
		lines[i] = team.Line{Seq: uint64(i + 1), Kind: kinds[i%len(kinds)], Peer: "elm", Text: fmt.Sprintf(benchmarkAnswer, i)}
	}
	for _, p := range m.panes {
		p.transcript.Apply(team.Update{Lines: lines})
	}
	m.Update(tea.WindowSizeMsg{Width: 200, Height: 50})
	if view := m.View().Content; strings.Count(view, fmt.Sprint("Finding ", messages-1)) != 2 {
		b.Fatalf("both panes should show their last message:\n%s", view)
	}
	return m
}

// BenchmarkRedraw times one event from Update, through View, to the bytes for
// the terminal. The last step is the one that Bubble Tea takes for each frame.
func BenchmarkRedraw(b *testing.B) {
	const sentence = "and one more thing "
	keystroke := func(_ *model, i int) tea.Msg {
		if i%200 == 199 {
			return tea.KeyPressMsg{Code: 'u', Mod: tea.ModCtrl}
		}
		c := rune(sentence[i%len(sentence)])
		return tea.KeyPressMsg{Code: c, Text: string(c)}
	}
	live := strings.Repeat(fmt.Sprintf(benchmarkAnswer, 0)+"\n", 32)
	for _, c := range []struct {
		name            string
		messages, draft int
		event           func(m *model, i int) tea.Msg
	}{
		{"keystroke", 10_000, 0, keystroke},
		{"keystroke-100-messages", 100, 0, keystroke},
		{"keystroke-after-megabyte", 10_000, 1 << 20, func(m *model, i int) tea.Msg {
			if i%2 == 1 {
				return tea.KeyPressMsg{Code: tea.KeyBackspace}
			}
			return keystroke(m, 0)
		}},
		{"page-up", 10_000, 0, func(*model, int) tea.Msg { return tea.KeyPressMsg{Code: tea.KeyPgUp} }},
		{"stream", 10_000, 0, func(m *model, i int) tea.Msg {
			m.main.transcript.Apply(team.Update{Live: live[:1+i*20%len(live)]})
			return nil
		}},
		{"resize", 10_000, 0, func(_ *model, i int) tea.Msg { return tea.WindowSizeMsg{Width: 200 - i%2*10, Height: 50} }},
	} {
		b.Run(c.name, func(b *testing.B) {
			m := crowdedWorkspace(b, c.messages)
			m.Update(tea.PasteMsg{Content: strings.Repeat("x", c.draft)})
			cells := uv.NewScreenBuffer(200, 50)
			renderer := uv.NewTerminalRenderer(io.Discard, []string{"TERM=xterm-256color"})
			var own, whole []time.Duration
			for i := 0; b.Loop(); i++ {
				began := time.Now()
				m.Update(c.event(m, i))
				view := m.View().Content
				own = append(own, time.Since(began))
				cells.Clear()
				uv.NewStyledString(view).Draw(cells, cells.Bounds())
				renderer.Render(cells.RenderBuffer)
				if err := renderer.Flush(); err != nil {
					b.Fatal(err)
				}
				whole = append(whole, time.Since(began))
			}
			slices.Sort(own)
			slices.Sort(whole)
			b.ReportMetric(own[len(own)/2].Seconds()*1000, "ms-update+view")
			b.ReportMetric(whole[len(whole)/2].Seconds()*1000, "ms-median")
			b.ReportMetric(whole[len(whole)*99/100].Seconds()*1000, "ms-p99")
		})
	}
}
