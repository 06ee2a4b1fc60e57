package review_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/inquirium"
	"moot/node/round/repo"
	"moot/node/round/review"
)

const clean = `{"findings":[]}`

// changeOf has a file for each size. Each of its new lines says where it stands.
func changeOf(sizes ...int) (c repo.Change, lines int) {
	c.Guide, c.Messages = repo.Guide{Name: "AGENTS.md", Text: "Mind the locks."}, "Add the lines"
	for i, size := range sizes {
		file := repo.ChangedFile{Path: fmt.Sprint("file", i), Status: "modified"}
		for n := range size {
			number := 10 + n + n/150*100
			if n%150 == 0 {
				file.Hunks = append(file.Hunks, repo.Hunk{Old: number, New: number})
			}
			h := &file.Hunks[len(file.Hunks)-1]
			if n%7 == 0 {
				h.Lines = append(h.Lines, "-an old line")
			}
			h.Lines, lines = append(h.Lines, fmt.Sprintf("%c%s:%d is here", "+ "[n%2], file.Path, number)), lines+1
		}
		c.Files = append(c.Files, file)
	}
	return c, lines
}

// A model keeps the requests that it is given.
type model struct {
	review.Panelist
	asked []inquirium.Request
}

func newModel(window int64, reply func(n int, req inquirium.Request) (string, error)) *model {
	m := &model{}
	m.Panelist = review.Panelist{
		Request: inquirium.Request{Purpose: inquirium.Review, Question: "Review."}, Window: window,
		Tools: func(int) []inquirium.Tool { return []inquirium.Tool{{Name: repo.ReadFile}} },
		Whole: func(path string, most int) (string, bool) { return strings.Repeat("w", most), true },
		Call: func(req inquirium.Request) (string, error) {
			m.asked = append(m.asked, req)
			return reply(len(m.asked), req)
		},
	}
	return m
}

func contentOf(req inquirium.Request, kind inquirium.Kind) (all string) {
	for _, m := range req.Material {
		if m.Kind == kind {
			all += string(m.Content)
		}
	}
	return all
}

var hunkHeading = regexp.MustCompile(`^@@ -\d+,\d+ \+(\d+),\d+ @@$`)

// readDiff counts a part's lines, each of which must be where its headings say.
func readDiff(t *testing.T, diff string, seen map[string]int) {
	t.Helper()
	path, number := "", 0
	for line := range strings.SplitSeq(diff, "\n") {
		if name, ok := strings.CutPrefix(line, "+++ b/"); ok {
			path = name
		} else if heading := hunkHeading.FindStringSubmatch(line); heading != nil {
			number, _ = strconv.Atoi(heading[1])
		} else if strings.HasSuffix(line, " is here") {
			if line[1:] != fmt.Sprintf("%s:%d is here", path, number) {
				t.Fatalf("%q is shown at %s:%d", line, path, number)
			}
			seen[line]++
			number++
		}
	}
}

func TestEveryLineReachesTheModelOnce(t *testing.T) {
	change, lines := changeOf(3, 1200, 0, 40, 40, 700)
	for name, c := range map[string]struct{ holds, given, stated int64 }{
		"a large window": {200_000, 0, 0}, "a given one": {4096, 4096, 0}, "one that a refusal states": {4096, 0, 4096},
		"one that it does not": {4096, 0, 0}, "one that is smaller than given": {4096, 16_000, 4096},
	} {
		seen, parts := map[string]int{}, 0
		m := newModel(c.given, func(_ int, req inquirium.Request) (string, error) {
			if inquirium.Compose(req.WithoutTools()).Tokens() > c.holds-500 {
				return "", &inquirium.Failure{Class: inquirium.ContextTooLarge, Window: c.stated}
			}
			if readDiff(t, contentOf(req, inquirium.Change), seen); contentOf(req, inquirium.Background) != "Mind the locks.Add the lines" {
				t.Errorf("%s: a part lacks the background", name)
			}
			parts++
			return fmt.Sprintf(`{"findings":[{"title":"in part %d"}]}`, parts), nil
		})
		report, err := m.Review(change)
		if err != nil || len(report.Gaps) > 0 || len(report.Claims) != parts || len(seen) != lines || (parts == 1) != (c.holds > 4096) || c.given == c.holds && len(m.asked) != parts {
			t.Errorf("%s: %d of %d lines in %d parts and %d calls: %+v, %v", name, len(seen), lines, parts, len(m.asked), report.Gaps, err)
		}
		for line, n := range seen {
			if n != 1 {
				t.Fatalf("%s: %q is shown %d times", name, line, n)
			}
		}
	}
}

func TestAnUnreadableReplyIsAskedForOnceMore(t *testing.T) {
	change, _ := changeOf(3)
	for name, first := range map[string]error{"prose": nil, "cut short": inquirium.Fail(inquirium.TokenLimit, ""), "empty": inquirium.Fail(inquirium.Empty, "")} {
		for second, want := range map[string]error{`{"findings":[{"title":"Lost"}]}`: nil, "Still fine.": corpus.ErrUnreadable} {
			m := newModel(0, func(n int, _ inquirium.Request) (string, error) {
				if n == 1 {
					return "Looks fine.", first
				}
				return second, nil
			})
			report, err := m.Review(change)
			if !errors.Is(err, want) || len(m.asked) != 2 || (len(report.Claims) == 1) != (want == nil) {
				t.Fatalf("%s, then %s: %d calls, %+v, %v", name, second, len(m.asked), report, err)
			}
			if again := m.asked[1]; len(m.asked[0].Tools) == 0 || len(again.Tools) > 0 || string(again.Schema) != finding.ClaimsSchema ||
				contentOf(again, inquirium.Misshapen) != "Looks fine." || contentOf(again, inquirium.Change) != contentOf(m.asked[0], inquirium.Change) {
				t.Errorf("%s: asked again with %+v", name, again)
			}
		}
	}
}

func TestWhatWasNotReviewedIsReported(t *testing.T) {
	change, _ := changeOf(150, 150, 150, 150)
	for name, c := range map[string]struct {
		reply string
		err   error
		want  finding.Gap
	}{
		"unreadable":     {"Fine.", nil, finding.Gap{First: 1, Last: 1, Unreadable: true}},
		"declined":       {"", inquirium.Fail(inquirium.Declined, ""), finding.Gap{First: 1, Last: 1}},
		"server is away": {"", inquirium.Fail(inquirium.Unavailable, ""), finding.Gap{First: 1, Last: 3}},
		"budget":         {"", agent.ErrBudget, finding.Gap{First: 1, Last: 3}},
	} {
		report, err := newModel(4096, func(_ int, req inquirium.Request) (string, error) {
			if strings.Contains(contentOf(req, inquirium.Change), "file1:") {
				return c.reply, c.err
			}
			return clean, nil
		}).Review(change)
		if err != nil || len(report.Gaps) != 1 || report.Gaps[0].Why == "" {
			t.Fatalf("%s: %+v, %v", name, report, err)
		}
		if c.want.Why = report.Gaps[0].Why; report.Gaps[0] != c.want {
			t.Errorf("%s: %+v", name, report.Gaps)
		}
	}

	change.Files[2].Hunks = []repo.Hunk{{Old: 1, New: 1, Lines: []string{"+" + strings.Repeat("x", 50_000)}}}
	report, err := newModel(0, func(_ int, req inquirium.Request) (string, error) {
		if inquirium.Compose(req).Tokens() > 4096 {
			return "", inquirium.Fail(inquirium.ContextTooLarge, "")
		}
		return clean, nil
	}).Review(change)
	if err != nil || len(report.Gaps) != 1 || report.Gaps[0].First != 2 || report.Gaps[0].Last != 2 {
		t.Errorf("a line that no window holds: %+v, %v", report, err)
	}

	change, _ = changeOf(slices.Repeat([]int{150}, corpus.MaxParts+2)...)
	m := newModel(4096, func(int, inquirium.Request) (string, error) { return clean, nil })
	if report, err := m.Review(change); err != nil || len(m.asked) != corpus.MaxParts || len(report.Gaps) != 1 || report.Gaps[0].First != corpus.MaxParts || report.Gaps[0].Last != corpus.MaxParts+1 {
		t.Errorf("too many parts: %d calls, %+v, %v", len(m.asked), report, err)
	}
}

func TestAVerdictCountsOnlyForAFindingThatWasShown(t *testing.T) {
	dispute := corpus.Dispute{Place: finding.Place{File: "file0", Code: finding.Code{Lines: []string{"file0:11 is here"}}}, Words: []string{strings.Repeat("why ", 700)}}
	change, _ := changeOf(3)
	m := newModel(4096, func(n int, _ inquirium.Request) (string, error) {
		return []string{`{"verdicts":[]}`, `{"verdicts":[{"finding":1,"verdict":"refuted"},{"finding":2,"verdict":"holds"}]}`}[n-1], nil
	})
	report, err := m.Check(change, []corpus.Dispute{dispute, dispute})
	testkit.Must(t, err)
	if !slices.Equal(report.Verdicts, []finding.Verdict{{Number: 2}}) || !strings.Contains(contentOf(m.asked[0], inquirium.Finding), "-an old line\n") {
		t.Errorf("got %+v after %+v", report, m.asked)
	}
}
