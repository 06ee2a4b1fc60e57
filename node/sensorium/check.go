package sensorium

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"moot/attestation"
	"moot/internal/shape"
	"moot/internal/text"
	"moot/node/sensorium/record"
	"moot/node/sensorium/workbench/screen"
)

// A position says which facts of a room a screen was sent under, and which screen it is.
type position struct {
	Epoch      uint64 `json:"epoch"`
	Membership uint64 `json:"membership"`
	Sequence   uint64 `json:"sequence"`
}

func (p position) behind(q position) bool {
	return p.Epoch < q.Epoch || p.Membership < q.Membership || p.Sequence < q.Sequence
}

// seen is a screen that a viewer was sent.
type seen struct {
	generation Generation
	at         position
	digest     attestation.Digest
}

// checkOrder refuses a screen from before the last one or before the room as the
// viewer knows it, and one that contradicts the last.
func checkOrder(last, next seen, room position) error {
	switch {
	case next.at.behind(room):
		return ErrStale
	case next.generation != last.generation:
		return nil
	case next.at.behind(last.at):
		return ErrStale
	case next.at.Epoch == last.at.Epoch && next.at.Sequence == last.at.Sequence && next.digest != last.digest:
		return ErrConflict
	}
	return nil
}

func checkContext(c record.Context) error {
	switch {
	case !slices.Contains([]Impact{Research, Experimental, Test, Production, Critical}, Impact(c.Impact)):
		return ErrContext.Because("%.80q is no impact class", c.Impact)
	case len(c.Summary) > record.MaxSummary || !utf8.ValidString(c.Summary):
		return ErrContext.Because("the summary is not text of at most %d bytes", record.MaxSummary).About("summary")
	}
	return nil
}

// checkPublication refuses what a room may not carry, or what is not on show now.
func checkPublication(d record.Descriptor, status record.Status) error {
	switch {
	case d.Delivery != record.LatestState:
		return ErrSchema.Because("a room carries only latest-state feeds")
	case status.Interface != d.Interface || status.Lifecycle != record.Published && status.Lifecycle != record.Suspended:
		return ErrSuperseded
	case status.Lifecycle == record.Suspended:
		return ErrPaused
	}
	return nil
}

// checkSource refuses a result that is not of the publication, as it was published.
func checkSource(d record.Descriptor, r record.ReadResult) error {
	switch err := checkContext(r.Context); {
	case r.Interface != d.Interface:
		return ErrSuperseded
	case err != nil:
		return err
	case r.Generation != d.Generation:
		return ErrGeneration
	case r.Context != d.Context:
		return ErrContextStale
	}
	return nil
}

// checkSnapshot refuses anything but one inline screen, without a cursor to replay from.
func checkSnapshot(d record.Descriptor, r record.ReadResult) error {
	if r.Delivery != "one-shot" || r.Next != "" || len(r.Frames) != 1 {
		return ErrSchema
	}
	switch frame := r.Frames[0]; {
	case frame.Kind != "snapshot" || frame.PayloadSchema != screenSchema || d.Output != screenSchema:
		return ErrSchema
	case !frame.Class.Effective.Within(d.MaxTier):
		return ErrSchema.Because("the screen is classified above its publication")
	}
	return nil
}

// sightOf returns what may be shown of a result.
func sightOf(d record.Descriptor, r record.ReadResult) (Sight, error) {
	if err := cmp.Or(checkSource(d, r), checkSnapshot(d, r)); err != nil {
		return Sight{}, err
	}
	frame := r.Frames[0]
	picture, err := shape.Decode[screen.Screen](frame.Payload)
	if err != nil || len(frame.Payload) > maxScreenBytes {
		return Sight{}, ErrSchema.Because("the screen is malformed or too large")
	}
	picture = picture.Clean()
	return Sight{
		Rows: picture.Text(), Screen: picture, Interface: InterfaceID(d.Interface), Generation: Generation(d.Generation),
		Impact: Impact(d.Context.Impact), Summary: text.Line(d.Context.Summary, record.MaxSummary), Tier: frame.Class.Effective,
		Digest: attestation.DigestOf(frame.Payload), Captured: frame.Observed,
	}, nil
}
