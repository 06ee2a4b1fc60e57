package corpus

import (
	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
)

// The ids of a round's records. Each type carries the strictest pattern that
// upstream gives it. Where one schema is looser, the field's own pattern tag
// replaces the type's; `pattern:"."` admits any text.
type (
	// QueryID names a query, its question and its round.
	QueryID string
	// BidID names a bid.
	BidID string
	// AnswerID names one revision of an answer.
	AnswerID string
	// InviteID is derived from the invite's content.
	InviteID string
	// AssignmentID is derived from the assignment's first revision.
	AssignmentID string
	// OverlayID is derived from the overlay's first revision.
	OverlayID string
	// TurnID is derived from the turn proposal's content.
	TurnID string
	// OfferID names the procurement offer inside a bid.
	OfferID string
	// ContractID names a contract.
	ContractID string
	// ReceiptID names a receipt.
	ReceiptID string
)

const (
	invitePrefix     = "corpus-room-invite:"
	assignmentPrefix = "corpus-role-assignment:"
	overlayPrefix    = "corpus-instruction-overlay:"
	turnPrefix       = "corpus-turn:"

	maxIDLength = 512
)

// NewBidID returns a fresh id.
func NewBidID() BidID { return BidID("bid:" + attestation.Nonce()) }

// NewAnswerID returns a fresh id.
func NewAnswerID() AnswerID { return AnswerID("answer:" + attestation.Nonce()) }

// NewOfferID returns a fresh id.
func NewOfferID() OfferID { return OfferID("offer:" + attestation.Nonce()) }

// NewContractID returns a fresh id.
func NewContractID() ContractID { return ContractID("contract:" + attestation.Nonce()) }

// NewReceiptID returns a fresh id.
func NewReceiptID() ReceiptID { return ReceiptID("receipt:" + attestation.Nonce()) }

// Schema implements huma.SchemaProvider.
func (QueryID) Schema(huma.Registry) *huma.Schema { return chosenID("query:") }

// Schema implements huma.SchemaProvider.
func (BidID) Schema(huma.Registry) *huma.Schema { return chosenID("bid:") }

// Schema implements huma.SchemaProvider.
func (AnswerID) Schema(huma.Registry) *huma.Schema { return chosenID("answer:") }

// Schema implements huma.SchemaProvider.
func (InviteID) Schema(huma.Registry) *huma.Schema { return derivedID(invitePrefix) }

// Schema implements huma.SchemaProvider.
func (AssignmentID) Schema(huma.Registry) *huma.Schema { return derivedID(assignmentPrefix) }

// Schema implements huma.SchemaProvider.
func (OverlayID) Schema(huma.Registry) *huma.Schema { return derivedID(overlayPrefix) }

// Schema implements huma.SchemaProvider.
func (TurnID) Schema(huma.Registry) *huma.Schema { return derivedID(turnPrefix) }

func chosenID(prefix string) *huma.Schema {
	return shape.Text("^"+prefix+`[A-Za-z0-9][A-Za-z0-9:-]*$`, maxIDLength)
}

func derivedID(prefix string) *huma.Schema {
	return shape.Text("^"+prefix+`sha256:[A-Za-z0-9_-]{43}$`, maxIDLength)
}

// deriveID returns prefix and the digest of record without the named members.
func deriveID[ID ~string](prefix string, record any, omit ...string) (ID, error) {
	digest, err := attestation.DigestJSON(record, omit...)
	if err != nil {
		return "", err
	}
	return ID(prefix + string(digest)), nil
}

// ErrInconsistent refuses a record whose derived id, digest or embedded record
// does not match the rest of it.
var ErrInconsistent = refusal.New(refusal.Record, refusal.Invalid, "inconsistent",
	"the record's parts do not agree", "get the record again from whoever made it")
