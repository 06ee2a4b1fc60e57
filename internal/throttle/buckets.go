// Package throttle keeps one caller from taking what is everyone's: a token
// bucket for each key, and a log that a flood cannot fill.
package throttle

import (
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// generation is how many keys are met before the idle ones are forgotten.
const generation = 1 << 14

// Buckets holds a token bucket for each key. Callers choose their keys, so it
// keeps two generations of them at most. A key in use is never forgotten: it
// moves to the newer one. It is safe for concurrent use.
type Buckets[K comparable] struct {
	limit rate.Limit
	burst int

	mu           sync.Mutex
	newer, older map[K]*rate.Limiter
}

// New returns buckets that hold burst tokens each, and refill at limit.
func New[K comparable](limit rate.Limit, burst int) *Buckets[K] {
	return &Buckets[K]{limit: limit, burst: burst, newer: map[K]*rate.Limiter{}}
}

// Take takes n tokens and returns 0, or takes none and returns how long it is
// until there are n. More than the burst costs a full bucket.
func (b *Buckets[K]) Take(key K, n int, now time.Time) (wait time.Duration) {
	n = min(n, b.burst)
	b.mu.Lock()
	defer b.mu.Unlock()
	bucket := b.of(key)
	if wait = b.until(bucket, n, now); wait == 0 {
		bucket.AllowN(now, n)
	}
	return wait
}

// Wait returns how long it is until key has a token, and takes none.
func (b *Buckets[K]) Wait(key K, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.newer[key] == nil && b.older[key] == nil {
		return 0
	}
	return b.until(b.of(key), 1, now)
}

func (b *Buckets[K]) until(bucket *rate.Limiter, n int, now time.Time) time.Duration {
	// Taking nothing tells the bucket the time. It would otherwise stay empty
	// after the clock was set back, until that had caught up.
	bucket.AllowN(now, 0)
	lacking := max(float64(n)-bucket.TokensAt(now), 0)
	return time.Duration(lacking / float64(b.limit) * float64(time.Second))
}

func (b *Buckets[K]) of(key K) *rate.Limiter {
	if bucket := b.newer[key]; bucket != nil {
		return bucket
	}
	bucket := b.older[key]
	if bucket == nil {
		bucket = rate.NewLimiter(b.limit, b.burst)
	}
	if len(b.newer) >= generation {
		b.older, b.newer = b.newer, map[K]*rate.Limiter{}
	}
	b.newer[key] = bucket
	return bucket
}
