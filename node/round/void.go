package round

import (
	"context"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/corpus"
)

// ErrVoided ends a round that was open in the backup that the node came from.
var ErrVoided = refusal.New(refusal.Round, refusal.Conflict, "round-voided",
	"the node was restored from a backup in which the round was open", "ask again")

// Void ends every open round and engagement. In a restored store they may be
// long over, and driving them on would give a second turn, answer or receipt.
// It comes before Start.
func (s *Service) Void(ctx context.Context) error {
	return errors.Join(
		openRounds.Purge(ctx, s.db, "", func(tx *store.Tx, id corpus.QueryID, _ bool) (bool, error) {
			return false, s.Requester.change(tx, id, func(r *corpus.Round) error {
				r.Fail(ErrVoided)
				return nil
			})
		}),
		openEngagements.Purge(ctx, s.db, "", func(tx *store.Tx, key engagementKey, _ attestation.NodeID) (bool, error) {
			return false, engage(tx, key, func(e *corpus.Engagement) error {
				if e.Active() == nil && s.o.Now().Before(e.Query.Expires()) {
					why := corpus.Absence{Outcome: corpus.OutcomeLost, Reason: "its node was restored from a backup"}
					if err := s.Provider.excused(tx, e, nil, why); err != nil {
						return err
					}
				}
				return s.Provider.end(tx, e)
			})
		}))
}
