package link

import (
	"cmp"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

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

// Outbox reports on the outbox, from the front of each lane alone.
func (l *Link) Outbox() (status OutboxStatus, err error) {
	status.Peers = l.outbox.backlogs()
	for _, b := range status.Peers {
		status.Depth += b.Depth
	}
	status.Losses, _, err = losses.Read(l.opts.DB, "latest")
	return status, err
}

// backlogs gives each peer the time and the cause of its oldest entry, and sorts them by that.
func (o *outbox) backlogs() (all []Backlog) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for node, b := range o.peers {
		var oldest *lane
		for _, ln := range b.lanes {
			if len(ln.queue) > 0 && (oldest == nil || ln.queue[0].Row < oldest.queue[0].Row) {
				oldest = ln
			}
		}
		if oldest != nil {
			all = append(all, Backlog{node, b.depth, oldest.queue[0].Queued, oldest.cause})
		}
	}
	slices.SortFunc(all, func(a, b Backlog) int { return cmp.Or(a.Oldest.Compare(b.Oldest), cmp.Compare(a.Node, b.Node)) })
	return all
}

// Waiting returns the facts of one kind that wait in a lane for a peer, oldest first.
func Waiting[Req any](tx *store.Tx, l *Link, to attestation.NodeID, f Fact[Req], laneName string) ([]Req, error) {
	var queue []entry
	l.outbox.wake(to, func(ln *lane) {
		if ln.name == laneName {
			queue = slices.Clone(ln.queue)
		}
	})
	var waiting []Req
	for _, e := range queue {
		body, found, err := bodies.Get(tx, e.Row)
		if found && e.Fact == string(f) {
			var req Req
			err = json.Unmarshal(body, &req)
			waiting = append(waiting, req)
		}
		if err != nil {
			return nil, err
		}
	}
	return waiting, nil
}
