package corpus

import (
	"time"

	"moot/attestation"
)

// An Answer is a corpus-reasoning-answer.v1, signed by the node that publishes it.
type Answer struct {
	Version     int                   `json:"schema/v" enum:"1"`
	ID          AnswerID              `json:"answer/id"`
	Query       QueryID               `json:"query/id"`
	Correlation string                `json:"correlation/id" minLength:"1" maxLength:"256"`
	Node        attestation.NodeID    `json:"responder/node-id"`
	Bid         BidID                 `json:"selected/bid-id,omitzero"` // absent for a panel
	Supersedes  AnswerID              `json:"supersedes,omitzero"`
	Revision    int                   `json:"revision/no,omitzero" minimum:"1"`
	Room        attestation.RoomID    `json:"room/id,omitzero" pattern:"."`
	HighWater   uint64                `json:"room-event/high-water,omitzero"`
	Created     time.Time             `json:"created-at"`
	Text        string                `json:"answer/text" minLength:"1" maxLength:"65536"`
	Digest      attestation.Digest    `json:"answer/digest"`
	Policy      attestation.Digest    `json:"policy/digest"` // the round's taxonomy digest
	Class       Class                 `json:"classification,omitzero"`
	Weights     []Weight              `json:"contributor/weights,omitzero" maxItems:"128"`
	Evidence    []string              `json:"evidence/refs,omitzero" maxItems:"128" minLength:"1" maxLength:"512"`
	Extensions  AnswerExtensions      `json:"extensions,omitzero"`
	Signature   attestation.Signature `json:"signature"`
}

// A Weight is one contributor's share of an answer.
type Weight struct {
	Contributor string  `json:"contributor/ref" minLength:"1" maxLength:"512"`
	Weight      float64 `json:"weight" minimum:"0" maximum:"1"`
}

// Approval says when the requester approved an answer.
type Approval string

// The ways of approving.
const (
	ApprovalShown      Approval = "shown"      // after reading this very text
	ApprovalBeforehand Approval = "beforehand" // with --yes, before the text existed
)

// AnswerExtensions are moot's own members of an answer. A bundle needs
// Approval and Panel.
type AnswerExtensions struct {
	_        struct{}      `additionalProperties:"true"`
	Approval Approval      `json:"moot/approval,omitzero" enum:"shown,beforehand"`
	Chair    string        `json:"moot/chair,omitzero" minLength:"1" maxLength:"256"`
	Panel    []Panelist    `json:"moot/panel,omitzero" maxItems:"16"`
	Missing  []MissingTurn `json:"moot/missing-turns,omitzero" maxItems:"256"`
	Count    Count         `json:"moot/count,omitzero"` // of a vote
	Review   *Reviewed     `json:"moot/review,omitzero"`
	Fix      *Fixed        `json:"moot/fix,omitzero"`
	// Contradictions is how many the chair found among the answers, if it said.
	Contradictions *int `json:"moot/contradictions,omitzero" minimum:"0"`
	// Inputs are the digests of the attachments, remarks, an earlier answer, and what a review was given.
	Inputs []attestation.Digest `json:"moot/inputs,omitzero" maxItems:"1024"`
}

// A Panelist is one seat of the panel, as the answer names it.
type Panelist struct {
	Provider    string                    `json:"provider" minLength:"1" maxLength:"128"` // the node's name
	Agent       string                    `json:"agent" minLength:"1" maxLength:"128"`
	Node        attestation.NodeID        `json:"node"`
	Participant attestation.ParticipantID `json:"participant"`
	Outcome     string                    `json:"outcome" minLength:"1" maxLength:"1024"`
}

// Name returns the panelist as people write it, such as "bob/reviewer".
func (p Panelist) Name() string { return p.Provider + "/" + p.Agent }

// A MissingTurn is a turn that was asked for and never came.
type MissingTurn struct {
	Turn        int                       `json:"turn/no" minimum:"1" maximum:"256"`
	Participant attestation.ParticipantID `json:"participant"`
	Reason      string                    `json:"reason" minLength:"1" maxLength:"1024"`
}

// Signing implements attestation.Record.
func (a Answer) Signing() attestation.Signing {
	return attestation.Signing{
		Schema: "corpus-reasoning-answer.v1", Signer: string(a.Node), Alg: attestation.AlgDomain, WithKey: true,
		Input: attestation.Wrapped("corpus-reasoning-answer-signature.v1"),
	}
}

// DeriveDigest returns the digest of the answer's text.
func (a Answer) DeriveDigest() attestation.Digest { return attestation.DigestOf(a.Text) }

// VerifyAnswer checks an answer's signature and the digest of its text.
func VerifyAnswer(signed attestation.Signed[Answer]) error {
	if err := signed.Verify(); err != nil {
		return err
	}
	if signed.Value.Digest != signed.Value.DeriveDigest() {
		return ErrInconsistent.Because("the answer's digest does not match its text")
	}
	return nil
}
