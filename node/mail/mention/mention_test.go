package mention_test

import (
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"moot/node/mail/mention"
)

var names = []string{"ana", "ana/reviewer", "bo", "Code", "Code Reviewer", "qa_bot-2", "Żaneta", "Twin", "twin", "bo", "gpt-4", "gpt-4.1", "Zoe\u0308"}

// Each case has the names matched, then the unknown ones, with commas between.
var cases = []struct{ text, matched, unknown string }{
	{"@ana draft it, then ask @bo to review", "ana,bo", ""},
	{"@BO, @bo and @żANETA!", "bo,Żaneta", ""},
	{"@ana/reviewer. @ana's turn", "ana/reviewer,ana", ""},
	{"@code reviewer: look", "Code Reviewer", ""},
	{"@Code\nReviewer", "Code Reviewer", ""},
	{"@Code reviewers", "Code", ""},
	{"(@qa_bot-2) **@ana** _@bo_", "qa_bot-2,ana,bo", ""},
	{"@ana/@bo", "ana,bo", ""},
	{"请@ana看看", "ana", ""},
	{"ask @gpt-4.1. Then @gpt-4. Not @gpt-4.2", "gpt-4.1,gpt-4", "gpt-4.2"},
	{"@z\u0307aneta, @zo\u00eb", "Żaneta,Zoe\u0308", ""},
	{"@twin", "Twin,twin", ""},
	{"@anna, @ana/reviewers. @bo-2 @Anna @bo.b...", "", "anna,ana/reviewers,bo-2,bo.b"},
	{"meet @ noon @@ -1 +1 @@ @", "", ""},
	{"`@ana` ``a ` @ana`` @bo", "bo", ""},
	{"a ` alone @ana\n\n` @bo", "ana,bo", ""},
	{"\\`@ana\\`", "ana", ""},
	{"```\n@ana\n```\n@bo\n~~~\n@ana", "bo", ""},
	{"\ufeff```\r\n@ana\r\n\r\n@ana\r\n```\r\n@bo", "bo", ""},
	{"code:\n\n    @ana", "", ""},
	{"> @ana\nstill quoted @ana\n\n@bo", "bo", ""},
	{"# @ana\n- a\n    - @bo\n    - > @Code", "ana,bo", ""},
	{strings.Repeat("- ", 40) + "> @ana", "", ""},
	{`she said "ask @ana" and 'don't ask @ana', so @bo`, "bo", ""},
	{"“@ana” ‘@ana’ „@ana“ « @ana » 「@ana」 @bo", "bo", ""},
	{`"a \" @ana" @bo`, "bo", ""},
	{`it's for @ana, the others' too; a 5" disk for @bo, or a 3" one`, "ana,bo", ""},
	{"`x`'s owner is @ana, the others' is not", "ana", ""},
	{"`\"` @ana `\"` \"unclosed @bo", "ana,bo", ""},
	{`\@ana \\@bo`, "bo", ""},
	{"me@ana me+@bo.org <x@bo> @ana@example.org", "", ""},
	{"https://example.org/@ana?x=@bo example.org/@ana [@bo](https://example.org/@Code)", "bo", ""},
	{"[docs](https://example.org),@ana", "ana", ""},
}

func TestFind(t *testing.T) {
	for _, c := range cases {
		matched, unknown := mention.Find(c.text, names)
		if strings.Join(matched, ",") != c.matched || strings.Join(unknown, ",") != c.unknown {
			t.Errorf("%q: matched %q and unknown %q, want %q and %q", c.text, matched, unknown, c.matched, c.unknown)
		}
	}
}

func FuzzFind(f *testing.F) {
	for _, c := range cases {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		matched, unknown := mention.Find(text, names)
		for i, name := range matched {
			if !slices.Contains(names, name) || slices.Index(matched, name) != i {
				t.Fatalf("matched %q", matched)
			}
		}
		for _, name := range unknown {
			if slices.Contains(names, name) || !strings.Contains(norm.NFC.String(text), "@"+name) {
				t.Fatalf("unknown %q", unknown)
			}
		}
		quoted := "> " + strings.NewReplacer("\n", "\n> ", "\r", "\n> ").Replace(text)
		if matched, unknown := mention.Find("@bo\n\n"+quoted, names); !slices.Equal(matched, []string{"bo"}) || unknown != nil {
			t.Fatalf("quoting it routes to %q and %q", matched, unknown)
		}
	})
}

// BenchmarkHostile has messages of the greatest length, made to be slow.
func BenchmarkHostile(b *testing.B) {
	for name, unit := range map[string]string{
		"quotes": ">", "lists": "- ", "items": "- a\n", "loose": "1. a\n\n", "lines": "a\n", "blanks": "\n", "tabs": ">\t",
		"deep": strings.Repeat("- ", 11) + "a\n" + strings.Repeat("\n", 999), "ticks": "\\``", "links": "[a](",
		"marks": " “'", "mentions": "@a ", "ats": "@", "joiners": "-", "hosts": "a.", "fences": "```\n",
	} {
		text := strings.Repeat(unit, 65530/len(unit)) + "x @bo"
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				mention.Find(text, names)
			}
		})
	}
}
