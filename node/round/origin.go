package round

import (
	"slices"

	"moot/node/agent"
	"moot/node/corpus"
)

// origin says whose words are in a round's question, and in the turns that are read.
// A colleague's turn is never the owner's word, even if the colleague is the owner's too.
func origin(r *corpus.Round, read func(corpus.Turn) bool) agent.Origin {
	nodes := slices.Clone(r.Terms.Behind)
	for _, turn := range r.Turns {
		if turn.Spoken() && read(turn) {
			nodes = append(nodes, r.Seat(turn.Speaker()).Node)
		}
	}
	for _, lender := range r.Terms.Lent { // whichever of them has spoken or drafted
		if lender.Node != "" && len(nodes) > len(r.Terms.Behind) {
			nodes = append(nodes, lender.Node)
		}
	}
	// A follow-up that an earlier version began does not say who wrote the answer before.
	known := !r.Terms.Unknown && (r.Query.Extensions.Continues == "" || len(r.Terms.Behind) > 0)
	return agent.FromOwner().With(agent.Origin{Known: known, Peers: nodes})
}

// answerOrigin says whose words a round's draft may hold.
func answerOrigin(r *corpus.Round) agent.Origin {
	return origin(r, func(corpus.Turn) bool { return true })
}

// turnOrigin says whose words one of the requester's own agents reads in a call.
func turnOrigin(r *corpus.Round, call corpus.Call) agent.Origin {
	if call.Overlay.ProposedBy == r.Policy.Chair { // who has read them all
		return answerOrigin(r)
	}
	return origin(r, func(turn corpus.Turn) bool {
		return turn.Speaker() != call.Speaker() && slices.ContainsFunc(call.Inputs, func(in corpus.Input) bool {
			return in.Kind == corpus.InputTurn && in.Digest == turn.Digest.Value.Content
		})
	})
}

// viewOrigin adds those whose refusals and excuses a View repeats.
func viewOrigin(r *corpus.Round) agent.Origin {
	all := agent.Origin{Known: true}
	for _, c := range r.Candidates {
		if c.Reason != "" || r.Seat(c.Participant) != nil {
			all.Peers = append(all.Peers, c.Node)
		}
	}
	return answerOrigin(r).With(all)
}
