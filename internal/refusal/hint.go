package refusal

import (
	"errors"
	"math/rand/v2"
	"strconv"
	"time"
)

// A hint is no shorter than minHint, or those refused would come back in a
// loop. It may be a peer's word, so it keeps nobody away longer than MaxHint.
const (
	minHint = 100 * time.Millisecond
	MaxHint = 10 * time.Minute
)

// After returns a copy of r with the hint to wait so long before trying again.
// Zero is no hint.
func (r *Refusal) After(wait time.Duration) *Refusal {
	c := *r
	if c.RetryAfterMS = 0; wait > 0 {
		c.RetryAfterMS = (min(max(wait, minHint), MaxHint) + time.Millisecond - 1).Milliseconds()
	}
	return &c
}

// Hint returns how long the refusal in err asks to be left alone, or 0.
func Hint(err error) time.Duration {
	r, ok := errors.AsType[*Refusal](err)
	if !ok {
		return 0
	}
	return time.Duration(min(max(r.RetryAfterMS, 0), MaxHint.Milliseconds())) * time.Millisecond
}

// Seconds spells a hint for HTTP's Retry-After.
func Seconds(hint time.Duration) string {
	return strconv.Itoa(int((hint + time.Second - 1) / time.Second))
}

// Spread lengthens a hint by up to a quarter, so that those who were refused
// together do not return together.
func Spread(hint time.Duration) time.Duration { return hint + rand.N(hint/4+1) }
