package round

import (
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

// A Ledger is this node's contracts, as payer and as payee.
type Ledger struct {
	Entries []LedgerEntry `json:"entries"`
	Paid    int64         `json:"paid" doc:"Credits in settled receipts, as payer."`
	Earned  int64         `json:"earned" doc:"Credits in settled receipts, as payee."`
}

// A LedgerEntry is one contract.
type LedgerEntry struct {
	Query    corpus.QueryID                     `json:"query"`
	Contract corpus.ContractID                  `json:"contract"`
	Created  time.Time                          `json:"created"`
	Payer    string                             `json:"payer"`
	Payee    string                             `json:"payee"`
	Price    int64                              `json:"price"`
	State    corpus.DealState                   `json:"state"`
	Reason   string                             `json:"reason,omitzero"`
	Receipt  attestation.Signed[corpus.Receipt] `json:"receipt,omitzero"`
}

func (l *Ledger) add(deal corpus.Deal, payer, payee string, total *int64) {
	if deal.State() == corpus.DealNone {
		return
	}
	if deal.State() == corpus.DealSettled {
		*total += deal.Contract.Price
	}
	c := deal.Contract
	l.Entries = append(l.Entries, LedgerEntry{c.Query, c.ID, c.Created, payer, payee, c.Price, deal.State(), deal.Failure + deal.Draft.Reason, deal.Receipt})
}

// Ledger returns every contract, oldest first.
func (s *Service) Ledger() (Ledger, error) {
	var l Ledger
	err := s.db.View(func(tx *store.Tx) error {
		self, err := s.o.Federation.Directory.Member(tx, s.self)
		if err != nil {
			return err
		}
		err = rounds.Scan(tx, store.Range[corpus.QueryID]{}, func(_ corpus.QueryID, r *corpus.Round) (bool, error) {
			for _, seat := range r.Panel {
				l.add(seat.Deal, self.Name, seat.Name(), &l.Paid)
			}
			return true, nil
		})
		if err != nil {
			return err
		}
		return engagements.Scan(tx, store.Range[engagementKey]{}, func(_ engagementKey, e *corpus.Engagement) (bool, error) {
			if e.Query.Node != s.self { // our own agents are listed above
				l.add(e.Deal, e.Requester, e.Name(), &l.Earned)
			}
			return true, nil
		})
	})
	slices.SortStableFunc(l.Entries, func(a, b LedgerEntry) int { return a.Created.Compare(b.Created) })
	return l, err
}
