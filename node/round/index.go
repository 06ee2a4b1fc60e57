package round

import (
	"context"
	"errors"
	"fmt"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/corpus"
)

// A round's row holds every bid, passport and turn digest, so lists are read from
// these indexes. They are in order of time, and written with the row that they list.
var (
	summaries = store.NewTable[string, Summary]("round-summary")
	deals     = store.NewTable[string, listedDeal]("round-deal")
	// indexed has a row once the indexes are whole. A store of format 1 has none.
	indexed = store.NewTable[string, bool]("round-indexed")
)

// A listedDeal is a contract as the ledger shows it.
type listedDeal struct {
	Entry     LedgerEntry        `json:"entry"`
	Requester attestation.NodeID `json:"requester,omitzero"` // set where this node is the provider
}

func inOrderOf(created time.Time, id string) string {
	return fmt.Sprintf("%016x %s", max(created.UnixMilli(), 0), id)
}

// List returns this node's rounds, oldest first.
func (s *Requester) List() ([]Summary, error) {
	return store.Read(s.db, func(tx *store.Tx) ([]Summary, error) { return summaries.List(tx, "") })
}

// indexRound lists a round, whose summary was listed before this change.
func indexRound(tx *store.Tx, listed Summary, r *corpus.Round) (err error) {
	if listed.State != r.State() && !r.Terms.Trial {
		err = summaries.Put(tx, inOrderOf(r.Query.Created, string(r.Query.ID)), summary(r))
	}
	for i, seat := range r.Panel {
		err = errors.Join(err, indexDeal(tx, seat.Deal, i, "", "", seat.Name()))
	}
	return err
}

func indexEngagement(tx *store.Tx, e *corpus.Engagement) error {
	return indexDeal(tx, e.Deal, 0, e.Query.Node, e.Requester, e.Name())
}

// indexDeal lists the contracts of one moment by their places on the panel.
func indexDeal(tx *store.Tx, deal corpus.Deal, place int, requester attestation.NodeID, payer, payee string) error {
	if deal.State() == corpus.DealNone {
		return nil
	}
	c := deal.Contract
	return deals.Put(tx, inOrderOf(c.Created, fmt.Sprintf("%s %03d %s %s", c.Query, place, payee, requester)), listedDeal{
		LedgerEntry{c.Query, c.ID, c.Created, payer, payee, c.Price, deal.State(), deal.Failure + deal.Draft.Reason, deal.Receipt}, requester,
	})
}

// buildIndex lists what was stored before there were indexes. If it is cut short,
// the next start begins again.
func (s *Service) buildIndex(ctx context.Context) error {
	done, err := store.Read(s.db, func(tx *store.Tx) ([]bool, error) { return indexed.List(tx, "") })
	if err != nil || len(done) > 0 {
		return err
	}
	if err := errors.Join(
		rounds.Purge(ctx, s.db, "", func(tx *store.Tx, _ corpus.QueryID, r *corpus.Round) (bool, error) {
			return false, indexRound(tx, Summary{}, r)
		}),
		engagements.Purge(ctx, s.db, "", func(tx *store.Tx, _ engagementKey, e *corpus.Engagement) (bool, error) {
			return false, indexEngagement(tx, e)
		}),
	); err != nil {
		return err
	}
	return s.db.Update(func(tx *store.Tx) error {
		tx.Urgent()
		return indexed.Put(tx, "all", true)
	})
}
