package attestation

import (
	"time"

	"moot/internal/refusal"
)

// Skew is how far two nodes' clocks may differ.
const Skew = 2 * time.Minute

// Refusals of records outside their lifetime.
var (
	ErrExpired = refusal.New(refusal.Record, refusal.Denied, "expired",
		"the record has expired", "get a fresh one; if it is fresh, check both machines' clocks")
	ErrClock = refusal.New(refusal.Record, refusal.Denied, "clock-skew",
		"the clocks differ by more than two minutes", "set the clock on both machines, then try again")
)

// A Clock tells the time that records are stamped with and judged by. Timers
// and timeouts do not use it.
type Clock func() time.Time

// SystemClock is the machine's clock, in UTC and whole milliseconds.
func SystemClock() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

// CheckLifetime refuses what was issued in the future or has expired, allowing
// for Skew on both sides. what names the record in the message.
func CheckLifetime(what string, issued, expires, now time.Time) error {
	if ahead := issued.Sub(now); ahead > Skew {
		return ErrClock.Because("the %s is dated %s ahead of this machine's clock", what, ahead.Round(time.Second))
	}
	if late := now.Sub(expires); late > Skew {
		return ErrExpired.Because("the %s expired %s ago by this machine's clock", what, late.Round(time.Second))
	}
	return nil
}

// CheckClock refuses a peer's present time that is more than Skew from ours.
func CheckClock(peer string, theirs, ours time.Time) error {
	offset, direction := theirs.Sub(ours), "ahead of"
	if offset < 0 {
		offset, direction = offset.Abs(), "behind"
	}
	if offset > Skew {
		return ErrClock.Because("the clock of %s is %s %s this machine's", peer, offset.Round(time.Second), direction)
	}
	return nil
}
