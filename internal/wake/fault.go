package wake

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"moot/internal/refusal"
)

// A Fault is work that a Retry is repeating because of an unexpected error: not
// a refusal or an absent peer, which pass, but a defect or a damaged store.
type Fault struct {
	What     string
	Err      string // of the last attempt
	Since    time.Time
	Attempts int
}

// Faults returns the present faults, oldest first.
func (h *Hub) Faults() []Fault {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.SortedFunc(maps.Values(h.faults), func(a, b Fault) int {
		return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.What, b.What))
	})
}

// A reporter tells a hub, if there is one, how one run of a Retry is faring.
type reporter struct {
	hub   *Hub
	what  string
	fault Fault
}

func (r *reporter) failed(err error) {
	if r.what == "" {
		return
	}
	log := r.hub.log()
	if !refusal.Unexpected(err) {
		r.clear()
		log.Debug("work has to wait", "work", r.what, "err", err)
		return
	}
	if r.fault.Err != err.Error() {
		log.Error("work failed, and will be tried again", "work", r.what, "err", err)
	}
	r.fault = Fault{r.what, err.Error(), cmp.Or(r.fault.Since, time.Now()), r.fault.Attempts + 1}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	if r.hub.faults == nil {
		r.hub.faults = map[*reporter]Fault{}
	}
	r.hub.faults[r] = r.fault
}

func (r *reporter) clear() {
	if r.fault.Attempts == 0 {
		return
	}
	r.fault = Fault{}
	r.hub.mu.Lock()
	defer r.hub.mu.Unlock()
	delete(r.hub.faults, r)
}
