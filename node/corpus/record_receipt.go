package corpus

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"moot/attestation"
	"moot/internal/shape"
)

// A Receipt is a procurement-receipt.v1. Payer and payee sign the same bytes:
//
//	payer: SignAsPayer(key, receipt) → ReceiptDraft, sent to the payee
//	payee: draft.SignAsPayee(key)    → Signed[Receipt], sent back
//
// A receipt that is not settled needs no payee: draft.Final().
type Receipt struct {
	_              struct{}                  `additionalProperties:"true"`
	Version        int                       `json:"schema/v" enum:"1"`
	ID             ReceiptID                 `json:"receipt/id" minLength:"1"`
	Contract       ContractID                `json:"contract/id" minLength:"1"`
	Query          QueryID                   `json:"question/id" pattern:"."`
	Created        time.Time                 `json:"created-at"`
	Payer          attestation.ParticipantID `json:"payer/participant-id" pattern:"."`
	Payee          attestation.ParticipantID `json:"payee/participant-id" pattern:"."`
	Settled        time.Time                 `json:"settled-at,omitzero"`
	Outcome        Settlement                `json:"outcome" enum:"settled,rejected,expired,canceled"`
	Confirmation   string                    `json:"confirmation/mode" enum:"arbiter-confirmed,self-confirmed,manual-review-only"`
	Accepted       bool                      `json:"answer/accepted,omitzero"`
	Rail           string                    `json:"settlement/rail,omitzero" enum:"external-invoice,host-ledger,manual-transfer,none"`
	Ref            string                    `json:"settlement/ref,omitzero" minLength:"1"`
	Hold           string                    `json:"settlement/hold-ref,omitzero" minLength:"1"`
	Transfers      []string                  `json:"settlement/transfer-refs,omitzero" minItems:"1" uniqueItems:"true" minLength:"1"`
	Reason         string                    `json:"rejection/reason,omitzero" minLength:"1"`
	Annotations    shape.Object              `json:"policy_annotations,omitzero"`
	PayerSignature string                    `json:"payer/signature,omitzero" minLength:"1"`
	PayeeSignature string                    `json:"payee/signature,omitzero" minLength:"1"`
	Arbiters       []string                  `json:"arbiter/signatures,omitzero" minItems:"1" minLength:"1"`
}

// Rules implements shape.Ruled.
func (Receipt) Rules() []shape.Rule {
	return []shape.Rule{
		shape.If(shape.Is("outcome", "settled"),
			shape.Has("settled-at", "payer/signature", "payee/signature"), shape.Is("answer/accepted", true)),
		shape.If(shape.Is("outcome", "rejected", "expired", "canceled"), shape.Has("rejection/reason")),
		shape.If(shape.Is("confirmation/mode", "arbiter-confirmed"), shape.Has("arbiter/signatures")),
		shape.If(shape.Is("settlement/rail", "host-ledger"),
			shape.Has("settlement/ref", "settlement/hold-ref", "settlement/transfer-refs")),
	}
}

const receiptSchema = "procurement-receipt.v1"

// Signing implements attestation.Record: Verify on a signed receipt checks the
// payer's signature, and the payee's if it is there or the receipt is settled.
func (r Receipt) Signing() attestation.Signing {
	return attestation.Signing{Schema: receiptSchema, Signer: string(r.Payer), Verify: func(raw []byte) error {
		message, err := receiptMessage(jsontext.Value(raw))
		if err != nil {
			return err
		}
		if err := verifyParty("payer", r.Payer, message, r.PayerSignature); err != nil {
			return err
		}
		if r.Outcome != SettlementSettled && r.PayeeSignature == "" {
			return nil
		}
		return verifyParty("payee", r.Payee, message, r.PayeeSignature)
	}}
}

// receiptMessage returns the bytes that every party signs.
func receiptMessage(receipt any) ([]byte, error) {
	raw, err := json.Marshal(receipt)
	if err != nil {
		return nil, shape.ErrSyntax.Because("the receipt cannot be written as JSON: %v", err)
	}
	payload, err := attestation.Canonical(raw, "payer/signature", "payee/signature", "arbiter/signatures")
	if err != nil {
		return nil, err
	}
	return attestation.Wrapped(receiptSchema)(payload)
}

func verifyParty(party string, id attestation.ParticipantID, message []byte, signature string) error {
	if attestation.VerifyBytes(id, message, signature) != nil {
		return attestation.ErrSignature.Because("the receipt was not signed as it stands by its %s", party)
	}
	return nil
}

// A ReceiptDraft is a receipt that only its payer has signed. It is a type of
// its own because a settled Receipt without the payee has no valid shape.
type ReceiptDraft Receipt

// SignAsPayer signs a receipt with its payer's key.
func SignAsPayer(key *attestation.Key, receipt Receipt) (ReceiptDraft, error) {
	message, err := receiptMessage(receipt)
	if err != nil {
		return ReceiptDraft{}, err
	}
	receipt.PayerSignature = key.SignBytes(message)
	return ReceiptDraft(receipt), verifyParty("payer", receipt.Payer, message, receipt.PayerSignature)
}

// SignAsPayee adds the payee's signature. It refuses a draft that its payer
// did not sign; the caller checks the terms.
func (d ReceiptDraft) SignAsPayee(key *attestation.Key) (attestation.Signed[Receipt], error) {
	message, err := receiptMessage(d)
	if err != nil {
		return attestation.Signed[Receipt]{}, err
	}
	d.PayeeSignature = key.SignBytes(message)
	return d.Final()
}

// Final returns the draft as a receipt, once it has every signature it needs.
func (d ReceiptDraft) Final() (attestation.Signed[Receipt], error) {
	var none attestation.Signed[Receipt]
	raw, err := json.Marshal(d)
	if err != nil {
		return none, err
	}
	signed, err := attestation.Parse[Receipt](raw)
	if err != nil {
		return none, err
	}
	if err := signed.Verify(); err != nil {
		return none, err
	}
	return signed, nil
}
