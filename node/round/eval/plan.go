package eval

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/attachment"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/round"
)

// A Plan is what a run is expected to spend, on the questions that are still to do.
type Plan struct {
	Questions int      `json:"questions"`
	Done      int      `json:"done" doc:"In earlier runs."`
	Members   []string `json:"members"`
	Method    string   `json:"method"`
	Chair     string   `json:"chair,omitzero"`
	Calls     int64    `json:"calls" doc:"At most."`
	Tokens    int64    `json:"tokens" doc:"An estimate, with replies of a usual length."`
	Cost      int64    `json:"cost_micros" doc:"Of those tokens, for this node's agents that have a price."`
	Unpriced  []string `json:"unpriced" doc:"This node's agents without one."`
	Lent      []string `json:"lent" doc:"Colleagues' agents. They get the questions, and their owners pay, within budgets that are not known here."`
}

// replyTokens is the length that a reply is expected to have.
const replyTokens = 500

// An evaluation is a request, resolved.
type evaluation struct {
	*Service
	request   Request
	questions []Question
	trials    []round.Trial        // by question
	ids       []attestation.Digest // of the questions
	lineup    round.Lineup
	method    string
	chair     agent.Name // if a method calls it
	profiles  map[agent.Name]agent.Profile
	setup     attestation.Digest // of all but the questions that bears on the answers
}

// Plan says what a run would spend, or why it could not run. It makes no call.
func (s *Service) Plan(ctx context.Context, req Request) (Plan, error) {
	e, err := s.resolve(ctx, req)
	if err != nil {
		return Plan{}, err
	}
	return store.Read(s.o.DB, e.plan)
}

func (s *Service) resolve(ctx context.Context, req Request) (_ *evaluation, err error) {
	e := &evaluation{Service: s, request: req, profiles: map[agent.Name]agent.Profile{}}
	if e.questions, err = s.uploaded(req.Questions); err != nil {
		return nil, err
	}
	asking := round.Request{With: req.With, Method: req.Method, Chair: req.Chair, MaxPrice: req.MaxPrice}
	open := slices.ContainsFunc(e.questions, func(q Question) bool { return q.Choices == nil })
	if req.Method == corpus.MethodVote || req.Method == "" && !open {
		asking.Choices = []string{"yes", "no"} // a vote needs no chair
	}
	if e.lineup, err = s.o.Rounds.Lineup(ctx, asking); err != nil {
		return nil, err
	}
	var methods []string
	repeats := map[attestation.Digest]int{}
	for _, q := range e.questions {
		t, err := e.trialOf(q)
		if err != nil {
			refused := refusal.From(refusal.Round, err)
			return nil, refused.Because("line %d: %s", q.line, refused.Message).Then("change the line, or leave it out")
		}
		same := attestation.DigestOf(fmt.Sprintf("%q %q %q", q.Text, q.Choices, q.Answer))
		repeats[same]++
		id := attestation.DigestOf(fmt.Sprint(same, " ", repeats[same]))
		t.Seed = string(id)
		e.trials, e.ids = append(e.trials, t), append(e.ids, id)
		if !slices.Contains(methods, string(t.Method.Name)) {
			methods = append(methods, string(t.Method.Name))
		}
		if t.Method.Chaired() {
			e.chair = e.lineup.Chair
		}
	}
	e.method = strings.Join(methods, "+")
	return e, s.o.DB.View(e.identify)
}

// trialOf says how a question is put.
func (e *evaluation) trialOf(q Question) (t round.Trial, err error) {
	t = round.Trial{Lineup: e.lineup, Question: q.Text}
	switch name := e.lineup.Method; {
	case q.Choices != nil && cmp.Or(e.request.Method, corpus.MethodVote) == corpus.MethodVote, name == corpus.MethodVote:
		t.Method, err = corpus.NewMethod(corpus.MethodVote, q.Choices)
	default:
		t.Method, err = corpus.NewMethod(name, nil)
		if q.Choices != nil {
			t.Question = corpus.WithChoices(q.Text, q.Choices) + "\n\nPick one. End with \"The answer is\" and its letter."
		} else if e.request.Judge == "" {
			t.Question += "\n\nPut the answer, and nothing else, on the first line."
		}
	}
	if err = cmp.Or(err, corpus.CheckText("question", t.Question)); err != nil || len(e.lineup.Readers) == 0 {
		return t, err
	}
	asked := attachment.ExamineWords(round.QuestionName, corpus.WithChoices(t.Question, t.Method.Choices))
	return t, attachment.CheckSecrets([]attachment.Report{asked}, nil, strings.Join(e.lineup.Readers, ", "))
}

// identify reads this node's agents, and makes the setup's digest. That leaves out
// addresses, keys and budgets, so that mending one of them loses no answers.
func (e *evaluation) identify(tx *store.Tx) error {
	judge := agent.Name(e.request.Judge)
	if judge != "" {
		if err := e.o.Agents.CanConsult(tx, judge); err != nil {
			return refusal.From(refusal.Agent, err).About("judge")
		}
	}
	setup, own := fmt.Sprintf("%s %s", e.lineup.Method, e.request.Judge), []agent.Name{e.chair, judge}
	for _, sp := range e.lineup.Panel {
		if setup += " " + string(sp.Participant); sp.Node == e.lineup.Self {
			own = append(own, agent.Name(sp.Agent))
		}
	}
	for _, name := range slices.DeleteFunc(own, func(name agent.Name) bool { return name == "" }) {
		a, err := e.o.Agents.Get(tx, name)
		if err != nil {
			return err
		}
		c := a.Profile.Runtime
		e.profiles[name] = a.Profile
		setup += fmt.Sprintf(" %q", []string{string(a.Participant), c.Runtime, c.Model, c.Effort, c.Command, c.Notes, c.Adapter, a.Profile.Instructions})
	}
	e.setup = attestation.DigestOf(setup)
	return nil
}

func (e *evaluation) plan(tx *store.Tx) (Plan, error) {
	p := Plan{Questions: len(e.questions), Method: e.method, Chair: string(e.chair), Lent: slices.Compact(slices.Sorted(slices.Values(e.lineup.Readers)))}
	for _, sp := range e.lineup.Panel {
		p.Members = append(p.Members, sp.Label())
	}
	needs := map[agent.Name]agent.Need{} // colleagues' agents are under ""
	for i := range e.trials {
		kept, _, err := answers.Get(tx, e.row(i))
		if err != nil {
			return p, err
		}
		if e.request.Fresh {
			kept = answered{}
		}
		if kept.Graded != nil {
			p.Done++
			continue
		}
		e.expect(i, func(name agent.Name, input int64) {
			n := needs[name]
			needs[name] = agent.Need{Calls: n.Calls + 1, Input: n.Input + input, Output: n.Output + min(replyTokens, cmp.Or(e.profiles[name].Budget.ReplyTokens, replyTokens))}
		}, kept)
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		need, profile := needs[name], e.profiles[name]
		if name != "" && !e.o.Agents.HasModel(profile) {
			need = agent.Need{Calls: need.Calls}
		} else if name != "" && profile.Price == (agent.Price{}) {
			p.Unpriced = append(p.Unpriced, string(name))
		}
		needs[name] = need
		p.Calls, p.Tokens, p.Cost = p.Calls+need.Calls, p.Tokens+need.Input+need.Output, p.Cost+need.Cost(profile.Price)
	}
	delete(needs, "")
	return p, e.o.Agents.Afford(tx, needs)
}

// expect lists the most calls that a question may still take, with the tokens that each reads.
func (e *evaluation) expect(i int, call func(name agent.Name, input int64), kept answered) {
	t, seats := e.trials[i], len(e.lineup.Panel)
	paid := map[agent.Name]int{}
	for _, reply := range kept.Replies {
		paid[reply.Agent]++
	}
	unpaid := func(name agent.Name, input int64) {
		if paid[name]--; paid[name] < 0 {
			call(name, input)
		}
	}
	for n, phase := range t.Method.Phases {
		input := inquirium.Compose(inquirium.Request{Purpose: phase.Task, Question: corpus.WithChoices(t.Question, t.Method.Choices)}).Tokens()
		input += int64(len(phase.Reads) * seats * replyTokens)
		switch {
		case phase.Who == corpus.Chair:
			unpaid(e.chair, input)
		case n == 0 || seats > 1:
			for _, sp := range e.lineup.Panel {
				if sp.Node != e.lineup.Self {
					sp.Agent = ""
				}
				unpaid(agent.Name(sp.Agent), input)
			}
		}
	}
	if q := e.questions[i]; q.Choices == nil && e.request.Judge != "" {
		for range seats + 1 {
			unpaid(agent.Name(e.request.Judge), judging(q, "").Tokens()+replyTokens)
		}
	}
}
