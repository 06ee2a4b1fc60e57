package sensorium

import (
	"time"

	"moot/attestation"
	"moot/internal/text"
	"moot/node/room"
	"moot/node/sensorium/record"
)

const (
	// screenSchema is the payload of a frame: a screen.Screen. Upstream's own
	// snapshot has no place for colours.
	screenSchema record.Ref = "urn:moot:schema:terminal-screen:v1"
	// tier is that of a screen which its owner shows to named members of a room.
	tier = record.Community
)

// never is a publication's expiry: it ends with its terminal, and grants are what expire.
var never = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

// An update is the content of a feed's frame, and of the reply to a look.
type update struct {
	At     position          `json:"at"`
	Result record.ReadResult `json:"result"`
}

func describe(name string, node attestation.NodeID, generation record.Ref, about record.Context, now time.Time) record.Descriptor {
	d := record.DescribeScreen(record.Publication{
		Interface: record.NewInterfaceID(), Name: name, Publisher: record.NodeRef(node), MaxTier: tier, Topic: "terminal",
		Generation: generation, Context: about, Published: now, Expires: never,
	})
	d.Output, d.Modes = screenSchema, []string{"read", "subscribe"}
	return d
}

func (t *terminal) supersede(about record.Context, reason string) {
	old, now := t.descriptor, t.s.o.Now()
	t.descriptor = describe(t.name, t.s.self, old.Generation, about, now)
	t.descriptor.Supersedes = old.Interface
	t.withdrawn = &Withdrawal{record.NewStatus(old.Interface, record.Withdrawn, now), text.Inert(reason)}
	t.withdrawn.Status.Replacement = t.descriptor.Interface
}

// status is degraded for a viewer whom changes cannot reach.
func (t *terminal) status(carried bool) record.Status {
	status := record.NewStatus(t.descriptor.Interface, record.Published, t.s.o.Now())
	switch {
	case t.stopped:
		status.Lifecycle = record.Withdrawn
	case t.paused:
		status.Lifecycle = record.Suspended
	case !carried:
		status.Health, status.Reason = degraded, "the owner's node is not on the room's relay"
	}
	return status
}

const degraded = "degraded"

func (t *terminal) update(view room.Projection) update {
	return update{t.picture.at(view), resultOf(t.descriptor, t.picture, t.s.o.Now())}
}

func resultOf(d record.Descriptor, p picture, now time.Time) record.ReadResult {
	return record.ReadResult{
		Interface: d.Interface, Generation: d.Generation, Context: d.Context,
		Delivery: "one-shot", Outcome: "data", Cause: record.NewCause(d.Publisher, now),
		Frames: []record.Frame{{
			Kind: "snapshot", Observed: p.taken, Emitted: now,
			PayloadSchema: screenSchema, Payload: record.Payload(p.raw), Class: record.Classify(tier),
		}},
	}
}
