package refusal

import (
	"cmp"
	"slices"
	"sync"
)

// maxCauses bounds a Tally, since some codes are a peer's choice.
const maxCauses = 256

// A Count is how often one cause was met.
type Count struct {
	Layer Layer  `json:"layer"`
	Code  Code   `json:"code"`
	Count uint64 `json:"count"`
}

// Counts are sorted by layer and code.
type Counts []Count

func (c Counts) find(layer Layer, code Code) (int, bool) {
	return slices.BinarySearchFunc(c, Count{Layer: layer, Code: code}, func(a, b Count) int {
		return cmp.Or(cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.Code, b.Code))
	})
}

// A Tally counts refusals by layer and code. Its zero value is ready, and it
// is safe for concurrent use.
type Tally struct {
	mu     sync.Mutex
	counts Counts
}

// Add counts err as From reads it. Past the bound, new causes share the code
// "other" of the given layer.
func (t *Tally) Add(layer Layer, err error) {
	r := From(layer, err)
	t.mu.Lock()
	defer t.mu.Unlock()
	cause := Count{Layer: r.Layer, Code: r.Code}
	at, found := t.counts.find(cause.Layer, cause.Code)
	if !found && len(t.counts) >= maxCauses {
		cause = Count{Layer: layer, Code: "other"}
		at, found = t.counts.find(cause.Layer, cause.Code)
	}
	if !found {
		t.counts = slices.Insert(t.counts, at, cause)
	}
	t.counts[at].Count++
}

// Counts returns a copy of the counts so far.
func (t *Tally) Counts() Counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.counts)
}
