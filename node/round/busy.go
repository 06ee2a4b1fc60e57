package round

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/corpus"
)

// bidCounts is how long a bid without an invite is taken to lead to a turn.
const bidCounts = 5 * time.Second

// promises are the first turns that agents have bid for, and have not yet been
// given as jobs. They only guide bids, so a restart may forget them.
type promises struct {
	mu   sync.Mutex
	open map[engagementKey]promise
}

type promise struct {
	agent string
	until time.Time
}

func (p *promises) add(e *corpus.Engagement, until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open[keyFor(e)] = promise{e.Agent, until}
}

func (p *promises) remove(e *corpus.Engagement) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, keyFor(e))
}

// count returns how many an agent has made, and forgets all that have lapsed.
func (p *promises) count(name string, now time.Time) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.open, func(_ engagementKey, made promise) bool { return now.After(made.until) })
	for _, made := range p.open {
		if made.agent == name {
			n++
		}
	}
	return n
}

// firstPhaseTime is how long a query's answers may take.
func firstPhaseTime(q corpus.Query) time.Duration {
	return q.Deadline.Sub(q.Created) / 100 * time.Duration(q.Method().Phases[0].Share)
}

// busy declines a turn that would wait for a slot, and then come too late.
func (s bidder) busy(tx *store.Tx, q corpus.Query, name string) (*corpus.Decline, error) {
	wait, call, err := s.o.Agents.Forecast(tx, agent.Name(name), s.promised.count(name, s.o.Now()))
	if err != nil || wait == 0 || wait+call <= firstPhaseTime(q) {
		return nil, err
	}
	why := fmt.Sprintf("the agent is busy for about %s; ask again then, or allow the round more time", max(wait.Round(time.Second), time.Second))
	return &corpus.Decline{Reason: corpus.DeclineNoCapacity, Why: why}, nil
}
