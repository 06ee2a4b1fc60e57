package round

import (
	"context"
	"sync"
	"time"

	"moot/attestation"
	"moot/internal/store"
	"moot/internal/wake"
	"moot/node/corpus"
	"moot/node/room"
)

// An engagementDriver drives one engagement. Only its goroutine touches it.
type engagementDriver struct {
	*Provider
	key        engagementKey
	engagement *corpus.Engagement // as the last step saw it

	known    []attestation.Signed[room.Record] // the room's facts that came with the invite
	readying bool
	aside    sync.WaitGroup
}

func (s *Provider) driveEngagement(key engagementKey, requester attestation.NodeID, known ...attestation.Signed[room.Record]) {
	s.drivers.spawn(string(key), s.memory.hold(key.query(), requester), func(ctx context.Context) {
		d := &engagementDriver{Provider: s, key: key, known: known}
		ctx, cancel := context.WithCancel(ctx)
		defer d.aside.Wait()
		defer cancel()
		topics := func() []wake.Topic { return []wake.Topic{engagements.Row(key)} }
		s.drive(ctx, "take part in round "+string(key.query()), topics, d.next, func(step Step) error { return d.do(ctx, step) }, d.giveUp)
	})
}

func (d *engagementDriver) next() (Step, error) {
	e, err := d.Provider.engagement(d.key)
	if err != nil {
		return Step{}, err
	}
	d.engagement, e.Ready = e, e.Ready || d.readying
	return NextFor(e, func(digest attestation.Digest) bool {
		_, held := d.memory.get(e.Query.ID, digest)
		return held
	}, d.o.Now()), nil
}

func (d *engagementDriver) do(ctx context.Context, step Step) error {
	e, policy := d.engagement, d.o.Provider
	if step.Do == Ready {
		d.getReady(ctx, e.Invite.Value.ID)
		return nil
	}
	// A requester who never comes back must not hold a step past the room's end.
	ctx, cancel := context.WithTimeout(ctx, e.Query.Expires().Sub(d.o.Now()))
	defer cancel()
	switch step.Do {
	case Join:
		return d.Join(ctx, e.Invite.Value.ID, d.known...)
	case DecideRole:
		return d.updateEngagement(d.key, func(tx *store.Tx, e *corpus.Engagement) error {
			return d.decideRole(tx, e, d.allows(e, policy.Roles, string(e.Assignment.Role)), true)
		})
	case DecideOverlay:
		return d.updateEngagement(d.key, func(tx *store.Tx, e *corpus.Engagement) error {
			duty := e.Duty(step.Overlay)
			return d.decideOverlay(tx, e, duty, duty.Overlay.Fits() && d.allows(e, policy.OverlayKinds, string(duty.Overlay.Kind)))
		})
	case Think:
		return d.think(ctx, e, e.Duty(step.Overlay))
	case Speak:
		return d.Speak(ctx, e.Invite.Value.ID, step.Overlay)
	case ReportLost:
		return d.excuse(d.key, step.Overlay, lostTurn)
	case End:
		return d.updateEngagement(d.key, d.end)
	}
	return nil
}

// getReady says so to the room while the agent begins. Whatever keeps it from
// that for good will refuse the turn too, and is reported then.
func (d *engagementDriver) getReady(ctx context.Context, invite corpus.InviteID) {
	d.readying = true
	retry := wake.Retry{First: 35 * time.Millisecond, Limit: heartbeat, GiveUp: wake.IfFinal}
	d.aside.Go(func() { _ = retry.Run(ctx, func() error { return d.Ready(ctx, invite) }) })
}

// giveUp tells the requester, unless the step was overtaken by the owner or by
// the round's end.
func (d *engagementDriver) giveUp(step Step, cause error) error {
	again, err := d.next()
	if err != nil || again.Do != step.Do || again.Overlay != step.Overlay {
		return err
	}
	d.o.Log.Info("leaving a round", "query", d.key.query(), "step", step.Do, "err", cause)
	return d.excuse(d.key, step.Overlay, absence(cause))
}
