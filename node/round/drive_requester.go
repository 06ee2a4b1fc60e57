package round

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/link"
	"moot/node/corpus"
	"moot/relay"
	"moot/seeddir"
)

// A roundDriver drives one round. Only its goroutine touches it.
type roundDriver struct {
	*Requester
	id     corpus.QueryID
	round  *corpus.Round // as the last step saw it
	absent map[attestation.NodeID]time.Time
}

func (s *Requester) driveRound(id corpus.QueryID) {
	s.drivers.spawn(string(id), s.memory.hold(id, s.self), func(ctx context.Context) {
		d := &roundDriver{Requester: s, id: id, absent: map[attestation.NodeID]time.Time{}}
		s.drive(ctx, "drive round "+string(id), append(Topics(id), seeddir.RevocationTopic), d.next, func(step Step) error { return d.do(ctx, step) }, d.giveUp)
	})
}

func (d *roundDriver) next() (Step, error) {
	now := d.o.Now()
	f := Facts{
		Ready: map[attestation.ParticipantID]bool{}, Revoked: map[attestation.NodeID]bool{},
		Absent: d.absent, Started: now.Add(-d.drivers.age()),
	}
	err := d.db.View(func(tx *store.Tx) (err error) {
		if f.Round, err = loadRound(tx, d.id); err != nil {
			return err
		}
		view, err := d.roomOf(tx, f.Round)
		for _, seat := range f.Round.Panel {
			f.Ready[seat.Participant] = isReady(view, seat.Participant)
			if err == nil {
				f.Revoked[seat.Node], err = d.o.Federation.Directory.Revoked(tx, seat.Node)
			}
		}
		return err
	})
	if err != nil {
		return Step{}, err
	}
	d.round = f.Round
	// Once a panelist has spoken it has the attachments too, and gives them back on demand.
	f.Supplied = len(d.unsupplied(f.Round)) == 0 || f.Round.Speakers() > 0
	if !now.Before(f.Round.Query.Expires()) {
		d.memory.forget(d.id)
	}
	return Next(f, now), nil
}

func (d *roundDriver) do(ctx context.Context, step Step) error {
	switch step.Do {
	case Wait:
		d.checkLife(ctx, step.Awaiting)
	case Dispatch:
		return d.Dispatch(ctx, d.id)
	case Select:
		return d.selectOrAsk(d.id)
	case OpenRoom:
		return d.OpenRoom(d.id)
	case Activate:
		ctx, cancel := context.WithTimeout(ctx, awayAfter)
		defer cancel()
		return d.Activate(ctx, d.id)
	case Invite:
		return d.Invite(d.id)
	case GrantTerminal:
		return d.GrantTerminal(ctx, d.id)
	case Call:
		return d.callPanel(d.id)
	case Drop:
		return d.drop(step.Seat, step.Why)
	case Draft:
		return d.Draft(ctx, d.id)
	case Accept:
		return d.Accept(d.id, d.round.Draft.Digest)
	case Publish:
		return d.Publish(d.id, d.round.Draft.Digest)
	case Settle:
		return d.Settle(d.id)
	case Satisfy:
		return d.Satisfy(d.id)
	case Fail:
		return d.fail(step.Cause)
	}
	return nil
}

func (d *roundDriver) drop(at int, why corpus.Absence) error {
	return d.update(d.id, func(_ *store.Tx, r *corpus.Round) error {
		if seat := &r.Panel[at]; r.Awaited(seat) {
			r.Drop(seat, why)
		}
		return nil
	})
}

func (d *roundDriver) fail(cause error) error {
	return d.update(d.id, func(_ *store.Tx, r *corpus.Round) error {
		r.Fail(refusal.From(refusal.Round, cause))
		return nil
	})
}

// giveUp fails the round, unless the step was overtaken: its facts were read
// before a panelist dropped out or a person acted, and Next now says otherwise.
func (d *roundDriver) giveUp(step Step, cause error) error {
	again, err := d.next()
	if err != nil || again.Do != step.Do || again.Seat != step.Seat || errors.Is(cause, corpus.ErrStaleDraft) {
		return err
	}
	return d.fail(cause)
}

// checkLife notes since when each node has been out of reach. While we have no
// relay ourselves, nobody counts as away.
func (d *roundDriver) checkLife(ctx context.Context, nodes []attestation.NodeID) {
	ctx, cancel := context.WithTimeout(ctx, heartbeat)
	defer cancel()
	failures := make([]error, len(nodes))
	var pings sync.WaitGroup
	for i, node := range nodes {
		pings.Go(func() { _, failures[i] = d.link.Ping(ctx, node) })
	}
	pings.Wait()
	online := slices.ContainsFunc(d.o.Federation.Relays.Status(), func(s relay.Status) bool { return s.Connected })
	for i, node := range nodes {
		if !online || !errors.Is(failures[i], link.ErrUnreachable) && !errors.Is(failures[i], link.ErrTimeout) {
			delete(d.absent, node)
		} else if _, known := d.absent[node]; !known {
			d.absent[node] = d.o.Now()
		}
	}
}
