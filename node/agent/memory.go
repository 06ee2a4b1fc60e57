package agent

import "slices"

// Bounds on the working memory of all bindings together. The oldest outcome
// goes first, and is then lost as in a restart.
const (
	maxMemoryBytes = 16 << 20
	maxMemos       = 4096
)

// A memo is an outcome that its binding may still need.
type memo struct {
	binding Binding
	step    string
	outcome Outcome
}

type memory struct {
	memos []memo // oldest first
	bytes int
}

func (w *memory) forget(gone func(memo) bool) {
	w.memos = slices.DeleteFunc(w.memos, func(m memo) bool {
		if !gone(m) {
			return false
		}
		w.bytes -= len(m.outcome.Text)
		return true
	})
}

func (s *Service) remember(m memo) {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	w := &s.memory
	w.bytes += len(m.outcome.Text)
	excess := len(w.memos) + 1 - maxMemos
	w.forget(func(old memo) bool {
		excess--
		return excess >= 0 || w.bytes > maxMemoryBytes || !now.Before(old.binding.Expires)
	})
	w.memos = append(w.memos, m)
}

// Recall returns the outcome of a step, while it is in working memory.
func (s *Service) Recall(id BindingID, step string) (Outcome, bool) {
	now := s.now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range slices.Backward(s.memory.memos) {
		if m.binding.ID == id && m.step == step && now.Before(m.binding.Expires) {
			return m.outcome, true
		}
	}
	return Outcome{}, false
}
