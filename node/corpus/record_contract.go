package corpus

import (
	"time"

	"moot/attestation"
	"moot/internal/shape"
)

// A ProcurementOffer is a procurement-offer.v1: the terms inside a bid, whose
// signature covers it.
type ProcurementOffer struct {
	Version      int                       `json:"schema/v" enum:"1"`
	ID           OfferID                   `json:"offer/id" minLength:"1"`
	Query        QueryID                   `json:"question/id" pattern:"."`
	Created      time.Time                 `json:"created-at"`
	Expires      time.Time                 `json:"expires-at,omitzero"`
	Node         attestation.NodeID        `json:"responder/node-id"`
	Participant  attestation.ParticipantID `json:"responder/participant-id"` // the agent that will speak
	Federation   attestation.ParticipantID `json:"responder/federation-id,omitzero" pattern:"."`
	KeyRef       string                    `json:"responder/public-key-ref,omitzero" minLength:"1"`
	Price        int64                     `json:"price/amount" minimum:"0"`
	Currency     string                    `json:"price/currency" minLength:"2" maxLength:"16"`
	Deadline     time.Time                 `json:"deadline-at"`
	MinLength    int                       `json:"answer/min-length" minimum:"1"`
	MaxLength    int                       `json:"answer/max-length" minimum:"1"`
	Format       string                    `json:"answer/format,omitzero" enum:"plain-text,markdown,json,edn,mixed"`
	Execution    string                    `json:"execution/mode" enum:"room-collaboration,single-responder"`
	Tags         []string                  `json:"specialization/tags" minItems:"1" minLength:"1"`
	Models       []string                  `json:"models/used,omitzero" minLength:"1"`
	Operator     bool                      `json:"operator-participation/may-occur,omitzero"`
	Confirmation string                    `json:"confirmation/mode,omitzero" enum:"arbiter-confirmed,self-confirmed,manual-review-only,no-confirmation"`
	Reputation   []Reputation              `json:"reputation/evidence" minItems:"1"`
	Annotations  shape.Object              `json:"policy_annotations,omitzero"`
}

// Reputation is one piece of evidence that a provider gives for itself.
type Reputation struct {
	_     struct{} `additionalProperties:"true"`
	Kind  string   `json:"kind" minLength:"1"`
	Ref   string   `json:"ref" minLength:"1"`
	Score float64  `json:"score,omitzero" minimum:"0" maximum:"1"`
}

// A Settlement is where a contract stands, and the outcome on its receipt.
type Settlement string

// The settlements. A receipt is never pending.
const (
	SettlementPending  Settlement = "pending"
	SettlementSettled  Settlement = "settled"
	SettlementRejected Settlement = "rejected"
	SettlementExpired  Settlement = "expired"
	SettlementCanceled Settlement = "canceled"
)

// A Contract is a procurement-contract.v1: one selected bid's terms. It is a
// local record; its receipt is what both sides sign.
type Contract struct {
	_             struct{}                  `additionalProperties:"true"`
	Version       int                       `json:"schema/v" enum:"1"`
	ID            ContractID                `json:"contract/id" minLength:"1"`
	Query         QueryID                   `json:"question/id" pattern:"."`
	Room          attestation.RoomID        `json:"room/id" pattern:"."`
	Offer         OfferID                   `json:"selected-offer/id" minLength:"1"`
	Created       time.Time                 `json:"created-at"`
	AskerNode     attestation.NodeID        `json:"asker/node-id" pattern:"."`
	Asker         attestation.ParticipantID `json:"asker/participant-id" pattern:"."`
	ResponderNode attestation.NodeID        `json:"responder/node-id" pattern:"."`
	Responder     attestation.ParticipantID `json:"responder/participant-id" pattern:"."`
	Price         int64                     `json:"payment/amount" minimum:"0"`
	Currency      string                    `json:"payment/currency" minLength:"2" maxLength:"16"`
	Rail          string                    `json:"settlement/rail,omitzero" enum:"external-invoice,host-ledger,manual-transfer,none"`
	Deadline      time.Time                 `json:"deadline-at"`
	Format        string                    `json:"acceptance/answer-format" enum:"plain-text,markdown,json,edn,mixed"`
	MinLength     int                       `json:"acceptance/min-length" minimum:"1"`
	MaxLength     int                       `json:"acceptance/max-length" minimum:"1"`
	Confirmation  string                    `json:"confirmation/mode" enum:"arbiter-confirmed,self-confirmed,manual-review-only"`
	Status        Settlement                `json:"status" enum:"pending,settled,rejected,expired,canceled"`

	// The host-ledger rail needs all of these.
	PayerAccount string    `json:"payer/account-ref,omitzero" pattern:"^(participant|org|pod-user):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	PayeeAccount string    `json:"payee/account-ref,omitzero" pattern:"^(participant|org|pod-user):did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	EscrowNode   string    `json:"escrow/node-id,omitzero" minLength:"1"`
	Hold         string    `json:"escrow/hold-ref,omitzero" minLength:"1"`
	EscrowPolicy string    `json:"escrow-policy/ref,omitzero" pattern:"^escrow-policy:[a-z0-9][a-z0-9:-]*$"`
	WorkBy       time.Time `json:"deadlines/work-by,omitzero"`
	AcceptBy     time.Time `json:"deadlines/accept-by,omitzero"`
	DisputeBy    time.Time `json:"deadlines/dispute-by,omitzero"`
	AutoRelease  time.Time `json:"deadlines/auto-release,omitzero"`

	PodUser     string       `json:"asker/pod-user-id,omitzero" minLength:"1"`
	Arbiters    []string     `json:"acceptance/arbiter-set,omitzero" minItems:"1" minLength:"1"`
	Encryption  string       `json:"transport/encryption-mode,omitzero" enum:"none,recipient-key,federation-policy"`
	Annotations shape.Object `json:"policy_annotations,omitzero"`
}

// Rules implements shape.Ruled.
func (Contract) Rules() []shape.Rule {
	deadlines := []string{"deadlines/work-by", "deadlines/accept-by", "deadlines/dispute-by", "deadlines/auto-release"}
	return []shape.Rule{
		shape.If(shape.Is("confirmation/mode", "arbiter-confirmed"), shape.Has("acceptance/arbiter-set")),
		shape.If(shape.Is("settlement/rail", "host-ledger"),
			shape.Has("payer/account-ref", "payee/account-ref", "escrow/node-id", "escrow/hold-ref", "escrow-policy/ref"),
			shape.Has(deadlines...), shape.Is("payment/currency", "ORC")),
		shape.One(shape.Has(deadlines...), shape.Lacks(deadlines...)),
	}
}
