package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

// A checker collects the ways in which a history breaks a promise.
type checker struct {
	history
	handed     map[handing]int
	unfinished map[string]int64 // by node: the calls of its worker that are named as cut short
	violations []string
}

type handing struct {
	node    string
	purpose inquirium.Purpose
	mark    mark
}

// check returns a history's violations, each as "KIND: detail".
func check(h history) []string {
	c := &checker{history: h, handed: map[handing]int{}, unfinished: map[string]int64{}}
	for _, call := range h.Calls {
		c.handed[handing{call.Node, call.Purpose, call.Mark}]++
	}
	for name, n := range h.Nodes {
		c.require(n.Outbox == 0, "stuck: %s has %d facts in its outbox", name, n.Outbox)
		c.checkRoom(name)
		c.checkBlindCopies(name)
		c.checkTopics(name)
		c.checkPrice(name)
		c.checkRounds(name)
	}
	c.checkHandings()
	for name := range h.Nodes {
		c.checkSpend(name)
	}
	slices.Sort(c.violations)
	return c.violations
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds {
		c.violations = append(c.violations, fmt.Sprintf(format, args...))
	}
}

// once requires what was acknowledged to be there once, and anything else at most once.
func (c *checker) once(o op, count int, what string) {
	c.require(count > 0 || !o.acked(), "lost: %s", what)
	c.require(count < 2, "twice: %s", what)
}

// inOrder takes operations in the order of their effects. None may have been
// acknowledged before an earlier one of its node was even started.
func (c *checker) inOrder(ops []op, what string) {
	latest := map[string]op{}
	for i, o := range ops {
		c.require(!o.before(latest[o.Node]), "reordered: number %d of %s, from %s", i, what, o.Node)
		if o.Start > latest[o.Node].Start {
			latest[o.Node] = o
		}
	}
}

func (c *checker) checkRoom(room string) {
	hosted := c.Nodes[room].Rooms[room]
	for name, n := range c.Nodes {
		held := n.Rooms[room]
		c.require(slices.Equal(held.Ledger, hosted.Ledger), "diverged: %s's %d entries of room %s, from its host's %d", name, len(held.Ledger), room, len(hosted.Ledger))
		c.require(held.Epoch == hosted.Epoch, "diverged: %s has room %s in epoch %d, and its host in %d", name, room, held.Epoch, hosted.Epoch)
		c.require(held.Trouble == "", "stuck: room %s on %s: %s", room, name, held.Trouble)
	}
	for _, m := range c.Moves {
		c.require(m.Room != room || m.Epoch <= hosted.Epoch, "lost: epoch %d of room %s", m.Epoch, room)
	}
	for _, g := range c.Glimpses {
		for _, e := range g.Entries {
			c.require(g.Room != room || slices.Contains(hosted.Ledger, e), "rewritten: entry %d of room %s, as %s showed it", e.Seq, room, g.Node)
		}
	}
	c.checkLedger(room, hosted.Ledger)
}

func (c *checker) checkLedger(room string, ledger []entry) {
	unclaimed := map[string][]entry{} // by text
	for _, e := range ledger {
		unclaimed[e.Text] = append(unclaimed[e.Text], e)
	}
	claim := func(text string) []entry {
		defer delete(unclaimed, text)
		return unclaimed[text]
	}
	posted, asked := map[uint64]op{}, map[mark]uint64{}
	for _, m := range c.Messages {
		if m.Room != room {
			continue
		}
		c.require(len(slices.Compact(slices.Clone(m.IDs))) < 2, "twice: one key gave %s the ids %s", m.Mark, m.IDs)
		if !m.public() {
			continue
		}
		found := claim(string(m.Mark))
		c.once(m.op, len(found), fmt.Sprintf("%s in room %s", m.Mark, room))
		if len(found) == 0 {
			continue
		}
		e := found[0]
		c.require(e.From == m.Node && (!m.acked() || e.ID == m.IDs[0]), "rewritten: %s is %+v", m.Mark, e)
		posted[e.Seq] = m.op
		if m.To != "" {
			asked[m.Mark] = e.Seq
			c.checkAnswer(m, claim(m.Mark.reply()))
		}
	}
	for text := range unclaimed {
		c.require(false, "invented: %q in room %s", text, room)
	}
	var ops []op
	for _, seq := range slices.Sorted(maps.Keys(posted)) {
		ops = append(ops, posted[seq])
	}
	c.inOrder(ops, "the messages in room "+room)

	last := map[string]uint64{}
	for _, call := range c.Calls {
		if seq, here := asked[call.Mark]; here {
			c.require(seq >= last[call.Node], "reordered: %s's worker got %s after later mail", call.Node, call.Mark)
			last[call.Node] = seq
		}
	}
}

func (c *checker) receipt(m message, member string) mailbox.Receipt {
	for _, r := range c.Nodes[m.Node].Receipts[m.Mark] {
		if r.Member == member {
			return r
		}
	}
	return mailbox.Receipt{}
}

// checkAnswer allows mail two ends: answered once, or shown as uncertain.
func (c *checker) checkAnswer(m message, replies []entry) {
	switch r := c.receipt(m, workerOf(m.To)); {
	case r.State == mailbox.Delivered:
		c.once(op{}, len(replies), "the reply to "+string(m.Mark))
		c.require(c.handed[handing{m.To, inquirium.Mail, m.Mark}] > 0, "invented: %s was delivered, and no model saw it", m.Mark)
	case r.State == mailbox.Failed && strings.HasPrefix(r.Reason, "uncertain"):
		c.require(len(replies) == 0, "invented: %s has a reply, and its receipt says that it failed", m.Mark)
		c.unfinished[m.To]++
	default:
		c.require(false, "stuck: the receipt of %s from %s is %+v", m.Mark, m.Node, r)
	}
}

func (c *checker) checkBlindCopies(name string) {
	held := map[mark]int{}
	for _, m := range c.Nodes[name].Blind {
		held[m]++
	}
	for _, m := range c.Messages {
		if m.Bcc == name {
			c.once(m.op, held[m.Mark], fmt.Sprintf("%s's blind copy of %s", name, m.Mark))
			c.require(!m.acked() || c.receipt(m, name).State == mailbox.Delivered, "stuck: the receipt for the blind copy of %s", m.Mark)
			delete(held, m.Mark)
		}
	}
	c.require(len(held) == 0, "invented: %s has the blind copies %v", name, held)
}

// checkHandings allows only a draft to be begun again, by a chair whose node died.
func (c *checker) checkHandings() {
	redrafts := map[string]int{}
	for h, count := range c.handed {
		if h.purpose == inquirium.Draft {
			redrafts[h.node] += count - 1
			continue
		}
		c.require(count == 1, "twice: %s's worker was handed %s (%s)", h.node, h.mark, h.purpose)
	}
	for node, count := range redrafts {
		c.require(count <= c.Nodes[node].Kills, "twice: %s's chair began %d drafts again, after %d kills", node, count, c.Nodes[node].Kills)
	}
}

func (c *checker) checkTopics(name string) {
	held := c.Nodes[name].Topics
	for other, n := range c.Nodes {
		c.require(other >= name || slices.Equal(n.Topics, held), "diverged: the topics of %s and %s", other, name)
	}
	at := map[int]op{}
	for _, t := range c.Topics {
		count := 0
		for i, term := range held {
			if term == t.Term {
				at[i] = t.op
				count++
			}
		}
		c.once(t.op, count, fmt.Sprintf("topic %s on %s", t.Term, name))
	}
	var ops []op
	for _, i := range slices.Sorted(maps.Keys(at)) {
		ops = append(ops, at[i])
	}
	c.inOrder(ops, "the topics on "+name)
}

// checkPrice takes an offer as a register: the price that stands was asked for,
// and no acknowledged change came after it.
func (c *checker) checkPrice(provider string) {
	price := c.Nodes[provider].Prices[provider]
	for name, n := range c.Nodes {
		c.require(n.Prices[provider] == price, "diverged: %s's price is %d, and %d on %s", provider, price, n.Prices[provider], name)
	}
	i := slices.IndexFunc(c.Repricings, func(r repricing) bool { return r.Node == provider && r.Price == price })
	c.require(i >= 0, "invented: %s's price of %d", provider, price)
	for _, r := range c.Repricings {
		c.require(i < 0 || r.Node != provider || !r.acked() || !c.Repricings[i].before(r.op), "lost: %s's price of %d", provider, r.Price)
	}
}

func (c *checker) checkRounds(name string) {
	held, answered := map[mark]int{}, map[mark]bool{}
	for _, r := range c.Nodes[name].Rounds {
		held[mark(r.Question)]++
		answered[mark(r.Question)] = r.State == corpus.StateSatisfied
		c.require(ended(r.View), "stuck: %s's round %s is %s: %v", name, r.Question, r.State, r.Failure)
		c.require(r.Unverified == "", "rewritten: the bundle of %s: %s", r.Question, r.Unverified)
		for _, seat := range r.Panel {
			c.checkSeat(name, r.View, seat)
		}
	}
	for _, q := range c.Questions {
		if q.Node == name {
			c.once(q.op, held[q.Mark], "the round of "+string(q.Mark))
			c.require(!q.Calm || answered[q.Mark], "stuck: %s has no answer, and no fault to blame", q.Mark)
		}
	}
}

// ended accepts an answer, or the named lack of one where the faults left no
// bid, no turn, or no node with a turn's text in memory.
func ended(v round.View) bool {
	return v.State == corpus.StateSatisfied || v.Failure != nil &&
		(v.Failure.Is(corpus.ErrNoBids) || v.Failure.Is(corpus.ErrNoTurns) || v.Failure.Is(round.ErrContentLost))
}

func (c *checker) checkSeat(requester string, v round.View, seat round.PanelistView) {
	calls := c.handed[handing{seat.Provider, inquirium.Answer, mark(v.Question)}] + c.handed[handing{seat.Provider, inquirium.Critique, mark(v.Question)}]
	c.require(seat.Turns <= calls, "invented: %d turns of %s in %s, from %d calls", seat.Turns, seat.Provider, v.Question, calls)
	switch seat.Outcome {
	case corpus.OutcomeAnswered:
		c.require(calls <= seat.Turns, "lost: a turn of %s in %s, and the result does not say so", seat.Provider, v.Question)
	case corpus.OutcomeAway, corpus.OutcomeInterrupted, corpus.OutcomeLost:
		c.unfinished[seat.Provider]++
	default: // no fault here lasts long enough to explain silence, and none explains a refusal
		c.require(false, "stuck: %s in %s is %s: %s", seat.Provider, v.Question, seat.Outcome, seat.Reason)
	}
	if v.State != corpus.StateSatisfied {
		return
	}
	dealsOf := func(node string) []deal {
		return slices.DeleteFunc(slices.Clone(c.Nodes[node].Deals), func(d deal) bool { return d.Query != v.Query || d.Payee != workerOf(seat.Provider) })
	}
	paid, earned, want := dealsOf(requester), dealsOf(seat.Provider), corpus.DealSettled
	if seat.Turns == 0 {
		want = corpus.DealCanceled
	}
	c.once(op{}, len(paid), fmt.Sprintf("the contract of %s in %s", seat.Provider, v.Question))
	c.require(slices.Equal(paid, earned), "diverged: %s paid %+v, and %s earned %+v", requester, paid, seat.Provider, earned)
	for _, d := range paid {
		c.require(d.State == want && d.Price == seat.Price, "rewritten: want a %s deal at %d, got %+v", want, seat.Price, d)
	}
}

// checkSpend has the spend cover what the model saw, and exceed it only by the
// calls that are named as cut short.
func (c *checker) checkSpend(name string) {
	for who, spent := range c.Nodes[name].Spent {
		var today, ever agent.Amount
		for _, call := range c.Calls {
			if call.Node != name || call.Agent != who {
				continue
			}
			ever.Calls++
			// A call just after midnight may have been charged to the day before.
			if call.At.Add(-time.Minute).UTC().Format(time.DateOnly) == spent.Day {
				today.Calls, today.Tokens = today.Calls+1, today.Tokens+call.Tokens
			}
		}
		c.require(spent.Calls >= today.Calls && spent.Tokens >= today.Tokens, "uncharged: %s/%s spent %+v, and its model saw %+v", name, who, spent.Amount, today)
		spare := c.unfinished[name]
		if who == editor {
			spare = int64(c.Nodes[name].Kills)
		}
		c.require(spent.Calls <= ever.Calls+spare, "overcharged: %s/%s spent %d calls, for %d seen and %d cut short", name, who, spent.Calls, ever.Calls, spare)
	}
	for _, r := range c.Readings {
		spent := c.Nodes[name].Spent[worker]
		c.require(r.Node != name || r.Day != spent.Day || r.Calls <= spent.Calls, "lost: %s showed a spend of %d calls, and now %d", name, r.Calls, spent.Calls)
	}
}
