package agent

import (
	"cmp"
	"time"

	"moot/node/inquirium"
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
	ReplyTokens int64  `json:"reply_tokens,omitzero" doc:"The most that one call may generate, reasoning included."`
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
)

// defaultBudget is a day of steady use, and a bounded bill if a peer abuses it.
var defaultBudget = Budget{
	Round:       Amount{Calls: 16, Tokens: 1_500_000, Cost: 2 * microsPerDollar, TimeMS: 30 * minuteMS},
	Day:         Amount{Calls: 500, Tokens: 5_000_000, Cost: 10 * microsPerDollar, TimeMS: 240 * minuteMS},
	TimeoutMS:   5 * minuteMS,
	ReplyTokens: 8192,
	Concurrent:  4,
}

var units = [4]string{"calls", "tokens", "cost", "time"}

// parts are in the order of units.
func (x Amount) parts() [4]int64 { return [4]int64{x.Calls, x.Tokens, x.Cost, x.TimeMS} }

func (x Amount) zip(y Amount, f func(x, y int64) int64) Amount {
	return Amount{f(x.Calls, y.Calls), f(x.Tokens, y.Tokens), f(x.Cost, y.Cost), f(x.TimeMS, y.TimeMS)}
}

func (x Amount) plus(y Amount) Amount  { return x.zip(y, func(x, y int64) int64 { return x + y }) }
func (x Amount) minus(y Amount) Amount { return x.zip(y, func(x, y int64) int64 { return x - y }) }
func (x Amount) least(y Amount) Amount { return x.zip(y, func(x, y int64) int64 { return min(x, y) }) }
func (x Amount) or(y Amount) Amount    { return x.zip(y, func(x, y int64) int64 { return cmp.Or(x, y) }) }

func (b Budget) zip(c Budget, f func(b, c int64) int64) Budget {
	return Budget{
		b.Round.zip(c.Round, f), b.Day.zip(c.Day, f), b.Peer.zip(c.Peer, f),
		f(b.TimeoutMS, c.TimeoutMS), f(b.ReplyTokens, c.ReplyTokens), f(b.Concurrent, c.Concurrent),
	}
}

func (b Budget) or(c Budget) Budget { return b.zip(c, func(b, c int64) int64 { return cmp.Or(b, c) }) }

func (b Budget) within(c Budget) bool {
	return b.zip(c, func(b, c int64) int64 { return min(b, c) }) == b
}

func (b Budget) check() error {
	if b.zip(b, func(n, _ int64) int64 { return min(max(n, 0), maxAmount) }) != b {
		return ErrProfile.Because("a budget must be between 1 and %d", int64(maxAmount)).
			Then("give a number in that range, or leave it out for the default")
	}
	return nil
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

// A reservation is the most that one call may consume.
type reservation struct {
	Amount
	replyTokens int64
}

// reserve sizes a call to what is left, so that a small budget shortens the
// reply or the timeout before it refuses the call. The result exceeds left
// only if no useful call fits. A call without input tokens has no model.
func (p Profile) reserve(input int64, left Amount) reservation {
	r := reservation{Amount: Amount{Calls: 1, TimeMS: max(1, min(p.Budget.TimeoutMS, left.TimeMS))}}
	if input == 0 {
		return r
	}
	room := left.Tokens - input
	if p.Price.Output > 0 {
		room = min(room, (left.Cost-p.Price.of(input, 0))*tokensPerPrice/p.Price.Output)
	}
	r.replyTokens = min(p.Budget.ReplyTokens, max(room, minReplyTokens), maxCallTokens)
	r.Tokens, r.Cost = input+r.replyTokens, p.Price.of(input, r.replyTokens)
	return r
}

// settle returns what a call is charged. Unknown usage is charged as reserved,
// and known usage in full, even if a harness took more than was reserved.
func (r reservation) settle(usage inquirium.Usage, price Price, took time.Duration) Amount {
	spent := r.Amount
	spent.TimeMS = took.Milliseconds()
	if usage.Known {
		input, output := min(max(usage.Input, 0), maxCallTokens), min(max(usage.Output, 0), maxCallTokens)
		spent.Tokens, spent.Cost = input+output, price.of(input, output)
	}
	if usage.CostMicros > 0 {
		spent.Cost = min(usage.CostMicros, maxAmount)
	}
	return spent
}
