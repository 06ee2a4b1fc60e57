// Package typesafetest is a mock of TypeSafe's service, on loopback.
package typesafetest

import (
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"moot/node/inquirium/provider/providertest"
)

// The one key that the mock takes, and the tokens that it counts for each request.
const (
	Key    = "key-jev"
	Input  = 120
	Output = 12
)

// A Request is one as it arrived.
type Request struct {
	Line   string // method and target
	Header http.Header
	Body   string
}

// A Service answers choice questions.
type Service struct {
	URL      string
	mu       sync.Mutex
	requests []Request
}

type answer struct {
	Type          string             `json:"type"`
	Choice        string             `json:"choice"`
	Confidence    float64            `json:"confidence"`
	Probabilities map[string]float64 `json:"probabilities"`
}

// Serve starts a service that is sure of the first favourite among a question's criteria.
func Serve(t testing.TB, favourites ...string) *Service {
	s := &Service{}
	s.URL = providertest.Serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // one that broke off is refused below
		s.mu.Lock()
		s.requests = append(s.requests, Request{r.Method + " " + r.RequestURI, r.Header, string(body)})
		s.mu.Unlock()
		var asked struct {
			Questions map[string]struct {
				Criteria map[string]*string `json:"criteria"`
			} `json:"questions"`
		}
		switch {
		case r.Header.Get("Authorization") != "Bearer "+Key:
			http.Error(w, `{"detail":"Invalid API key"}`, http.StatusUnauthorized)
			return
		case r.URL.Path != "/v1/systemone" || json.Unmarshal(body, &asked) != nil:
			http.Error(w, `{"detail":[]}`, http.StatusUnprocessableEntity)
			return
		}
		answers := map[string]answer{}
		for name, q := range asked.Questions {
			a := answer{Type: "choice", Confidence: 1, Probabilities: map[string]float64{}}
			for criterion := range q.Criteria {
				a.Probabilities[criterion] = 0
			}
			for _, favourite := range favourites {
				if _, offered := q.Criteria[favourite]; offered && a.Choice == "" {
					a.Choice, a.Probabilities[favourite] = favourite, 1
				}
			}
			answers[name] = a
		}
		_ = json.MarshalWrite(w, struct { // the client may have left
			Model   string            `json:"model"`
			Answers map[string]answer `json:"answers"`
			Usage   map[string]int    `json:"usage"`
		}{"jev-mock", answers, map[string]int{"input_tokens": Input, "output_tokens": Output}})
	})
	return s
}

// Requests returns all so far.
func (s *Service) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
