package toolsearch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"moot/node/inquirium"
)

func numbered(n int) (tools []Tool) {
	for i := range n {
		tools = append(tools, Tool{Name: fmt.Sprint("s/t", i)})
	}
	return tools
}

func verdictOf(picked []Tool, err error) string {
	if errors.Is(err, ErrSearch) {
		return "fails"
	}
	var names []string
	for _, t := range picked {
		names = append(names, t.Name)
	}
	return strings.Join(names, " ")
}

func TestAReplyPicksOnlyListedTools(t *testing.T) {
	for reply, want := range map[string]string{
		"s/t2\ns/t0":                         "s/t2 s/t0",
		"1. `s/t1`\n2) **s/t1**\n- s/t3":     "s/t1 s/t3",
		`["s/t1", "s/t2"]`:                   "s/t1 s/t2",
		"s/t0 s/t1 s/t2 s/t3 s/t4 s/t5 s/t6": "s/t0 s/t1 s/t2 s/t3 s/t4",
		"s/t1.":                              "s/t1",
		"None.":                              "",
		"s/t1\ns/t99":                        "fails",
		"not s/t1":                           "fails",
		"t1":                                 "fails",
		"1.":                                 "fails",
	} {
		if got := verdictOf(readPicks(reply, numbered(8))); got != want {
			t.Errorf("%q: got %q, want %q", reply, got, want)
		}
	}
}

func TestAClassifierWeighsEveryBallot(t *testing.T) {
	type weights = map[string]float64
	for want, ballots := range map[string][2]weights{
		"s/t17 s/t1 s/t2": {{"B": .5, "C": .3, "D": .1}, {"B": .9}},
		"":                {{"Q": .9, "A": .1}, {"E": 1}},
		"fails":           {{"A": .9}, {"A": .3}},
		"fails ":          {{"A": math.NaN()}, {"A": 1}},
	} {
		asked := 0
		pick := byClassifier(func(_ context.Context, c inquirium.Choice) (d inquirium.Distribution, _ error) {
			for _, option := range c.Letters() {
				d = append(d, ballots[asked][option])
			}
			asked++
			return d, nil
		})
		if got := verdictOf(pick(t.Context(), "a need", numbered(ballot+4))); got != strings.TrimSpace(want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
