package control

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/sensorium/record"
)

const (
	maxQueue  = 16               // claims that wait for one terminal
	maxWait   = 10 * time.Minute // in the queue
	maxLease  = time.Minute      // between renewals, so that a holder who vanishes blocks nobody for long
	maxHold   = time.Hour        // of one tenure, however often it is renewed
	maxEnded  = 64               // claims whose end is remembered, for requests that arrive twice
	ownerHold = 2 * time.Second  // after the owner's keystroke, claims wait
	ownerBar  = 10 * time.Second // after a preemption, claims are refused until the owner has been quiet this long

	claimPrefix = "sensorium-control-claim:"
	leasePrefix = "sensorium-control-lease:"
)

// A caller is a participant, and the node whose key was proven.
type caller struct {
	node attestation.NodeID
	who  attestation.ParticipantID
}

// Terms are what a claim was made under. It ends when they change.
type terms struct {
	publication record.InterfaceID
	generation  record.Ref
	stretch     uint64
}

// A claim is a request for control. It waits in the queue, becomes a tenure
// when it gets an epoch, and ends once.
type claim struct {
	id      record.ClaimID
	terms   terms
	member  string
	by      caller
	length  time.Duration // of the lease it asks for
	handoff bool          // the holder may pass it ahead of the queue
	expires time.Time     // of the wait, then of the lease

	epoch    uint64
	issued   time.Time
	sequence uint64 // the highest admitted

	end *refusal.Refusal
}

func (c claim) lease() record.LeaseID {
	return record.LeaseID(fmt.Sprintf("%s%s:%d", leasePrefix, strings.TrimPrefix(string(c.id), claimPrefix), c.epoch))
}

// A fence is what a caller shows to act as the holder.
type fence struct {
	by    caller
	lease record.LeaseID
	epoch uint64
}

func (c claim) fence() fence { return fence{c.by, c.lease(), c.epoch} }

// A machine decides who controls one terminal. It is a value: each step takes
// the time and returns the next machine, without touching the one it was given.
type machine struct {
	epoch  uint64
	holder claim // of epoch 0 while nobody holds
	queue  []claim
	ended  []claim // oldest first
	owner  time.Time
	barred time.Time
}

func (m machine) held() bool { return m.holder.epoch != 0 }

// live returns the holder's claim, if any, and then the queue.
func (m machine) live() []claim {
	if m.held() {
		return append([]claim{m.holder}, m.queue...)
	}
	return m.queue
}

// find returns a caller's claim in whatever state, and its place in the queue from 1.
func (m machine) find(by caller, id record.ClaimID) (c claim, position int, ok bool) {
	is := func(c claim) bool { return c.by == by && c.id == id }
	if i := slices.IndexFunc(m.queue, is); i >= 0 {
		return m.queue[i], i + 1, true
	}
	if i := slices.IndexFunc(m.ended, is); i >= 0 {
		return m.ended[i], 0, true
	}
	if is(m.holder) {
		return m.holder, 0, true
	}
	return claim{}, 0, false
}

// void ends each live claim for which why gives a reason.
func (m machine) void(why func(claim) *refusal.Refusal) machine {
	live := m.live()
	m.holder, m.queue = claim{}, nil
	for _, c := range live {
		switch c.end = why(c); {
		case c.end != nil:
			m = m.remember(c)
		case c.epoch != 0:
			m.holder = c
		default:
			m.queue = append(m.queue, c)
		}
	}
	return m
}

func (m machine) remember(c claim) machine {
	m.ended = append(slices.Clone(m.ended[max(0, len(m.ended)-maxEnded+1):]), c)
	return m
}

func (m machine) end(by caller, why *refusal.Refusal) machine {
	return m.void(func(c claim) *refusal.Refusal {
		if c.by == by {
			return why
		}
		return nil
	})
}

// at lets time pass: it ends what has lapsed, and hands control to the first in the queue.
func (m machine) at(now time.Time) machine {
	m = m.void(func(c claim) *refusal.Refusal {
		switch {
		case now.Before(c.expires):
			return nil
		case c.epoch == 0:
			return ErrBusy
		}
		return ErrExpired
	})
	if m.held() || len(m.queue) == 0 || now.Before(m.owner) {
		return m
	}
	return m.handTo(0, now)
}

func (m machine) handTo(i int, now time.Time) machine {
	m.epoch++
	m.holder, m.queue = m.queue[i], slices.Delete(slices.Clone(m.queue), i, i+1)
	m.holder.epoch, m.holder.issued, m.holder.expires = m.epoch, now, now.Add(min(m.holder.length, maxLease))
	return m
}

// due is when time alone next changes the machine; zero for never.
func (m machine) due() (first time.Time) {
	if !m.held() && len(m.queue) > 0 {
		first = m.owner
	}
	for _, c := range m.live() {
		first = earlier(first, c.expires)
	}
	return first
}

// claim queues c for at most wait. A claim that is known changes nothing: were
// it taken as new, a late copy would win back what the owner had preempted.
func (m machine) claim(c claim, wait time.Duration, now time.Time) (machine, error) {
	m = m.at(now)
	if _, _, known := m.find(c.by, c.id); known {
		return m, nil
	}
	switch {
	case now.Before(m.barred):
		return m, ErrPreempted
	case slices.ContainsFunc(m.live(), func(o claim) bool { return o.by == c.by || o.id == c.id }):
		return m, ErrClaimExists
	case len(m.queue) >= maxQueue:
		return m, ErrBusy.Because("%d others are waiting for control", maxQueue)
	}
	c.expires = now.Add(min(wait, maxWait))
	m.queue = append(slices.Clip(m.queue), c)
	return m.at(now), nil
}

// cancel ends a claim, even one that has just been seated or has yet to arrive.
func (m machine) cancel(by caller, id record.ClaimID, now time.Time) machine {
	switch c, _, known := m.find(by, id); {
	case !known:
		m = m.remember(claim{id: id, by: by, end: errGivenUp})
	case c.end == nil:
		m = m.end(by, errGivenUp)
	}
	return m.at(now)
}

// check passes only the holder's current fence.
func (m machine) check(f fence, now time.Time) error {
	if m.held() && m.holder.fence() == f {
		if !now.Before(m.holder.expires) {
			return ErrExpired
		}
		return nil
	}
	if c, ok := m.past(f); ok {
		return c.end
	}
	if m.held() && m.holder.by == f.by {
		return ErrStale
	}
	return ErrRequired
}

func (m machine) past(f fence) (claim, bool) {
	i := slices.IndexFunc(m.ended, func(c claim) bool { return c.epoch != 0 && c.fence() == f })
	if i < 0 {
		return claim{}, false
	}
	return m.ended[i], true
}

// renew keeps the epoch. It never shortens a lease.
func (m machine) renew(f fence, length time.Duration, now time.Time) (machine, error) {
	if err := m.check(f, now); err != nil {
		return m, err
	}
	until := now.Add(min(length, maxLease, m.holder.issued.Add(maxHold).Sub(now)))
	if until.After(m.holder.expires) {
		m.holder.expires = until
	}
	return m, nil
}

// release ends the tenure. With a target it is a handoff: that claim, which
// must have agreed to one, goes ahead of the queue.
func (m machine) release(f fence, target record.ClaimID, now time.Time) (machine, error) {
	if c, ok := m.past(f); ok && c.end == errGivenUp {
		return m, nil
	}
	m = m.at(now)
	if err := m.check(f, now); err != nil {
		return m, err
	}
	if target == "" {
		return m.end(f.by, errGivenUp).at(now), nil
	}
	i := slices.IndexFunc(m.queue, func(c claim) bool { return c.id == target && c.handoff })
	if i < 0 {
		return m, ErrNoTaker
	}
	return m.end(f.by, errGivenUp).handTo(i, now), nil
}

// advance admits the holder's next sequence number. Gaps are fine: they are
// inputs that never arrived, and now never will be admitted.
func (m machine) advance(f fence, sequence uint64, now time.Time) (machine, error) {
	if err := m.check(f, now); err != nil {
		return m, err
	}
	if sequence <= m.holder.sequence {
		return m, ErrStale.Because("input %d is not after input %d", sequence, m.holder.sequence)
	}
	m.holder.sequence = sequence
	return m, nil
}

// preempt is the owner's keystroke. Taking control from a holder also empties
// the queue, or the next in line would type into the owner's repair.
func (m machine) preempt(now time.Time) machine {
	m.owner = now.Add(ownerHold)
	if m = m.at(now); m.held() || now.Before(m.barred) {
		m.barred = now.Add(ownerBar)
		m = m.void(func(claim) *refusal.Refusal { return ErrPreempted })
	}
	return m
}
