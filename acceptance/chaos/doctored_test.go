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

func by(node string, start tick) op { return op{node, start, start + 1} }

// sound returns a small history that keeps every promise. In ana's room, ana
// sends m1 and m2 to bo's worker, a blind copy m3, m4 unacknowledged, and m5,
// whose hand-over a kill makes uncertain. She asks m6, makes bo a keeper, and
// transfers her room to him. Then she adopts it back, and he gives up a record.
// Her m7 is given back.
func sound() history {
	noon := time.Date(2026, 5, 1, 12, 0, 0, 0, time.UTC)
	node := func(calls int64) state {
		ledger := []entry{{1, "i1", "ana", "m1"}, {2, "i2", "ana", "m2"}, {3, "r1", "bo/worker", "re m1"}, {4, "r2", "bo/worker", "re m2"}, {5, "i5", "ana", "m5"}}
		events := []event{{7, mailbox.EventHanded, "ana", "ana handed the room over to bo"}, {8, mailbox.EventSucceeded, "bo", ""}, {9, mailbox.EventSucceeded, "ana", ""}}
		return state{
			Federation: "f", Keepers: []string{"ana", "bo"}, Members: []string{"ana", "bo"},
			Rooms: map[string]roomState{
				"ana": {Ledger: ledger, Events: events, Host: "ana", Channel: "third", Epoch: 2},
				"bo":  {Host: "bo", Channel: "first"},
			},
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
		"m5": {{Member: "bo/worker", State: mailbox.Failed, Code: mailbox.CodeUncertain}},
	}
	ana.Rounds = []roundState{{View: round.View{
		Summary: round.Summary{Query: "q", Question: "m6", State: corpus.StateSatisfied}, Method: corpus.MethodPanel,
		Panel: []round.PanelistView{{Provider: "bo", Turns: 1, Outcome: corpus.OutcomeAnswered, Price: 7}},
	}}}
	ana.Returned = []mailbox.MessageID{"i7"}
	inRoom(func(r *roomState) { r.Unposted = []entry{{0, "i7", "ana", "m7"}} })(&ana)
	inRoom(func(r *roomState) { r.Cuts = []uint64{8} })(&bo)
	bo.Blind, bo.Kills = []mark{"m3"}, 1
	return history{
		Federation: "f", Founder: "ana",
		Messages: []message{
			{by("ana", 10), "ana", "m1", "bo", "", []mailbox.MessageID{"i1", "i1"}},
			{by("ana", 20), "ana", "m2", "bo", "", []mailbox.MessageID{"i2"}},
			{by("ana", 30), "ana", "m3", "", "bo", []mailbox.MessageID{"i3"}},
			{op{"ana", 40, never}, "ana", "m4", "", "", nil},
			{by("ana", 50), "ana", "m5", "bo", "", []mailbox.MessageID{"i5"}},
			{by("ana", 170), "ana", "m7", "", "", []mailbox.MessageID{"i7"}},
		},
		Glimpses: []glimpse{
			{by("bo", 25), "ana", []entry{{1, "i1", "ana", "m1"}}},
			{by("bo", 135), "ana", []entry{{9, "i4", "ana", "m4"}}},
		},
		Questions:     []question{{by("ana", 60), "m6", corpus.MethodPanel, true}},
		Topics:        []topic{{by("ana", 70), "first"}, {by("ana", 80), "second"}},
		Repricings:    []repricing{{by("ana", 1), 1}, {by("bo", 1), 1}, {by("bo", 5), 7}, {op{"bo", 90, never}, 9}},
		Readings:      []reading{{by("bo", 110), "2026-05-01", 4}},
		KeeperChanges: []keeperChange{{by("ana", 120), true, []string{"ana", "bo"}}},
		Transfers:     []transfer{{by("ana", 130), "ana", "bo"}},
		Adoptions:     []adoption{{by("ana", 140), "ana", 8, 9, 150}},
		Moves:         []move{{by("ana", 100), "ana", "first", 5}, {by("ana", 160), "ana", "third", 2}},
		Calls: []call{
			{"bo", worker, inquirium.Mail, "m1", 12, noon, 10},
			{"bo", worker, inquirium.Mail, "m2", 22, noon, 10},
			{"bo", worker, inquirium.Answer, "m6", 62, noon, 10},
			{"ana", editor, inquirium.Compare, "m6", 64, noon, 10},
		},
		Nodes: map[string]state{"ana": ana, "bo": bo},
	}
}

// restored goes on from there. Bo takes a backup. He sends m8, which ana gets, and m9, which she does
// not. He asks m10, sets a price, and answers ana's m11, of which she hears no reply. Then he is restored.
func restored() history {
	h, kept, ana := sound(), sound().Nodes["bo"], sound().Nodes["ana"]
	since := inRoom(func(r *roomState) {
		r.Ledger = append(r.Ledger, entry{10, "i8", "bo", "m8"}, entry{11, "i11", "ana", "m11"})
	})
	everywhere(since)(&h)
	since(&ana)
	h.Messages = append(h.Messages,
		message{by("bo", 210), "ana", "m8", "", "", []mailbox.MessageID{"i8"}},
		message{by("bo", 220), "ana", "m9", "", "", []mailbox.MessageID{"i9"}},
		message{by("ana", 230), "ana", "m11", "bo", "bo", []mailbox.MessageID{"i11"}})
	h.Nodes["ana"].Receipts["m11"] = []mailbox.Receipt{{Member: "bo/worker", State: mailbox.Delivered}, {Member: "bo", State: mailbox.Delivered}}
	onNode("bo", func(s *state) { s.Blind = []mark{"m3", "m11"} })(&h)
	h.Calls = append(h.Calls, call{"bo", worker, inquirium.Mail, "m11", 232, h.Calls[0].At, 30})
	h.Questions = append(h.Questions, question{by("bo", 240), "m10", corpus.MethodVote, false})
	h.Repricings = append(h.Repricings, repricing{by("bo", 250), 11})
	h.Readings = append(h.Readings, reading{by("bo", 260), "2026-05-01", 5})
	h.Moves = append(h.Moves, move{by("bo", 270), "bo", "first", 1})
	h.Glimpses = append(h.Glimpses, glimpse{by("bo", 280), "ana", []entry{{12, "i9", "bo", "m9"}}})
	h.Restores = []restore{{op{"bo", 300, 310}, 200, kept, []state{ana}}}
	return h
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

// surviving changes what ana held when bo's home was lost.
func surviving(change func(*state)) doctoring {
	return func(h *history) { change(&h.Restores[0].Others[0]) }
}

func spending(calls, tokens int64) doctoring {
	return onNode("bo", func(s *state) { s.Spent[worker] = spend{"2026-05-01", agent.Amount{Calls: calls, Tokens: tokens}} })
}

func callingAgain(i int) doctoring { return func(h *history) { h.Calls = append(h.Calls, h.Calls[i]) } }

func TestTheCheckerCatchesADoctoredHistory(t *testing.T) {
	wantCaught(t, sound, map[string]doctoring{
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

		"diverged: bo has the keepers":   onNode("bo", func(s *state) { s.Keepers = s.Keepers[:1] }),
		"diverged: ana has the keepers":  everywhere(func(s *state) { s.Keepers = s.Keepers[:1] }),
		"lost: ana has only the members": onNode("ana", func(s *state) { s.Members = s.Members[:1] }),
		"rewritten: bo is in the fed":    onNode("bo", func(s *state) { s.Federation = "other" }),
		"stuck: bo has 1 things":         onNode("bo", func(s *state) { s.Undecided = 1 }),

		"two writers: bo follows bo":      onNode("bo", inRoom(func(r *roomState) { r.Host = "bo" })),
		"two writers: bo follows ana":     onNode("bo", inRoom(func(r *roomState) { r.Channel = "first" })),
		"two writers: bo gave up":         onNode("bo", inRoom(func(r *roomState) { r.Cuts[0] = 7 })),
		"two writers: bo handed over":     everywhere(inRoom(func(r *roomState) { r.Events[0].By = "bo" })),
		"two writers: bo took room":       everywhere(inRoom(func(r *roomState) { r.Events[0].Seq = 6 })),
		"two writers: ana took room":      func(h *history) { h.Adoptions[0].Node = "bo" },
		"invented: the transfer":          func(h *history) { h.Transfers = nil },
		"diverged: bo's events":           onNode("bo", inRoom(func(r *roomState) { r.Events = r.Events[:2] })),
		"stuck: room ana is with bo":      everywhere(inRoom(func(r *roomState) { r.Host = "bo" })),
		"stuck: room ana is still moving": everywhere(inRoom(func(r *roomState) { r.MovingTo = "bo" })),
		"rewritten: entry 9":              func(h *history) { h.Glimpses[1].op = by("bo", 155) },
		"stuck: bo has [":                 onNode("bo", inRoom(func(r *roomState) { r.Queued = r.Ledger[:1] })),
		`stuck: ana has set "m7" aside`:   onNode("ana", func(s *state) { s.Returned = nil }),
		"lost: m7 in room":                onNode("ana", inRoom(func(r *roomState) { r.Unposted = nil })),
		"twice: m7 in room":               withEntry(entry{10, "i7", "ana", "m7"}),
		"stuck: the receipt of m5":        onNode("ana", func(s *state) { s.Receipts["m5"][0].State = mailbox.Blocked }),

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

		"lost: the round of m6":              onNode("ana", func(s *state) { s.Rounds = nil }),
		"twice: the round of m6":             onNode("ana", func(s *state) { s.Rounds = append(s.Rounds, s.Rounds[0]) }),
		"stuck: ana's round":                 onNode("ana", func(s *state) { s.Rounds[0].State = corpus.StateDeliberating }),
		"stuck: m6 has no answer":            onNode("ana", func(s *state) { s.Rounds[0].State, s.Rounds[0].Failure = corpus.StateFailed, corpus.ErrNoBids }),
		"rewritten: the bundle":              onNode("ana", func(s *state) { s.Rounds[0].Unverified = "bad signature" }),
		"rewritten: the method":              onNode("ana", func(s *state) { s.Rounds[0].Method = corpus.MethodVote }),
		"invented: 2 changes of the root":    onNode("ana", func(s *state) { s.Rounds[0].RootChanges = 2 }),
		"stuck: ana's round m6 is cancelled": onNode("ana", func(s *state) { s.Rounds[0].State = corpus.StateCancelled }),
		"stuck: ana's round m6 is failed":    onNode("ana", func(s *state) { s.Rounds[0].State, s.Rounds[0].Failure = corpus.StateFailed, round.ErrVoided }),
		"stuck: bo in m6 is spare":           onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Outcome = corpus.OutcomeSpare }),
		"invented: 2 turns":                  onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Turns = 2 }),
		"lost: a turn":                       onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Turns = 0 }),
		"stuck: bo in m6 is silent":          onNode("ana", func(s *state) { s.Rounds[0].Panel[0].Outcome = corpus.OutcomeSilent }),
		"lost: the contract":                 everywhere(func(s *state) { s.Deals = nil }),
		"diverged: ana paid":                 onNode("bo", func(s *state) { s.Deals[0].Receipt = "other" }),
		"rewritten: want a settled deal":     everywhere(func(s *state) { s.Deals[0].Price = 8 }),

		"uncharged: bo/worker spent {Calls:2": spending(2, 40),
		"uncharged: bo/worker spent {Calls:4": spending(4, 29),
		"overcharged: bo/worker":              spending(5, 50),
		"lost: bo showed a spend":             spending(3, 30),
	})

	// A restore excuses only what was nowhere but in the lost home.
	wantCaught(t, restored, map[string]doctoring{
		"lost: m8 in room": everywhere(withoutEntry(5)),
		"lost: m11 in room": func(h *history) { // its sender was not restored
			everywhere(withoutEntry(6))(h)
			surviving(withoutEntry(6))(h)
		},
		"lost: m9 in room":                  surviving(inRoom(func(r *roomState) { r.Unposted = []entry{{0, "i9", "bo", "m9"}} })),
		"lost: the reply to m1":             everywhere(withoutEntry(2)),
		"lost: the reply to m11":            surviving(inRoom(func(r *roomState) { r.Ledger = append(r.Ledger, entry{12, "r11", "bo/worker", "re m11"}) })),
		"rewritten: entry 12":               surviving(inRoom(func(r *roomState) { r.Ledger = append(r.Ledger, entry{12, "i9", "bo", "m9"}) })),
		"lost: bo's price of 11":            surviving(func(s *state) { s.Prices["bo"] = 11 }),
		"lost: epoch 1 of room bo":          surviving(func(s *state) { s.Rooms["bo"] = roomState{Channel: "first", Epoch: 1} }),
		"lost: the round of m10":            func(h *history) { h.Restores[0].Backup = 245 },
		"lost: bo's blind copy of m11":      onNode("bo", func(s *state) { s.Blind = []mark{"m3"} }),
		"lost: bo's blind copy of m3":       onNode("bo", func(s *state) { s.Blind = nil }),
		"diverged: ana paid":                onNode("bo", func(s *state) { s.Deals = nil }),
		"uncharged: bo/worker":              spending(2, 40),
		"lost: bo showed a spend of 4":      spending(3, 30),
		"twice: bo's worker was handed m11": callingAgain(4),
		"invented: m11 was blocked":         onNode("ana", func(s *state) { s.Receipts["m11"][0].State = mailbox.Blocked }),
	})
}

func wantCaught(t *testing.T, sound func() history, doctorings map[string]doctoring) {
	t.Helper()
	if violations := check(sound()); len(violations) > 0 {
		t.Fatalf("a sound history fails: %q", violations)
	}
	for want, doctor := range doctorings {
		h := sound()
		doctor(&h)
		if got := check(h); !slices.ContainsFunc(got, func(v string) bool { return strings.HasPrefix(v, want) }) {
			t.Errorf("want %q, got %q", want, got)
		}
	}
}
