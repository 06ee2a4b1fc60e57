//go:build servers && quality

package servers

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/acceptance/cluster/clustertest"
	"moot/acceptance/testkit"
	"moot/internal/home"
	"moot/node/corpus"
	"moot/node/corpus/finding"
	"moot/node/round"
)

// TestQualityOfReview prints a table of what `moot review` finds in QuixBugs' programs
// and in their corrections, with the strongest model alone and with all.
func TestQualityOfReview(t *testing.T) {
	dir, programs := chosenBugs(t)
	var cases []reviewCase
	for _, name := range programs {
		cases = append(cases, casesOf(t, dir, name)...)
	}
	node := clustertest.CLI{Home: home.Home(filepath.Join(t.TempDir(), "home"))}
	node.Must(t, "up")
	defer node.Run(t, "down")
	names := addToollessPanel(t, node, "Report one finding at most, in one short sentence.")

	var tallies []tally
	for _, panel := range [][]string{names[:1], names} {
		results, free := make([]reviewed, len(cases)), make(chan struct{}, slots)
		var running sync.WaitGroup
		for i, c := range cases {
			free <- struct{}{}
			running.Go(func() {
				defer func() { <-free }()
				results[i] = c.review(t, node.Home, panel)
			})
		}
		if running.Wait(); t.Failed() {
			return
		}
		sum := tally{reviewers: len(panel), dropped: map[finding.Status]int{}}
		for i, c := range cases {
			sum.add(c, results[i])
		}
		tallies = append(tallies, sum)
		printTallies(cases, tallies)
	}
}

// chosenBugs unpacks QuixBugs, and names as many of its programs as BUGS asks for.
func chosenBugs(t *testing.T) (string, []string) {
	most, err := strconv.Atoi(cmp.Or(os.Getenv("MOOT_QUALITY_BUGS"), "40"))
	if err != nil || most < 1 {
		t.Fatal("BUGS is a number from 1 to 40")
	}
	dir, programs := testkit.QuixBugs(t)
	return dir, programs[:min(most, len(programs))]
}

// addToollessPanel adds the models for work on code, and names them, the strongest first.
func addToollessPanel(t *testing.T, node clustertest.CLI, instructions string) []string {
	// SmolLM2's template has no tools. Without Jinja the server says so, and is then sent the schema.
	// With one cache for all slots, replies are made side by side whichever slots are busy.
	names := addPanel(t, node, []string{"--no-jinja", "--kv-unified", "--ctx-size", fmt.Sprint(slots * serverContext / 2)},
		"--reply-tokens", "300", "--instructions", instructions)
	slices.Reverse(names)
	return names
}

// A reviewCase is a repository whose last commit adds a program.
type reviewCase struct {
	name, dir string
	buggy     bool
	lines     int
	// place is the bug's line or its correction, from 1. For a missing line it is those beside the gap.
	place []int
}

// casesOf returns a program's two cases, which differ in nothing but the bug.
func casesOf(t *testing.T, dir, name string) []reviewCase {
	buggy, purpose := readProgram(t, filepath.Join(dir, "python_programs", name+".py"))
	correct, _ := readProgram(t, filepath.Join(dir, "correct_python_programs", name+".py"))
	at := 0
	for at < min(len(buggy), len(correct)) && buggy[at] == correct[at] {
		at++
	}
	bug, mend := []int{at + 1}, []int{at + 1}
	if len(correct) > len(buggy) && slices.Equal(buggy[at:], correct[at+1:]) {
		bug, mend = []int{at, at + 1}, []int{at, at + 2}
	} else if at == len(buggy) || at == len(correct) || !slices.Equal(buggy[at+1:], correct[at+1:]) {
		t.Fatalf("%s and its correction do not differ in one line", name)
	}
	return []reviewCase{
		{name, commitProgram(t, name, purpose, buggy), true, len(buggy), bug},
		{name, commitProgram(t, name, purpose, correct), false, len(correct), mend},
	}
}

// readProgram returns a program's code and the string that follows it. Comments and
// blank lines go, since they differ between a program and its correction.
func readProgram(t *testing.T, path string) (code []string, after string) {
	content, err := os.ReadFile(path)
	testkit.Must(t, err)
	source, after, _ := strings.Cut(string(content), `"""`)
	for line := range strings.Lines(source) {
		line, _, _ = strings.Cut(line, "#") // none has one in a string
		if line = strings.TrimRight(line, " \t\n"); line != "" {
			code = append(code, line)
		}
	}
	return code, strings.TrimSpace(strings.ReplaceAll(after, `"""`, ""))
}

// commitProgram makes a repository, the same in every run. The commit's message says what the program should do.
func commitProgram(t *testing.T, name, purpose string, code []string) string {
	dir := t.TempDir()
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name+".py"), []byte(strings.Join(code, "\n")+"\n"), 0o600))
	for _, args := range [][]string{{"init", "-b", "main"}, {"commit", "--allow-empty", "-m", "Begin " + name}, {"add", "."}, {"commit", "-m", "Add " + name, "-m", purpose}} {
		git := exec.Command(testkit.Program(t, "git"), append([]string{"-C", dir, "-c", "user.name=Ada", "-c", "user.email=ada@example.com"}, args...)...)
		git.Env = []string{"GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_DATE=2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE=2020-01-01T00:00:00Z"}
		if out, err := git.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
	}
	return dir
}

// reviewed is what `moot review --json` prints.
type reviewed struct {
	round.ReviewView
	Error struct {
		Code string `json:"code"`
	} `json:"error"`
}

func (c reviewCase) review(t *testing.T, node home.Home, panel []string) (r reviewed) {
	// This takes minutes, which the kit's commands do not wait for. With so long a round, neither is a slow model left behind.
	cmd := exec.CommandContext(t.Context(), clustertest.Binary(t), "review", "HEAD~1..HEAD", "--home", string(node),
		"--with", strings.Join(panel, ","), "--timeout", corpus.MaxDuration.String(), "--yes", "--json")
	var progress bytes.Buffer
	cmd.Dir, cmd.Stderr = c.dir, &progress
	out, err := cmd.Output()
	unreadable := strings.Contains(string(out)+progress.String(), corpus.ErrUnreadable.Message)
	if json.Unmarshal(out, &r) != nil || err != nil && !unreadable { // which is the only failure that is the models'
		t.Errorf("%s: %v\n%s\n%s", c.name, err, &progress, out)
	}
	words := fmt.Sprintf("%s, buggy: %t, at %v, reviewers: %d %s\n", c.name, c.buggy, c.place, len(panel), r.Error.Code)
	for _, f := range slices.Concat(r.Findings, r.Dropped) {
		words += fmt.Sprintf("\t%s, lines %d to %d, by %s: %q %q\n", f.Status, f.Line, f.EndLine, f.RaisedBy, f.Title, f.Body)
	}
	fmt.Print(words)
	return r
}

// A tally adds up the reviews of one panel.
type tally struct {
	reviewers            int
	found, mendFlagged   int     // programs with a standing finding at their place
	buggyFlagged, untrue int     // programs with one anywhere
	pointed              int     // bugs found by a short quotation
	chance               float64 // of finding bugs with as many lines
	incomplete, lacking  int
	standing             int
	dropped              map[finding.Status]int
}

func (s *tally) add(c reviewCase, r reviewed) {
	flagged, short := map[int]bool{}, map[int]bool{}
	for _, f := range r.Findings {
		for line := f.Line; line <= f.EndLine; line++ {
			flagged[line], short[line] = true, short[line] || f.EndLine-f.Line < 3
		}
	}
	hit := one(slices.ContainsFunc(c.place, func(line int) bool { return flagged[line] }))
	if c.buggy {
		s.pointed += one(slices.ContainsFunc(c.place, func(line int) bool { return short[line] }))
		s.found, s.buggyFlagged, s.chance = s.found+hit, s.buggyFlagged+one(len(flagged) > 0), s.chance+c.chance(len(flagged))
	} else {
		s.mendFlagged, s.untrue = s.mendFlagged+hit, s.untrue+one(len(flagged) > 0)
	}
	for _, f := range r.Dropped {
		s.dropped[f.Status]++
	}
	s.incomplete += one(len(r.Incomplete) > 0 || r.Error.Code != "")
	s.lacking += one(len(r.Caveats) > 0)
	s.standing += len(r.Findings)
}

func one(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// chance is how likely so many different lines, drawn at random, are to include the place.
func (c reviewCase) chance(drawn int) float64 {
	others, miss := c.lines, 1.0
	for _, line := range c.place {
		others -= one(1 <= line && line <= c.lines)
	}
	for i := range drawn {
		miss *= float64(max(others-i, 0)) / float64(c.lines-i)
	}
	return 1 - miss
}

func printTallies(cases []reviewCase, tallies []tally) {
	row := func(name string, value func(tally) any) {
		for _, s := range tallies {
			name += fmt.Sprint(" | ", value(s))
		}
		fmt.Printf("| %s |\n", name)
	}
	bugs, oneLine := len(cases)/2, 0.0
	for _, c := range cases {
		oneLine += float64(one(c.buggy)) * c.chance(1)
	}
	row("Reviewers", func(s tally) any { return s.reviewers })
	row("---", func(tally) any { return "---" })
	row(fmt.Sprintf("**Found**: bugs with a finding on their line, of %d", bugs), func(s tally) any { return s.found })
	row("Found by chance, with as many lines flagged at random", func(s tally) any { return fmt.Sprintf("%.1f", s.chance) })
	row("Found by a finding of at most three lines", func(s tally) any { return s.pointed })
	row("Found by chance, with one line of each", func(tally) any { return fmt.Sprintf("%.1f", oneLine) })
	row("Buggy programs with any finding", func(s tally) any { return s.buggyFlagged })
	row(fmt.Sprintf("**False**: corrections with any finding, of %d", bugs), func(s tally) any { return s.untrue })
	row("Corrections with a finding where the bug was", func(s tally) any { return s.mendFlagged })
	row(fmt.Sprintf("Incomplete reviews, of %d", len(cases)), func(s tally) any { return s.incomplete })
	row("Reviews that went on without a reviewer", func(s tally) any { return s.lacking })
	row("Findings that stand", func(s tally) any { return s.standing })
	row("Findings dropped as unanchored", func(s tally) any { return s.dropped[finding.Unanchored] })
	row("Findings dropped as refuted", func(s tally) any { return s.dropped[finding.Refuted] })
}
