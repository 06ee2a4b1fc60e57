package agent

import (
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"moot/attestation"
	"moot/internal/refusal"
	"moot/node/inquirium"
)

// Refusals of a look at a terminal, which fail the call before any inference.
var (
	ErrNotItsBinding = refuse(refusal.Denied, "foreign-binding",
		"the binding is that of another agent or room", "use the agent's own binding")
	ErrObservation = refuse(refusal.Denied, "observation-unbound",
		"the agent's binding does not cover that observation", "start a new round with `moot ask --term`")
	ErrContext = refuse(refusal.Denied, "operational-context-invalid",
		"the screen came without a valid statement of its impact", "its owner can share the terminal anew, and ask again")
)

// Refusals of one view. The call goes on without it.
var (
	ErrOtherView = refuse(refusal.Denied, "view-unbound",
		"the screen is not of the publication that the agent is bound to", "its owner can start a new round with `moot ask --term`")
	ErrViewTier = refuse(refusal.Denied, "view-classification",
		"the screen is classified above what the agent may see", "describe the problem in words")
	ErrViewAge = refuse(refusal.Denied, "view-too-old",
		"the screen is too old to be taken as current", "run `moot doctor` on both nodes")
	ErrViewSize = refuse(refusal.Denied, "view-too-large",
		"the screen has more text than an agent is given", "its owner can make the terminal smaller")
)

// ScreenSchema is the one kind of record that an agent observes.
const ScreenSchema = "sensorium-terminal-screen-snapshot.v1"

// A Tier is a classification.
type Tier string

// tiers has them from widest to narrowest.
var tiers = []Tier{"Public", "Community", "Personal"}

// ViewLimits bound what an agent is shown.
type ViewLimits struct {
	Tier     Tier  `json:"tier"`
	MaxAgeMS int64 `json:"max_age_ms"`
	MaxBytes int   `json:"max_bytes"`
}

// HostLimits are the widest that this host allows. The age is by two nodes'
// clocks, so it includes their skew.
func HostLimits() ViewLimits {
	return ViewLimits{Tier: "Community", MaxAgeMS: (attestation.Skew + 30*time.Second).Milliseconds(), MaxBytes: 128 << 10}
}

func (t Tier) within(limit Tier) bool {
	rank := slices.Index(tiers, t)
	return rank >= 0 && rank <= slices.Index(tiers, limit)
}

func (l ViewLimits) within(outer ViewLimits) bool {
	return l.Tier.within(outer.Tier) && l.MaxAgeMS <= outer.MaxAgeMS && l.MaxBytes <= outer.MaxBytes
}

// A Publication is one run of a terminal's program, under one impact class.
type Publication struct {
	Source     string             `json:"source" doc:"OWNER/NAME"`
	Owner      attestation.NodeID `json:"owner"`
	Interface  string             `json:"interface"`
	Generation string             `json:"generation"`
	Impact     inquirium.Impact   `json:"impact"`
}

// An Observation is what a binding lets its agent see. Its Impact is the lowest
// class that a view may state.
type Observation struct {
	Publication
	Schema string     `json:"schema"`
	Limits ViewLimits `json:"limits"`
}

// Observing returns the widest observation of a publication.
func Observing(p Publication) Observation { return Observation{p, ScreenSchema, HostLimits()} }

// check refuses what no binding may hold. Refs are literal: one that reads like
// a template or a pattern could come to mean another source.
func (o Observation) check() error {
	literal := func(ref string) bool { return ref != "" && !strings.ContainsAny(ref, "${}*?% \t\n") }
	switch {
	case !literal(o.Source) || !literal(o.Interface) || !literal(o.Generation):
		return ErrObservation.Because("an observation names its source, interface and generation literally")
	case o.Schema != ScreenSchema:
		return ErrObservation.Because("an agent observes only %s", ScreenSchema)
	case o.Impact.Rank() < 0:
		return ErrContext
	case !o.Limits.within(HostLimits()):
		return ErrObservation.Because("the observation's limits are wider than this node allows")
	}
	return nil
}

// covers reports whether asked is o, or narrower.
func (o Observation) covers(asked Observation) bool {
	limits, impact := asked.Limits, asked.Impact
	asked.Limits, asked.Impact = o.Limits, o.Impact
	return asked == o && limits.within(o.Limits) && impact.Rank() >= o.Impact.Rank()
}

// A View is a screen as its source gave it. It lives for one call.
type View struct {
	Publication
	Room     attestation.RoomID
	Viewer   attestation.ParticipantID
	Tier     Tier
	Summary  string
	Captured time.Time
	Digest   attestation.Digest
	Text     string
	Origin   Origin // the terminal's owner, and whoever has typed there
}

const maxSummary = 512 // bytes

// admit judges a view against what was asked for.
func (l Look) admit(v View, now time.Time) error {
	switch limits := l.Limits; {
	case v.Room != l.Room || v.Viewer != l.As || v.Owner != l.Owner:
		return ErrOtherView.Because("the screen is for another room or participant, or from another node")
	case v.Generation != l.Generation:
		return ErrContext.Because("the terminal's program was started anew after the agent was bound to it")
	case v.Interface != l.Interface:
		return ErrOtherView
	case v.Impact.Rank() < max(l.Impact.Rank(), 0) || len(v.Summary) > maxSummary || !utf8.ValidString(v.Summary):
		return ErrContext
	case !v.Tier.within(limits.Tier):
		return ErrViewTier
	case now.Sub(v.Captured).Abs().Milliseconds() > limits.MaxAgeMS:
		return ErrViewAge
	case len(v.Text) > limits.MaxBytes:
		return ErrViewSize.Because("the screen has %d bytes of text, and an agent is given %d at most", len(v.Text), limits.MaxBytes)
	}
	return nil
}

func (v View) material() inquirium.Material {
	label := v.Source
	if v.Summary != "" {
		label += ": " + v.Summary
	}
	return inquirium.Material{Kind: inquirium.Screen, Label: label, Impact: v.Impact, Content: []byte(v.Text)}
}
