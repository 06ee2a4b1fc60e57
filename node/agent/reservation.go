package agent

import (
	"time"

	"moot/node/inquirium"
)

// A reservation is what is set aside for one call: the most that it may consume,
// unless its runtime goes its own way.
type reservation struct {
	Amount
	input     int64 // of Tokens; the rest is for the reply
	maxTokens int64 // what the runtime is told; zero leaves a harness its own cap
	maxInput  int64 // for a loop of tools, which sends the prompt again with each step

	timeLimit, replyLimit limit // what set TimeMS and maxTokens
	shortened             bool  // replyLimit is an account's, and not the agent's cap
}

// size fits a call to what the accounts have left, so that a small budget shortens
// the reply or the timeout before it refuses the call. The result exceeds what is
// left only if no useful call fits. A call without input tokens has no model.
func (s *Service) size(a Agent, input int64, list accounts) reservation {
	p := a.Profile
	r := reservation{
		Amount: Amount{Calls: 1, TimeMS: p.Budget.TimeoutMS}, input: input,
		timeLimit: a.timeLimit(), replyLimit: a.replyLimit(),
	}
	for _, account := range list {
		if left := account.left().TimeMS; left < r.TimeMS {
			r.TimeMS, r.timeLimit = max(left, 1), account.limitOn(inTime, account.limit.TimeMS)
		}
	}
	if input == 0 {
		return r
	}
	r.maxTokens = min(p.Budget.replyTokens(), maxCallTokens)
	for _, account := range list {
		if room, by := account.replyRoom(p, input); room < r.maxTokens {
			r.maxTokens, r.replyLimit, r.shortened = room, by, true
		}
	}
	r.maxInput = maxCallTokens
	for _, account := range list {
		r.maxInput = max(min(r.maxInput, account.inputRoom(p)), 1)
	}
	reply := r.maxTokens
	if driver := s.driver(p.Runtime); p.Budget.ReplyTokens == 0 && (driver.Sessions || driver.Tooling == inquirium.MCPTools) {
		// A program has a cap of its own, or none. To reserve the most that it might
		// write would leave nothing for the next call.
		if reply = min(reply, usualReplyTokens); !r.shortened {
			r.maxTokens = 0
		}
	}
	r.Tokens, r.Cost = input+reply, p.Price.of(input, reply)
	return r
}

// inputRoom returns how much an account can pay to have read in one call.
func (a account) inputRoom(p Profile) int64 {
	room := a.left().Tokens
	if p.Price.Input > 0 {
		room = min(room, a.left().Cost*tokensPerPrice/p.Price.Input)
	}
	if a.scope != perRound { // which other calls share
		room /= p.Budget.Concurrent
	}
	return room
}

// replyRoom returns how long a reply an account can pay for, and the limit that says so.
func (a account) replyRoom(p Profile, input int64) (int64, limit) {
	left := a.left()
	room, by := left.Tokens-input, a.limitOn(inTokens, a.limit.Tokens)
	if p.Price.Output > 0 {
		if paid := (left.Cost - p.Price.of(input, 0)) * tokensPerPrice / p.Price.Output; paid < room {
			room, by = paid, a.limitOn(inCost, a.limit.Cost)
		}
	}
	if a.scope != perRound && p.Budget.ReplyTokens == 0 {
		// At a dear model's price, the first calls would reserve the day from under the rest.
		room = max(room/p.Budget.Concurrent, min(room, thinkingTokens))
	}
	return max(room, minReplyTokens), by
}

// settle returns what a call is charged. Known usage is charged in full, even if a
// harness took more than was reserved. Unknown usage is charged as reserved, short
// of a long reply that the call had no time to write.
func (r reservation) settle(usage inquirium.Usage, price Price, took time.Duration) Amount {
	input, output := r.input, min(r.Tokens-r.input, max(usualReplyTokens, int64(took.Seconds()*fastTokensPerSecond)))
	if usage.Known {
		input, output = min(max(usage.Input, 0), maxCallTokens), min(max(usage.Output, 0), maxCallTokens)
	}
	spent := Amount{Calls: r.Calls, Tokens: input + output, Cost: price.of(input, output), TimeMS: took.Milliseconds()}
	if usage.CostMicros > 0 {
		spent.Cost = min(usage.CostMicros, maxAmount)
	}
	return spent
}
