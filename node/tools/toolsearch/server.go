package toolsearch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"moot/internal/refusal"
	"moot/node/inquirium/process"
)

const (
	// startTime allows for a launcher that first downloads the server.
	startTime = time.Minute
	// exitTime is how long a server whose input has ended gets to save its work.
	exitTime = time.Second
)

// A fault is a server's failure. The detail is in the server's own words, which
// may hold its secrets, so it is only for the owner.
type fault struct {
	*refusal.Refusal
	detail string
}

func (f *fault) Unwrap() error { return f.Refusal }

// A server is one run of a grant's program.
type server struct {
	grant  Grant
	ending atomic.Bool // it takes no more requests

	ready   chan struct{}
	session *sdk.ClientSession // set before ready closes
	ended   chan struct{}
	why     error // set before ended closes
}

func newServer(g Grant) *server {
	return &server{grant: g, ready: make(chan struct{}), ended: make(chan struct{})}
}

func (s *server) fault(detail, format string, args ...any) error {
	return &fault{ErrServer.Because("MCP server %s %s", s.grant.Name, fmt.Sprintf(format, args...)), detail}
}

// lastHandshake is the last version of MCP that begins with initialize. Later
// ones begin with server/discover, on which some older servers exit or stay
// silent, and silence cannot be told from a slow start. So this one is tried first.
const lastHandshake = "2025-11-25"

// run returns when the program has ended, by itself or with ctx.
func (s *server) run(ctx context.Context, scratch, version string) {
	defer close(s.ended)
	if turnedDown := s.runOnce(ctx, scratch, version, lastHandshake); turnedDown && ctx.Err() == nil {
		s.ending.Store(false)
		s.runOnce(ctx, scratch, version, "") // the SDK's newest
	}
}

// runOnce reports whether the program answered the greeting with an error.
func (s *server) runOnce(ctx context.Context, scratch, version, protocol string) (turnedDown bool) {
	g := s.grant
	// A server from npm starts with `env node`, and version managers keep that beside it.
	path := strings.TrimPrefix(os.Getenv("PATH")+":"+filepath.Dir(g.Command[0]), ":")
	alive, kill := context.WithCancel(context.WithoutCancel(ctx))
	defer kill()
	p, err := process.Start(alive, process.Spec{
		Argv: g.Command, Dir: g.Dir, Scratch: scratch, Pass: slices.Concat(process.Network(), g.Env), Set: []string{"PATH=" + path},
	})
	if err != nil {
		s.why = s.fault(err.Error(), "cannot be started")
		return false
	}
	defer p.Close() // a folder that stays goes when the node next starts

	ctx, hangUp := context.WithCancelCause(ctx)
	w := &wire{process: p, lines: process.NewLines(p.Stdout), hangUp: func(cause error) {
		s.ending.Store(true) // before the SDK fails the requests under way
		hangUp(cause)
	}}
	var (
		stderr string
		exit   error
		exited = make(chan struct{})
	)
	// Beside the greeting, which waits for the pipes to close when it fails.
	go func() {
		defer close(exited)
		<-ctx.Done()
		_ = w.Close()
		defer time.AfterFunc(exitTime, kill).Stop()
		stderr, exit = p.Wait()
		kill()
	}()
	refused := s.greet(ctx, w, version, protocol)
	<-exited
	if s.session != nil {
		_ = s.session.Close()
	}
	s.why = s.explain(context.Cause(ctx), refused, exit, stderr)
	return refused != nil && errors.Is(context.Cause(ctx), sdk.ErrConnectionClosed)
}

// greet opens the session, or hangs up.
func (s *server) greet(ctx context.Context, w *wire, version, protocol string) (err error) {
	defer time.AfterFunc(startTime, func() { w.hangUp(context.DeadlineExceeded) }).Stop()
	client := sdk.NewClient(&sdk.Implementation{Name: "moot", Version: version}, &sdk.ClientOptions{
		Capabilities: &sdk.ClientCapabilities{},
		// One approval is for one request.
		MultiRoundTrip: &sdk.MultiRoundTripOptions{Disabled: true},
	})
	if s.session, err = client.Connect(ctx, w, &sdk.ClientSessionOptions{ProtocolVersion: protocol}); err != nil {
		w.hangUp(sdk.ErrConnectionClosed)
		return err
	}
	close(s.ready)
	return nil
}

// explain says why a server has ended, given what had it stopped.
func (s *server) explain(cause, refused, exit error, stderr string) error {
	if r, ok := errors.AsType[*refusal.Refusal](cause); ok {
		return r
	}
	switch {
	case errors.Is(cause, context.DeadlineExceeded):
		return s.fault(stderr, "did not answer within %s of its start", startTime)
	case errors.Is(cause, context.Canceled):
		return s.fault("", "was stopped")
	case errors.Is(cause, process.ErrLongLine), errors.Is(cause, process.ErrFlood), errors.Is(cause, errRequests):
		return s.fault(stderr, "was stopped: %v", cause)
	case refused != nil && errors.Is(cause, sdk.ErrConnectionClosed):
		return s.fault(refused.Error(), "turned down the greeting")
	case exit != nil:
		return s.fault(stderr, "ended (%v)", exit)
	}
	return s.fault("", "ended without an answer")
}

// await returns once the server takes requests.
func (s *server) await(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-s.ended:
		return s.why
	case <-ctx.Done():
		return s.blame(ctx, ctx.Err())
	}
}

// blame returns the refusal for a request that got no result.
func (s *server) blame(ctx context.Context, err error) error {
	switch cause := context.Cause(ctx); {
	case errors.Is(cause, context.DeadlineExceeded):
		return s.fault("", "did not answer in time")
	case cause != nil:
		return cause
	case s.ending.Load():
		<-s.ended
		return s.why
	}
	return s.fault(err.Error(), "gave no usable answer")
}
