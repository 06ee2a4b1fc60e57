package transcript

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"moot/node/team"
	"moot/ui/tui/grid/gridtest"
	"moot/ui/tui/theme"
)

func showing(width, height int, lines ...team.Line) *Model {
	m := New(theme.New(true, false))
	m.SetSize(width, height)
	for i := range lines {
		lines[i].Seq = uint64(i + 1)
	}
	m.Apply(team.Update{Lines: lines})
	return m
}

func replies(n int) (lines []team.Line) {
	for i := range n {
		lines = append(lines, team.Line{Kind: team.Reply, Text: fmt.Sprintf("reply %d", i+1)})
	}
	return lines
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

func screen(m *Model) string { return strings.Trim(gridtest.Plain(m.View()), "\n") }

func expect(t *testing.T, m *Model, want string) {
	t.Helper()
	if got := screen(m); got != want {
		t.Fatalf("got:\n%s\nwant:\n%s", got, want)
	}
}

func click(m *Model, x, y int) Action {
	m.Press(x, y)
	return m.Release(x, y)
}

func TestHintUntilTheFirstLine(t *testing.T) {
	m := showing(12, 3)
	m.SetHint("Say hi")
	expect(t, m, "   Say hi")
	m.Apply(team.Update{Live: "**Hel"})
	expect(t, m, "● Hel")
}

func TestInputShowsItsDelivery(t *testing.T) {
	m := showing(70, 4)
	for _, d := range []team.Delivery{team.Queued, team.Sent, team.Uncertain, team.Unsent} {
		m.Apply(team.Update{Lines: []team.Line{{Seq: 1, Kind: team.Input, Text: "*go*", Delivery: d}}})
		if got := screen(m); !strings.HasPrefix(got, "› *go*  "+string(d)) || strings.Contains(got, "\n") {
			t.Errorf("%s: %q", d, got)
		}
	}
}

func TestFollowsTheEndUnlessScrolled(t *testing.T) {
	m := showing(22, 3, replies(9)...)
	expect(t, m, "● reply 8\n\n● reply 9")
	m.Apply(team.Update{Live: "live"})
	expect(t, m, "● reply 9\n\n● live")
	m.Scroll(-4)
	expect(t, m, "● reply 7\n\n     ↓ more below")
	m.Apply(team.Update{Lines: []team.Line{{Seq: 10, Kind: team.Reply, Text: "done"}}})
	expect(t, m, "● reply 7\n\n↓ more below, and new")
	m.Scroll(100)
	m.Apply(team.Update{Live: "again"})
	expect(t, m, "● done\n\n● again")
	m.Top()
	expect(t, m, "● reply 1\n     ↓ more below")
	click(m, 8, 2)
	expect(t, m, "● done\n\n● again")
}

func TestKeepsItsPlaceThroughResizesAndTheEndOfATurn(t *testing.T) {
	words := numbered("w%03d ", 400)
	m := showing(42, 5)
	m.Apply(team.Update{Live: words})
	m.Scroll(-20)
	first := strings.Fields(screen(m))[0]
	m.Apply(team.Update{Lines: []team.Line{{Seq: 1, Kind: team.Notice, Text: "before"}, {Seq: 2, Kind: team.Reply, Text: words}}})
	for _, width := range []int{42, 17, 90, 0, 33, 42} {
		m.SetSize(width, 5)
		if top, _, _ := strings.Cut(screen(m), "\n"); width > 0 && !strings.Contains(top, first) {
			t.Fatalf("at %d cells the top row is %q, without %s", width, top, first)
		}
	}
}

func TestMailOpensItsPeerAndExpands(t *testing.T) {
	m := showing(40, 14,
		team.Line{Kind: team.Incoming, Peer: "ash", Text: "a\nb\nc\nd\ne"},
		team.Line{Kind: team.Outgoing, Peer: "elm", Text: "short", Attachments: []string{"plan.png"}})
	const rest = "\n\n→ to elm\n│ short\n│ + plan.png"
	const collapsed, expanded = "← from ash\n│ a\n│ b\n│ c\n│ … click or Ctrl+O to expand" + rest, "← from ash\n│ a\n│ b\n│ c\n│ d\n│ e" + rest
	if ash, elm := click(m, 8, 1), click(m, 6, 7); ash.Open != "ash" || elm.Open != "elm" {
		t.Errorf("the labels gave %+v and %+v", ash, elm)
	}
	expect(t, m, collapsed)
	if got := click(m, 20, 1); got != (Action{}) {
		t.Errorf("the rest of the row gave %+v", got)
	}
	expect(t, m, expanded)
	click(m, 2, 3)
	expect(t, m, collapsed)
	m.ToggleExpanded()
	expect(t, m, expanded)
	m.ToggleExpanded()
	expect(t, m, collapsed)
}

func TestExpandingKeepsTheLabelInPlace(t *testing.T) {
	m := showing(40, 7, append(replies(9), team.Line{Kind: team.Incoming, Peer: "ash", Text: numbered("row %d\n", 5000)})...)
	click(m, 30, 2)
	expect(t, m, "● reply 9\n\n← from ash\n│ row 0\n│ row 1\n│ row 2\n              ↓ more below")
	m.Bottom()
	if !strings.HasSuffix(screen(m), "row 4999") {
		t.Errorf("the end is missing:\n%s", screen(m))
	}
}

func TestDragCopiesTheTextAsWritten(t *testing.T) {
	m := showing(20, 10,
		team.Line{Kind: team.Input, Text: "漢字 👍🏽", Delivery: team.Sent},
		team.Line{Kind: team.Reply, Text: "one **two** three four five\n```\n\tx &#27;\n```"})
	m.Press(19, 6)
	m.Drag(5, 1)
	if !strings.Contains(m.View(), string(m.theme.Selected)+"字") {
		t.Errorf("no highlight in %q", m.View())
	}
	if got, want := m.Release(5, 1).Copy, "字 👍🏽\n\none two three four five\n\n\tx &#27;"; got != want {
		t.Errorf("copied %q, want %q", got, want)
	}
}

func TestDraggingAboveTheViewScrolls(t *testing.T) {
	m := showing(20, 2, replies(9)...)
	m.Press(19, 1)
	for range 3 {
		m.Drag(0, -1)
	}
	if got, want := m.Release(0, -1).Copy, "reply 7\n\nreply 8\n\nreply 9"; got != want {
		t.Errorf("copied %q, want %q", got, want)
	}
}

func TestOnlyWhatIsInViewIsLaidOut(t *testing.T) {
	m := showing(80, 20, replies(10_000)...)
	for _, step := range []func(){func() {}, func() { m.Scroll(-20) }, m.Top, func() { m.Apply(team.Update{Live: "more"}) }, m.ToggleExpanded, m.Bottom} {
		m.SetSize(m.width+1, 20)
		step()
		m.View()
		if len(m.laid) > 25 {
			t.Fatalf("%d lines were laid out for 20 rows", len(m.laid))
		}
	}
}

func TestAnythingKeepsTheGrid(t *testing.T) {
	kinds := []team.Kind{team.Input, team.Reply, team.Incoming, team.Outgoing, team.Notice}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 3))
		m := New(theme.New(seed%2 == 0, seed%3 == 0))
		m.SetSize(1, 1)
		m.SetHint(gridtest.Awkward(r, 9))
		for range 60 {
			x, y := r.IntN(m.width+2)-1, r.IntN(m.height+2)-1
			switch r.IntN(9) {
			case 0:
				m.SetSize(1+r.IntN(40), 1+r.IntN(12))
			case 1:
				m.Apply(team.Update{Lines: []team.Line{{
					Seq: r.Uint64N(8), Kind: kinds[r.IntN(len(kinds))], Peer: team.Handle(gridtest.Awkward(r, 3)),
					Text: gridtest.Awkward(r, 40), Attachments: []string{gridtest.Awkward(r, 3)}, Delivery: team.Uncertain,
				}}})
			case 2:
				m.Apply(team.Update{Live: gridtest.Awkward(r, 40)})
			case 3:
				m.Scroll(r.IntN(21) - 14)
			case 4:
				m.Press(x, y)
			case 5:
				m.Drag(x, y)
			case 6:
				if copied := m.Release(x, y).Copy; strings.Contains(copied, "\x1b") {
					t.Fatalf("copied %q", copied)
				}
			case 7:
				click(m, x, y)
			case 8:
				m.ToggleExpanded()
			}
			gridtest.Check(t, m.View(), m.width, m.height)
		}
	}
}
