package toolbox

import (
	"slices"
	"strings"

	"moot/internal/store"
	"moot/node/agent"
	"moot/node/mail/mailbox"
)

// prompting returns the mail that may be behind a call. A session that the owner
// runs has no turns that we can see, so there it is the latest that it could read.
func (c caller) prompting(tx *store.Tx) ([]mailbox.Item, error) {
	if c.turn != nil {
		return c.inHand(tx)
	}
	return c.Mailboxes.Items(tx, c.name(), mailbox.ItemQuery{Last: 1})
}

// peerCaused reports whether another node may be behind an item. Where a peer
// is in the room, it could have one of our agents pass its wish on to another.
func (c caller) peerCaused(item mailbox.Item) bool {
	if item.Sender != c.Self {
		return true
	}
	if byPerson(item) {
		return false
	}
	return !slices.ContainsFunc(c.seats, func(s seat) bool {
		return s.ID == item.Room && !slices.ContainsFunc(s.Roster, func(m mailbox.Member) bool { return m.Node != c.Self })
	})
}

// remoteTeammates returns the participants on other nodes' offers who may be
// behind an item of a team, where their results are posted as our own agents'.
func (c caller) remoteTeammates(tx *store.Tx, item mailbox.Item) ([]agent.Name, error) {
	at := slices.IndexFunc(c.seats, func(s seat) bool { return s.ID == item.Room && s.team != nil })
	if byPerson(item) || at < 0 {
		return nil, nil
	}
	return c.seats[at].team.Remote(tx)
}

// byPerson reports whether an item's sender is no agent, whose name would be OWNER/AGENT.
func byPerson(item mailbox.Item) bool { return !strings.Contains(item.From, "/") }
