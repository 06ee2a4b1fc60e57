package corpus

import (
	"time"

	"moot/attestation"
	"moot/internal/shape"
)

// A Question is a question-envelope.v1: the part of a query that the person
// who asks signs.
type Question struct {
	_           struct{}                  `additionalProperties:"true"`
	Version     int                       `json:"schema/v" enum:"1"`
	ID          QueryID                   `json:"question/id" pattern:"."`
	Created     time.Time                 `json:"created-at"`
	Node        attestation.NodeID        `json:"sender/node-id" pattern:"."`
	Sender      attestation.ParticipantID `json:"sender/participant-id,omitzero" pattern:"."`
	Federation  attestation.ParticipantID `json:"sender/federation-id,omitzero" pattern:"."`
	Text        string                    `json:"question/text" minLength:"1" maxLength:"16384"`
	Tags        []string                  `json:"question/tags" minItems:"1" minLength:"1"`
	TTLSeconds  int64                     `json:"ttl-sec" minimum:"1"`
	Scope       string                    `json:"delivery/scope" enum:"private-to-swarm,federation-local,cross-federation,global"`
	Channel     string                    `json:"delivery/response-channel-id" minLength:"1"`
	Exposure    string                    `json:"request/exposure-mode" enum:"private-to-swarm,federation-local,selected-responder,public-call-for-help"`
	Reward      string                    `json:"reward/mode" enum:"none,collaborative,procurement"`
	MaxPrice    *int64                    `json:"procurement/max-price-amount,omitzero" nullable:"false" minimum:"0"`
	Currency    string                    `json:"procurement/price-currency,omitzero" minLength:"2" maxLength:"16"`
	WaitSeconds int64                     `json:"procurement/max-wait-sec,omitzero" minimum:"1"`
	Method      Method                    `json:"moot/method,omitzero"`
	Code        Code                      `json:"moot/code,omitzero"`
	Signature   anySignature              `json:"signature,omitzero"`

	// The format has these; moot sets none of them.
	PodUser        string            `json:"sender/pod-user-id,omitzero" minLength:"1"`
	PublicNym      string            `json:"sender/public-nym,omitzero" minLength:"1"`
	Nym            attestation.NymID `json:"author/nym,omitzero"`
	NymCertificate *nymCertificate   `json:"auth/nym-certificate,omitzero"`
	NymSignature   anySignature      `json:"auth/nym-signature,omitzero"`
	Urgency        string            `json:"question/urgency,omitzero" enum:"low,normal,high,critical"`
	FollowUps      bool              `json:"follow-ups/allowed,omitzero"`
	RoomProfile    string            `json:"room-policy/profile,omitzero" enum:"none,mediated-only,direct-live-allowed"`
	MinReputation  float64           `json:"responder/min-reputation,omitzero" minimum:"0" maximum:"1"`
	RequireModels  []string          `json:"models/require,omitzero" minLength:"1"`
	ExcludeModels  []string          `json:"models/exclude,omitzero" minLength:"1"`
	Languages      []string          `json:"languages,omitzero" minLength:"2"`
	Annotations    shape.Object      `json:"policy_annotations,omitzero"`
}

// anySignature admits any algorithm in shape; only Ed25519 verifies.
type anySignature struct {
	_     struct{} `additionalProperties:"true"`
	Alg   string   `json:"alg" minLength:"1"`
	Value string   `json:"value" minLength:"1"`
}

type nymCertificate struct {
	_           struct{}                  `additionalProperties:"true"`
	Version     int                       `json:"schema/v" enum:"1"`
	Nym         attestation.NymID         `json:"nym/id"`
	Epoch       int64                     `json:"epoch" minimum:"1"`
	Issued      time.Time                 `json:"issued-at"`
	Expires     time.Time                 `json:"expires-at"`
	Leniency    time.Time                 `json:"leniency-until"`
	Issuer      string                    `json:"issuer/id" pattern:"^council:did:key:z[1-9A-HJ-NP-Za-km-z]+$"`
	Predecessor attestation.NymID         `json:"line/predecessor-nym-id,omitzero" dependentRequired:"line/succession"`
	Succession  *nymSuccession            `json:"line/succession,omitzero" dependentRequired:"line/predecessor-nym-id"`
	Annotations shape.Object              `json:"policy_annotations,omitzero"`
	Signature   attestation.OpenSignature `json:"signature"`
}

type nymSuccession struct {
	_           struct{}                  `additionalProperties:"true"`
	Version     int                       `json:"schema/v" enum:"1"`
	Old         attestation.NymID         `json:"old-nym/id"`
	New         attestation.NymID         `json:"new-nym/id"`
	Epoch       int64                     `json:"epoch" minimum:"1"`
	Annotations shape.Object              `json:"policy_annotations,omitzero"`
	Signature   attestation.OpenSignature `json:"signature"`
}

// Rules implements shape.Ruled.
func (Question) Rules() []shape.Rule {
	const exposure, scope = "request/exposure-mode", "delivery/scope"
	pseudonym := []string{"author/nym", "auth/nym-certificate", "auth/nym-signature"}
	return []shape.Rule{
		shape.One(
			shape.All(shape.Has("sender/participant-id", "signature"), shape.Lacks(pseudonym...)),
			shape.All(shape.Has(pseudonym...), shape.Lacks("sender/participant-id"))),
		shape.If(shape.Is(exposure, "private-to-swarm"), shape.Is(scope, "private-to-swarm")),
		shape.If(shape.Is(exposure, "federation-local", "selected-responder"),
			shape.Is(scope, "federation-local"), shape.Has("sender/federation-id")),
		shape.If(shape.Is(exposure, "public-call-for-help"), shape.Is(scope, "cross-federation", "global")),
		shape.If(shape.Is("reward/mode", "procurement"),
			shape.Has("procurement/max-price-amount", "procurement/price-currency", "procurement/max-wait-sec")),
	}
}

// Signing implements attestation.Record. A pseudonym's certificate delegates
// authorship, so such a question has a valid shape but never verifies.
func (q Question) Signing() attestation.Signing {
	return attestation.Signing{Schema: "question-envelope.v1", Signer: string(q.Sender), Delegated: q.Nym != ""}
}
