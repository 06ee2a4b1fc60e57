package mailbox

import (
	"strings"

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

// Expected returns the local agents for which a message from this node has an
// open receipt. The message may still be on its way through the room's host.
func (s *Mailboxes) Expected(tx *store.Tx) ([]string, error) {
	var agents []string
	err := awaited.Scan(tx, store.Range[string]{}, func(key string, _ MessageID) (bool, error) {
		if who := address(strings.Split(key, " ")[1]); who.node() == s.self && who.isAgent() {
			agents = append(agents, who.agent())
		}
		return true, nil
	})
	return agents, err
}
