package corpus

import (
	"time"

	"moot/attestation"
)

const (
	selfConfirmed = "self-confirmed"
	// Credits are a tally that both sides sign; no money moves.
	noRail = "none"
)

// A DealState is where one selected bid's settlement stands.
type DealState string

// The states of a deal.
const (
	DealNone     DealState = ""
	DealPending  DealState = "pending"  // the payee has yet to sign
	DealSettled  DealState = "settled"  // both have signed
	DealCanceled DealState = "canceled" // no turn was given, so nothing is owed
	DealFailed   DealState = "settlement-failed"
)

// A Deal is the contract and the receipt for one selected bid.
type Deal struct {
	Contract Contract                    `json:"contract"`
	Draft    ReceiptDraft                `json:"draft"`
	Receipt  attestation.Signed[Receipt] `json:"receipt,omitzero"`
	Failure  string                      `json:"failure,omitzero"`
}

// State derives the deal's state.
func (d Deal) State() DealState {
	switch {
	case d.Contract.ID == "":
		return DealNone
	case d.Receipt.Value.Outcome == SettlementSettled:
		return DealSettled
	case !d.Receipt.IsZero():
		return DealCanceled
	case d.Failure != "":
		return DealFailed
	}
	return DealPending
}

func (d *Deal) close(receipt attestation.Signed[Receipt]) {
	d.Receipt, d.Contract.Status = receipt, receipt.Value.Outcome
}

// Settle makes a contract for each selected bid and signs its receipt as payer.
func (r *Round) Settle(payer *attestation.Key, now time.Time) error {
	if !r.Settled.IsZero() {
		return nil
	}
	if r.Closed() {
		return r.changeable()
	}
	if r.Answer.IsZero() {
		return early("settle", "publish the answer")
	}
	for i := range r.Panel {
		if err := r.settleSeat(&r.Panel[i], payer, now); err != nil {
			return err
		}
	}
	r.Settled = now
	return nil
}

func (r *Round) settleSeat(seat *Seat, payer *attestation.Key, now time.Time) (err error) {
	offer := seat.Bid.Value.Offer
	seat.Deal.Contract = Contract{
		Version: 1, ID: NewContractID(), Query: r.Query.ID, Room: r.Policy.Room, Offer: offer.ID, Created: now,
		AskerNode: r.Query.Node, Asker: r.Query.Requester, ResponderNode: seat.Node, Responder: seat.Participant,
		Price: offer.Price, Currency: offer.Currency, Rail: noRail, Deadline: offer.Deadline, Format: "plain-text",
		MinLength: offer.MinLength, MaxLength: offer.MaxLength, Confirmation: selfConfirmed, Status: SettlementPending,
	}
	receipt := Receipt{
		Version: 1, ID: NewReceiptID(), Contract: seat.Deal.Contract.ID, Query: r.Query.ID, Created: now,
		Payer: r.Query.Requester, Payee: seat.Participant, Confirmation: selfConfirmed, Rail: noRail,
		Outcome: SettlementSettled, Settled: now, Accepted: true,
	}
	if receipt.Ref, err = seat.Deal.Contract.terms(); err != nil {
		return err
	}
	if r.Spoken(seat) == 0 {
		receipt.Outcome, receipt.Settled, receipt.Accepted, receipt.Reason = SettlementCanceled, time.Time{}, false, seat.Out.String()
	}
	if seat.Deal.Draft, err = SignAsPayer(payer, receipt); err != nil || receipt.Outcome == SettlementSettled {
		return err
	}
	final, err := seat.Deal.Draft.Final()
	seat.Deal.close(final)
	return err
}

// terms returns the digest of the contract as it was made. The receipt carries
// it, so that both signatures cover the price.
func (c Contract) terms() (string, error) {
	digest, err := attestation.DigestJSON(c, "status")
	return string(digest), err
}

// Countersigned records the receipt that a payee's node sent back.
func (r *Round) Countersigned(from attestation.NodeID, receipt attestation.Signed[Receipt]) error {
	seat, err := r.SeatFrom(from, receipt.Value.Payee)
	if err != nil {
		return err
	}
	if err := receipt.Verify(); err != nil {
		return err
	}
	if seat.Deal.State() == DealNone || receipt.Value.Payer != r.Query.Requester || receipt.Value.PayerSignature != seat.Deal.Draft.PayerSignature {
		return ErrBinding.Because("that is not the receipt that the requester signed")
	}
	seat.Deal.close(receipt)
	return nil
}

// Countersign checks a contract against the agent's own bid and signs its receipt.
func (e *Engagement) Countersign(payee *attestation.Key, contract Contract, draft ReceiptDraft) error {
	if e.Deal.State() != DealNone {
		if e.Deal.Draft.PayerSignature != draft.PayerSignature {
			return ErrConflict.Because("the bid was already settled by another receipt")
		}
		return nil
	}
	offer := e.Bid.Value.Offer
	terms, err := contract.terms()
	switch {
	case err != nil:
		return err
	case e.Bid.Value.Decision == BidDecline || contract.Offer != offer.ID || contract.Price != offer.Price || contract.Currency != offer.Currency:
		return ErrBinding.Because("the contract's terms are not those of the bid")
	case contract.Query != e.Query.ID || contract.Asker != e.Query.Requester || contract.Responder != e.Participant:
		return ErrBinding.Because("the contract is between other parties")
	case draft.Contract != contract.ID || draft.Ref != terms || draft.Query != contract.Query || draft.Payer != contract.Asker || draft.Payee != contract.Responder:
		return ErrBinding.Because("the receipt is for another contract")
	}
	receipt, err := draft.SignAsPayee(payee)
	if err != nil {
		return err
	}
	e.Deal = Deal{Contract: contract, Draft: draft}
	e.Deal.close(receipt)
	return nil
}
