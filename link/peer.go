package link

import (
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/text"
	"moot/link/carrier"
	"moot/link/mesh"
)

const maxPeers = 4096 // remembered at once; one ticket admits any number of keys

// Path is how packets travel to a peer.
type Path = mesh.Path

// The paths.
const (
	PathNone   = mesh.None
	PathRelay  = mesh.Relay
	PathDirect = mesh.Direct
)

// PeerStatus is what the link knows of a peer. All but Path is as of Seen.
type PeerStatus struct {
	Path        Path
	Version     string
	Protocol    int
	ClockOffset time.Duration // the peer's clock minus ours
	Seen        time.Time     // zero if not since this node started
	Absent      bool          // Check has failed to reach it since
}

// Mismatch says who must upgrade, if the peer was heard to speak another protocol.
func (s PeerStatus) Mismatch() error {
	if s.Protocol == 0 {
		return nil
	}
	return checkProtocol(carrier.Stamp{Protocol: Protocol}, carrier.Stamp{Protocol: s.Protocol, Version: s.Version})
}

// Stats counts since the node started.
type Stats struct {
	Requests uint64         `json:"requests"` // admitted from peers
	Refusals refusal.Counts `json:"refusals"` // given to peers
}

type peer struct {
	status      PeerStatus
	shown       attestation.Credential // theirs, parsed once
	shownDigest attestation.Digest
	holds       attestation.Digest // ours, as they last admitted it
	checking    bool
}

// A peerTable is a cache: forgetting a peer costs it one round trip.
type peerTable struct {
	mu    sync.Mutex
	known map[attestation.NodeID]peer

	refusals refusal.Tally
}

func (t *peerTable) get(id attestation.NodeID) peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.known[id]
}

func (t *peerTable) update(id attestation.NodeID, change func(*peer)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	p, known := t.known[id]
	if !known && len(t.known) >= maxPeers {
		for victim := range t.known {
			delete(t.known, victim)
			break
		}
	}
	change(&p)
	t.known[id] = p
}

// heard records a peer's stamp, along with another change.
func (l *Link) heard(id attestation.NodeID, stamp carrier.Stamp, change func(*peer)) {
	now := l.opts.Now()
	status := PeerStatus{Version: text.Line(stamp.Version, 64), Protocol: stamp.Protocol, ClockOffset: stamp.Time.Sub(now), Seen: now}
	var first bool
	l.peers.update(id, func(p *peer) { first, p.status = p.status.Seen.IsZero(), status; change(p) })
	if first {
		l.announce(id)
	}
}

// Peer reports on a peer without contacting it.
func (l *Link) Peer(id attestation.NodeID) PeerStatus {
	if id == l.self {
		return PeerStatus{Path: PathDirect, Version: l.opts.Version, Protocol: Protocol, Seen: l.opts.Now()}
	}
	status := l.peers.get(id).status
	status.Path = PathNone
	if l.mesh != nil {
		status.Path = l.mesh.Path(id)
	}
	return status
}

// Stats returns the link's counters.
func (l *Link) Stats() Stats {
	return Stats{Requests: l.shares.count(), Refusals: l.peers.refusals.Counts()}
}
