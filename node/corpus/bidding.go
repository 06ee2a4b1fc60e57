package corpus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
)

func badBid(code refusal.Code, message string) *refusal.Refusal {
	return refusal.New(refusal.Corpus, refusal.Denied, code, message, "ask the provider to check its node with `moot doctor`")
}

// Refusals of bids and of selection.
var (
	ErrBidBinding  = badBid("bid-binding", "the bid is for another query, node or agent")
	ErrBidCurrency = badBid("bid-currency", "the bid is in another currency")
	ErrBidDeadline = badBid("bid-deadline", "the bid is no longer valid")
	ErrBidBracket  = badBid("bid-bracket", "the bid's decision does not fit its price")

	ErrNoBids = refusal.New(refusal.Corpus, refusal.Conflict, "no-bids",
		"no provider made a bid that can be selected", "see who offers what with `moot offer list`, and check them with `moot ping NAME`")
	ErrUnconfirmed = refusal.New(refusal.Corpus, refusal.Conflict, "panel-unconfirmed",
		"attachments or a screen would go to other members, and the panel is not confirmed", "name the panel with --with, or pass --yes")
)

// A Speaker is an agent on a node.
type Speaker struct {
	Provider    string                    `json:"provider"` // the node's name
	Agent       string                    `json:"agent"`
	Node        attestation.NodeID        `json:"node"`
	Participant attestation.ParticipantID `json:"participant"`
	// Sample counts the seats that the agent had before this one. Each has a key of its own.
	Sample int `json:"sample,omitzero"`
}

// Name returns the speaker as people write it: "bob/reviewer".
func (s Speaker) Name() string { return s.Provider + "/" + s.Agent }

// Label is the name, told apart from the agent's other seats: "bob/reviewer#2".
func (s Speaker) Label() string {
	if s.Sample == 0 {
		return s.Name()
	}
	return fmt.Sprintf("%s#%d", s.Name(), s.Sample+1)
}

// A Candidate is an agent that the query goes to, and what came of that.
type Candidate struct {
	Speaker
	Score  float64                 `json:"score,omitzero"` // the requester's own, when it asked
	State  CandidateState          `json:"state"`
	Reason string                  `json:"reason,omitzero"`
	Layer  refusal.Layer           `json:"layer,omitzero"`
	Code   refusal.Code            `json:"code,omitzero"`
	Bid    attestation.Signed[Bid] `json:"bid,omitzero"`
}

// NewBid answers a query at a price: an accept inside the query's bracket, and
// a counter, never clamped, outside it. evidence names the agent's standing offer.
func NewBid(key *attestation.Key, q Query, s Speaker, price int64, evidence string, attended bool, now time.Time) (attestation.Signed[Bid], error) {
	bid := blankBid(q, s, now)
	bid.Decision, bid.Extensions.Attended = BidAccept, attended
	if !q.brackets(price) {
		bid.Decision = BidCounter
	}
	bid.Offer = ProcurementOffer{
		Version: 1, ID: NewOfferID(), Query: q.ID, Created: now, Node: s.Node, Participant: s.Participant,
		Price: price, Currency: q.Currency, Deadline: q.Deadline, MinLength: 1, MaxLength: MaxTurnChars,
		Execution: "room-collaboration", Confirmation: selfConfirmed, Tags: []string{string(q.Topic)},
		Reputation: []Reputation{{Kind: "standing-offer", Ref: evidence}},
	}
	return attestation.Sign(key, bid)
}

// A Decline is why an agent does not bid, in words fit for the requester.
type Decline struct {
	Reason DeclineReason
	Why    string
	Cause  refusal.Code // if a refusal is behind it
}

// NewDecline turns a query down.
func NewDecline(key *attestation.Key, q Query, s Speaker, d Decline, now time.Time) (attestation.Signed[Bid], error) {
	bid := blankBid(q, s, now)
	bid.Decision, bid.Reason, bid.Diagnostic, bid.Extensions.Cause = BidDecline, d.Reason, fmt.Sprintf("%.512s", d.Why), d.Cause
	return attestation.Sign(key, bid)
}

func blankBid(q Query, s Speaker, now time.Time) Bid {
	return Bid{
		Version: 1, ID: NewBidID(), Query: q.ID, Correlation: q.Correlation, Node: s.Node,
		Created: now, ValidUntil: q.Deadline, Policy: q.Taxonomy, Extensions: BidExtensions{Agent: s.Agent},
	}
}

func (q Query) brackets(price int64) bool { return q.MinPrice <= price && price <= q.MaxPrice }

// CheckBid is the requester's check of a candidate's bid.
func CheckBid(q Query, from Speaker, signed attestation.Signed[Bid], now time.Time) error {
	if err := VerifyBid(signed); err != nil {
		return err
	}
	switch bid := signed.Value; {
	case bid.Query != q.ID || bid.Correlation != q.Correlation || bid.Node != from.Node || bid.Extensions.Agent != from.Agent:
		return ErrBidBinding
	case bid.Decision == BidDecline:
		return nil
	case from.Sample == 0 && bid.Offer.Participant != from.Participant:
		return ErrBidBinding.Because("the bid names another key than the agent's offer")
	case bid.Offer.Currency != q.Currency:
		return ErrBidCurrency
	case !bid.current(now) || !now.Before(q.Deadline):
		return ErrBidDeadline
	case (bid.Decision == BidAccept) != q.brackets(bid.Offer.Price):
		return ErrBidBracket
	default:
		return attestation.CheckLifetime("bid", bid.Created, bid.ValidUntil, now)
	}
}

func (b Bid) current(now time.Time) bool {
	return now.Before(b.ValidUntil) && now.Before(b.Offer.Deadline)
}

// Missed returns the candidate without a bid, for the given reason.
func (c Candidate) Missed(state CandidateState, cause *refusal.Refusal) Candidate {
	c.State, c.Layer, c.Code, c.Reason = state, cause.Layer, cause.Code, fmt.Sprintf("%s: %.900s", state, cause.Message)
	return c
}

// Bidding returns the candidate with its bid judged.
func (c Candidate) Bidding(q Query, signed attestation.Signed[Bid], now time.Time) Candidate {
	if err := CheckBid(q, c.Speaker, signed, now); err != nil {
		return c.Missed(CandidateRejected, refusal.From(refusal.Corpus, err))
	}
	if c.Bid = signed; c.Sample > 0 {
		c.Participant = signed.Value.Offer.Participant
	}
	switch bid := signed.Value; bid.Decision {
	case BidDecline:
		c.State, c.Code = CandidateDeclined, refusal.Code(bid.Reason)
		c.Reason = "declined: " + cmp.Or(bid.Diagnostic, string(bid.Reason))
	case BidCounter:
		c.State = CandidateCountered
		c.Reason = fmt.Sprintf("countered: its price is %d, and the query allows %d to %d", bid.Offer.Price, q.MinPrice, q.MaxPrice)
	default:
		c.State = CandidateBidReceived
	}
	return c
}

// CloseBids records what came of each candidate. A bid proves no key, so one that
// names the chair's, the requester's or another candidate's is rejected.
func (r *Round) CloseBids(candidates []Candidate, chair attestation.ParticipantID, now time.Time) error {
	if !r.BidsClosed.IsZero() {
		return nil
	}
	if err := r.changeable(); err != nil {
		return err
	}
	for i, c := range candidates {
		holds := func(other Candidate) bool {
			return other.Participant == c.Participant && other.Sample == 0 && (c.Sample > 0 || other.Node == r.Query.Node)
		}
		if c.Node != r.Query.Node && c.Bid.Value.Offer.Participant != "" && (c.Participant == chair || c.Participant == r.Query.Requester || slices.ContainsFunc(candidates, holds)) {
			candidates[i] = Candidate{Speaker: c.Speaker}.Missed(CandidateRejected, ErrBidBinding.Because("the bid names a key that is another's"))
		} else if most, limited := r.Terms.Prices[c.Name()]; limited && c.State == CandidateBidReceived && c.Bid.Value.Offer.Price > most {
			candidates[i].State = CandidateCountered
			candidates[i].Reason = fmt.Sprintf("countered: its price is now %d, and was %d", c.Bid.Value.Offer.Price, most)
		}
	}
	r.Candidates, r.BidsClosed = candidates, now
	return nil
}

// Choose returns the candidates that Select would seat: by the requester's score,
// then by price, earlier deadline and offer id. The reputation in a bid is the
// bidder's own claim, so it breaks no tie. A counter-bid counts only with consent.
func (r *Round) Choose(consent []BidID, now time.Time) ([]Candidate, error) {
	var chosen []Candidate
	var counter *ProcurementOffer
	for _, c := range r.Candidates {
		bid := c.Bid.Value
		seated := func(other Candidate) bool { return other.Participant == c.Participant }
		switch {
		case !bid.current(now) || slices.ContainsFunc(chosen, seated):
		case bid.Decision == BidAccept && c.State != CandidateCountered || slices.Contains(consent, bid.ID):
			chosen = append(chosen, c)
		case counter == nil || bid.Offer.Price < counter.Price:
			counter = &bid.Offer
		}
	}
	switch {
	case len(chosen) >= max(1, r.Terms.Quorum):
	case len(chosen) > 0:
		return nil, ErrQuorum.Because("the quorum is %d, and only %d bid: %s", r.Terms.Quorum, len(chosen), r.reasons())
	case !now.Before(r.Query.Deadline):
		return nil, ErrNoBids.Because("the round's deadline passed before a panel was selected").Then("ask again")
	case counter != nil:
		return nil, ErrNoBids.Because("every bid is outside the price allowed: %s", r.reasons()).About("max_price").
			Then("ask again with --max-price %d", counter.Price)
	default:
		var causes []refusal.Code
		for _, c := range r.Candidates {
			causes = append(causes, c.Bid.Value.Extensions.Cause)
		}
		return nil, r.blame(causes, r.reasons(), ErrNoBids.Because("nobody bid: %s", r.reasons()))
	}
	if !r.Terms.Named {
		slices.SortFunc(chosen, func(a, b Candidate) int {
			x, y := a.Bid.Value.Offer, b.Bid.Value.Offer
			return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(x.Price, y.Price), x.Deadline.Compare(y.Deadline), cmp.Compare(x.ID, y.ID))
		})
	}
	return chosen[:min(len(chosen), r.Terms.Panel)], nil
}

func (r *Round) reasons() string {
	var all []string
	for _, c := range r.Candidates {
		if c.Reason != "" && len(all) < 5 {
			all = append(all, c.Label()+" "+c.Reason)
		}
	}
	return strings.Join(all, "; ")
}

// NeedsConfirmation reports whether seating these candidates would send
// attachments or a screen to another node without the requester's word.
func (r *Round) NeedsConfirmation(chosen []Candidate) bool {
	return !r.Confirmed && r.Confidential() != "" && len(r.Outsiders(chosen)) > 0
}

// Select seats the panel.
func (r *Round) Select(consent []BidID, now time.Time) error {
	for _, id := range consent {
		if !slices.ContainsFunc(r.Candidates, func(c Candidate) bool { return c.Bid.Value.ID == id }) {
			return ErrUnknown.Because("the round has no bid %s", id).Then("read the round's bids")
		}
	}
	if !r.Selected.IsZero() {
		again, err := r.Choose(consent, r.Selected)
		if err != nil || len(again) != len(r.Panel) || slices.ContainsFunc(again, func(c Candidate) bool { return c.State != CandidateSelected }) {
			return ErrConflict.Because("another panel was already selected")
		}
		return nil
	}
	if err := r.changeable(); err != nil {
		return err
	}
	if r.BidsClosed.IsZero() {
		return early("select a panel", "dispatch the query")
	}
	chosen, err := r.Choose(consent, now)
	if err != nil {
		return err
	}
	if err := r.CheckSecrets(r.Attachments, chosen); err != nil {
		return err
	}
	if r.NeedsConfirmation(chosen) {
		return ErrUnconfirmed
	}
	for i, c := range r.Candidates {
		if slices.ContainsFunc(chosen, func(other Candidate) bool { return other.Speaker == c.Speaker }) {
			r.Candidates[i].State, r.Candidates[i].Reason = CandidateSelected, ""
		} else if c.State == CandidateBidReceived {
			r.Candidates[i].State, r.Candidates[i].Reason = CandidateRejected, "not selected: the panel was filled by bids with a better score, or no higher a price"
		}
	}
	for _, c := range chosen {
		r.Panel = append(r.Panel, Seat{Speaker: c.Speaker, Bid: c.Bid})
	}
	r.Selected, r.Confirming = now, false
	return nil
}

// BidState returns the bidding as a corpus-reasoning-bid-state.v1.
func (r *Round) BidState() BidState {
	updated := slices.MaxFunc([]time.Time{r.Query.Created, r.BidsClosed, r.Selected}, time.Time.Compare)
	state := BidState{Version: 1, Query: r.Query.ID, Node: r.Query.Node, Updated: updated}
	for _, c := range r.Candidates {
		row := BidRow{Node: c.Node, State: c.State, Updated: updated, Reason: c.Reason, Code: string(c.Code), Attempt: string(r.Query.Key)}
		if !c.Bid.IsZero() {
			row.Bid, row.Digest, row.Received = c.Bid.Value.ID, c.Bid.Digest(), r.BidsClosed
		}
		if seat := r.Seat(c.Participant); seat != nil && seat.Speaker == c.Speaker && seat.Deal.State() == DealSettled {
			row.State = CandidateSettled
		}
		state.Candidates = append(state.Candidates, row)
	}
	if len(r.Panel) == 1 {
		state.Selected = r.Panel[0].Bid.Value.ID
	}
	return state
}
