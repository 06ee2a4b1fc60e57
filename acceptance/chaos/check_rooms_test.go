package chaos_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"moot/node/inquirium"
	"moot/node/mail/mailbox"
)

// checkRoom holds every node's copy against that of the room's creator.
func (c *checker) checkRoom(room string) {
	own := c.Nodes[room].Rooms[room]
	for name, n := range c.Nodes {
		held := n.Rooms[room]
		c.require(slices.Equal(held.Ledger, own.Ledger), "diverged: %s's %d entries of room %s, from its creator's %d", name, len(held.Ledger), room, len(own.Ledger))
		c.require(slices.Equal(held.Events, own.Events), "diverged: %s's events in room %s", name, room)
		c.require(held.Host == own.Host && held.Channel == own.Channel, "two writers: %s follows %s in room %s, and its creator %s", name, held.Host, room, own.Host)
		c.require(held.Epoch == own.Epoch, "diverged: %s has room %s in epoch %d, and its creator in %d", name, room, held.Epoch, own.Epoch)
		c.require(held.Trouble == "", "stuck: room %s on %s: %s", room, name, held.Trouble)
		c.require(len(held.Queued) == 0, "stuck: %s has %v queued for room %s", name, held.Queued, room)
		for _, e := range held.Unposted {
			c.require(c.givenBack(name, room, e.Text), "stuck: %s has set %q aside in room %s", name, e.Text, room)
		}
		for _, cut := range held.Cuts {
			c.require(slices.ContainsFunc(c.Adoptions, func(a adoption) bool { return a.Room == room && a.startsAt(cut+1) }),
				"two writers: %s gave up room %s after record %d, where nobody adopted it", name, room, cut)
		}
	}
	for _, m := range c.Moves {
		reached := func(s state) bool { return s.Rooms[room].Channel == m.Channel && s.Rooms[room].Epoch >= m.Epoch }
		m.Node, m.End = own.Host, never // whoever ordered it, the host made it
		c.require(m.Room != room || m.Channel != own.Channel || m.Epoch <= own.Epoch || c.mayLose(m.op, reached), "lost: epoch %d of room %s", m.Epoch, room)
	}
	for _, g := range c.Glimpses {
		for _, e := range g.Entries {
			c.require(g.Room != room || slices.Contains(own.Ledger, e) || c.mayMove(g, e), "rewritten: entry %d of room %s, as %s showed it", e.Seq, room, g.Node)
		}
	}
	c.checkHosts(room, own)
	c.checkLedger(room, own.Ledger)
}

func (a adoption) startsAt(seq uint64) bool { return a.From < seq && seq <= a.Until }

// checkHosts follows a room from its creator to its host: each next one was handed it on request, or adopted it.
func (c *checker) checkHosts(room string, held roomState) {
	asked := func(to string, also func(transfer) bool) bool {
		return slices.ContainsFunc(c.Transfers, func(t transfer) bool { return t.Room == room && t.To == to && also(t) })
	}
	host, heir, handedAt := room, "", uint64(0)
	for _, e := range held.Events {
		switch e.Kind {
		case mailbox.EventHanded:
			heir, handedAt = e.Text[strings.LastIndex(e.Text, " ")+1:], e.Seq
			c.require(e.By == host, "two writers: %s handed over room %s, which %s hosted", e.By, room, host)
			c.require(asked(heir, func(transfer) bool { return true }), "invented: the transfer of room %s to %s", room, heir)
		case mailbox.EventSucceeded:
			adopted := slices.ContainsFunc(c.Adoptions, func(a adoption) bool { return a.Room == room && a.Node == e.By && a.startsAt(e.Seq) })
			c.require(adopted || e.By == heir && e.Seq == handedAt+1, "two writers: %s took room %s at record %d", e.By, room, e.Seq)
			host = e.By
		}
	}
	c.require(held.Host == host && held.Channel != "", "stuck: room %s is with %s, and %s wrote it last", room, held.Host, host)
	// A restored host has lost the approval, and the run does not approve a second time for a restored heir.
	c.require(held.MovingTo == "" || asked(held.MovingTo, func(t transfer) bool { return c.restoredSince(host, t.Start) || c.restoredSince(t.To, t.Start) }),
		"stuck: room %s is still moving to %s", room, held.MovingTo)
}

// givenBack reports whether a node has a message of its own beside the ledger, and has told its owner so.
func (h history) givenBack(node, room, text string) bool {
	return slices.ContainsFunc(h.Nodes[node].Rooms[room].Unposted, func(e entry) bool {
		return e.Text == text && (e.From == node || e.From == workerOf(node)) && slices.Contains(h.Nodes[node].Returned, e.ID)
	})
}

// checkPosted requires a message that is owed to be in the ledger or given back, and any at most once.
func (c *checker) checkPosted(owed op, room, text string, count int, what string) {
	if c.givenBack(owed.Node, room, text) {
		count++
	}
	c.once(owed, count, what)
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
		c.checkPosted(c.owed(m.op, holdsText(room, string(m.Mark))), room, string(m.Mark), len(found), fmt.Sprintf("%s in room %s", m.Mark, room))
		if len(found) == 0 {
			continue
		}
		e := found[0]
		c.require(e.From == m.Node && (!m.acked() || e.ID == m.IDs[0]), "rewritten: %s is %+v", m.Mark, e)
		if !c.forgotten(m.op) || !c.contested(room, e.Seq, m.Start) { // or it came back from another's copy, after later ones
			posted[e.Seq] = m.op
		}
		if m.To == "" {
			continue
		}
		if c.checkAnswer(m, claim(m.Mark.reply())); !c.contested(room, e.Seq, m.Start) {
			asked[m.Mark] = e.Seq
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
		if seq, here := asked[call.Mark]; here && !c.forgotten(call.op()) {
			c.require(seq >= last[call.Node], "reordered: %s's worker got %s after later mail", call.Node, call.Mark)
			last[call.Node] = seq
		}
	}
}

func (c *checker) receipt(node string, m message, member string) mailbox.Receipt {
	for _, r := range c.Nodes[node].Receipts[m.Mark] {
		if r.Member == member {
			return r
		}
	}
	return mailbox.Receipt{}
}

// checkAnswer allows mail three ends: answered once, shown as uncertain, or blocked by the budget of a restored node.
func (c *checker) checkAnswer(m message, replies []entry) {
	r := c.receipt(m.Node, m, workerOf(m.To))
	if r.State != mailbox.Delivered && c.restoredSince(m.Node, m.Start) { // its sender has forgotten, so the addressee says
		r = c.receipt(m.To, m, workerOf(m.To))
	}
	// A reply is written at some time after the call.
	handed, reply := c.handed[handing{m.To, inquirium.Mail, m.Mark}] > 0, op{m.To, never, never}
	if i := slices.IndexFunc(c.Calls, func(call call) bool { return call.Mark == m.Mark }); i >= 0 {
		reply.Start = c.Calls[i].Tick
	}
	switch {
	case r.State == mailbox.Delivered:
		if !c.mayLose(reply, holdsText(m.Room, m.Mark.reply())) {
			reply.End = reply.Start
		}
		c.checkPosted(reply, m.Room, m.Mark.reply(), len(replies), "the reply to "+string(m.Mark))
		c.require(handed, "invented: %s was delivered, and no model saw it", m.Mark)
	case r.State == mailbox.Failed && r.Code == mailbox.CodeUncertain:
		c.require(len(replies) == 0 || len(replies) == 1 && c.forgotten(reply), "invented: %s has a reply, and its receipt says that it failed", m.Mark)
		c.unfinished[m.To]++
	case r.State == mailbox.Blocked && c.lacks(m.To, m.Start, holdsText(m.Room, m.Mark.reply())):
		c.require(!handed && len(replies) == 0, "invented: %s was blocked, and a model saw it", m.Mark)
	default:
		c.require(false, "stuck: the receipt of %s from %s is %+v", m.Mark, m.Node, r)
	}
}

// checkBlindCopies excuses a copy that a restored addressee lacks only if its sender was restored too.
func (c *checker) checkBlindCopies(name string) {
	held := map[mark]int{}
	for _, m := range c.Nodes[name].Blind {
		held[m]++
	}
	for _, m := range c.Messages {
		if m.Bcc != name {
			continue
		}
		holds := func(s state) bool { return slices.Contains(s.Blind, m.Mark) }
		owed := c.owed(m.op, holds)
		if c.restoredSince(name, m.Start) && c.lacks(name, m.Start, holds) && c.restoredSince(m.Node, m.Start) { // or its sender gives it back
			owed.End = never
		}
		c.once(owed, held[m.Mark], fmt.Sprintf("%s's blind copy of %s", name, m.Mark))
		r := c.receipt(m.Node, m, name)
		doubted := c.forgotten(m.op) || r.Code == mailbox.CodeUncertain && c.restoredSince(m.Node, m.Start)
		c.require(!owed.acked() || doubted || r.State == mailbox.Delivered, "stuck: the receipt for the blind copy of %s", m.Mark)
		delete(held, m.Mark)
	}
	c.require(len(held) == 0, "invented: %s has the blind copies %v", name, held)
}
