package acceptance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"moot/acceptance/cluster"
	"moot/node/agent"
	"moot/node/api"
	"moot/node/round"
)

// A stage is what a story's steps act on. Like a bufio.Writer it keeps the
// first error and does nothing after it, so a step reads as a list of acts and
// checks. Once it has failed, the acts return zero values.
type stage struct {
	cluster.Trio
	ctx context.Context // of the step being taken
	err error
	id  string // of the query that a asks
}

func (s *stage) take(ctx context.Context, step step) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	s.ctx = ctx
	step.do()
	return s.err
}

// try does something that must succeed.
func (s *stage) try(what string, do func() error) {
	if s.err != nil {
		return
	}
	if err := do(); err != nil {
		s.err = fmt.Errorf("%s: %w", what, err)
	}
}

// check fails the step, with the given complaint, unless ok.
func (s *stage) check(ok bool, complaint string, args ...any) {
	if s.err == nil && !ok {
		s.err = fmt.Errorf(complaint, args...)
	}
}

// restart kills nodes with SIGKILL and starts them again.
func (s *stage) restart(nodes ...*cluster.Node) {
	s.try("restart", func() error {
		return cluster.Each(s.ctx, nodes, func(ctx context.Context, n *cluster.Node) error { return n.Restart(ctx) })
	})
}

func describe[In, Out any](n *cluster.Node, e api.Endpoint[In, Out]) string {
	return fmt.Sprintf("%s %s on %s", e.Method, e.Path, n.Name)
}

// call makes an API call that must succeed.
func call[In, Out any](s *stage, n *cluster.Node, e api.Endpoint[In, Out], in In) (out Out) {
	s.try(describe(n, e), func() (err error) {
		out, err = api.Call(s.ctx, n.Client, e, in)
		return err
	})
	return out
}

// bare makes an API call that has no input.
func bare[Out any](s *stage, n *cluster.Node, e api.Endpoint[api.None, Out]) Out {
	return call(s, n, e, api.None{})
}

// refused makes an API call that must meet the given refusal.
func refused[In, Out any](s *stage, n *cluster.Node, e api.Endpoint[In, Out], in In, want error) {
	s.try(describe(n, e), func() error {
		_, err := api.Call(s.ctx, n.Client, e, in)
		switch {
		case err == nil:
			return errors.New("it should have been refused")
		case errors.Is(err, want):
			return nil
		}
		return fmt.Errorf("refused for another reason: %w", err)
	})
}

// await waits for what an endpoint shows to be as wanted.
func await[Out any](s *stage, n *cluster.Node, e api.Endpoint[api.None, Out], what string, wanted func(Out) bool) (out Out) {
	s.try(fmt.Sprintf("waiting for %s on %s", what, n.Name), func() (err error) {
		out, err = cluster.Await(s.ctx, n, e, wanted)
		return err
	})
	return out
}

// only returns the one item that a list must have.
func only[T any](s *stage, what string, items []T) (item T) {
	if s.check(len(items) == 1, "want one %s, found %d", what, len(items)); len(items) == 1 {
		item = items[0]
	}
	return item
}

func (s *stage) view() round.View { return bare(s, s.A, api.GetRound.At(s.id)) }

func (s *stage) awaitView(what string, wanted func(round.View) bool) round.View {
	return await(s, s.A, api.GetRound.At(s.id), what, wanted)
}

// traced returns the events of one kind in the trace of a node's agent.
func (s *stage) traced(n *cluster.Node, name agent.Name, kind agent.EventKind) []agent.Event {
	events := call(s, n, api.TraceAgent.At(string(name)), api.Paging{}).Events
	return slices.DeleteFunc(events, func(e agent.Event) bool { return e.Kind != kind })
}
