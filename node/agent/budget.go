package agent

import (
	"cmp"
	"time"
)

// An Amount is a quantity of each thing that is budgeted.
type Amount struct {
	Calls  int64 `json:"calls,omitzero"`
	Tokens int64 `json:"tokens,omitzero"`
	Cost   int64 `json:"cost_micros,omitzero" doc:"Millionths of a dollar, as the runtime reports them or else at the profile's price."`
	TimeMS int64 `json:"time_ms,omitzero"`
}

// A Budget limits an agent. A zero field takes its default.
type Budget struct {
	Round       Amount `json:"round,omitzero" doc:"Per round."`
	Day         Amount `json:"day,omitzero" doc:"Per UTC day, for everyone together."`
	Peer        Amount `json:"peer,omitzero" doc:"Per UTC day, for each other node."`
	TimeoutMS   int64  `json:"timeout_ms,omitzero" doc:"The longest that one call may take."`
	ReplyTokens int64  `json:"reply_tokens,omitzero" doc:"The most that one call may generate, reasoning included. Without it a model server gets 32,000, and a harness keeps its own."`
	Concurrent  int64  `json:"concurrent,omitzero" doc:"Calls at once; more wait their turn."`
}

// A Price is what the model's provider charges, in millionths of a dollar per
// million tokens. Without one, only a cost that the runtime reports counts.
type Price struct {
	Input  int64 `json:"input_micros,omitzero"`
	Output int64 `json:"output_micros,omitzero"`
}

const (
	microsPerDollar = 1_000_000
	tokensPerPrice  = 1_000_000
	minuteMS        = int64(time.Minute / time.Millisecond)

	// These keep every sum and product below within an int64.
	maxAmount     = 1_000_000_000_000
	maxPrice      = 1000 * microsPerDollar
	maxCallTokens = 1_000_000_000

	// minReplyTokens is the least room for a reply that is worth a call.
	minReplyTokens = 256
	// defaultReplyTokens lets a model think at length before it writes.
	defaultReplyTokens = 32_000
	// thinkingTokens is the room that a reply keeps when calls share what is left of a day.
	thinkingTokens = 16_000
	// usualReplyTokens stands in for the length of a reply that nobody counts or caps.
	usualReplyTokens = 8192
	// fastTokensPerSecond is how much a call that reports no usage is taken to have written.
	fastTokensPerSecond = 200
)

// defaultBudget is a day of steady use, and a bounded bill if a peer abuses it.
var defaultBudget = Budget{
	Round:      Amount{Calls: 16, Tokens: 1_500_000, Cost: 2 * microsPerDollar, TimeMS: 30 * minuteMS},
	Day:        Amount{Calls: 500, Tokens: 5_000_000, Cost: 10 * microsPerDollar, TimeMS: 240 * minuteMS},
	TimeoutMS:  5 * minuteMS,
	Concurrent: 4,
}

// parts are in the order of units.
func (x Amount) parts() [4]int64 { return [4]int64{x.Calls, x.Tokens, x.Cost, x.TimeMS} }

func (x Amount) zip(y Amount, f func(x, y int64) int64) Amount {
	return Amount{f(x.Calls, y.Calls), f(x.Tokens, y.Tokens), f(x.Cost, y.Cost), f(x.TimeMS, y.TimeMS)}
}

func (x Amount) plus(y Amount) Amount  { return x.zip(y, func(x, y int64) int64 { return x + y }) }
func (x Amount) minus(y Amount) Amount { return x.zip(y, func(x, y int64) int64 { return x - y }) }
func (x Amount) or(y Amount) Amount    { return x.zip(y, func(x, y int64) int64 { return cmp.Or(x, y) }) }

func (b Budget) zip(c Budget, f func(b, c int64) int64) Budget {
	return Budget{
		b.Round.zip(c.Round, f), b.Day.zip(c.Day, f), b.Peer.zip(c.Peer, f),
		f(b.TimeoutMS, c.TimeoutMS), f(b.ReplyTokens, c.ReplyTokens), f(b.Concurrent, c.Concurrent),
	}
}

func (b Budget) or(c Budget) Budget { return b.zip(c, func(b, c int64) int64 { return cmp.Or(b, c) }) }

func (b Budget) replyTokens() int64 { return cmp.Or(b.ReplyTokens, defaultReplyTokens) }

// least returns b, lowered to c wherever it allows more.
func (b Budget) least(c Budget) Budget {
	least := b.zip(c, func(b, c int64) int64 { return min(b, c) })
	if least.ReplyTokens = b.ReplyTokens; b.replyTokens() > c.replyTokens() {
		least.ReplyTokens = c.replyTokens()
	}
	return least
}

// numbers calls each with every number of a budget, and its setting.
func (b Budget) numbers(each func(Setting, unit, int64)) {
	for _, account := range []struct {
		scope
		Amount
	}{{perRound, b.Round}, {perDay, b.Day}, {perPeer, b.Peer}} {
		for i, n := range account.parts() {
			each(Setting("budget."+account.name+"."+units[i].field), units[i], n)
		}
	}
	each("budget.timeout_ms", inTime, b.TimeoutMS)
	each("budget.reply_tokens", inTokens, b.replyTokens())
	each("budget.concurrent", inCalls, b.Concurrent)
}

func (b Budget) check() (err error) {
	b.numbers(func(setting Setting, u unit, n int64) {
		if n < 0 || n > maxAmount {
			err = ErrProfile.Because("a budget must be above zero and at most %s", u.words(maxAmount)).
				Then("give a number in that range, or leave it out for the default").About(string(setting))
		}
	})
	return err
}

// budgetWithin refuses a child's budget that allows more than its parent's.
func (p Profile) budgetWithin(parent Profile) (err error) {
	most := map[Setting]int64{}
	parent.Budget.numbers(func(setting Setting, _ unit, n int64) { most[setting] = n })
	p.Budget.numbers(func(setting Setting, u unit, n int64) {
		if n > most[setting] {
			err = ErrWidens.Because("%s would have a larger budget than its parent %s: %s against %s", p.Name, parent.Name, u.words(n), u.words(most[setting])).
				About(string(setting))
		}
	})
	return err
}

func (b Budget) withDefaults() Budget {
	b = b.or(defaultBudget)
	// One peer gets half of a day. An owner who has made the day small means
	// that number, so the share does not shrink below half of the default day.
	b.Peer = b.Peer.or(b.Day.zip(defaultBudget.Day, func(day, usual int64) int64 {
		return max(day/2, min(day, usual/2))
	}))
	return b
}

func (p Price) of(input, output int64) int64 {
	return (input*p.Input + output*p.Output + tokensPerPrice - 1) / tokensPerPrice
}
