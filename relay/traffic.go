package relay

import (
	"context"

	"golang.org/x/time/rate"
)

// A member's connection is read no faster than this, packets and room frames
// alike. It is slowed and never refused, so nothing that it sends is lost.
const (
	bytesPerSecond, byteBurst = 16 << 20, 8 << 20

	// frameBytes is charged for each frame besides its size, so empty ones count too.
	frameBytes = 128
	// guestPrice is what a byte costs without a valid passport: 256 KiB a second.
	guestPrice = 64
	// settleBytes are run up before the limiter is asked, which keeps it off the
	// path of a small frame.
	settleBytes = 64 << 10
)

// A tab is what a connection has sent and not yet paid for. It is the reader's.
type tab struct {
	owed    int
	limiter *rate.Limiter // nil until the first settling, which an idle connection never reaches
}

// settle waits until the connection's rate covers what it owes, or ctx ends.
func (t *tab) settle(ctx context.Context, member bool) {
	if t.limiter == nil {
		t.limiter = rate.NewLimiter(bytesPerSecond, byteBurst)
	}
	due := t.owed
	if t.owed = 0; !member {
		due *= guestPrice
	}
	for due > 0 && t.limiter.WaitN(ctx, min(due, byteBurst)) == nil {
		due -= byteBurst
	}
}
