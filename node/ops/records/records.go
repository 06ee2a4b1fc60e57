// Package records checks one saved record by the name of its schema. It holds
// no rule of its own: each name leads to the type that the node itself uses, so
// a verdict here is the verdict that a peer would get.
package records

import (
	"maps"
	"slices"
	"strings"

	"moot/attestation"
	"moot/catalog"
	"moot/internal/refusal"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/corpus"
	"moot/node/corpus/bundle"
	"moot/node/room"
	"moot/node/sensorium/record"
	"moot/seeddir"
)

// MaxBytes bounds a saved file of a schema; a caller need read only one byte
// more. All but bundles and transcripts are held to shape.MaxBytes once decoded,
// and take twice that as UTF-16.
func MaxBytes(schema string) int {
	if names(schema, bundle.Schema) || names(schema, bundle.TranscriptSchema) {
		return bundle.MaxBytes
	}
	return 2*shape.MaxBytes + len("\ufeff")
}

// names reports whether given is a schema's name, with or without its version.
func names(given, schema string) bool {
	bare, _, _ := strings.Cut(schema, ".")
	return given == schema || given == bare
}

// Refusals of a request to check.
var (
	ErrUnknownSchema = refusal.New(refusal.Record, refusal.NotFound, "unknown-schema",
		"no such schema", "name a known schema")
	ErrUnsigned = refusal.New(refusal.Record, refusal.Invalid, "unsigned-schema",
		"records of this schema carry no signature", "check it without --signature, or check the signed record that carries it")
)

// A format is how one schema is checked.
type format struct {
	shape  func(raw []byte) error
	signed func(raw []byte) error // shape, signatures and derived values; nil without a signature
}

var formats = map[string]format{
	"capability-passport.v1":            signed[attestation.Passport](),
	"capability-passport-revocation.v1": signed[attestation.Revocation](),
	"room-membership-attestation.v1":    signed[attestation.Membership](),
	"moot-pass.v1":                      signed[attestation.Pass](),

	"federation-root.v1":         signed[attestation.Root](),
	"node-advertisement.v1":      signed[seeddir.Advertisement](),
	"moot-relay-announcement.v1": signed[seeddir.Announcement](),

	"topic-taxonomy.v1":   verified(catalog.CheckTaxonomy),
	"topic-resolution.v1": signed[catalog.Resolution](),
	"service-offer.v1":    signed[catalog.Offer](),

	"agora-record.v1":        verified(verifyEnvelope),
	"room.v1":                unsigned[room.Opening](),
	"room-policy.v1":         unsigned[room.Policy](),
	"room-membership.v1":     unsigned[room.Membership](),
	"room-event.v1":          unsigned[room.Event](),
	"room-relay-endpoint.v1": unsigned[room.Endpoint](),
	"room-live-message.v2":   unsigned[room.LiveMessage](),

	"question-envelope.v1":                    signed[corpus.Question](),
	"corpus-reasoning-query.v1":               verified(corpus.Query.Verify),
	"corpus-reasoning-bid.v1":                 verified(corpus.VerifyBid),
	"corpus-reasoning-bid-state.v1":           unsigned[corpus.BidState](),
	"corpus-reasoning-room-policy.v1":         {shape: decoded(isVersion1)},
	"corpus-reasoning-room-invite.v1":         verified(corpus.VerifyInvite),
	"corpus-reasoning-role-assignment.v1":     unsigned[corpus.Assignment](),
	"corpus-reasoning-instruction-overlay.v1": unsigned[corpus.Overlay](),
	"corpus-reasoning-turn-proposal.v1":       unsigned[corpus.TurnProposal](),
	"corpus-reasoning-answer.v1":              verified(corpus.VerifyAnswer),
	"procurement-offer.v1":                    unsigned[corpus.ProcurementOffer](),
	"procurement-contract.v1":                 unsigned[corpus.Contract](),
	"procurement-receipt.v1":                  signed[corpus.Receipt](),
	"moot-turn-digest.v1":                     signed[corpus.TurnDigest](),

	"classification.v1":                            unsigned[record.Classification](),
	"sensorium-operational-context.v1":             unsigned[record.Context](),
	"sensorium-command-profile.v1":                 unsigned[record.CommandProfile](),
	"sensorium-terminal-screen-snapshot.v1":        unsigned[record.Snapshot](),
	"sensorium-interface-descriptor.v1":            unsigned[record.Descriptor](),
	"sensorium-interface-status.v1":                unsigned[record.Status](),
	"sensorium-interface-frame.v1":                 unsigned[record.Frame](),
	"sensorium-interface-read-result.v1":           unsigned[record.ReadResult](),
	"sensorium-interface-actuation-descriptor.v1":  unsigned[record.ActuationDescriptor](),
	"sensorium-interface-actuation-grant-scope.v1": unsigned[record.GrantScope](),
	"sensorium-interface-control-request.v1":       unsigned[record.ControlRequest](),
	"sensorium-interface-control-status.v1":        unsigned[record.ControlStatus](),
	"sensorium-interface-control-lease.v1":         unsigned[record.Lease](),
	"sensorium-interface-invoke-request.v1":        unsigned[record.InvokeRequest](),
	"sensorium-interface-invoke-receipt.v1":        unsigned[record.Receipt](),
	"sensorium-interface-terminal-input.v1":        unsigned[record.Input](),
	"sensorium-interface-terminal-resize.v1":       unsigned[record.Resize](),
	"sensorium-interface-terminal-signal.v1":       unsigned[record.Signal](),

	bundle.Schema: {
		shape:  func(raw []byte) error { return errorOf(bundle.Decode(raw)) },
		signed: func(raw []byte) error { return errorOf(bundle.Verify(raw, bundle.Options{})) },
	},
	bundle.TranscriptSchema: {
		shape: func(raw []byte) error { return errorOf(shape.DecodeLarge[bundle.Transcript](raw)) },
	},
}

// Names returns the schemas that Check knows, sorted.
func Names() []string { return slices.Sorted(maps.Keys(formats)) }

// Check tests a saved record against a schema, named with or without its
// version. With signature it also checks every signature in the record, and
// the ids and digests derived from it; it judges neither authority nor expiry.
func Check(schema string, raw []byte, signature bool) error {
	known := Names()
	i := slices.IndexFunc(known, func(name string) bool { return names(schema, name) })
	if i < 0 {
		return ErrUnknownSchema.Because("there is no schema %.80q", schema).Then("name one of: %s", strings.Join(known, ", "))
	}
	check := formats[known[i]].shape
	if signature {
		if check = formats[known[i]].signed; check == nil {
			return ErrUnsigned.Because("a %s carries no signature", known[i])
		}
	}
	if len(raw) > MaxBytes(schema) {
		return shape.ErrTooLarge.Because("the file is larger than a %s can be", known[i])
	}
	raw, err := text.Decode(raw)
	if err != nil {
		return shape.ErrSyntax.Because("the file is not text: %v", err)
	}
	return check(raw)
}

func unsigned[T any]() format {
	return format{shape: func(raw []byte) error { return errorOf(shape.Decode[T](raw)) }}
}

func signed[T attestation.Record]() format { return verified(attestation.Signed[T].Verify) }

func verified[T any](verify func(T) error) format {
	return format{unsigned[T]().shape, decoded(verify)}
}

// decoded returns a check of T's shape followed by another of its value.
func decoded[T any](check func(T) error) func([]byte) error {
	return func(raw []byte) error {
		value, err := shape.Decode[T](raw)
		if err != nil {
			return err
		}
		return check(value)
	}
}

// verifyEnvelope checks an Agora record of any content; a room reads only its own facts.
func verifyEnvelope(envelope attestation.Signed[room.Record]) error {
	if err := envelope.Verify(); err != nil {
		return err
	}
	id, err := attestation.DigestJSON(envelope, append(envelope.Value.Signing().Omit, "record/id", "signature")...)
	if err == nil && room.RecordID(id) != envelope.Value.ID {
		return corpus.ErrInconsistent.Because("the record's id does not match its content")
	}
	return err
}

// isVersion1 narrows corpus.RoomPolicy, which inside an invite may be either version.
func isVersion1(policy corpus.RoomPolicy) error {
	if policy.Version != 1 {
		return shape.ErrShape.Because("schema/v: expected 1")
	}
	return nil
}

func errorOf[T any](_ T, err error) error { return err }
