package chaos_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/permit/approval"
)

// A count says how often one kind of event happened.
type count struct {
	n      int
	what   string
	needed bool // a long run without any has not shown what it should
}

func countOf[T any](all []T, is func(T) bool) (n int) {
	for _, one := range all {
		if is(one) {
			n++
		}
	}
	return n
}

// counts are in lines, by subject.
func counts(h history) [][]count {
	var events []event
	var rounds []roundState
	var cuts, returned, uncertain int
	for name, n := range h.Nodes {
		events, rounds = append(events, n.Rooms[name].Events...), append(rounds, n.Rounds...)
		for _, room := range n.Rooms {
			cuts, returned = cuts+len(room.Cuts), returned+len(room.Unposted)
		}
		uncertain += countOf(h.Messages, func(m message) bool {
			return m.Node == name && slices.ContainsFunc(n.Receipts[m.Mark], func(r mailbox.Receipt) bool { return r.Code == mailbox.CodeUncertain })
		})
	}
	recorded := func(kind string) int { return countOf(events, func(e event) bool { return e.Kind == kind }) }
	approved := func(kind approval.Kind) int {
		return countOf(h.Approvals, func(k approval.Kind) bool { return k == kind })
	}
	asked := []count{{len(h.Questions), "rounds", true}}
	for _, method := range methods {
		asked = append(asked, count{countOf(rounds, func(r roundState) bool {
			return r.Method == method && r.State == corpus.StateSatisfied && !h.question(mark(r.Question)).Calm
		}), fmt.Sprintf("answers by %s amid faults", method), true})
	}
	return [][]count{{
		{len(h.Messages), "messages", true},
		{countOf(h.Messages, message.acked), "acknowledged", true},
		{uncertain, "uncertain", false},
		{returned, "given back", false},
		{len(h.Topics) + len(h.Repricings), "directory facts", true},
		{len(h.Moves), "moves", true},
		{len(h.Calls), "model calls", true},
	}, append(asked,
		count{countOf(h.Calls, func(c call) bool { return c.Purpose == inquirium.Argue }), "turns on a contradiction", false},
		count{countOf(rounds, func(r roundState) bool { return r.State == corpus.StateCancelled }), "rounds cancelled", false},
	), {
		{countOf(h.KeeperChanges, func(c keeperChange) bool { return c.acked() && c.Adds }), "keepers added", true},
		{countOf(h.KeeperChanges, func(c keeperChange) bool { return c.acked() && !c.Adds }), "keepers removed", true},
		{approved("keepers"), "approvals by keepers", true},
		{countOf(rounds, func(r roundState) bool { return r.RootChanges > 0 }), "bundles under a later root", true},
	}, {
		{recorded(mailbox.EventHanded), "transfers", true},
		{recorded(mailbox.EventStandby), "standbys", true},
		{countOf(h.Adoptions, adoption.acked), "adoptions", true},
		{approved(mailbox.KindAdopt), "consents to follow", true},
		{cuts, "copies cut back", false},
	}, {
		{countOf(h.Restores, restore.acked), "restores", true},
		{countOf(h.Messages, func(m message) bool { return m.acked() && h.forgotten(m.op) }), "messages that their senders forgot", false},
		{countOf(h.Messages, func(m message) bool {
			return m.acked() && m.public() && h.mayLose(m.op, holdsText(m.Room, string(m.Mark)))
		}), "that no other node held", false},
	}}
}

func tally(h history) (lines []string) {
	for _, line := range counts(h) {
		var parts []string
		for _, c := range line {
			parts = append(parts, fmt.Sprint(c.n, " ", c.what))
		}
		lines = append(lines, strings.Join(parts, ", "))
	}
	return lines
}

// missing returns the kinds of event that a long run needs, and the history lacks.
func missing(h history) (kinds []string) {
	for _, c := range slices.Concat(counts(h)...) {
		if c.needed && c.n == 0 {
			kinds = append(kinds, c.what)
		}
	}
	return kinds
}

func TestAKindOfEventThatNeverHappenedIsMissed(t *testing.T) {
	if got := missing(sound()); !slices.Contains(got, "restores") || slices.Contains(got, "adoptions") {
		t.Errorf("a history with an adoption and no restore misses %q", got)
	}
	if h := restored(); slices.Contains(missing(h), "restores") || !strings.Contains(strings.Join(tally(h), "\n"), "1 restores, 2 messages that their senders forgot, 1 that no") {
		t.Errorf("a history with a restore misses %q, and counts %q", missing(h), tally(h))
	}
}
