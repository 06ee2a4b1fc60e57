package room

import (
	"context"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/wake"
	"moot/link"
	"moot/node/room/seal"
)

// A peer is another node as the leader sees it, guarded by session.mu.
type peer struct {
	node     attestation.NodeID
	member   attestation.ParticipantID // one that has joined there; empty once the node is no reader
	since    uint64                    // messages accepted before it became one, which it may not have
	next     uint64                    // the first fact that it has not been sent
	key      seal.KeyID                // the last key that it has been sent
	nudged   uint64                    // the last of the leader's nudges that it has had; owned by push
	report   report
	reported time.Time
}

// told notes an update that started at fact next. If that one is lost on the
// way, the peer sees the gap later and syncs.
func (l *leader) told(p *peer, next uint64, u update) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p.next = max(p.next, next+uint64(len(u.Facts)))
	if u.Key != nil && u.Key.ID.Replaces(p.key) {
		p.key = u.Key.ID
	}
}

// brief returns what a node lacks from fact next on. Facts and key are of one
// moment, so a node that is told of a revocation is handed the key that
// followed it.
func (l *leader) brief(node attestation.NodeID, next uint64) (update, error) {
	l.mu.Lock()
	view := l.view
	key, reads := l.keys.Hand(node)
	l.mu.Unlock()
	if view.visible(node) == 0 {
		return update{}, ErrNoSeat
	}
	u, err := l.service.page(view, node, next)
	if reads && view.Open() && !u.More {
		u.Key = &key
	}
	return u, err
}

// answer serves a sync.
func (l *leader) answer(node attestation.NodeID, req syncRequest) (update, error) {
	u, err := l.brief(node, req.Next)
	if err != nil || u.Key == nil {
		return u, err
	}
	l.mu.Lock()
	p := l.peers[node]
	if p == nil || p.member == "" {
		l.mu.Unlock()
		return u, nil
	}
	var heard position
	if req.Report != nil {
		u.Resting = l.resting && !req.Report.Needed // or it is about to wake
		heard, p.report, p.reported = req.Report.Heard, *req.Report, l.service.opts.Now()
		if heard.Run != l.history.latest.Run || l.resting {
			p.report.Stranded = 0 // what was silent was this node, not the relay
		}
		l.poke.Raise()
	}
	// A join, ready or leave has no report. Its backlog only says where the
	// node's share of the messages begins.
	u.Backlog = l.history.after(heard, p.since, req.Report != nil)
	view, who := l.view, p.member
	l.mu.Unlock()

	l.told(p, req.Next, u)
	u.Attestation, err = l.service.attest(view, who)
	return u, err
}

// push keeps one node up to date, merging whatever happens while a call is
// under way. It outlives the session by one attempt to tell of its end, so ctx
// is the service's.
func (l *leader) push(ctx context.Context, p *peer) {
	news, cancel := l.hub.Subscribe(changed)
	defer cancel()
	retry := wake.Retry{
		What: "tell " + string(p.node) + " of room " + string(l.room), Hub: l.service.opts.DB.Hub,
		First: 30 * time.Millisecond, Limit: 45 * time.Second, Signal: news,
	}
	ctx, dismissed := context.WithCancel(ctx)
	defer dismissed()
	retry.Keep(ctx, func() error {
		for {
			l.mu.Lock()
			next, key, mark, nudges := p.next, p.key, l.view.HighWater, l.nudges
			last := p.member == "" || !l.view.Open()
			l.mu.Unlock()

			u, err := l.brief(p.node, next)
			u.Nudge = nudges != p.nudged
			if err == nil && (u.Nudge || len(u.Facts) > 0 || u.Key != nil && u.Key.ID != key) {
				err = l.call(ctx, p.node, u)
			}
			// A refusal of this node itself, for its passport or clock, can be put right.
			if err == nil || refusal.Final(err) && refusal.From(refusal.Room, err).Layer == refusal.Room {
				l.told(p, next, u)
				p.nudged = nudges
				if err = nil; u.More && len(u.Facts) > 0 { // a room that was forgotten has none left to tell
					continue
				}
			}
			if last && l.dismiss(p, mark) {
				dismissed()
			}
			return err
		}
	})
}

func (l *leader) call(ctx context.Context, node attestation.NodeID, u update) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	_, err := link.Call(ctx, l.service.opts.Link, node, pushRoute, u)
	return err
}

// dismiss forgets a peer, unless facts have come since the high-water mark:
// they may have made it a reader again.
func (l *leader) dismiss(p *peer, mark uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.view.HighWater != mark {
		return false
	}
	delete(l.peers, p.node)
	return true
}
