package provider

import (
	"math"
	"slices"
	"strings"

	"moot/node/inquirium"
)

// Candidates is how many a classifier asks for: the most that servers give.
const Candidates = 20

// A Candidate is a token that the model might have begun its reply with.
type Candidate struct {
	Token   string  `json:"token"`
	Logprob float64 `json:"logprob"`
}

// Weigh adds up the candidates that spell each option, as "A" and " A" do. It
// does not scale them up: what the model gave to other tokens is its doubt.
func Weigh(options []string, candidates []Candidate) (inquirium.Distribution, error) {
	const rounding = 0.01
	weights, total := make(inquirium.Distribution, len(options)), 0.0
	for _, c := range candidates {
		p := math.Exp(c.Logprob)
		total += p
		if i := slices.Index(options, strings.TrimSpace(c.Token)); i >= 0 {
			weights[i] += p
		}
	}
	if len(candidates) == 0 || total > 1+rounding {
		return nil, inquirium.Fail(inquirium.Malformed, "the server gave no usable log-probabilities; a classifier needs a model that has them")
	}
	for i := range weights {
		weights[i] /= max(1, total)
	}
	return weights, nil
}
