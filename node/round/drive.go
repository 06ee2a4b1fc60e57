package round

import (
	"context"
	"time"

	"moot/internal/refusal"
	"moot/internal/wake"
)

const (
	// heartbeat is how often a panelist who owes a turn is checked for life.
	heartbeat = 2 * time.Second
	// maxSleep bounds a wait, because timers stand still while a laptop sleeps.
	maxSleep = time.Minute
)

// drive takes steps until one says Stop. A step that fails for now is tried
// again; one that is refused for good goes to giveUp.
func (s *common) drive(ctx context.Context, topics func() []wake.Topic, next func() (Step, error), do func(Step) error, giveUp func(Step, error) error) {
	for pause := time.Duration(0); ctx.Err() == nil; {
		changed, unsubscribe := s.db.Hub.Subscribe(topics()...)
		step, err := next()
		switch {
		case err != nil:
		case step.Do == Stop:
			unsubscribe()
			return
		case step.Do == Wait:
			if sleep(ctx, s.patience(step), changed) {
				err = do(step)
			}
		default:
			if err = do(step); refusal.Final(err) && ctx.Err() == nil {
				err = giveUp(step, err)
			}
		}
		if err == nil {
			pause = 0
		} else if ctx.Err() == nil {
			s.o.Log.Debug("a step of a round will be tried again", "step", step.Do, "err", err)
			pause = min(max(2*pause, 25*time.Millisecond), heartbeat)
			sleep(ctx, pause, nil)
		}
		unsubscribe()
	}
}

// patience returns how long a Wait step waits if nothing changes.
func (s *common) patience(step Step) time.Duration {
	d := maxSleep
	if len(step.Awaiting) > 0 {
		d = heartbeat
	}
	if !step.Until.IsZero() {
		d = min(d, step.Until.Sub(s.o.Now()))
	}
	return d
}
