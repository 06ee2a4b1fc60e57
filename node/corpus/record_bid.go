package corpus

import (
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
)

// A BidDecision is a provider's reply to a query.
type BidDecision string

// The decisions. A counter lies outside the query's price bracket.
const (
	BidAccept  BidDecision = "accept"
	BidDecline BidDecision = "decline"
	BidCounter BidDecision = "counter"
)

// A DeclineReason says why a provider will not take part.
type DeclineReason string

// The reasons for declining.
const (
	DeclineNoCapacity    DeclineReason = "no-capacity"
	DeclineOutOfPolicy   DeclineReason = "out-of-policy"
	DeclineTopicMismatch DeclineReason = "topic-mismatch"
	DeclinePriceTooLow   DeclineReason = "price-too-low"
	DeclineUnavailable   DeclineReason = "unavailable"
	DeclineOther         DeclineReason = "other"
)

// A Bid is a corpus-reasoning-bid.v1, signed by the provider's node. Its
// `bid/digest` is the Digest of the Signed bid.
type Bid struct {
	Version     int                `json:"schema/v" enum:"1"`
	ID          BidID              `json:"bid/id"`
	Query       QueryID            `json:"query/id"`
	Correlation string             `json:"correlation/id" minLength:"1" maxLength:"256"`
	Node        attestation.NodeID `json:"bidder/node-id"`
	Decision    BidDecision        `json:"decision" enum:"accept,decline,counter"`
	Created     time.Time          `json:"created-at"`
	ValidUntil  time.Time          `json:"bid/valid-until"`
	Policy      attestation.Digest `json:"policy/digest"`
	Offer       ProcurementOffer   `json:"procurement-offer,omitzero"`
	Reason      DeclineReason      `json:"decline/reason,omitzero" enum:"no-capacity,out-of-policy,topic-mismatch,price-too-low,unavailable,other"`
	Diagnostic  string             `json:"diagnostic/ref,omitzero" minLength:"1" maxLength:"512"`
	Extensions  BidExtensions      `json:"extensions,omitzero"`

	Signature attestation.Signature `json:"signature"`
}

// BidExtensions are moot's own members of a bid.
type BidExtensions struct {
	_     struct{} `additionalProperties:"true"`
	Agent string   `json:"moot/agent,omitzero" minLength:"1" maxLength:"128"`
	// Cause is the code of the refusal behind a decline, if there was one.
	Cause refusal.Code `json:"moot/cause,omitzero" minLength:"1" maxLength:"64"`
	// Attended is set if the agent's owner approves or sends each turn.
	Attended bool `json:"moot/attended,omitzero"`
}

// Rules implements shape.Ruled.
func (Bid) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("decision", "accept", "counter"), shape.Has("procurement-offer")),
		shape.If(shape.Is("decision", "decline"), shape.Has("decline/reason"), shape.Lacks("procurement-offer")),
		shape.Is("signature.alg", attestation.AlgEd25519),
		smallExtensions,
	}
}

// Signing implements attestation.Record.
func (b Bid) Signing() attestation.Signing {
	return attestation.Signing{Schema: "corpus-reasoning-bid.v1", Signer: string(b.Node), WithKey: true}
}

// VerifyBid checks a bid's signature, and that the offer in it is the bidder's
// own and for the same query.
func VerifyBid(signed attestation.Signed[Bid]) error {
	if err := signed.Verify(); err != nil {
		return err
	}
	if b := signed.Value; b.Decision != BidDecline && (b.Offer.Query != b.Query || b.Offer.Node != b.Node) {
		return ErrInconsistent.Because("the bid's offer is for another query or from another node")
	}
	return nil
}

// A CandidateState is how far one candidate has come.
type CandidateState string

// The states of a candidate.
const (
	CandidateChosen         CandidateState = "candidate-selected"
	CandidateQuerySent      CandidateState = "query-sent"
	CandidateBidReceived    CandidateState = "bid-received"
	CandidateDeclined       CandidateState = "declined"
	CandidateCountered      CandidateState = "countered"
	CandidateTimedOut       CandidateState = "timed-out"
	CandidateDeliveryFailed CandidateState = "delivery-failed"
	CandidateUnreachable    CandidateState = "unreachable"
	CandidateRetryScheduled CandidateState = "retry-scheduled"
	CandidateSelected       CandidateState = "selected"
	CandidateRejected       CandidateState = "rejected"
	CandidateSettled        CandidateState = "settled"
)

// BidState is a corpus-reasoning-bid-state.v1: the requester's own account of
// the bidding.
type BidState struct {
	Version    int                `json:"schema/v" enum:"1"`
	Query      QueryID            `json:"query/id"`
	Node       attestation.NodeID `json:"owner/node-id"`
	Updated    time.Time          `json:"updated-at"`
	Candidates []BidRow           `json:"candidates" maxItems:"128"`
	Selected   BidID              `json:"selected/bid-id,omitzero"` // absent for a panel
	Extensions shape.Object       `json:"extensions,omitzero"`
}

// A BidRow is one candidate in a BidState.
type BidRow struct {
	Node     attestation.NodeID `json:"node/id"`
	State    CandidateState     `json:"state" enum:"candidate-selected,query-sent,bid-received,declined,countered,timed-out,delivery-failed,unreachable,retry-scheduled,selected,rejected,settled"`
	Received time.Time          `json:"received-at,omitzero" nullable:"true"`
	Updated  time.Time          `json:"updated-at"`
	Reason   string             `json:"reason,omitzero" minLength:"1" maxLength:"1024"`
	Code     string             `json:"diagnostic/code,omitzero" minLength:"1" maxLength:"128"`
	Attempt  string             `json:"delivery/attempt-id" minLength:"1" maxLength:"256"`
	Bid      BidID              `json:"bid/id,omitzero"`
	Digest   attestation.Digest `json:"bid/digest,omitzero"`
}
