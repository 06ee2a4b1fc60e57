package finding_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/node/corpus/finding"
)

const code = `func first() error {
	open()
	if err != nil {
		return err
	}

	größe := a /  b
}

func second() error {
	write("⟨\u202e⟩")
	if err != nil {
		return err
	}
	-total
}`

func source(text string) *finding.Source { return finding.NewSource("a.go", strings.Split(text, "\n")) }

func span(p *finding.Place) string {
	if p == nil {
		return "nowhere"
	}
	return fmt.Sprintf("%d-%d", p.Line, p.EndLine)
}

func TestWhereAQuotationStands(t *testing.T) {
	for _, c := range []struct {
		quote string
		near  int
		want  string
	}{
		{"größe := a /  b", 7, "7-7"},
		{"größe:=a/b", 900, "7-7"},
		{"a / b", 0, "7-7"},
		{"`größe := a / b`", 1, "7-7"},
		{"```go\ngröße := a / b\n```", 1, "7-7"},
		{"+\tgröße := a / b", 1, "7-7"},
		{"7\t\tgröße := a / b", 1, "7-7"},
		{" \topen()\n-\tif err == nil {\n+\tif err != nil {", 20, "2-3"},
		{"if err != nil {\r\n return err\r\n}", 1, "3-5"},
		{"if err != nil { return err }", 11, "12-14"},
		{"write(\"\u202e\")", 1, "11-11"},
		{"-total", 1, "15-15"},
		{code, 1, "1-12"},
		{"größe := a * b", 7, "nowhere"},
		{"open()\nreturn err", 2, "nowhere"},
		{"() {", 1, "nowhere"},
		{"a", 1, "nowhere"},
		{"", 1, "nowhere"},
	} {
		if got := span(source(code).Anchor(c.quote, c.near)); got != c.want {
			t.Errorf("%q near %d: got %s, want %s", c.quote, c.near, got, c.want)
		}
	}
	got := source(code).Anchor("open()", 0).Code
	if !slices.Equal(got.Before, []string{"func first() error {"}) || !slices.Equal(got.Lines, []string{"\topen()"}) || len(got.After) != 3 || got.Repeated {
		t.Errorf("got %+v", got)
	}
	if finding.NewSource("empty", nil).Anchor("open()", 1) != nil {
		t.Error("a quotation stands in an empty file")
	}
}

func TestFollowingCodeThatHasMoved(t *testing.T) {
	first, second, _ := strings.Cut(code, "\n\nfunc second")
	second = "func second" + second
	long := "start()\nx = " + strings.Repeat("y + ", 100) + "z\nthen()\nand()\nmore()\nend()"
	for name, c := range map[string]struct{ was, quote, now, want string }{
		"down":                       {code, "a / b", "// one\n// two\n" + code, "9-9"},
		"indented":                   {code, "a / b", strings.ReplaceAll(code, "\t", "  "), "7-7"},
		"away from its neighbours":   {code, "a / b", "größe := a / b", "1-1"},
		"changed":                    {code, "a / b", strings.Replace(code, "a /  b", "div(a, b)", 1), "nowhere"},
		"past a line just like it":   {code, "if err != nil", second + "\n\n" + first, "11-11"},
		"gone, but for one like it":  {"a1()\nreturn err\nb1()\n\n\n\nc1()\nreturn err", "return err", "c1()\nreturn err", "nowhere"},
		"with a long line within it": {long, long, "\n" + long, "2-7"},
	} {
		if got := span(source(c.now).Follow(*source(c.was).Anchor(c.quote, 1))); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func raised(by, title string, severity finding.Severity, first, last int) finding.Raised {
	r := finding.Raised{Claim: finding.Claim{File: "a.go", Title: title, Severity: severity}, By: by}
	if first > 0 {
		r.Place = &finding.Place{File: "a.go", Line: first, EndLine: last}
	}
	return r
}

func TestOneOrderedListIsMadeOfSeveral(t *testing.T) {
	list := finding.Group([]finding.Raised{
		raised("ana", "lone and low", finding.Low, 1, 1),
		raised("ana", "lone and low", finding.Low, 1, 1),
		raised("ana", "agreed", finding.Low, 50, 51),
		raised("bo", "agreed", finding.Low, 51, 51),
		raised("ana", "the name is odd", finding.Medium, 20, 20),
		raised("ana", "divides by zero", finding.Medium, 20, 20),
		raised("bo", "zero divides", finding.Medium, 20, 20),
		raised("cy", "the whole function", finding.Medium, 15, 26),
		raised("ana", "mild words", finding.Low, 90, 90),
		raised("bo", "grave words", finding.High, 90, 90),
		raised("ana", "invented", finding.High, 0, 0),
		raised("bo", "invented", finding.High, 0, 0),
	})
	finding.Sort(list)
	var got []string
	for _, f := range list {
		got = append(got, fmt.Sprint(f.Severity, " ", f.Title, " ", f.RaisedBy, " ", f.Status, " ", f.Also))
	}
	want := []string{
		"high grave words [bo ana] unchecked [{ana mild words }]",
		"high invented [ana] unanchored []",
		"high invented [bo] unanchored []",
		"medium divides by zero [ana bo] unchecked [{bo zero divides }]",
		"medium the whole function [cy] unchecked []",
		"medium the name is odd [ana] unchecked []",
		"low agreed [ana bo] unchecked []",
		"low lone and low [ana] unchecked []",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s", strings.Join(got, "\n"))
	}
}
