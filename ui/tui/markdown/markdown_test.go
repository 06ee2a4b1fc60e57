package markdown_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"moot/ui/tui/grid"
	"moot/ui/tui/grid/gridtest"
	"moot/ui/tui/markdown"
	"moot/ui/tui/theme"
)

var dark = theme.New(true, false)

func plain(source string, width int) string {
	return gridtest.Plain(strings.Join(drawnRows(source, width, dark), "\n"))
}

func TestRender(t *testing.T) {
	for _, c := range []struct{ name, source, want string }{
		{"heading", "\ufeff# Plan\r\nfirst\r\nsecond", "Plan\n\nfirst\nsecond"},
		{"emphasis", "*a* **b** ~~c~~ `d*` \\*e &lt; \\&lt;", "a b c d* *e < &lt;"},
		{"fence", "```go\nif x {\n\t**y**\n\n}\n```\nafter", "go\n  if x {\n      **y**\n\n  }\n\nafter"},
		{"list", "- one two three four five six\n  - inner\n-\n\n9. a\n9. b\n\n9. c", "• one two three four\n  five six\n  • inner\n•\n\n9. a\n10. b\n\n11. c"},
		{"quote", "> a\n>\n> > b\n\n---", "▎ a\n▎\n▎ ▎ b\n\n" + strings.Repeat("─", 24)},
		{"links", "[a](http://b \"c\")\n[d](d) ![e](f)", "a (http://b c)\nd image: e (f)"},
		{"nothing is hidden", "<!-- a -->\n\n[b]: http://c", "<!-- a -->\n\n[b]: http://c"},
		{"table", "|name|n|\n|-|-:|\n|漢字|10|\n|`a\\|b`|", "name   n\n────────\n漢字  10\na|b"},
		{"stray bar", "|a|\n|-|\n|b|c|", "a\n─────\nb | c"},
		{"squeezed table", "|k|v|\n|-|-|\n|a|one two three four five six|", "k  v\n────────────────────────\na  one two three four\n   five six"},
		{"stacked table", "|a|b|c|\n|-|-|-|\n|first one|second one|third one|", "a: first one\nb: second one\nc: third one"},
		{"control codes", "a\x1b[2J &#27;c \u202e", "a\ufffd[2J \ufffdc \ufffd"},
	} {
		if got := plain(c.source, 24); got != c.want {
			t.Errorf("%s:\n%s\nwant:\n%s", c.name, got, c.want)
		}
	}
}

func TestStyles(t *testing.T) {
	row := drawnRows("**b** *i* `c`", 20, dark)[0]
	for _, want := range []grid.Style{grid.Bold + "b", grid.Italic + "i", dark.Code + "c"} {
		if !strings.Contains(row, string(want)) {
			t.Errorf("no %q in %q", want, row)
		}
	}
	if row := drawnRows("`c`", 3, theme.New(true, true))[0]; row != "`c`" {
		t.Errorf("without colour, code is %q", row)
	}
}

func TestStreamedTextOnlyGrows(t *testing.T) {
	const source = "# The plan\n\nIt is **very *much* so** and `a*b` is ~~not~~ ***so***.\n- one\n- **two**: x\n\n- three\n\n" +
		"1. first\n\n```go\nx := *p + `a\ny := b\n```\n\n> said\n\n| name | size |\n|---|---|\n| a | b |\n| c | d |\n\nThe end."
	var before string
	for n := range len(source) + 1 {
		var rows []string
		for _, row := range markdown.Unfinished(source[:n], 60, dark) {
			rows = append(rows, row.Draw(60))
		}
		now := strings.TrimRight(gridtest.Plain(strings.Join(rows, "\n")), "\n")
		if !strings.HasPrefix(now, before) {
			t.Fatalf("after %q:\n%s\nwas:\n%s", source[:n], now, before)
		}
		before = now
	}
	if want := plain(source, 60); before != want {
		t.Errorf("streamed:\n%s\nwhole:\n%s", before, want)
	}
}

func TestAnyTextKeepsTheGrid(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		source, width := gridtest.Awkward(r, 40), 1+r.IntN(40)
		for _, row := range append(markdown.Rows(source, width, dark), markdown.Unfinished(source, width, dark)...) {
			gridtest.Check(t, row.Draw(width), width, 1)
		}
	}
}

// pathological returns texts of about size bytes that are quadratic for a plain parser.
func pathological(size int) map[string]string {
	times := func(s string) string { return strings.Repeat(s, size/len(s)) }
	half := func(s string) string { return strings.Repeat(s, size/2/len(s)) }
	var ticks strings.Builder
	for n := 1; ticks.Len() < size/2; n++ {
		ticks.WriteString("a" + strings.Repeat("`", n))
	}
	return map[string]string{
		"quotes": times(">"), "lists": times("- ") + "a", "lazy": half("> ") + half("a\n"), "lines": times("a\n"),
		"brackets": half("[") + half("]"), "links": times("[a]("), "images": half("![") + half("](a)"),
		"emphasis": times("*a_ "), "strong": half("*") + "a" + half("*"), "tildes": "a" + times("~"),
		"ticks": ticks.String() + half("a\n"), "accents": "a" + times("\u0301"),
		"table": strings.Repeat("|a", size/8) + "\n" + strings.Repeat("|-", size/8) + "\n" + half("a\n"),
	}
}

func TestPathologicalTextTakesLinearWork(t *testing.T) {
	small, large := pathological(2<<10), pathological(8<<10)
	for name := range small {
		work := func(source string) float64 {
			return testing.AllocsPerRun(1, func() { markdown.Unfinished(source+"z", 80, dark) })
		}
		if a, b := work(small[name]), work(large[name]); b > 6*a {
			t.Errorf("%s: four times the text takes %.0f allocations after %.0f", name, b, a)
		}
	}
}

func BenchmarkPathological(b *testing.B) {
	for name, source := range pathological(64 << 10) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				markdown.Rows(source, 80, dark)
			}
		})
	}
}

func drawnRows(source string, width int, th theme.Theme) (rows []string) {
	for _, row := range markdown.Rows(source, width, th) {
		rows = append(rows, row.Draw(width))
	}
	return rows
}
