package room

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"moot/attestation"
	"moot/internal/shape"
)

// maxFactBytes is several times what the largest honest fact takes.
const maxFactBytes = 8 << 10

// Content is what a fact says: an Opening, Membership, Event or Endpoint.
type Content interface{ header() header }

// header is what the contents have in common.
type header struct {
	schema    string
	room      attestation.RoomID
	seq       uint64
	at        time.Time
	authority attestation.Subject
	signer    attestation.Subject // the only one who may state it
}

func (o Opening) header() header {
	return header{"room.v1", o.Room, o.Seq, o.Created, o.Authority, o.Authority}
}

func (m Membership) header() header {
	signer := m.Authority
	if m.Op == OpJoin || m.Op == OpLeave {
		signer = m.Subject
	}
	return header{"room-membership.v1", m.Room, m.Seq, m.Created, m.Authority, signer}
}

func (e Event) header() header {
	signer := e.Authority
	if e.Kind == EventReady {
		signer = e.Subject
	}
	return header{"room-event.v1", e.Room, e.Seq, e.Created, e.Authority, signer}
}

func (e Endpoint) header() header {
	return header{"room-relay-endpoint.v1", e.Room, e.Seq, e.Issued, e.Authority, e.Authority}
}

// A Fact is the input of the fold: content whose signature has been checked.
type Fact struct {
	ID      RecordID
	Signer  string
	Parent  RecordID // of a join, ready or leave: the grant that made the seat
	Content Content

	record attestation.Signed[Record]
}

// Seq returns the fact's number in its room.
func (f Fact) Seq() uint64 { return f.Content.header().seq }

func (f Fact) checkSigner() error {
	if h := f.Content.header(); f.Signer != h.signer.Ref() {
		return ErrSigner.Because("this %s may be signed only by %.80s", h.schema, h.signer.Ref())
	}
	return nil
}

// DecodeContent checks raw against the schema of that name.
func DecodeContent(schema string, raw []byte) (Content, error) {
	switch schema {
	case "room.v1":
		return shape.Decode[Opening](raw)
	case "room-membership.v1":
		return shape.Decode[Membership](raw)
	case "room-event.v1":
		return shape.Decode[Event](raw)
	case "room-relay-endpoint.v1":
		return shape.Decode[Endpoint](raw)
	}
	return nil, ErrFact.Because("%.128q is not the schema of a room fact", schema)
}

// ReadFact checks all that can be known of a record without the room's other
// facts: its shape, id and signature, its room, and who may have signed it.
func ReadFact(room attestation.RoomID, record attestation.Signed[Record]) (Fact, error) {
	if len(record.Raw()) > maxFactBytes {
		return Fact{}, ErrFact.Because("the fact is larger than %d KiB", maxFactBytes>>10)
	}
	r := record.Value
	content, err := DecodeContent(r.ContentSchema, r.Content)
	if err != nil {
		return Fact{}, err
	}
	if err := record.Verify(); err != nil {
		return Fact{}, err
	}
	id, err := recordID(record)
	switch h := content.header(); {
	case err != nil:
		return Fact{}, err
	case id != r.ID:
		return Fact{}, ErrFact.Because("the record's id is not its digest")
	case h.room != room || r.Topic != topicKey(room):
		return Fact{}, ErrFact.Because("the fact is about another room")
	case h.authority.Ref() != string(room.Authority()):
		return Fact{}, ErrSigner.Because("the fact names another authority than the room's id does")
	}
	fact := Fact{ID: id, Signer: r.Author, Parent: r.Parent, Content: content, record: record}
	return fact, fact.checkSigner()
}

func topicKey(room attestation.RoomID) string {
	return fmt.Sprintf("orbiplex/room/v1/%s/%s", room.Authority(), room)
}

// envelop signs content, whose shape it leaves for ReadFact to check.
func envelop(key *attestation.Key, content Content, parent RecordID) (attestation.Signed[Record], error) {
	h := content.header()
	raw, err := json.Marshal(content)
	if err != nil {
		return attestation.Signed[Record]{}, shape.ErrSyntax.Because("the %s cannot be written as JSON: %v", h.schema, err)
	}
	record := Record{
		Schema: "agora-record.v1", Kind: "room-fact", Topic: topicKey(h.room), Author: string(key.Participant()),
		Authored: h.at, ContentSchema: h.schema, Content: raw, Parent: parent,
	}
	if record.ID, err = recordID(record); err != nil {
		return attestation.Signed[Record]{}, err
	}
	return attestation.Sign(key, record)
}
