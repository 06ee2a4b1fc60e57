package round

import (
	"context"
	"errors"
	"slices"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/corpus"
	"moot/node/room"
	"moot/seeddir"
)

// A roundDriver drives one round. Only its goroutine touches it.
type roundDriver struct {
	*Requester
	id    corpus.QueryID
	round *corpus.Round // as the last step saw it

	testing       map[attestation.ParticipantID]bool
	away          map[attestation.NodeID]bool
	woke, offline time.Time
	deaf          time.Duration
	listening     time.Time // when the last step began, if it waited for a turn
}

// asleepAfter is how long a wait must overrun to show that the machine slept.
const asleepAfter = 3 * heartbeat

func (s *Requester) driveRound(id corpus.QueryID) {
	s.drivers.spawn(string(id), s.memory.hold(id, s.self), func(ctx context.Context) {
		d := &roundDriver{Requester: s, id: id, testing: map[attestation.ParticipantID]bool{}, away: map[attestation.NodeID]bool{}, woke: s.o.Now().Add(-s.drivers.age())}
		s.drivers.all.Go(func() { s.seekTurns(ctx, id) }) // the driver is counted there too
		s.drive(ctx, "drive round "+string(id), d.topics, d.next, func(step Step) error { return d.do(ctx, step) }, d.giveUp)
	})
}

func (d *roundDriver) topics() []wake.Topic {
	topics := append(Topics(d.id), seeddir.RevocationTopic)
	if d.round != nil && !d.round.Answer.IsZero() { // only then is a panelist's being ready waited for
		topics = append(topics, room.Topic(d.round.Policy.Room))
	}
	return topics
}

func (d *roundDriver) next() (Step, error) {
	now := d.o.Now()
	d.notice(now)
	f := Facts{
		Ready: map[attestation.ParticipantID]bool{}, Revoked: map[attestation.NodeID]bool{},
		Testing: d.testing, Away: d.away, Self: d.self, Woke: d.woke, Offline: d.offline, Deaf: d.deaf,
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
	d.round, f.Uncarried = f.Round, !d.o.Rooms.Status(f.Round.Policy.Room).Live
	// Once a panelist has spoken it has the attachments too, and gives them back on demand.
	f.Supplied = len(d.unsupplied(f.Round)) == 0 || f.Round.Speakers() > 0
	if !now.Before(f.Round.Query.Expires()) {
		d.memory.forget(d.id)
	}
	step := Next(f, now)
	if d.listening = (time.Time{}); len(step.Awaiting) > 0 {
		d.listening = now
	}
	return step, nil
}

func (d *roundDriver) do(ctx context.Context, step Step) error {
	switch step.Do {
	case Wait:
		for _, node := range step.Awaiting {
			if d.online() {
				d.link.Check(node)
			}
		}
	case Baseline:
		return d.baseline(ctx, d.round)
	case TestPatch:
		d.testAside(ctx, step.Seat)
	case Dispatch:
		return d.Dispatch(ctx, d.id)
	case Select:
		return d.selectOrAsk(d.id)
	case OpenRoom:
		return d.OpenRoom(d.id)
	case Invite:
		return d.summon(ctx, d.round)
	case GrantTerminal:
		return d.GrantTerminal(ctx, d.id)
	case Call:
		if !slices.ContainsFunc(d.round.Panel, func(s corpus.Seat) bool { return s.Out == nil && d.round.Pending(&s) != nil }) {
			d.deaf = 0 // a new phase begins
		}
		return d.update(d.id, d.callPanel)
	case Drop:
		return d.drop(step.Seat, step.Why)
	case Sift:
		return d.sift(ctx, d.id)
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
	case Lapse:
		return d.Cancel(d.id)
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

// notice keeps track of who could not hear whom. While we have no relay ourselves,
// nobody counts as away.
func (d *roundDriver) notice(now time.Time) {
	if d.listening.IsZero() {
		return
	}
	waited, online := now.Sub(d.listening), d.online()
	if waited > asleepAfter {
		d.woke = now
	}
	if waited > asleepAfter || !online && d.needsRelay(d.round) && now.Before(d.round.Query.Deadline) {
		d.deaf += waited
	}
	if !online {
		d.offline = now
		return
	}
	for _, seat := range d.round.Panel {
		if absent := d.link.Peer(seat.Node).Absent; absent != d.away[seat.Node] {
			d.away[seat.Node] = absent
			d.db.Hub.Announce(memoryTopic(d.id)) // for those who watch the round
		}
	}
}

func (s *common) online() bool { return len(s.o.Federation.Relays.Conns()) > 0 }
