package agent

import (
	"cmp"
	"slices"

	"moot/attestation"
)

// An Origin says whose words have reached a turn, and who pays for it. The zero
// value is words of unknown source, which are trusted least.
type Origin struct {
	Known bool                 `json:"known,omitzero" doc:"The source of all the words is known."`
	Peers []attestation.NodeID `json:"peers,omitzero" doc:"The nodes whose words are among them, sorted. This node is one only for what its agents said on a panel."`
	Payer attestation.NodeID   `json:"payer,omitzero" doc:"The node whose budget is charged; none for the owner."`
}

// FromOwner is the origin of the owner's own words.
func FromOwner() Origin { return Origin{Known: true} }

// FromPeer is the origin of another node's request, which that node pays for.
func FromPeer(node attestation.NodeID) Origin {
	return Origin{Known: true, Peers: []attestation.NodeID{node}, Payer: node}
}

// FromNode is the origin of what a node has said to the node self.
func FromNode(node, self attestation.NodeID) Origin {
	if node == self {
		return FromOwner()
	}
	return FromPeer(node)
}

// With adds words that are read along the way. Who pays stays the same.
func (o Origin) With(read ...Origin) Origin {
	o.Peers = slices.Clone(o.Peers)
	for _, other := range read {
		o.Known, o.Peers = o.Known && other.Known, append(o.Peers, other.Peers...)
	}
	slices.SortFunc(o.Peers, cmp.Compare)
	o.Peers = slices.Compact(o.Peers)
	return o
}

// OwnerAlone reports whether nobody but the owner can be behind the words.
func (o Origin) OwnerAlone() bool { return o.Known && len(o.Peers) == 0 && o.Payer == "" }
