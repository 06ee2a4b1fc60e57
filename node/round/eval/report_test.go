package eval

import (
	"fmt"
	"strings"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/corpus"
)

func TestIntervals(t *testing.T) {
	for of, want := range map[[2]int]string{{0, 10}: "0.000 0.278", {81, 263}: "0.255 0.366", {20, 20}: "0.839 1.000"} {
		if low, high := wilson(of[0], of[1]); fmt.Sprintf("%.3f %.3f", low, high) != want {
			t.Errorf("%d of %d: %f to %f, want %s", of[0], of[1], low, high, want)
		}
	}
}

func TestTheRecommendedPanel(t *testing.T) {
	for name, c := range map[string]struct {
		votes string // for each question, by seat; A is right
		times int
		want  string
	}{
		"equals gain":                  {"AAB ABA BAA", 20, "012"},
		"too few questions to tell":    {"AAB ABA BAA", 1, "0"},
		"the weak pull the strong one": {"BAB BAB AAA ABA", 20, "1"},
		"the useless are left out":     {"CAABC CABAC CBAAC", 20, "123"},
	} {
		e := &evaluation{method: "vote"}
		var all []graded
		for _, votes := range strings.Fields(strings.Repeat(c.votes+" ", c.times)) {
			var g graded
			var chosen []corpus.Letter
			e.lineup.Panel = nil
			for seat, vote := range votes {
				chosen, g.Members = append(chosen, corpus.Letter(vote)), append(g.Members, mark{Choice: corpus.Letter(vote), Right: vote == 'A'})
				e.lineup.Panel = append(e.lineup.Panel, corpus.Speaker{Agent: fmt.Sprint(seat)})
			}
			g.Panel.Right = corpus.CountOf(chosen).Choice == "A"
			all, e.questions = append(all, g), append(e.questions, Question{Answer: "A"})
		}
		if got := strings.ReplaceAll(strings.Join(e.report(all).Best, ""), "/", ""); got != c.want {
			t.Errorf("%s: recommends %s, want %s", name, got, c.want)
		}
	}
}

func TestReadingQuestions(t *testing.T) {
	const good = `{"question":"Which?","choices":["B","two"],"answer":"Two.","more":[1]}` + "\r\n\r\n"
	for name, file := range testkit.Saved(good + `{"question":"Où?","answer":"là","choices":null}`) {
		questions, err := Read([]byte(file))
		testkit.Must(t, err)
		again, err := Write(questions)
		testkit.Must(t, err)
		if questions, err = Read(again); err != nil || questions[0].Answer != "B" || questions[1].Text != "Où?" || questions[1].Choices != nil {
			t.Errorf("%s: %+v, %v", name, questions, err)
		}
	}
	for _, bad := range []string{
		`{"question":"q"`, `[]`, `null`, `{"question":"q"}`, `{"question":" ","answer":"a"}`, `{"question":"q","answer":""}`, `{"question":"q","answer":1}`,
		`{"question":"q","choices":["a"],"answer":"A"}`, `{"question":"q","choices":["x","y"],"answer":"C"}`, "\xff",
	} {
		if _, err := Read([]byte(good + bad + "\n" + good)); err == nil || !strings.Contains(err.Error(), "line 3: ") {
			t.Errorf("%s: %v", bad, err)
		}
	}
	for _, empty := range []string{"", "\n", "\x1f\x8b\x08"} {
		if _, err := Read([]byte(empty)); err == nil {
			t.Errorf("%q is taken for questions", empty)
		}
	}
}

func TestReadingAVerdict(t *testing.T) {
	for verdict, want := range map[string]string{
		"Correct.": "true false", "**correct**": "true false", "YES": "true false", "Verdict: correct": "true false",
		"Incorrect; the correct answer is 4": "false false", "no": "false false", "That is not correct.": "false false",
		"The correct answer is Paris, not Lyon.": "false true", "It is not entirely correct.": "false false", "Partially correct": "false false",
		"It is incorrect, as the correct answer is 4.": "false false", "It gives the correct city, so it is correct.": "true false",
		"No doubt it is fine": "false true", "It is either correct or incorrect": "false true", "": "false true",
	} {
		if got := fmt.Sprint(readVerdict(verdict)); got != want {
			t.Errorf("%q is read as right and unclear: %s", verdict, got)
		}
	}
}
