package cli

import (
	"context"
	"os"

	"moot/internal/home"
	"moot/internal/refusal"
	"moot/node/api"
)

// A session is what a command works with: a home, and places to read and write.
type session struct {
	version  string
	homeFlag string
	json     bool
	running  bool // the command line has been accepted

	args   []string    // the command's
	home   home.Home   // unset in a standalone command
	client *api.Client // of the node in that home

	stdin    *os.File
	out      *printer // results
	progress *printer
}

func (s *session) findHome() (err error) {
	s.home, err = home.Find(s.homeFlag)
	s.client = api.NewClient(s.home)
	return err
}

// at returns a copy of the session that works in another home.
func (s *session) at(h home.Home) *session {
	other := *s
	other.home, other.client = h, api.NewClient(h)
	return &other
}

// call performs one operation on the session's node.
func call[In, Out any](ctx context.Context, s *session, e api.Endpoint[In, Out], in In) (Out, error) {
	return api.Call(ctx, s.client, e, in)
}

// show performs one operation and prints the reply as the command's result.
func show[In, Out any](ctx context.Context, s *session, e api.Endpoint[In, Out], in In, human func(Out)) error {
	out, err := call(ctx, s, e, in)
	if err != nil {
		return err
	}
	return s.result(out, func() { human(out) })
}

// result prints value under --json, and otherwise calls human.
func (s *session) result(value any, human func()) error {
	if s.json {
		return s.out.json(value)
	}
	human()
	return nil
}

// hint suggests a next step, where it cannot be taken for the result.
func (s *session) hint(format string, args ...any) { s.progress.faint(format, args...) }

func (s *session) refuse(r *refusal.Refusal) {
	if s.json && s.out.json(refusal.Body{Error: r}) == nil {
		return
	}
	s.progress.marked(red, "✗", "%s", r.Message)
	s.progress.line("  next: %s", r.Next)
	s.progress.faint("  (%s: %s)", r.Layer, r.Code)
}
