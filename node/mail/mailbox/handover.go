package mailbox

import (
	"moot/attestation"
	"moot/internal/store"
)

// Principal returns the other node that an item is work for, or nothing if it
// is the owner's. What a local agent writes for a peer stays that peer's, or one
// hand-off would give the peer the owner's budget and authority. A chain's
// origin would not do, since that is the sender's own claim.
func (s *Mailboxes) Principal(tx *store.Tx, it Item) (attestation.NodeID, error) {
	if it.Sender != s.self {
		return it.Sender, nil
	}
	sent, _, err := dispatches.Get(tx, it.Message)
	return sent.For, err
}
