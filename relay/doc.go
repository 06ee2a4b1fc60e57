// Package relay carries bytes between nodes that cannot reach each other. It
// holds the frame protocol, the Server, and the client: a Pool that keeps a
// Conn to each relay, and a Channel for each room joined on one.
//
// A connection is a WebSocket over TLS. Both ends prove their keys and the node
// shows its credential; after that, two kinds of traffic share it:
//
//	Conn.SendPacket  → the receiver's queue → Pool.OnPacket   unreliable, by node key
//	Channel.Publish  → the room's ring      → Channel.Next    numbered, to every member
//
// The relay reads neither, grants nothing, and stores only bans. Nobody waits
// for a slow reader: its packets are dropped and its cursor falls behind.
// docs/reference/relay-protocol.md has the bytes.
package relay
