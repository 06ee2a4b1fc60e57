package chaos_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/mail/mailbox"
	"moot/node/round"
)

// sound returns a small history that keeps every promise. In ana's room, ana
// sends m1 and m2 to bo's worker, a blind copy m3, m4 unacknowledged, and m5,
// whose hand-over a kill makes uncertain. She also asks m6.
func sound() history {
	by := func(node string, start tick) op { return op{node, start, start + 1} }
	noon := time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	node := func(calls int64) state {
		ledger := []entry{{1, "i1", "ana", "m1"}, {2, "i2", "ana", "m2"}, {3, "r1", "bo/worker", "re m1"}, {4, "r2", "bo/worker", "re m2"}, {5, "i5", "ana", "m5"}}
		return state{
			Rooms:  map[string]roomState{"ana": {Ledger: ledger, Epoch: 2}},
			Topics: []string{"general", "first", "second"},
			Prices: map[string]int64{"ana": 1, "bo": 7},
			Deals:  []deal{{"q", "ana", "bo/worker", "c", 7, corpus.DealSettled, "d"}},
			Spent:  map[agent.Name]spend{worker: {"2026-05-01", agent.Amount{Calls: calls, Tokens: 10 * calls}}},
		}
	}
	ana, bo := node(0), node(4)
	ana.Receipts = map[mark][]mailbox.Receipt{
		"m1": {{Member: "bo/worker", State: mailbox.Delivered}},
		"m2": {{Member: "bo/worker", State: mailbox.Delivered}},
		"m3": {{Member: "bo", State: mailbox.Delivered}},
		"m5": {{Member: "bo/worker", State: mailbox.Failed, Reason: "uncertain: the node stopped"}},
	}
	ana.Rounds = []roundState{{View: round.View{
		Summary: round.Summary{Query: "q", Question: "m6", State: corpus.StateSatisfied},
		Panel:   []round.PanelistView{{Provider: "bo", Turns: 1, Outcome: corpus.OutcomeAnswered, Price: 7}},
	}}}
	bo.Blind, bo.Kills = []mark{"m3"}, 1
	return history{
		Messages: []message{
			{by("ana", 10), "ana", "m1", "bo", "", []mailbox.MessageID{"i1", "i1"}},
			{by("ana", 20), "ana", "m2", "bo", "", []mailbox.MessageID{"i2"}},
			{by("ana", 30), "ana", "m3", "", "bo", []mailbox.MessageID{"i3"}},
			{op{"ana", 40, never}, "ana", "m4", "", "", nil},
			{by("ana", 50), "ana", "m5", "bo", "", []mailbox.MessageID{"i5"}},
		},
		Glimpses:   []glimpse{{by("bo", 25), "ana", []entry{{1, "i1", "ana", "m1"}}}},
		Questions:  []question{{by("ana", 60), "m6", true}},
		Topics:     []topic{{by("ana", 70), "first"}, {by("ana", 80), "second"}},
		Repricings: []repricing{{by("ana", 1), 1}, {by("bo", 1), 1}, {by("bo", 5), 7}, {op{"bo", 90, never}, 9}},
		Moves:      []move{{by("ana", 100), "ana", 2}},
		Readings:   []reading{{by("bo", 110), "2026-05-01", 4}},
		Calls: []call{
			{"bo", worker, inquirium.Mail, "m1", noon, 10},
			{"bo", worker, inquirium.Mail, "m2", noon, 10},
			{"bo", worker, inquirium.Answer, "m6", noon, 10},
			{"ana", editor, inquirium.Draft, "m6", noon, 10},
		},
		Nodes: map[string]state{"ana": ana, "bo": bo},
	}
}

type doctoring func(*history)

func onNode(name string, change func(*state)) doctoring {
	return func(h *history) {
		s := h.Nodes[name]
		change(&s)
		h.Nodes[name] = s
	}
}

// everywhere changes all nodes alike, so that their agreement cannot give it away.
func everywhere(change func(*state)) doctoring {
	return func(h *history) {
		for name := range h.Nodes {
			onNode(name, change)(h)
		}
	}
}

func inRoom(change func(*roomState)) func(*state) {
	return func(s *state) {
		room := s.Rooms["ana"]
		change(&room)
		s.Rooms["ana"] = room
	}
}

func withEntry(e entry) doctoring {
	return everywhere(inRoom(func(r *roomState) { r.Ledger = append(r.Ledger, e) }))
}

func withoutEntry(i int) func(*state) {
	return inRoom(func(r *roomState) { r.Ledger = slices.Delete(r.Ledger, i, i+1) })
}

func spending(calls, tokens int64) doctoring {
	return onNode("bo", func(s *state) { s.Spent[worker] = spend{"2026-05-01", agent.Amount{Calls: calls, Tokens: tokens}} })
}

func callingAgain(i int) doctoring { return func(h *history) { h.Calls = append(h.Calls, h.Calls[i]) } }

func TestTheCheckerCatchesADoctoredHistory(t *testing.T) {
	if violations := check(sound()); len(violations) > 0 {
		t.Fatalf("a sound history fails: %q", violations)
	}
	for want, doctor := range map[string]doctoring{
		"lost: m2 in room":              everywhere(withoutEntry(1)),
		"lost: the reply to m1":         everywhere(withoutEntry(2)),
		"diverged: bo's 4 entries":      onNode("bo", withoutEntry(4)),
		"twice: m1 in room":             withEntry(entry{6, "i1", "ana", "m1"}),
		"twice: the reply to m2":        withEntry(entry{6, "r3", "bo/worker", "re m2"}),
		`invented: "m3" in room`:        withEntry(entry{6, "i3", "ana", "m3"}),
		"invented: m5 has a reply":      withEntry(entry{6, "r5", "bo/worker", "re m5"}),
		"twice: one key":                func(h *history) { h.Messages[0].IDs[1] = "other" },
		"rewritten: m2 is":              everywhere(inRoom(func(r *roomState) { r.Ledger[1].From = "bo" })),
		"rewritten: entry 2":            func(h *history) { h.Glimpses[0].Entries[0].Seq = 2 },
		"reordered: number 1 of the me": everywhere(inRoom(func(r *roomState) { r.Ledger[0].Seq, r.Ledger[1].Seq = 2, 1 })),
		"lost: epoch 2":                 everywhere(inRoom(func(r *roomState) { r.Epoch = 1 })),
		"diverged: bo has room ana in":  onNode("bo", inRoom(func(r *roomState) { r.Epoch = 1 })),
		"stuck: room ana on bo":         onNode("bo", inRoom(func(r *roomState) { r.Trouble = "halted" })),
		"stuck: bo has 1 facts":         onNode("bo", func(s *state) { s.Outbox = 1 }),

		"lost: bo's blind copy":             onNode("bo", func(s *state) { s.Blind = nil }),
		"twice: bo's blind copy":            onNode("bo", func(s *state) { s.Blind = []mark{"m3", "m3"} }),
		"invented: ana has the blind":       onNode("ana", func(s *state) { s.Blind = []mark{"m3"} }),
		"stuck: the receipt for the blind":  onNode("ana", func(s *state) { delete(s.Receipts, "m3") }),
		"stuck: the receipt of m1":          onNode("ana", func(s *state) { s.Receipts["m1"][0].State = mailbox.Claimed }),
		"twice: bo's worker was handed m1":  callingAgain(0),
		"twice: bo's worker was handed m6":  callingAgain(2),
		"twice: ana's chair":                callingAgain(3),
		"reordered: bo's worker got m1":     func(h *history) { h.Calls[0], h.Calls[1] = h.Calls[1], h.Calls[0] },
		"invented: m1 was delivered, and n": func(h *history) { h.Calls = h.Calls[1:] },

		"lost: topic second":             everywhere(func(s *state) { s.Topics = s.Topics[:2] }),
		"reordered: number 1 of the top": everywhere(func(s *state) { slices.Reverse(s.Topics) }),
		"diverged: the topics":           onNode("bo", func(s *state) { s.Topics = s.Topics[1:] }),
		"lost: bo's price of 7":          everywhere(func(s *state) { s.Prices["bo"] = 1 }),
		"invented: bo's price":           everywhere(func(s *state) { delete(s.Prices, "bo") }),
		"diverged: bo's price":           onNode("ana", func(s *state) { s.Prices["bo"] = 9 }),

		"lost: the round of m6":          onNode("ana", func(s *state) { s.Rounds = nil }),
		"twice: the round of m6":         onNode("ana", func(s *state) { s.Rounds = append(s.Rounds, s.Rounds[0]) }),
		"stuck: ana's round":             onNode("ana", func(s *state) { s.Rounds[0].State = corpus.StateDeliberating }),
		"stuck: m6 has no answer":        onNode("ana", func(s *state) { s.Rounds[0].State, s.Rounds[0].Failure = corpus.StateFailed, corpus.ErrNoBids }),
		"rewritten: the bundle":          onNode("ana", func(s *state) { s.Rounds[0].Unverified = "bad signature" }),
		"invented: 2 turns":              onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Turns = 2 }),
		"lost: a turn":                   onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Turns = 0 }),
		"stuck: bo in m6 is silent":      onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Outcome = corpus.OutcomeSilent }),
		"lost: the contract":             everywhere(func(s *state) { s.Deals = nil }),
		"diverged: ana paid":             onNode("bo", func(s *state) { s.Deals[0].Receipt = "other" }),
		"rewritten: want a settled deal": everywhere(func(s *state) { s.Deals[0].Price = 8 }),

		"uncharged: bo/worker spent {Calls:2": spending(2, 40),
		"uncharged: bo/worker spent {Calls:4": spending(4, 29),
		"overcharged: bo/worker":              spending(5, 50),
		"lost: bo showed a spend":             spending(3, 30),
	} {
		h := sound()
		doctor(&h)
		if got := check(h); !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, want) }) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
