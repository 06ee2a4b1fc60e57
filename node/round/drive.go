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
func (s *common) drive(ctx context.Context, what string, topics func() []wake.Topic, next func() (Step, error), do func(Step) error, giveUp func(Step, error) error) {
	retry := wake.Retry{What: what, Hub: s.db.Hub, First: 35 * time.Millisecond, Limit: heartbeat}
	for stop := false; !stop && ctx.Err() == nil; {
		_ = retry.Run(ctx, func() error { // it fails only when ctx ends
			changed, unsubscribe := s.db.Hub.Subscribe(topics()...)
			defer unsubscribe()
			step, err := next()
			switch {
			case err != nil:
			case step.Do == Stop:
				stop = true
			case step.Do == Wait:
				if wake.Sleep(ctx, s.patience(step), changed) {
					err = do(step)
				}
			default:
				if err = do(step); refusal.Final(err) && ctx.Err() == nil {
					err = giveUp(step, err)
				}
			}
			return err
		})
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
