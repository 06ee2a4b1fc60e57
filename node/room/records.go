package room

import (
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"moot/attestation"
	"moot/internal/shape"
)

// An Opening is a room.v1: fact 0 of a room.
type Opening struct {
	Version    int                 `json:"schema/v" enum:"1"`
	Room       attestation.RoomID  `json:"room/id"`
	Opener     attestation.Subject `json:"opener/subject"`
	Authority  attestation.Subject `json:"authority/subject"`
	Policy     PolicyID            `json:"policy/ref"`
	Seq        uint64              `json:"seq/no"`
	Created    time.Time           `json:"created-at"`
	Expires    time.Time           `json:"expires-at,omitzero"`
	Source     string              `json:"source/ref,omitzero" minLength:"1"`
	Extensions shape.Object        `json:"extensions,omitzero"`
}

// An Op is a change of membership.
type Op string

// The authority grants and revokes; a member joins and leaves.
const (
	OpGrant  Op = "grant"
	OpRevoke Op = "revoke"
	OpJoin   Op = "join"
	OpLeave  Op = "leave"
)

// A Membership is a room-membership.v1.
type Membership struct {
	Version    int                 `json:"schema/v" enum:"1"`
	Room       attestation.RoomID  `json:"room/id"`
	Subject    attestation.Subject `json:"subject"`
	Op         Op                  `json:"op" enum:"grant,revoke,join,leave"`
	Grants     []attestation.Grant `json:"grants,omitzero" uniqueItems:"true"`
	Authority  attestation.Subject `json:"authority/subject"`
	Seq        uint64              `json:"seq/no"`
	Created    time.Time           `json:"created-at"`
	Reason     string              `json:"reason/ref,omitzero" minLength:"1"`
	Extensions seatExtensions      `json:"extensions,omitzero"`
}

type seatExtensions struct {
	_    struct{}           `additionalProperties:"true"`
	Node attestation.NodeID `json:"moot/node,omitzero"`
	Name string             `json:"moot/name,omitzero" maxLength:"256"`
}

// Rules implements shape.Ruled.
func (Membership) Rules() []shape.Rule {
	granting := shape.Where("grants", "is not empty", func(grants []any) bool { return len(grants) > 0 })
	return []shape.Rule{shape.If(shape.Is("op", "grant", "join"), granting)}
}

// An EventKind names a step in a room's life.
type EventKind string

// The kinds that change a projection. It passes over the others: moot honours
// no delegation.
const (
	EventOpened  EventKind = "opened"
	EventReady   EventKind = "ready"
	EventExpired EventKind = "expired"
	EventClosed  EventKind = "closed"
)

// An Event is a room-event.v1.
type Event struct {
	Version           int                 `json:"schema/v" enum:"1"`
	Room              attestation.RoomID  `json:"room/id"`
	Kind              EventKind           `json:"event" enum:"opened,delegated,delegation-revoked,member-granted,member-revoked,ready,expired,closed"`
	Authority         attestation.Subject `json:"authority/subject"`
	Subject           attestation.Subject `json:"subject,omitzero"`
	Delegation        string              `json:"delegation/id,omitzero" pattern:"^room-delegation:" maxLength:"256"`
	DelegationScopes  []string            `json:"delegation/scopes,omitzero" enum:"relay/manage" minItems:"1" maxItems:"8" uniqueItems:"true"`
	DelegationExpires time.Time           `json:"delegation/expires-at,omitzero"`
	DelegationRef     string              `json:"delegation/ref,omitzero" pattern:"^room-delegation:" maxLength:"256"`
	Seq               uint64              `json:"seq/no"`
	Created           time.Time           `json:"created-at"`
	Reason            string              `json:"reason/ref,omitzero" minLength:"1"`
	Extensions        shape.Object        `json:"extensions,omitzero"`
}

// Rules implements shape.Ruled.
func (Event) Rules() []shape.Rule {
	terms := []string{"delegation/id", "delegation/scopes", "delegation/expires-at"}
	return []shape.Rule{
		shape.If(shape.Is("event", "delegated"), shape.Has("subject"), shape.Has(terms...), shape.Lacks("delegation/ref")),
		shape.If(shape.Is("event", "delegation-revoked"), shape.Has("delegation/ref"), shape.Lacks(terms...)),
	}
}

// An Endpoint is a room-relay-endpoint.v1: the relay of one epoch.
type Endpoint struct {
	Version    int                 `json:"schema/v" enum:"1"`
	Room       attestation.RoomID  `json:"room/id"`
	Seq        uint64              `json:"seq/no" minimum:"1"`
	Epoch      uint64              `json:"relay/epoch" minimum:"1"`
	Subject    attestation.Subject `json:"relay/subject"`
	Placement  string              `json:"relay/placement" enum:"requester,room-member,federation-service"`
	URL        string              `json:"endpoint/url" format:"uri" pattern:"^wss://" minLength:"8" maxLength:"2048"`
	Crypto     string              `json:"crypto/profile" enum:"member-visible-tls-v1,sealed-sender-key-v1"`
	Ordering   string              `json:"ordering/profile" enum:"relay-total-order-v1"`
	Evidence   []evidenceRef       `json:"selection/evidence-refs" minItems:"2" maxItems:"16" uniqueItems:"true"`
	Issued     time.Time           `json:"issued-at"`
	Expires    time.Time           `json:"expires-at"`
	Authority  attestation.Subject `json:"authority/subject"`
	Extensions endpointExtensions  `json:"extensions,omitzero"`
}

// The ring's id lets every node tell, even after its own restart, whether the
// relay still holds the buffer in which the epoch began.
type endpointExtensions struct {
	_    struct{} `additionalProperties:"true"`
	Ring string   `json:"moot/ring,omitzero" maxLength:"64"`
}

type evidenceRef string

const (
	advertisementRef evidenceRef = "node-advertisement:"
	addressRef       evidenceRef = "node-address-attestation:"
)

func (evidenceRef) Schema(huma.Registry) *huma.Schema {
	return shape.Text(`^(node-advertisement|node-address-attestation):sha256:[A-Za-z0-9_-]+$`, 256)
}

// Rules implements shape.Ruled.
func (Endpoint) Rules() []shape.Rule {
	cites := func(kind evidenceRef) shape.Rule {
		return shape.Where("selection/evidence-refs", "has a ref that starts "+string(kind), func(refs []any) bool {
			return slices.ContainsFunc(refs, func(ref any) bool {
				text, _ := ref.(string)
				return strings.HasPrefix(text, string(kind))
			})
		})
	}
	return []shape.Rule{
		cites(advertisementRef),
		cites(addressRef),
		shape.If(shape.Is("crypto/profile", "sealed-sender-key-v1"), shape.Is("relay/placement", "federation-service")),
	}
}

// A MessageRef names one live message of a room, however often it is sent.
type MessageRef string

// Schema implements huma.SchemaProvider.
func (MessageRef) Schema(huma.Registry) *huma.Schema { return shape.Text(`^room-message:[^\s]+$`, 288) }

// NewMessageRef returns a fresh ref.
func NewMessageRef() MessageRef { return MessageRef("room-message:" + attestation.Nonce()) }

// A LiveMessage is a room-live-message.v2. It is never stored.
type LiveMessage struct {
	Version    int                 `json:"schema/v" enum:"2"`
	Room       attestation.RoomID  `json:"room/id"`
	From       attestation.Subject `json:"from/subject"`
	Seq        uint64              `json:"seq/no"`
	Ref        MessageRef          `json:"message/ref"`
	Replies    []MessageRef        `json:"reply/refs,omitzero" maxItems:"8" uniqueItems:"true"`
	Size       uint64              `json:"size/bytes"`
	Type       string              `json:"content/type" minLength:"1" maxLength:"128"`
	Content    string              `json:"content"`
	Digest     string              `json:"content/digest,omitzero" pattern:"^sha256:[A-Za-z0-9_-]+$"`
	Sent       time.Time           `json:"sent-at,omitzero"`
	Extensions shape.Object        `json:"extensions,omitzero"`
}
