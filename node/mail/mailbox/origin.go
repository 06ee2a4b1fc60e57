package mailbox

import (
	"slices"

	"moot/attestation"
	"moot/internal/store"
	"moot/node/agent"
)

// An origin is an agent.Origin as a dispatch stores it.
type origin struct {
	Known bool                 `json:"known,omitzero"`
	Peers []attestation.NodeID `json:"peers,omitzero"`
	Payer attestation.NodeID   `json:"for,omitzero"`
}

// originOf says whose words a message holds. What a local agent writes after
// reading a peer stays that peer's, or one hand-off would give the peer the owner's
// budget and authority. A chain's origin would not do: it is the sender's own claim.
func (n namer) originOf(m message) agent.Origin {
	if m.From.node() == n.directory.Self() {
		if sent, _, err := dispatches.Get(n.tx, m.id()); m.From.isAgent() || sent.Relayed || err != nil {
			return agent.Origin(sent.origin)
		}
	}
	return agent.FromNode(m.From.node(), n.directory.Self())
}

// OriginOfSent says whose words an agent of this node had read when it sent a message.
func OriginOfSent(tx *store.Tx, id MessageID) agent.Origin {
	sent, _, _ := dispatches.Get(tx, id) // without it, the origin is unknown
	return agent.Origin(sent.origin)
}

// originOfEvent counts only a reason, since the rest is names in this node's own words.
func (n namer) originOfEvent(id attestation.RoomID, e event) agent.Origin {
	if e.Reason == "" {
		return agent.FromOwner()
	}
	c, err := load(n.tx, id)
	if err != nil {
		return agent.Origin{}
	}
	return n.originOfHosts(c).With(agent.FromNode(e.By, n.directory.Self()))
}

// originOfHosts is that of words which any of a room's hosts may have written.
func (n namer) originOfHosts(rs roomState) agent.Origin {
	all := agent.FromOwner()
	for _, host := range rs.hosts() {
		all = all.With(agent.FromNode(host, n.directory.Self()))
	}
	return all
}

// originOfRoster says whose words the display names and tags are. The host writes
// them all, so those of a member here are the owner's only if they are what it was told.
func (n namer) originOfRoster(rs roomState) agent.Origin {
	all, self := agent.FromOwner(), n.directory.Self()
	for _, m := range rs.Members {
		if m.Profile.Display == "" && len(m.Profile.Tags) == 0 {
			continue
		}
		given, _, _ := consents.Get(n.tx, memberKey(rs.ID, m.Address)) // without it, they count as the host's
		if m.Profile.Display != given.Told.Display || !slices.Equal(m.Profile.Tags, given.Told.Tags) {
			all = all.With(agent.FromNode(m.Address.node(), self), n.originOfHosts(rs))
		}
	}
	return all
}
