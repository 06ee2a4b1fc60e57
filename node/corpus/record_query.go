package corpus

import (
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/shape"
)

// A Query is a corpus-reasoning-query.v1: a question with its topic and price
// bracket. Only the question is signed; the peer link vouches for the rest.
type Query struct {
	Version       int                          `json:"schema/v" enum:"1"`
	ID            QueryID                      `json:"query/id"`
	Correlation   string                       `json:"correlation/id" minLength:"1" maxLength:"256"`
	Key           attestation.Digest           `json:"idempotency/key"`
	Node          attestation.NodeID           `json:"requester/node-id"`
	Requester     attestation.ParticipantID    `json:"requester/participant-id"`
	Topic         catalog.Term                 `json:"topic/term"`
	Taxonomy      attestation.Digest           `json:"corpus/taxonomy-digest"`
	Keywords      []string                     `json:"query/keywords" minItems:"1" maxItems:"64" minLength:"1" maxLength:"128"`
	Question      attestation.Signed[Question] `json:"question"`
	MinPrice      int64                        `json:"pricing/min-amount" minimum:"0"`
	MaxPrice      int64                        `json:"pricing/max-amount" minimum:"0"`
	Currency      string                       `json:"pricing/currency" minLength:"2" maxLength:"16"`
	MaxCandidates int                          `json:"max/candidates" minimum:"1" maximum:"128"`
	Created       time.Time                    `json:"created-at"`
	Deadline      time.Time                    `json:"deadline-at"`
	Reply         ReplyTarget                  `json:"reply/target"`
	Extensions    QueryExtensions              `json:"extensions,omitzero"`
}

// A ReplyTarget says where bids go.
type ReplyTarget struct {
	Kind    string             `json:"selector/kind" enum:"node,routing-subject,artifact-delivery-reply"`
	Node    attestation.NodeID `json:"node/id,omitzero"`
	Subject string             `json:"routing-subject/id,omitzero" minLength:"1" maxLength:"512"`
	Ref     string             `json:"reply/ref,omitzero" minLength:"1" maxLength:"512"`
}

// QueryExtensions are moot's own members of a query.
type QueryExtensions struct {
	_ struct{} `additionalProperties:"true"`
	// Transcript declares that the requester will keep the turns' text.
	Transcript bool `json:"moot/transcript,omitzero"`
	// Continues names the round that this one follows up.
	Continues QueryID `json:"moot/continues,omitzero"`
}

// smallExtensions bounds the one part of a query or bid that may hold anything.
var smallExtensions = shape.If(shape.Has("extensions"), shape.Where("extensions", "is at most 16 KiB", func(members any) bool {
	raw, err := json.Marshal(members)
	return err == nil && len(raw) <= 16<<10
}))

// Rules implements shape.Ruled.
func (Query) Rules() []shape.Rule {
	return []shape.Rule{shape.AtMost("pricing/min-amount", "pricing/max-amount"), smallExtensions}
}

// DeriveKey returns the query's idempotency key.
func (q Query) DeriveKey() (attestation.Digest, error) {
	return attestation.DigestJSON(struct {
		Question QueryID            `json:"question/id"`
		Node     attestation.NodeID `json:"requester/node-id"`
		Topic    catalog.Term       `json:"topic/term"`
		Taxonomy attestation.Digest `json:"corpus/taxonomy-digest"`
		MinPrice int64              `json:"pricing/min-amount"`
		MaxPrice int64              `json:"pricing/max-amount"`
		Currency string             `json:"pricing/currency"`
		Deadline time.Time          `json:"deadline-at"`
	}{q.ID, q.Node, q.Topic, q.Taxonomy, q.MinPrice, q.MaxPrice, q.Currency, q.Deadline})
}

// Verify checks what the query alone can show: that its requester signed the
// question for this query, and that its key and deadline fit. Whether the
// requester is who they claim to be is for the caller.
func (q Query) Verify() error {
	if err := q.Question.Verify(); err != nil {
		return err
	}
	key, err := q.DeriveKey()
	switch question := q.Question.Value; {
	case err != nil:
		return err
	case question.ID != q.ID:
		return ErrInconsistent.Because("the question was signed for another query")
	case question.Sender != q.Requester || question.Node != q.Node:
		return ErrInconsistent.Because("the question was not sent by the query's requester")
	case !q.Deadline.After(q.Created):
		return ErrInconsistent.Because("the query's deadline is not after its creation")
	case key != q.Key:
		return ErrInconsistent.Because("the query's idempotency key does not match its terms")
	}
	return nil
}
