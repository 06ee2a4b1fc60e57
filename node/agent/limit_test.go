package agent_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"moot/acceptance/testkit"
	"moot/internal/refusal"
	"moot/node/agent"
	"moot/node/inquirium"
)

func TestFourThinkingCallsFinishAtOnce(t *testing.T) {
	for _, price := range []agent.Price{{}, {Input: 5_000_000, Output: 25_000_000}, {Input: 15_000_000, Output: 75_000_000}} {
		n := start(t, testkit.Store(t))
		p := fake("a", agent.Budget{})
		p.Price = price
		n.add(p)
		var results []<-chan error
		for i := range 4 {
			id := agent.BindingID(fmt.Sprint(i))
			n.bind(id, "a", bob)
			results = append(results, n.hang(id, "1"))
			if allowed := n.allowed.Load(); allowed < 16_000 || price.Output == 0 && allowed != 32_000 {
				t.Errorf("at %+v, call %d may write %d tokens", price, i, allowed)
			}
		}
		if held := n.show("a").Spent; held.Cost > 5_000_000 {
			t.Errorf("the peer's calls hold %+v", held)
		}
		close(n.proceed)
		for _, result := range results {
			is(t, <-result, nil)
		}
		is(t, n.ask("0", "2", "think"), nil)
	}
}

func TestAProgramKeepsItsOwnCap(t *testing.T) {
	for _, c := range []struct {
		runtime string
		budget  agent.Budget
		least   int64 // of what the runtime is told
		most    int64
	}{
		{"program", agent.Budget{}, 0, 0},
		{"program", agent.Budget{ReplyTokens: 50_000}, 50_000, 50_000},
		{"program", agent.Budget{Round: agent.Amount{Tokens: 3000}}, 2000, 3000},
		{"fake", agent.Budget{}, 32_000, 32_000},
	} {
		n := start(t, testkit.Store(t))
		n.add(agent.Profile{Name: "a", Runtime: inquirium.Config{Runtime: c.runtime}, Budget: c.budget})
		n.bind("r", "a", bob)
		is(t, n.ask("r", "1", "uncounted"), nil)
		// A peer's default day is 250 calls and 2,500,000 tokens.
		if allowed, spent := n.allowed.Load(), n.show("a").Spent.Tokens; allowed < c.least || allowed > c.most || spent > 10_000 {
			t.Errorf("%+v: told %d, and charged %d", c, allowed, spent)
		}
	}
}

func TestOnlyTheOwnerLearnsWhichLimitWasHit(t *testing.T) {
	for _, c := range []struct {
		budget   agent.Budget
		question string
		want     string
	}{
		{agent.Budget{ReplyTokens: 4321}, "think", "4,321 tokens a reply, thinking included; raise it with `moot agent set a --reply-tokens N`"},
		{agent.Budget{Round: agent.Amount{Tokens: 4321}}, "think", "4,321 tokens a round; raise it with `moot agent set a --tokens-per-round N`"},
		{agent.Budget{Day: agent.Amount{Cost: 43_210}}, "think", "$0.04321 a day; raise it with `moot agent set a --cost-per-day DOLLARS`"},
		{agent.Budget{Day: agent.Amount{Tokens: 43}}, "q", "43 tokens a day; raise it with `moot agent set a --tokens-per-day N`, or wait"},
		{agent.Budget{TimeoutMS: 43}, "hang", "43ms a call; raise it with `moot agent set a --timeout DURATION`"},
		{agent.Budget{Round: agent.Amount{TimeMS: 43}}, "hang", "43ms a round; raise it with `moot agent set a --time-per-round DURATION`"},
	} {
		for _, own := range []bool{true, false} {
			n := start(t, testkit.Store(t))
			p, peer := fake("a", c.budget), bob
			if p.Price.Output = 10_000_000; own {
				peer = ""
			}
			n.add(p)
			n.bind("r", "a", peer)
			err := n.ask("r", "1", c.question)
			if err == nil {
				t.Fatalf("%+v did not fail", c)
			}
			told := refusal.From(refusal.Agent, err)
			if strings.Contains(told.Next, c.want) != own || strings.Contains(agent.Reason(err), c.want) != own || strings.Contains(told.Message+err.Error(), "4") ||
				!own && strings.Contains(told.Next, "4") {
				t.Errorf("%+v, own %v: told %+v", c, own, told)
			}
			if failure := n.show("a").LastFailure; failure == nil || !strings.Contains(failure.Limit, c.want) {
				t.Errorf("%+v: the owner sees %+v", c, failure)
			}
		}
	}
}

func TestARestoresHoldEndsWithTheDay(t *testing.T) {
	n := start(t, testkit.Store(t))
	testkit.Must(t, n.db.Update(n.HoldBudgets))
	n.add(fake("a", agent.Budget{}))
	n.bind("r", "a", bob)
	is(t, n.ask("r", "1", "q"), agent.ErrBudget)
	is(t, n.available("a", ""), agent.ErrBudget)
	is(t, n.available(agent.Chair, ""), nil)
	n.elapsed.Add(int64(12 * time.Hour))
	is(t, n.ask("r", "1", "q"), nil)
}
