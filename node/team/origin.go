package team

import (
	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// originOf says whose words some lines hold.
func originOf(tx *store.Tx, lines []Line) agent.Origin {
	all := agent.FromOwner()
	for _, l := range lines {
		if l.Kind != Input && l.Kind != Notice {
			all = all.With(mailbox.OriginOfSent(tx, l.message))
		}
	}
	return all
}

// speaker is the origin of what a thread adds of its own. One on another node's
// offer posts as an agent of ours, but the words are that node's, failures included.
func (th thread) speaker() agent.Origin {
	if th.Binding.Offer == "" {
		return agent.FromOwner()
	}
	return agent.FromPeer(th.Binding.Node)
}

// Origin says whose words the turn has beside its item's.
func (t *ThreadTurn) Origin() agent.Origin {
	origin := t.brief.origin.With(t.thread.speaker())
	origin.Known = origin.Known && t.thread.Review == nil // anyone may have written a repository
	return origin
}
