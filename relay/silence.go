package relay

import (
	"context"
	"errors"
	"time"
)

// ErrSilent is the cause with which WhileHeard's context ends.
var ErrSilent = errors.New("nothing came from the relay")

// maxPatience is how many times longer a relay may take that is still sending.
const maxPatience = 10

// silence returns a test of whether nothing at all has come since this call.
func (c *Conn) silence() func() bool {
	heard := c.heard.Load()
	return func() bool { return c.heard.Load() == heard }
}

// WhileHeard returns a context that ends once nothing at all has come from the
// relay for a while. An answer that is late behind other traffic is no fault.
func (c *Conn) WhileHeard(ctx context.Context, patience time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	silent := c.silence()
	go func() {
		defer cancel(ErrSilent)
		for range maxPatience {
			select {
			case <-ctx.Done():
				return
			case <-time.After(patience):
			}
			if silent() {
				return
			}
			silent = c.silence()
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Check pings the relay, and drops the connection if nothing at all arrives.
func (c *Conn) Check(ctx context.Context, patience time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	silent := c.silence()
	if errors.Is(c.Probe(ctx), context.DeadlineExceeded) && silent() {
		c.fail(ErrDisconnected.Because("the relay did not answer a ping within %s", patience))
	}
}
