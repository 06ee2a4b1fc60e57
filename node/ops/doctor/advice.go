package doctor

import (
	"cmp"
	"errors"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/link"
	"moot/node/agent"
	"moot/node/corpus"
	"moot/node/inquirium"
	"moot/node/room"
	"moot/node/round"
	"moot/relay"
)

// A round keeps a refusal's layer and code, and never its next step: a peer
// must not get to choose the command that a user is told to run.

const (
	adviseClocks  = "set the clock on both machines, then ask again"
	adviseUpgrade = "run the same version of moot on both nodes (`moot status` shows them), then ask again"
	adviseStart   = "have that member run `moot up` and `moot doctor`, then ask again"
)

var advice = []struct {
	next   string
	causes []*refusal.Refusal
}{
	{adviseClocks, []*refusal.Refusal{attestation.ErrClock, attestation.ErrExpired}},
	{"a record was altered or wrongly made: " + adviseUpgrade, []*refusal.Refusal{
		attestation.ErrSignature, corpus.ErrInconsistent, corpus.ErrBinding, corpus.ErrBidCurrency, corpus.ErrBidBracket,
	}},
	{"have the provider publish its offer again with `moot offer publish`, then ask again", []*refusal.Refusal{corpus.ErrBidBinding}},
	{"ask again with a longer --timeout, and compare the clocks", []*refusal.Refusal{corpus.ErrBidDeadline}},
	{adviseStart, []*refusal.Refusal{link.ErrUnreachable, link.ErrTransport, link.ErrExpired}},
	{"ask again with a longer --bid-window", []*refusal.Refusal{link.ErrTimeout}},
	{round.ErrQuota.Next, []*refusal.Refusal{round.ErrQuota}},
	{"the offer ended after its bid: see `moot offer list`, then ask again", []*refusal.Refusal{corpus.ErrClosed}},
	{"the seat in the room was not, or no longer, attested: ask again", []*refusal.Refusal{
		attestation.ErrNotAttested, room.ErrNoSeat, room.ErrNotListed, relay.ErrEvicted,
	}},
	{"the room had moved to a later epoch: check the relays with `moot status`, then ask again", []*refusal.Refusal{room.ErrStaleEpoch, relay.ErrStaleEpoch}},
}

func advise(r *refusal.Refusal, otherwise string) *refusal.Refusal {
	if errors.Is(r, link.ErrVersion) {
		return r.Then("%s", cmp.Or(r.Next, adviseUpgrade)) // its own step says who must upgrade
	}
	for _, entry := range advice {
		for _, known := range entry.causes {
			if errors.Is(r, known) {
				return r.Then("%s", entry.next)
			}
		}
	}
	return r.Then("%s", otherwise)
}

func refusedBid(c corpus.Candidate) *refusal.Refusal {
	r := cause(cmp.Or(c.Layer, refusal.Corpus), c.Code, "").Because("%s made no usable bid (%s)", c.Name(), c.Reason)
	switch {
	case c.State == corpus.CandidateCountered:
		r.Code = "over-price"
		return r.Then("ask again with --max-price %d", c.Bid.Value.Offer.Price)
	case c.Code == refusal.Code(corpus.DeclineTopicMismatch):
		r.Layer = refusal.Catalog
		return r.Then("ask with a --topic from `moot offer list`; if the taxonomy differs, bring a keeper online so that both nodes fetch it")
	case c.Code == refusal.Code(corpus.DeclineNoCapacity):
		return r.Then("publish or cancel some of the rounds in `moot round list`")
	}
	return advise(r, "have "+c.Provider+" run `moot doctor`, or ask another member")
}

// chosen reports whether a panelist's failure follows from its owner's settings.
func chosen(out corpus.Absence) bool {
	r := cause(out.Layer, out.Code, "")
	return errors.Is(r, corpus.ErrClosed) || errors.Is(r, agent.ErrBudget) || errors.Is(r, agent.ErrSuspended) || errors.Is(r, agent.ErrStopped)
}

// absent explains a panelist who dropped out. where starts advice that is for
// the panelist's node, and is "" on that node.
func absent(who string, out corpus.Absence, where string) *refusal.Refusal {
	r := cause(cmp.Or(out.Layer, refusal.Round), cmp.Or(out.Code, refusal.Code(out.Outcome)), "").Because("%s dropped out (%s)", who, out)
	switch {
	case out.Outcome == corpus.OutcomeAway && where != "":
		r.Layer = refusal.Link
		return r.Then("%s", adviseStart)
	case out.Outcome == corpus.OutcomeSilent:
		return r.Then("%slook into `moot inbox` and `moot agent trace NAME`; a slow agent needs `moot ask` with a longer --timeout", where)
	case out.Outcome == corpus.OutcomeLate:
		return r.Then("to have a slow agent waited for, give `moot ask` the panel's size as --quorum")
	case out.Outcome == corpus.OutcomeDeclined:
		return r.Then("%sthe owner decides this, in `moot inbox` or under [provider] in config.toml", where)
	case out.Outcome != corpus.OutcomeFailed:
		return r.Then("keep both nodes running, and ask again")
	case errors.Is(r, agent.ErrNotGranted), errors.Is(r, agent.ErrBudget), errors.Is(r, agent.ErrSuspended):
		return r.Then("%ssee the agent's state, grants and budget with `moot agent show NAME`", where)
	case errors.Is(r, inquirium.ContextTooLarge.Refusal()), r.Layer == refusal.Attachment:
		return r.Then("attach less, or ask an agent that can take it")
	case r.Layer == refusal.Agent || r.Layer == refusal.Inquirium:
		return r.Then("%stry the agent with `moot agent test NAME`, then ask again", where)
	}
	return advise(r, where+"read node.log in the home, then ask again")
}
