package mailbox

import (
	"strings"

	"moot/attestation"
	"moot/internal/store"
)

// Item returns an item as it is now.
func (s *Service) Item(tx *store.Tx, id ItemID) (Item, error) {
	it, err := loadItem(tx, id)
	if err != nil {
		return Item{}, err
	}
	views, err := s.unfold(tx, []item{it})
	if err != nil {
		return Item{}, err
	}
	return views[0], nil
}

// Principal returns the other node that an item is work for, or nothing if it
// is the owner's. What a local agent writes for a peer stays that peer's, or one
// hand-off would give the peer the owner's budget and authority. A chain's
// origin would not do, since that is the sender's own claim.
func (s *Service) Principal(tx *store.Tx, it Item) (attestation.NodeID, error) {
	if it.Sender != s.self {
		return it.Sender, nil
	}
	sent, _, err := dispatches.Get(tx, it.Message)
	return sent.For, err
}

// Expected returns the local agents for which a message from this node has an
// open receipt. The message may still be on its way through the room's host.
func (s *Service) Expected(tx *store.Tx) ([]string, error) {
	var agents []string
	err := awaited.Scan(tx, store.Range[string]{}, func(key string, _ MessageID) (bool, error) {
		if who := address(strings.Split(key, " ")[1]); who.node() == s.self && who.isAgent() {
			agents = append(agents, who.agent())
		}
		return true, nil
	})
	return agents, err
}
