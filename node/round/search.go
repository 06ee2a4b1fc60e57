package round

import (
	"fmt"

	"moot/internal/search"
	"moot/internal/store"
	"moot/node/corpus"
)

// Search finds the questions, answers and findings of this node's rounds. A finding
// is listed once, with the last review that raised it.
func (s *Requester) Search(tx *store.Tx, q *search.Query) (found []search.Result, _ error) {
	findings := map[string]search.Result{}
	err := rounds.Scan(tx, store.Range[corpus.QueryID]{Sieve: q.MayMatch}, func(id corpus.QueryID, r *corpus.Round) (bool, error) {
		if r.Terms.Trial {
			return true, nil
		}
		result := func(kind search.Kind, name, words string) search.Result {
			return search.Result{Kind: kind, ID: name, Text: words, At: r.Query.Created, Query: string(id)}
		}
		found = q.Add(found, result(search.Question, string(id), r.Query.Text()))
		if r.Review == nil {
			found = q.Add(found, result(search.Answer, string(id), r.Draft.Text))
			return true, nil
		}
		for _, f := range r.Review.Findings {
			if name := string(f.ID); !findings[name].At.After(r.Query.Created) {
				findings[name] = result(search.Finding, name, fmt.Sprintf("%s: %s %s", f.File, f.Title, f.Body))
			}
		}
		return true, nil
	})
	for _, f := range findings {
		found = q.Add(found, f)
	}
	return found, err
}
