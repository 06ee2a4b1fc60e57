package api

import (
	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/federation"
	"moot/relay"
)

// GetMap changes with the topics member, peer, relay, room and mail-room.
var GetMap = Endpoint[None, Map]{get, "/v1/federation/map", "Show members, relays and open rooms as this node sees them; contacts nobody"}

// A Map is the federation from where this node stands. It has no path between
// two other nodes, and no room that this one is not in.
type Map struct {
	federation.Status
	Rooms []MappedRoom `json:"rooms"`
}

// A MappedRoom is an open room, and the relay that carries it.
type MappedRoom struct {
	ID      attestation.RoomID   `json:"id"`
	Name    string               `json:"name,omitzero" doc:"A round's room has none, nor has a drill's."`
	Host    attestation.NodeID   `json:"host" doc:"The node of its authority."`
	Nodes   []attestation.NodeID `json:"nodes" doc:"Those with a seat in it, and the host."`
	Epoch   uint64               `json:"epoch" doc:"0 until it has had a relay."`
	Relay   relay.URL            `json:"relay,omitzero"`
	Live    bool                 `json:"live" doc:"This node's messages can pass through the relay."`
	Trouble *refusal.Refusal     `json:"trouble,omitzero"`
}
