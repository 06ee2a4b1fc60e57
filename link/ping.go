package link

import (
	"context"
	"time"

	"moot/attestation"
	"moot/link/mesh"
)

// The link's own routes. Admit is asked about them like any other.
const (
	pingRoute  Route[struct{}, pingReply]  = "link/ping"
	pathsRoute Route[mesh.Card, mesh.Card] = "link/paths"
)

// checkTimeout is long enough for a bad link, on which a ping waits behind data.
const checkTimeout = 10 * time.Second

type pingReply struct {
	Time time.Time `json:"time"`
}

// A Pong describes one round trip.
type Pong struct {
	RTT     time.Duration
	Path    Path
	Time    time.Time // by the peer's clock
	Version string
}

// Ping times a request to a peer. It first connects and lets the search for a
// direct path end, so that the result is what later requests will see.
func (l *Link) Ping(ctx context.Context, to attestation.NodeID) (Pong, error) {
	if l.mesh != nil && to != l.self {
		l.opts.Relays.Retry() // someone is watching, so do not sit out a backoff
		if _, err := Call(ctx, l, to, pingRoute, struct{}{}); err != nil {
			return Pong{}, err
		}
		l.mesh.Settle(ctx, to)
	}
	start := time.Now()
	reply, err := Call(ctx, l, to, pingRoute, struct{}{})
	if err != nil {
		return Pong{}, err
	}
	status := l.Peer(to)
	return Pong{RTT: time.Since(start), Path: status.Path, Time: reply.Time, Version: status.Version}, nil
}

// Check pings a peer in the background, which leaves a connection ready. The peer
// is Absent if that fails, and nothing else has come from it meanwhile.
func (l *Link) Check(to attestation.NodeID) {
	var before peer
	if to != l.self {
		l.peers.update(to, func(p *peer) { before, p.checking = *p, true })
	}
	if to == l.self || before.checking {
		return
	}
	started := l.spawn(func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		_, err := Call(ctx, l, to, pingRoute, struct{}{})
		l.peers.update(to, func(p *peer) {
			p.checking, p.status.Absent = false, Unanswered(err) && p.status.Seen.Equal(before.status.Seen)
		})
	})
	if !started {
		l.peers.update(to, func(p *peer) { p.checking = false })
	}
}

// introduce swaps UDP addresses with a member when that is due, off the path of
// the request that came before it.
func (l *Link) introduce(to attestation.NodeID) {
	if l.mesh == nil || !l.mesh.IntroductionDue(to) || !l.opts.Member(to) || !l.mesh.BeginIntroduction(to) {
		return
	}
	l.spawn(func(ctx context.Context) {
		defer l.mesh.EndIntroduction(to)
		ctx, cancel := context.WithTimeout(ctx, mesh.IntroductionTimeout)
		defer cancel()
		theirs, err := Call(ctx, l, to, pathsRoute, l.mesh.Card(ctx, to))
		if err != nil {
			l.opts.Log.Debug("no addresses from peer", "peer", to, "err", err)
			return
		}
		l.mesh.Learn(to, theirs, false)
	})
}

func (l *Link) answerIntroduction(ctx context.Context, from attestation.NodeID, theirs mesh.Card) (mesh.Card, error) {
	ours := l.mesh.Card(ctx, from)
	l.mesh.Learn(from, theirs, true)
	return ours, nil
}
