package link

import (
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
)

// OutboxStatus shows what has not been delivered.
type OutboxStatus struct {
	Depth  int       `json:"depth"`
	Peers  []Backlog `json:"peers"`
	Losses []Loss    `json:"losses"` // the latest, oldest first
}

// A Backlog is what waits for one peer.
type Backlog struct {
	Node   attestation.NodeID `json:"node"`
	Depth  int                `json:"depth"`
	Oldest time.Time          `json:"oldest"`
	Cause  *refusal.Refusal   `json:"cause,omitzero"` // why the last attempt failed
}

// A Loss is a fact that expired or was refused for good.
type Loss struct {
	Node  attestation.NodeID `json:"node"`
	Fact  string             `json:"fact"`
	At    time.Time          `json:"at"`
	Cause *refusal.Refusal   `json:"cause"`
}

// Outbox reports on the outbox.
func (l *Link) Outbox(tx *store.Tx) (OutboxStatus, error) {
	var status OutboxStatus
	index := map[attestation.NodeID]int{}
	err := entries.Scan(tx, store.Range[string]{}, func(_ string, e entry) (bool, error) {
		if _, ok := index[e.To]; !ok {
			index[e.To] = len(status.Peers)
			status.Peers = append(status.Peers, Backlog{Node: e.To, Oldest: e.Queued, Cause: l.outbox.cause(e)})
		}
		status.Peers[index[e.To]].Depth++
		status.Depth++
		return true, nil
	})
	if err != nil {
		return status, err
	}
	status.Losses, _, err = losses.Get(tx, "latest")
	return status, err
}
