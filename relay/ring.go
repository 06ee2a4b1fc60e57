package relay

import (
	"crypto/rand"
	"slices"
	"sort"
)

const (
	// maxReplayBytes bounds one room's ring.
	maxReplayBytes = 4 << 20
	// entryBytes is charged for each frame besides its body, so empty ones count too.
	entryBytes = 64
	// maxLatest bounds the (sender, audience) pairs with a Latest frame in one ring.
	maxLatest = 1024
)

type entry struct {
	seq uint64
	Frame
}

type latestEntry struct {
	entry
	sender nodeKey
}

// A ring numbers the frames of one room and epoch, and keeps the newest. Latest
// frames are kept apart, so that replacing one leaves no hole among the others
// and a busy terminal pushes no turn out.
type ring struct {
	id      RingID
	head    uint64 // the last number given
	lost    uint64 // the last number dropped for lack of room
	bytes   int
	ordered fifo[entry]
	latest  []latestEntry // by rising seq
	bodies  slab
}

func newRing() ring {
	var r ring
	_, _ = rand.Read(r.id[:]) // documented never to fail
	return r
}

// add copies f into the ring.
func (r *ring) add(sender nodeKey, f Frame) {
	r.head++
	r.bytes += entryBytes + len(f.Body)
	if f.Class == Ordered {
		f.Body = r.bodies.clone(f.Body)
		r.ordered.push(entry{r.head, f})
	} else {
		var spare []byte
		i := slices.IndexFunc(r.latest, func(e latestEntry) bool { return e.Audience == f.Audience && e.sender == sender })
		if i >= 0 {
			spare = r.removeLatest(i).Body
		}
		if cap(spare) > 2*len(f.Body) {
			spare = nil // or a small frame would hold memory that it is not charged for
		}
		f.Body = append(spare[:0], f.Body...)
		r.latest = append(r.latest, latestEntry{entry{r.head, f}, sender})
	}
	r.trim(maxReplayBytes)
}

func (r *ring) removeLatest(i int) entry {
	removed := r.latest[i].entry
	r.latest = slices.Delete(r.latest, i, i+1)
	r.bytes -= entryBytes + len(removed.Body)
	return removed
}

// trim drops the oldest frames until the rest fit in limit.
func (r *ring) trim(limit int) {
	for r.bytes > limit || len(r.latest) > maxLatest {
		var dropped entry
		if r.ordered.len == 0 || len(r.latest) > 0 && r.latest[0].seq < r.ordered.at(0).seq {
			dropped = r.removeLatest(0)
		} else {
			dropped = r.ordered.pop()
			r.bytes -= entryBytes + len(dropped.Body)
		}
		r.lost = dropped.seq
	}
}

// after yields the frames kept after cursor, in order. Their bodies are good
// until the ring next changes.
func (r *ring) after(cursor uint64, yield func(Delivery) bool) {
	// No more than head-cursor frames follow the cursor, so a member that is
	// keeping up searches only the end.
	skip := r.ordered.len - int(min(r.head-cursor, uint64(r.ordered.len)))
	i := skip + sort.Search(r.ordered.len-skip, func(i int) bool { return r.ordered.at(skip+i).seq > cursor })
	j := sort.Search(len(r.latest), func(j int) bool { return r.latest[j].seq > cursor })
	for i < r.ordered.len || j < len(r.latest) {
		var e *entry
		if j == len(r.latest) || i < r.ordered.len && r.ordered.at(i).seq < r.latest[j].seq {
			e, i = r.ordered.at(i), i+1
		} else {
			e, j = &r.latest[j].entry, j+1
		}
		if !yield(Delivery{Seq: e.seq, Frame: e.Frame, Gap: cursor < r.lost}) {
			return
		}
		cursor = e.seq
	}
}
