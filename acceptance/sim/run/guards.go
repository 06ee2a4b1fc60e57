package main

// A guard is a line of the product that an invariant rests on, and how to break it.
type guard struct {
	invariant string
	fault     string
	edit
}

var guards = []guard{
	{"one-answer", "a published round can be published again", edit{"node/round/publish.go",
		"view.MembershipHighWater); err != nil || !r.Answer.IsZero() {", "view.MembershipHighWater); err != nil {"}},
	{"no-turn-twice", "a step that a crash cut short is run again", edit{"node/agent/run.go",
		"s.replay(r.active.step); done {", "s.replay(r.active.step); done && false {"}},
	{"epochs-rise", "a move keeps the epoch's number", edit{"node/room/failover.go",
		"Epoch: view.Epoch + 1,", "Epoch: max(view.Epoch, 1),"}},
	{"budgets-hold", "a call is reserved without cover", edit{"node/agent/account.go",
		"list.cover(r.or(Amount{Cost: 1}), peer); err != nil {", "list.cover(r.or(Amount{Cost: 1}), peer); false {"}},
	{"revocation-holds", "a room keeps its key when a reader goes", edit{"node/room/seal/keyring.go",
		"k.generate(k.keys[0].ID)", ""}},
	{"revocation-holds", "a host serves its ledger to a node that it removed", edit{"node/mail/mailbox/announce.go",
		"if rs.reads(from) {", "if true {"}},
	{"ledgers-agree", "a letter's idempotency key is forgotten", edit{"node/mail/mailbox/send.go",
		`if l.Key == "" {`, "if true {"}},
	{"ledgers-agree", "receipts do not outlast a partition", edit{"node/round/provider.go",
		`+ " receipt"})`, `+ " receipt", Expires: e.Query.Created.Add(1e9)})`}},
	{"finishes", "a node that restarts leaves its outbox waiting", edit{"link/outbox.go",
		"o.eachLane(o.startSender)", ""}},
}
