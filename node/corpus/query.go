package corpus

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"strings"
	"time"
	"unicode/utf8"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
)

// ErrQuery refuses a query that cannot be asked or answered as it stands.
var ErrQuery = refusal.New(refusal.Corpus, refusal.Invalid, "bad-query",
	"the query is not valid", "correct it and ask again")

// DeriveQueryID binds a query's id to the node that asks. Every candidate
// learns the id; without the binding, one of them could reuse it toward the
// panel and get at the round's content.
func DeriveQueryID(requester attestation.NodeID, correlation string) QueryID {
	sum := sha256.Sum256([]byte(string(requester) + "\x00" + correlation))
	return QueryID("query:" + hex.EncodeToString(sum[:16]))
}

// A Problem is what a query is made from.
type Problem struct {
	Correlation        string
	Federation         attestation.ParticipantID
	Text               string
	Method             Method
	Code               Code
	Keywords           []string
	Topic              catalog.Term
	Taxonomy           attestation.Digest
	MinPrice, MaxPrice int64
	Candidates         int
	Timeout            time.Duration
	Extensions         QueryExtensions
}

// CheckText refuses a question or remark that is blank or too long.
func CheckText(what, text string) error {
	if strings.TrimSpace(text) == "" {
		return ErrQuery.Because("the %s is empty", what).Then("write the %s in quotes", what)
	}
	if n := utf8.RuneCountInString(text); n > MaxQuestionChars {
		return ErrLimit.Because("the %s has %d characters; the limit is %d", what, n, MaxQuestionChars).
			Then("shorten it, and pass long material with --attach")
	}
	return nil
}

// NewQuery signs the question and builds the query around it.
func NewQuery(self attestation.Identity, p Problem, now time.Time) (Query, error) {
	if p.MinPrice > p.MaxPrice {
		return Query{}, ErrQuery.Because("the lowest price is above the highest")
	}
	id, seconds := DeriveQueryID(self.Node.Node(), p.Correlation), max(1, int64(p.Timeout/time.Second))
	question, err := attestation.Sign(self.Owner, Question{
		Version: 1, ID: id, Created: now,
		Node: self.Node.Node(), Sender: self.Owner.Participant(), Federation: p.Federation,
		Text: p.Text, Method: p.Method, Code: p.Code, Tags: []string{string(p.Topic)}, TTLSeconds: seconds,
		Scope: "federation-local", Exposure: "selected-responder", Channel: string(id),
		Reward: "procurement", MaxPrice: &p.MaxPrice, Currency: catalog.Currency, WaitSeconds: seconds,
	})
	if err != nil {
		return Query{}, err
	}
	q := Query{
		Version: 1, ID: id, Correlation: p.Correlation, Node: self.Node.Node(), Requester: self.Owner.Participant(),
		Topic: p.Topic, Taxonomy: p.Taxonomy, Keywords: p.Keywords, Question: question,
		MinPrice: p.MinPrice, MaxPrice: p.MaxPrice, Currency: catalog.Currency, MaxCandidates: p.Candidates,
		Created: now, Deadline: now.Add(p.Timeout),
		Reply: ReplyTarget{Kind: "node", Node: self.Node.Node()}, Extensions: p.Extensions,
	}
	if len(q.Keywords) == 0 {
		q.Keywords = []string{string(catalog.General)}
	}
	q.Key, err = q.DeriveKey()
	return q, err
}

// Text returns the question.
func (q Query) Text() string { return q.Question.Value.Text }

// Code returns the code that the query is about, which is zero without a repository.
func (q Query) Code() Code { return q.Question.Value.Code }

// CheckQuery is a provider's check of a query from a node and its owner.
func CheckQuery(q Query, from attestation.NodeID, owner attestation.ParticipantID, now time.Time) error {
	switch {
	case q.Node != from || q.Requester != owner:
		return ErrBinding.Because("the query was not sent by its requester")
	case q.ID != DeriveQueryID(from, q.Correlation):
		return ErrBinding.Because("the query's id was not made by its requester")
	case q.Deadline.Sub(q.Created) > MaxDuration:
		return ErrLimit.Because("the query lasts longer than %s", MaxDuration).Then("ask with a shorter --timeout")
	}
	if err := cmp.Or(q.Verify(), q.Method().Check()); err != nil {
		return err
	}
	return attestation.CheckLifetime("query", q.Created, q.Deadline, now)
}
