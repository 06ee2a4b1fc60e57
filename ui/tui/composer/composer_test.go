package composer_test

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"

	"moot/node/mail/mailbox"
	"moot/ui/tui/composer"
	"moot/ui/tui/grid/gridtest"
	"moot/ui/tui/theme"
)

type key = tea.KeyPressMsg

var (
	up, down, left, right = key{Code: tea.KeyUp}, key{Code: tea.KeyDown}, key{Code: tea.KeyLeft}, key{Code: tea.KeyRight}
	home, end             = key{Code: tea.KeyHome}, key{Code: tea.KeyEnd}
	backspace, del        = key{Code: tea.KeyBackspace}, key{Code: tea.KeyDelete}
	shiftEnter            = key{Code: tea.KeyEnter, Mod: tea.ModShift}
)

func ctrl(r rune) key { return key{Code: r, Mod: tea.ModCtrl} }
func alt(r rune) key  { return key{Code: r, Mod: tea.ModAlt} }

func focused(width int) *composer.Model {
	m := composer.New(theme.New(true, false))
	m.SetWidth(width)
	m.Height(6)
	m.Focus()
	return m
}

// send types strings, delivers other messages, and runs the commands that result.
func send(m *composer.Model, msgs ...tea.Msg) {
	for _, msg := range msgs {
		if s, ok := msg.(string); ok {
			for _, r := range s {
				m.Update(key{Code: r, Text: string(r)})
			}
		} else if cmd := m.Update(msg); cmd != nil {
			m.Update(cmd())
		}
	}
}

func holds(t *testing.T, m *composer.Model, want string) {
	t.Helper()
	if got := m.Value(); got != want {
		t.Fatalf("holds %.80q, want %.80q", got, want)
	}
}

func shows(t *testing.T, m *composer.Model, want string) {
	t.Helper()
	if got := gridtest.Plain(m.View()); got != want {
		t.Fatalf("shows:\n%s\nwant:\n%s", got, want)
	}
}

func TestKeys(t *testing.T) {
	for want, keys := range map[string][]tea.Msg{
		"a\nb\nc":       {"a", shiftEnter, "b", ctrl('j'), "c"},
		"left alone":    {"left", key{Code: tea.KeyEnter}, key{Code: tea.KeyTab}, key{Code: tea.KeyEscape}, " alone"},
		"<a|b>":         {"ab", home, "<", right, "|", end, ">"},
		"xy":            {"x👨‍👩‍👧e\u0301y", left, backspace, left, del},
		"one three":     {"one two", ctrl('w'), "three"},
		"one, |two":     {"one two", alt('b'), "|", ctrl('a'), alt('f'), ","},
		"two one":       {"one two", alt('b'), ctrl('k'), backspace, home, ctrl('y'), " "},
		"kept\n":        {"kept", ctrl('j'), "gone", ctrl('u')},
		" rest":         {"word rest", home, alt('d')},
		"abc|d\nx\nabc": {"abcd", ctrl('j'), "x", ctrl('j'), "abc", up, up, "|"},
	} {
		m := focused(40)
		send(m, keys...)
		holds(t, m, want)
	}
	m := focused(40)
	m.Blur()
	send(m, "a", tea.PasteMsg{Content: "b"})
	if holds(t, m, ""); m.Cursor() != nil {
		t.Error("a cursor without the focus")
	}
}

func TestUpRecallsFromTheFirstRowAndKeepsTheDraft(t *testing.T) {
	m := focused(40)
	for _, s := range []string{"first", "second", "second"} {
		send(m, s)
		m.Take()
	}
	send(m, "a", ctrl('j'), "b")
	for _, step := range []struct {
		key  key
		want string
	}{{up, "a\nb"}, {up, "second"}, {up, "first"}, {up, "first"}, {down, "second"}, {down, "a\nb"}, {up, "second"}} {
		send(m, step.key)
		holds(t, m, step.want)
	}
	m.Take()
	holds(t, m, "")
	send(m, up, up)
	holds(t, m, "a\nb")
}

func TestGrowsToItsLimitAndScrolls(t *testing.T) {
	m := focused(12)
	m.SetPlaceholder("Say hi")
	shows(t, m, "› Say hi")
	send(m, "one two three four five six")
	if got := m.Height(2); got != 2 {
		t.Fatalf("%d rows", got)
	}
	shows(t, m, "↑ four five\n  six")
	send(m, home)
	shows(t, m, "› one two\n↓ three")
}

func TestClickPlacesTheCursorAndDragCopies(t *testing.T) {
	m := focused(12)
	send(m, "漢字 two three")
	m.Press(5, 0)
	if got := m.Release(5, 0); got != "" || m.Cursor().Position != (tea.Position{X: 4}) {
		t.Errorf("a click gave %+v and the cursor %+v", got, m.Cursor().Position)
	}
	send(m, "|")
	holds(t, m, "漢|字 two three")
	m.Press(4, 1)
	m.Drag(5, 0)
	if got := m.Release(5, 0); got != "字 two thr" {
		t.Errorf("copied %q", got)
	}
}

func TestAPastedMegabyteIsAPlaceholderAndWhole(t *testing.T) {
	pasted := strings.Repeat("a\tb\x1b[2J 漢\r\n", 80_000)
	want := "see " + strings.ReplaceAll(pasted, "\r\n", "\n") + "!"
	m := focused(60)
	send(m, tea.PasteMsg{Content: pasted}, "!", left, left, "see ")
	shows(t, m, "› see [pasted 80,000 lines, 960 kB]!")
	if got, _ := m.Take(); got != want {
		t.Fatalf("took %d bytes, want %d", len(got), len(want))
	}
	send(m, up)
	holds(t, m, want)
	send(m, left, backspace)
	holds(t, m, "see !")

	m.SetValue(want)
	shows(t, m, "› [pasted 80,001 lines, 960 kB]")
	holds(t, m, want)
}

func TestManySmallPastesStayWhole(t *testing.T) {
	m, piece := focused(60), strings.Repeat("word ", 390)
	for range 50 {
		send(m, tea.PasteMsg{Content: piece})
	}
	holds(t, m, strings.Repeat(piece, 50))
}

func TestAPasteIsDrawnInert(t *testing.T) {
	m := focused(20)
	send(m, tea.PasteMsg{Content: "a\r\n\x1b[2J\rb\xff"})
	shows(t, m, "› a\n  \ufffd[2J\n  b\ufffd")
}

func TestImagesAreShownAndRemovable(t *testing.T) {
	m := focused(70)
	send(m, "hi")
	for _, name := range []string{"a.png", "b.png", "c.png"} {
		m.Attach(composer.Image{Name: name, Data: []byte(png + "\x00")})
	}
	m.Press(0, 0)
	m.Release(0, 0)
	shows(t, m, "✕ b.png an image, 9 B\n✕ c.png an image, 9 B\n› hi")
	send(m, home, backspace)
	m.Attach(composer.Image{Name: "huge.png", Data: make([]byte, mailbox.MaxAttachmentBytes)})
	shows(t, m, "Not attached: a message carries at most 16 MiB.\n✕ b.png an image, 9 B · Backspace removes it\n› hi")
	m.Attach(composer.Image{Name: "x", Data: append([]byte(png), make([]byte, 4<<20)...)})
	shows(t, m, "Not attached: agents cannot read x: it is an image over 3.75 MiB, 4.2\nMB.\n✕ b.png an image, 9 B · Backspace removes it\n› hi")
	if text, images := m.Take(); text != "hi" || len(images) != 1 || images[0].Name != "b.png" {
		t.Errorf("took %q and %v", text, images)
	}
	shows(t, m, "›")
}

func TestAnythingKeepsTheGrid(t *testing.T) {
	keys := []key{up, down, left, right, home, end, backspace, del, shiftEnter, ctrl('w'), ctrl('u'), ctrl('k'), ctrl('y'), alt('b'), alt('f'), alt('d')}
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 4))
		m, width := focused(1), 1
		for range 100 {
			x, y := r.IntN(width+2)-1, r.IntN(8)-1
			switch r.IntN(14) {
			case 0:
				width = 1 + r.IntN(30)
				m.SetWidth(width)
			case 1, 2:
				send(m, tea.PasteMsg{Content: gridtest.Awkward(r, 12)})
			case 3:
				send(m, tea.PasteMsg{Content: strings.Repeat("line\n", 30)})
			case 4:
				m.Press(x, y)
			case 5:
				m.Release(x, y)
			case 6:
				m.Attach(composer.Image{Name: gridtest.Awkward(r, 4)})
			case 7:
				if text, _ := m.Take(); !utf8.ValidString(text) || strings.Contains(text, "pasted") || strings.Contains(text, " B]") {
					t.Fatalf("seed %d took %q", seed, text)
				}
			default:
				send(m, keys[r.IntN(len(keys))])
			}
			limit := 1 + r.IntN(6)
			height := m.Height(limit)
			gridtest.Check(t, m.View(), width, height)
			if c := m.Cursor(); height > limit || c.X < 0 || c.X >= width || c.Y < 0 || c.Y >= height {
				t.Fatalf("seed %d: cursor %+v in %d×%d, at most %d", seed, c.Position, width, height, limit)
			}
		}
	}
}
