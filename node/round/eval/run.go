package eval

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/inquirium"
	"moot/node/round"
	"moot/node/round/score"
)

// answered is how far one question has come. The replies' text goes once it is graded.
type answered struct {
	Replies map[string]paidReply `json:"replies,omitzero"` // by step
	Tried   *round.Tried         `json:"tried,omitzero"`   // in a real round
	Graded  *graded              `json:"graded,omitzero"`
}

type paidReply struct {
	Agent agent.Name  `json:"agent"`
	Reply round.Reply `json:"reply"`
}

var answers = store.NewTable[string, answered]("eval-answer")

func (e *evaluation) row(question int) string {
	row := string(e.setup) + " " + string(e.ids[question])
	if method := e.trials[question].Method.Name; method != e.lineup.Method { // a vote among open questions
		row += " " + string(method)
	}
	return row
}

// maxAtOnce is the most questions that are under way together.
const maxAtOnce = 32

// Evaluate runs an evaluation, and shows its progress and last its report. When
// ctx ends no call is begun, but those under way are finished and kept.
func (s *Service) Evaluate(ctx context.Context, req Request, show func(Progress) error) error {
	e, err := s.resolve(ctx, req)
	if err != nil {
		return err
	}
	select {
	case s.turn <- struct{}{}:
	default:
		if err := show(Progress{Waiting: true, Of: len(e.questions)}); err != nil {
			return err
		}
		select {
		case s.turn <- struct{}{}:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() { <-s.turn }()
	plan, err := store.Read(s.o.DB, e.plan)
	if err == nil && req.Fresh {
		err = answers.Purge(ctx, s.o.DB, string(e.setup), func(*store.Tx, string, answered) (bool, error) { return true, nil })
	}
	if err != nil {
		return err
	}
	all, err := e.pass(ctx, e.atOnce(), show)
	if errors.Is(err, agent.ErrBudget) {
		// Calls under way hold more of a budget than they will spend, so one at a time may still fit.
		all, err = e.pass(ctx, 1, show)
	}
	if err != nil {
		return err
	}
	report := e.report(all)
	report.ID, report.Finished = attestation.DigestOf(fmt.Sprint(e.setup, e.method, e.ids)), s.o.Now()
	if err := s.o.DB.Update(func(tx *store.Tx) error {
		earlier, found, err := reports.Get(tx, report.ID)
		if found && plan.Done == plan.Questions {
			report.Finished = earlier.Finished
		}
		return errors.Join(err, reports.Put(tx, report.ID, report))
	}); err != nil {
		return err
	}
	return show(Progress{Done: len(all), Of: len(all), Spent: report.Spent, Report: &report})
}

// atOnce is enough questions to keep every slot busy. A colleague gets one at a time.
func (e *evaluation) atOnce() int {
	most := int64(1)
	for name, p := range e.profiles {
		if len(e.lineup.Lent) == 0 && name != agent.Chair {
			most = max(most, 2*p.Budget.Concurrent)
		}
	}
	return int(min(most, maxAtOnce))
}

// pass does the questions that are not done yet, and returns them all.
func (e *evaluation) pass(ctx context.Context, atOnce int, show func(Progress) error) ([]graded, error) {
	all, progress, todo := make([]graded, len(e.questions)), Progress{Of: len(e.questions)}, map[int]answered{}
	done := func(i int, g graded) {
		all[i], progress.Done, progress.Spent = g, progress.Done+1, progress.Spent.Plus(g.Spent)
	}
	if err := e.o.DB.View(func(tx *store.Tx) error {
		for i := range all {
			if kept, _, err := answers.Get(tx, e.row(i)); err != nil {
				return err
			} else if kept.Graded != nil {
				done(i, *kept.Graded)
			} else {
				todo[i] = kept
			}
		}
		return nil
	}); err != nil {
		return nil, err
	}
	if err := show(progress); err != nil {
		return nil, err
	}
	var showing sync.Mutex
	questions, wanted := errgroup.WithContext(ctx)
	questions.SetLimit(atOnce)
	for i := range all {
		if kept, open := todo[i]; open {
			questions.Go(func() error {
				g, err := asking{e, wanted, i, kept}.finish()
				if err != nil {
					return err
				}
				showing.Lock()
				defer showing.Unlock()
				done(i, g)
				return show(progress)
			})
		}
	}
	return all, questions.Wait()
}

// An asking is one question under way.
type asking struct {
	*evaluation
	wanted context.Context // ends when no more calls are to begin
	index  int
	kept   answered // by earlier runs
}

func (a asking) finish() (g graded, err error) {
	if err := a.wanted.Err(); err != nil {
		return g, err
	}
	tried, err := a.try()
	if err == nil {
		g, err = a.grade(tried)
	}
	if err != nil {
		return g, err
	}
	return g, a.o.DB.Update(func(tx *store.Tx) (err error) {
		for i, sp := range a.lineup.Panel {
			err = errors.Join(err, score.Mark(tx, sp, a.ids[a.index], g.Members[i].Right))
		}
		return errors.Join(err, answers.PutFor(tx, a.row(a.index), answered{Graded: &g}, retention))
	})
}

func (a asking) try() (round.Tried, error) {
	if a.kept.Tried != nil {
		return *a.kept.Tried, nil
	}
	t := a.trials[a.index]
	t.Call = func(step string, name agent.Name, req inquirium.Request) (round.Reply, error) {
		return a.call(step, name, agent.Trial{Agent: name, Request: req, Wanted: a.wanted, Keep: func(tx *store.Tx, outcome agent.Outcome) error {
			reply, _ := round.ReplyOf(outcome, nil)
			return a.keep(tx, step, name, reply)
		}})
	}
	tried, err := a.o.Rounds.Try(a.life, t)
	if err != nil || len(a.lineup.Lent) == 0 || a.request.Judge == "" {
		return tried, err
	}
	// The judge may yet stop the run.
	return tried, a.o.DB.Update(func(tx *store.Tx) error {
		return answers.PutFor(tx, a.row(a.index), answered{Tried: &tried}, retention)
	})
}

// call makes a call, unless an earlier run has.
func (a asking) call(step string, name agent.Name, task agent.Task) (round.Reply, error) {
	if paid, ok := a.kept.Replies[step]; ok {
		return paid.Reply, nil
	}
	if err := a.wanted.Err(); err != nil {
		return round.Reply{}, err
	}
	outcome, err := a.o.Agents.Do(a.life, agent.Job{Task: task})
	if errors.Is(err, inquirium.Incomplete.Refusal()) { // as when its server dies, which a second call shows
		outcome, err = a.o.Agents.Do(a.life, agent.Job{Task: task})
	}
	reply, stop := round.ReplyOf(outcome, err)
	if stop != nil {
		return reply, stopped(name, stop)
	}
	if _, keeps := task.(agent.Trial); keeps && err == nil {
		return reply, nil
	}
	return reply, a.o.DB.Update(func(tx *store.Tx) error { return a.keep(tx, step, name, reply) })
}

// stopped says whose runtime stopped a run. Other refusals name their agent themselves.
func stopped(name agent.Name, err error) error {
	failure, ok := errors.AsType[*inquirium.Failure](err)
	if !ok {
		return err
	}
	refused := refusal.From(refusal.Agent, err)
	if agent.CutByBudget(err) {
		return agent.ErrBudget.Because("agent %s: %s", name, refused.Message).Then("%s", refused.Next)
	}
	return refused.Because("agent %s: %s", name, strings.TrimSuffix(refused.Message+": "+failure.Detail, ": ")).Then("mend that, and check it with `moot agent test %s`", name)
}

func (a asking) keep(tx *store.Tx, step string, name agent.Name, reply round.Reply) error {
	kept, _, err := answers.Get(tx, a.row(a.index))
	if kept.Replies == nil {
		kept.Replies = map[string]paidReply{}
	}
	kept.Replies[step] = paidReply{name, reply}
	return errors.Join(err, answers.PutFor(tx, a.row(a.index), kept, retention))
}
