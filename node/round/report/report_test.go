package report_test

import (
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	source "github.com/yuin/goldmark/text"

	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round"
	"moot/node/round/report"
)

// saying returns a review in which all that others write is these words.
func saying(words string) round.View {
	code := finding.Code{Before: []string{words}, Lines: []string{words}, After: []string{words}}
	f := finding.Finding{
		ID: "0123456789", Place: finding.Place{File: words, Line: 2, EndLine: 2, Code: code},
		Severity: finding.High, Title: words, Body: words, RaisedBy: []string{words}, Status: finding.Confirmed,
		Also: []finding.Wording{{By: words, Title: words, Body: words}}, Check: &finding.Check{By: words, Reason: words},
	}
	dismissed := f
	dismissed.Status = finding.Dismissed
	return round.View{
		Snapshot: &corpus.Snapshot{LeftOut: []corpus.Omission{{Path: words, Why: words}}},
		Review: &round.ReviewView{
			Files: []string{words}, Findings: []round.FindingView{{Finding: f}, {Finding: f}}, Dropped: []round.FindingView{{Finding: dismissed, Why: words}},
			Fixed: []finding.Finding{f}, Unraised: []finding.Finding{f}, Incomplete: []string{words}, Caveats: []string{words, words},
		},
	}
}

var forge = goldmark.New(goldmark.WithExtensions(extension.GFM, extension.Footnote))

// A rendering is Markdown as a forge reads it.
type rendering struct {
	markup []string // all but paragraphs, text and code
	prose  string   // outside code
	code   []string
}

func render(markdown string) (r rendering) {
	raw := []byte(markdown)
	_ = ast.Walk(forge.Parser().Parse(source.NewReader(raw)), func(n ast.Node, entering bool) (ast.WalkStatus, error) { // which returns no error
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Document, *ast.Paragraph, *ast.TextBlock:
			r.prose += "\n"
		case *ast.Text:
			var page strings.Builder
			_ = forge.Renderer().Render(&page, raw, n) // to memory
			r.prose += html.UnescapeString(page.String())
		case *ast.CodeSpan:
			r.prose += "▯"
			r.code = append(r.code, string(n.FirstChild().(*ast.Text).Value(raw)))
			return ast.WalkSkipChildren, nil
		case *ast.FencedCodeBlock:
			r.code = append(r.code, string(n.Lines().Value(raw)))
			if n.Info != nil { // such as a suggestion, or a diagram
				r.markup = append(r.markup, "a language")
			}
		case *ast.RawHTML:
			r.markup = append(r.markup, string(n.Segments.Value(raw)))
		default:
			r.markup = append(r.markup, n.Kind().String())
		}
		return ast.WalkContinue, nil
	})
	return r
}

var (
	hostile = []string{
		"@bo", "@org/team", "&#64;bo", "&commat;bo", `\@bo`, "#12", "org/repo#12", "GH-12", "gh-12", "bo@example.org",
		"[a](https://example.org)", "![a](//example.org/a.png)", "<https://example.org>", "https://example.org", "WWW.example.org", "[a]: /b\n[a]", "[^1]\n\n[^1]: a",
		"<img src=x>", "<!--", "</details>", "</sub>", "<script>", "# a", "a\n===", "a\n---", "> a", "- [ ] a", "1. a", "1) a", "12", "***", "~~a~~", "    a",
		"a|b\n-|-\nc|d", "a\n:-:\n`<img src=x>|`", "`a|b`\n:--\n`@bo|`",
		"```", "~~~\na", "```\n```\n@bo", "````\n```\n<b>\n````", "```suggestion\na\n```", "```\na\r```\r<b>\n```", "`", "`` ` @bo ``", "\\`<b>`", "`a\n<b>`", "`a`` <b> `",
		"/merge", "a\n/approve", "a\r/approve", "a\u2028# b", "a  \nb", "a\\\nb", "\x1b[2J", "\u202ea", "",
	}
	// Forges look for the first in the text that they have rendered, and for a command in the source.
	address = regexp.MustCompile(`(?i)@\w|#\d|\bgh-\d`)
	command = regexp.MustCompile(`(?m)^/\w`)
)

// mixtures returns each hostile text, and some of them joined.
func mixtures() []string {
	all, random := slices.Clone(hostile), rand.New(rand.NewPCG(1, 2))
	for range 150 {
		var words string
		for range 3 {
			words += hostile[random.IntN(len(hostile))] + []string{"", " ", "\n", "\n\n", "`"}[random.IntN(5)]
		}
		all = append(all, words)
	}
	return all
}

func TestOthersWordsStayText(t *testing.T) {
	const after = "\n\n## What the poster adds"
	for name, write := range map[string]func(round.View) string{
		"markdown": report.Markdown,
		"rdjson":   func(v round.View) string { return report.RDJSON(v.Review).Diagnostics[0].Message },
		"sarif":    func(v round.View) string { return report.SARIF(v.Review, "").Runs[0].Results[0].Message.Markdown },
	} {
		want := render(write(saying("harmless")) + after).markup
		for _, words := range mixtures() {
			written := write(saying(words))
			got := render(written + after)
			commands := len(command.FindAllString(written, -1)) - len(command.FindAllString(strings.Join(got.code, "\n"), -1))
			if !slices.Equal(got.markup, want) || address.MatchString(got.prose) || commands > 0 || strings.ContainsAny(written, "\r\x1b\u202e") {
				t.Fatalf("%s of %q has %q, want %q:\n%s", name, words, got.markup, want, written)
			}
		}
	}
}

func TestTheRendererSeesWhatIsNotEscaped(t *testing.T) {
	for _, words := range []string{"[a](b)", "![a](b)", "https://example.org", "<b>", "# a", "a\n:-:\nb", "&#64;bo"} {
		if got := render(words); got.markup == nil && !address.MatchString(got.prose) {
			t.Errorf("%q passes for text", words)
		}
	}
}

func TestWordsAndCodeReadAsTheyWereWritten(t *testing.T) {
	v := saying("a b.py")
	v.Review.Findings[0].Body = "If a[i] < *p && n_max > 1, `f(a[i], @b)` fails.\r\n\r\n```py\r\nif x:\r\n\treturn a[0]  # @b\r\n```\r\n"
	for _, written := range []string{report.Markdown(v), report.RDJSON(v.Review).Diagnostics[0].Message} {
		got := render(written)
		if !strings.Contains(got.prose, "If a[i] < *p && n_max > 1, ▯ fails.") ||
			!slices.Contains(got.code, "f(a[i], @b)") || !slices.Contains(got.code, "if x:\n\treturn a[0]  # @b\n") {
			t.Errorf("got %+v from\n%s", got, written)
		}
	}
	if code := render(report.Markdown(v)).code; !slices.Contains(code, "a b.py:2") || !slices.Contains(code, "     1  a b.py\n>    2  a b.py\n     3  a b.py\n") {
		t.Errorf("the place and its code are not among %q", code)
	}
}

func TestALongReviewFitsInAComment(t *testing.T) {
	for _, words := range []string{strings.Repeat("a", 600), strings.Repeat("#", 2000)} {
		v := saying(words)
		r := v.Review
		r.Findings[0].Also = slices.Repeat(r.Findings[0].Also, 7)
		r.Findings, r.Dropped, r.Incomplete = slices.Repeat(r.Findings, 20), slices.Repeat(r.Dropped, 100), slices.Repeat(r.Incomplete, 32)
		written := report.Markdown(v)
		shown := strings.Count(written, "\n### ")
		if len(written) > 65_536 || strings.Count(written, "<details>") != strings.Count(written, "</details>") {
			t.Errorf("%d bytes, which end in %q", len(written), written[len(written)-200:])
		}
		for _, want := range []string{"40 findings", "**Incomplete:**", fmt.Sprintf("no room for the other %d,", 40-shown), "Dropped: 100", "Left out:", "moot review of tree"} {
			if !strings.Contains(written, want) {
				t.Errorf("with %d findings shown, no %q", shown, want)
			}
		}
	}
}

func TestSARIFsTextHasNoLinkOrPlaceholder(t *testing.T) {
	run := report.SARIF(saying(`[a](1) {0}`).Review, "").Runs[0]
	for _, got := range []string{run.Results[0].Message.Text, run.Invocations[0].Notes[0].Message.Text} {
		if !strings.HasPrefix(got, `\[a\](1) {{0}}`) {
			t.Errorf("got %q", got)
		}
	}
	if run.Invocations[0].Complete {
		t.Error("an incomplete review counts as a successful run")
	}
}

func TestSARIFsPathsAreRelativeURIs(t *testing.T) {
	for _, path := range []string{"a b/ż.py", "c:d.py", "a#b?c%20.py"} {
		uri := report.SARIF(saying(path).Review, "").Runs[0].Results[0].Locations[0].Physical.Artifact.URI
		if u, err := url.Parse(uri); err != nil || u.IsAbs() || strings.TrimPrefix(u.Path, "./") != path || strings.ContainsAny(uri, " ż") {
			t.Errorf("%q became %q: %v", path, uri, err)
		}
	}
}
