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
	{"no-turn-twice", "a restored node hands over what came since its backup", edit{"node/mail/mailbox/items.go",
		"mayHaveHandled(tx, m); doubt || err != nil {", "mayHaveHandled(tx, m); doubt && err != nil {"}},
	{"no-turn-twice", "a letter that is sent again is handed over again", edit{"node/mail/mailbox/items.go",
		"items.Get(tx, it.id()); again || err != nil {", "items.Get(tx, it.id()); again && err != nil {"}},
	{"one-writer", "a host that has given way goes on writing", edit{"node/mail/mailbox/host.go",
		"case err == nil && !rs.writtenBy(s.self):", "case false:"}},
	{"follows-by-consent", "a member follows any adopter", edit{"node/mail/mailbox/dispute.go",
		"return followIf(d.rightful() && (len(d.mine) == 0 || d.yielded))", "return follow"}},
	{"nothing-lost", "a tail is set aside and not sent again", edit{"node/mail/mailbox/backlog.go",
		"case back || m.retracted():", "case back || true:"}},
	{"nothing-lost", "a restored host is not sent again what it had acknowledged", edit{"node/mail/mailbox/recall.go",
		"if err == nil && n.Host == from {", "if false {"}},
	{"threshold-met", "a keeper signs the last that a change lacks without its owner", edit{"node/federation/proposal.go",
		"case len(p.Signatures) >= keepers.Threshold() &&", "case len(p.Signatures)+1 >= keepers.Threshold() &&"}},
	{"threshold-met", "the directory does not verify root records", edit{"seeddir/kind.go",
		"refused: signed.Verify(),", "refused: nil,"}},
	{"roots-rise", "any chain replaces the one that is held", edit{"seeddir/chain.go",
		"yields); err != nil || !yields {", "yields); err != nil {"}},
	{"removal-holds", "a removed keeper's records still enter", edit{"seeddir/log.go",
		"if err != nil || keepers.Counts(v.keeper) {", "if err != nil || keepers.Counts(v.keeper) || len(keepers.Former) > 0 {"}},
	{"members-agree", "nobody signs a removed keeper's passports anew", edit{"node/federation/inherit.go",
		"return f.reissue(tx, held.Value)", "_ = held\n\treturn nil"}},
	{"finishes", "a node that restarts leaves its outbox waiting", edit{"link/outbox.go",
		"o.eachLane(o.startSender)", ""}},
}
