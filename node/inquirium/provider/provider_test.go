package provider_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"moot/acceptance/testkit"
	"moot/node/inquirium"
	"moot/node/inquirium/provider"
)

type screen struct {
	inquirium.Unobserved
	shown string
}

func (s *screen) Text(delta string) { s.shown += delta }

func TestReasoningIsNotShownHoweverItIsSplit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for output, want := range map[string]string{
		"plain":                              "plain",
		"\n<think>private</think>reply":      "reply",
		"<THINKING>a </thin b</Thinking>yes": "yes",
		"<think>never closed":                "",
		"<thing> and `<think>`":              "<thing> and `<think>`",
	} {
		for range 50 {
			s := &screen{}
			text := provider.Text{Observer: s}
			for rest := output; rest != ""; {
				n := random.IntN(min(len(rest), 12) + 1)
				testkit.Must(t, text.Add(rest[:n]))
				rest = rest[n:]
			}
			if s.shown != want || text.String() != output {
				t.Fatalf("%q showed %q and kept %q", output, s.shown, text.String())
			}
		}
	}
}

func TestWeigh(t *testing.T) {
	token := func(text string, p float64) provider.Candidate {
		return provider.Candidate{Token: text, Logprob: math.Log(p)}
	}
	options := []string{"A", "B", "C"}
	got, err := provider.Weigh(options, []provider.Candidate{token("B", .4), token(" B", .1), token("Because", .3), token("A", .2)})
	testkit.Must(t, err)
	for i, want := range []float64{.2, .5, 0} {
		if math.Abs(got[i]-want) > 1e-9 {
			t.Errorf("got %v", got)
		}
	}
	// A server that fills in zeros must not look certain.
	for _, candidates := range [][]provider.Candidate{nil, {token("A", 1), token("B", 1)}} {
		if got, err := provider.Weigh(options, candidates); err == nil {
			t.Errorf("%v gave %v", candidates, got)
		}
	}
}
