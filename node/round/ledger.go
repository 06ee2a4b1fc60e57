package round

import (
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

// Ledger returns every contract, oldest first.
func (s *Service) Ledger() (Ledger, error) {
	return store.Read(s.db, func(tx *store.Tx) (l Ledger, err error) {
		self, err := s.o.Federation.Directory.Member(tx, s.self)
		if err != nil {
			return l, err
		}
		err = deals.Scan(tx, store.Range[string]{}, func(_ string, d listedDeal) (bool, error) {
			total := &l.Earned
			switch d.Requester {
			case s.self: // our own agents' deals are also listed as ones that we pay
				return true, nil
			case "":
				d.Entry.Payer, total = self.Name, &l.Paid
			}
			if l.Entries = append(l.Entries, d.Entry); d.Entry.State == corpus.DealSettled {
				*total += d.Entry.Price
			}
			return true, nil
		})
		return l, err
	})
}
