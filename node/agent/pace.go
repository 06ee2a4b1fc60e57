package agent

import (
	"time"

	"moot/internal/store"
)

// notePace keeps an agent's recent time per call in a round. A call that failed
// shows only that it takes at least so long.
func (s *Service) notePace(name Name, took time.Duration, failure error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch pace, known := s.pace[name]; {
	case !known && failure == nil:
		s.pace[name] = took
	case known && (failure == nil || took > pace):
		s.pace[name] = (3*pace + took) / 4
	}
}

// Forecast estimates how long a new turn would wait for one of the agent's slots,
// behind its jobs and so many promised turns, and how long it would then take.
// Both are zero for an agent that has been neither called nor tested.
func (s *Service) Forecast(tx *store.Tx, name Name, promised int) (wait, call time.Duration, err error) {
	agent, err := s.Get(tx, name)
	if err != nil {
		return 0, 0, err
	}
	s.mu.Lock()
	call, known := s.pace[name]
	ahead := int64(promised)
	for _, job := range s.jobs {
		if job.payers[0] == name {
			ahead++
		}
	}
	s.mu.Unlock()
	if !known {
		report, err := tested(tx, agent.Profile)
		if err != nil || report == nil || !report.Passed {
			return 0, 0, err
		}
		call = time.Duration(report.TookMS) * time.Millisecond
	}
	return time.Duration(ahead/agent.Profile.Budget.Concurrent) * call, call, nil
}
