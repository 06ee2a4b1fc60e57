package room

import (
	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/node/room/seal"
)

// maxMessageBytes is the largest live message, as JSON, that fits a relay frame.
const maxMessageBytes = 500 << 10

// A payload is one of these bytes, then JSON. Others are passed over, which
// leaves room for new ones.
const (
	kindMessage   = 'm' // a LiveMessage, signed by its sender
	kindVerdict   = 'v' // signed by the authority
	kindHeartbeat = 'h' // signed by the authority
)

func encode(kind byte, value any) ([]byte, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, shape.ErrSyntax.Because("the message is not valid UTF-8").Then("send text")
	}
	return append([]byte{kind}, raw...), nil
}

func kindOf(letter seal.Letter) byte {
	if len(letter.Payload) == 0 {
		return 0
	}
	return letter.Payload[0]
}

// A position counts the messages that the authority has accepted in one run of
// its session. Nothing of it is stored, so each run starts over.
type position struct {
	Run   string `json:"run" maxLength:"64"`
	Count uint64 `json:"count"`
}

// A verdict is the authority's answer to one message. An acceptance is also
// the other members' cue to hear it.
type verdict struct {
	Message attestation.Digest `json:"message"`       // of the payload
	At      position           `json:"at,omitzero"`   // its place, if accepted
	Node    attestation.NodeID `json:"node,omitzero"` // its sender's, if accepted
	Refusal *refusal.Refusal   `json:"refusal,omitzero"`
	Kind    refusal.Kind       `json:"kind,omitzero" minimum:"400" maximum:"599"`
}

func refuse(message attestation.Digest, err error) verdict {
	r := refusal.From(refusal.Room, err)
	return verdict{Message: message, Refusal: r, Kind: r.Kind}
}

// err returns the refusal, if any, safe to print: it is a peer's text.
func (v verdict) err() error {
	if v.Refusal == nil {
		return nil
	}
	return v.Refusal.Inert(v.Kind, 500)
}

// A heartbeat shows that the whole path from the authority works, and what a
// member should have by now. The frame's header adds the current key's id.
type heartbeat struct {
	Beat      uint64   `json:"beat"` // rises within a run, so a replay proves nothing
	HighWater uint64   `json:"high_water"`
	Accepted  position `json:"accepted"`
}

// An accepted message keeps its sender's signature, so that the authority can
// repeat it and still cannot forge it.
type accepted struct {
	Node   attestation.NodeID `json:"node"`
	Letter seal.Letter        `json:"letter"`
}

// weight is roughly what holding or sending a letter costs, in bytes.
func weight(letter seal.Letter) int { return len(letter.Payload) + 512 }

// A backlog is accepted messages that a member has not heard.
type backlog struct {
	After    position   `json:"after"`         // Messages follow this one
	Lost     uint64     `json:"lost,omitzero"` // how many, up to After, the member was due and cannot have
	Messages []accepted `json:"messages"`
	Total    uint64     `json:"total"` // accepted so far in the run
}

// decodeMessage checks a letter that claims to be a live message of the room.
func decodeMessage(room attestation.RoomID, letter seal.Letter) (LiveMessage, error) {
	if kindOf(letter) != kindMessage {
		return LiveMessage{}, ErrMessage
	}
	if len(letter.Payload) > 1+maxMessageBytes {
		return LiveMessage{}, ErrTooLarge
	}
	m, err := shape.Decode[LiveMessage](letter.Payload[1:])
	if err == nil && (m.Room != room || m.From.Ref() != string(letter.From()) || m.Size != uint64(len(m.Content)) ||
		m.Digest != "" && m.Digest != string(attestation.DigestOf(m.Content))) {
		err = ErrMessage
	}
	return m, err
}
