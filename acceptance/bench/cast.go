package main

import (
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/node/room/seal"
)

// scriptWindows is how many different windows a room sends before it repeats.
const scriptWindows = 8

// A cast is a federation with all that its members sign and seal, made
// beforehand so that the load stays light. Every server carries the same bodies.
type cast struct {
	root  attestation.Identity
	rooms []*script
}

// A script is one room's members, its authority first, and what they send.
type script struct {
	members []member
	bodies  [][]byte
}

type member struct {
	room                   uint32
	key                    *attestation.Key
	credential, membership []byte
}

func newCast(s scenario) (*cast, error) {
	c := &cast{root: attestation.NewIdentity()}
	for number := range uint32(s.rooms) {
		authority := attestation.NewKey()
		id := attestation.NewRoomID(authority.Participant())
		room := &script{}
		for key := authority; len(room.members) < s.members; key = attestation.NewKey() {
			m, err := c.admit(key, authority, id)
			if err != nil {
				return nil, err
			}
			m.room = number
			room.members = append(room.members, m)
		}
		keyring := seal.Own(seal.Audience{Room: id, Owner: authority.Node()})
		for range scriptWindows * s.window {
			// The nonce makes each body differ from every other.
			_, body, err := keyring.Seal(epoch, authority, make([]byte, s.bodyBytes-seal.Overhead))
			if err != nil {
				return nil, err
			}
			room.bodies = append(room.bodies, body)
		}
		c.rooms = append(c.rooms, room)
	}
	return c, nil
}

// admit gives a key its passport and its place in a room.
func (c *cast) admit(key, authority *attestation.Key, room attestation.RoomID) (member, error) {
	now := attestation.SystemClock()
	expires := now.Add(time.Hour)
	passport, err := attestation.Sign(c.root.Owner, attestation.Passport{
		Schema: "capability-passport.v1", ID: "passport:capability:bench", Node: key.Node(),
		Capability: attestation.CapabilityMember, Issued: now, Expires: &expires,
		Issuer: c.root.Owner.Participant(), IssuerNode: c.root.Node.Node(),
	})
	if err != nil {
		return member{}, err
	}
	membership, err := attestation.Sign(authority, attestation.Membership{
		Version: 1, Room: room, Subject: key.Participant().Subject(), Member: true, HighWater: 1,
		Attested: now, Expires: now.Add(attestation.MaxMembershipLifetime), Signer: string(authority.Participant()),
		Extensions: attestation.MembershipSeat{Node: key.Node()},
	})
	if err != nil {
		return member{}, err
	}
	credential, err := json.Marshal(attestation.Credential{Passport: passport})
	return member{key: key, credential: credential, membership: membership.Raw()}, err
}
