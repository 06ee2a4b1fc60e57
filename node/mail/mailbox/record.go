package mailbox

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// An address is a member: its node's id, a slash, and for an agent its name.
type address string

var addressPattern = regexp.MustCompile(`^node:did:key:z[1-9A-HJ-NP-Za-km-z]{40,60}/([a-z0-9][a-z0-9._-]{0,31})?$`)

// Schema implements huma.SchemaProvider.
func (address) Schema(huma.Registry) *huma.Schema { return shape.Text(addressPattern.String(), 128) }

func addressOf(node attestation.NodeID, agent string) address {
	return address(string(node) + "/" + agent)
}

func (a address) node() attestation.NodeID {
	node, _, _ := strings.Cut(string(a), "/")
	return attestation.NodeID(node)
}

func (a address) agent() string {
	_, agent, _ := strings.Cut(string(a), "/")
	return agent
}

func (a address) isAgent() bool { return a.agent() != "" }

// A roomName is a room's label on its host.
type roomName string

var roomNamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// Schema implements huma.SchemaProvider.
func (roomName) Schema(huma.Registry) *huma.Schema { return shape.Text(roomNamePattern.String(), 64) }

// A message is what its sender's node signs. It says nothing of any Bcc.
type message struct {
	Room        attestation.RoomID `json:"room"`
	Nonce       string             `json:"nonce" maxLength:"64"`
	From        address            `json:"from"`
	Text        string             `json:"text" maxLength:"65536"`
	To          []address          `json:"to,omitzero" maxItems:"256"`
	Cc          []address          `json:"cc,omitzero" maxItems:"256"`
	Private     bool               `json:"private,omitzero"` // it is for no ledger, even if the host gets a copy
	ReplyTo     MessageID          `json:"reply_to,omitzero" maxLength:"64"`
	Chain       chain              `json:"chain"`
	Attachments []Attachment       `json:"attachments,omitzero" maxItems:"64"`
	Sent        time.Time          `json:"sent"`
	Seen        uint64             `json:"seen,omitzero"` // the sender's head of the ledger, which says whom its names meant
	// Retracts is the digest of the message that this one replaces. It has the same id, and no text or attachments.
	Retracts  attestation.Digest    `json:"retracts,omitzero"`
	Signature attestation.Signature `json:"signature,omitzero"`
}

func (m message) retracted() bool { return m.Retracts != "" }

// contentOf returns what a seal covers of a message. A retraction leaves it as it was.
func contentOf(m signed) attestation.Digest {
	if m.Value.retracted() {
		return m.Value.Retracts
	}
	return attestation.DigestOf(m.Raw())
}

type signed = attestation.Signed[message]

// Signing implements attestation.Record.
func (m message) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-mail.v1", Signer: string(m.From.node())}
}

// id depends on the sender's key, so nobody can take another's id first.
func (m message) id() MessageID { return newID(string(m.From), m.Nonce) }

func newID(scope, nonce string) MessageID {
	sum := sha256.Sum256([]byte(scope + "\x00" + nonce))
	return MessageID("m-" + hex.EncodeToString(sum[:16]))
}

// A chain is how far a message is from the person who started it all.
type chain struct {
	Hops   int     `json:"hops" minimum:"0" maximum:"1000000"`
	Origin address `json:"origin"`
}

// The kinds of event, as Entry.Event has them.
const (
	EventCreated    = "created"
	EventInvited    = "invited"
	EventAdded      = "added"
	EventUpdated    = "updated"
	EventRemoved    = "removed"
	EventConfigured = "configured"
	EventHopLimit   = "hop-limit"
	EventRetracted  = "retracted"
	EventAsked      = "asked"    // a node, to be the host or the standby
	EventDeclined   = "declined" // nothing comes of that
	EventStandby    = "standby"
	EventHanded     = "handed-over" // a host's last record, which names the next
	EventSucceeded  = "succeeded"   // a host's first record, which it seals itself
	EventYielded    = "yielded"     // a node that wrote too has given way
	EventRefused    = "refused"     // only in a mailbox: something that was queued will not arrive
)

// An event is the host's word on a change to the room.
type event struct {
	Kind   string             `json:"kind" enum:"created,invited,added,updated,removed,configured,hop-limit,retracted,asked,declined,standby,handed-over,succeeded,yielded"`
	By     attestation.NodeID `json:"by"`
	Member address            `json:"member,omitzero"` // for a hop limit, who began the chain
	// Label is the name of the member's node, for when the directory no longer has it.
	Label   string             `json:"label,omitzero" pattern:"^[a-z0-9][a-z0-9-]{0,31}$"`
	Profile profile            `json:"profile,omitzero"`
	Terms   terms              `json:"terms,omitzero"`
	About   MessageID          `json:"about,omitzero" maxLength:"64"`
	Reason  string             `json:"reason,omitzero" maxLength:"300"`
	Blank   signed             `json:"blank,omitzero"` // to put in a retracted message's place
	Duty    duty               `json:"duty,omitzero" enum:"host,standby"`
	Channel attestation.RoomID `json:"channel,omitzero"` // a successor's, on the relay
	At      time.Time          `json:"at"`
}

// A profile is what a room knows of a member.
type profile struct {
	Participant attestation.ParticipantID `json:"participant,omitzero"`
	Display     string                    `json:"display,omitzero" maxLength:"128"`
	Tags        []string                  `json:"tags,omitzero" maxItems:"64"`
	Disabled    bool                      `json:"disabled,omitzero"`
}

// terms are a room's settings.
type terms struct {
	Hops      int     `json:"hops" minimum:"0" maximum:"1000"`
	Responder address `json:"responder,omitzero"`
}

// A record is one line of a ledger: a message or an event.
type record struct {
	Message signed `json:"message,omitzero"`
	Event   *event `json:"event,omitzero"`
	Era     int64  `json:"era,omitzero"` // when the host had last recovered; see eras
	// Bound says that the seal covers the message's id too, which proves whose it was once it is retracted.
	Bound bool   `json:"bound,omitzero"`
	Seal  string `json:"seal" maxLength:"86"` // the host's signature; see sealed

	sealedOver []byte // what verifyAhead found Seal to be a signature of
}

// Rules implements shape.Ruled.
func (record) Rules() []shape.Rule {
	return []shape.Rule{shape.One(shape.Has("message"), shape.Has("event"))}
}

// weight is at least what storing or sending the record takes, in bytes.
func (r record) weight() int {
	if r.Event != nil {
		return 4096 + r.Event.Profile.weight() + len(r.Event.Blank.Raw())
	}
	return len(r.Message.Raw()) + 256
}

// weight allows for JSON's longest escapes.
func (p profile) weight() int { return 6 * (len(p.Display) + len(strings.Join(p.Tags, ","))) }

const maxProfileWeight = 24 << 10
