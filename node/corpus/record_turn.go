package corpus

import (
	"time"

	"moot/attestation"
)

// A TurnKind says who speaks and why.
type TurnKind string

// The kinds of turn.
const (
	TurnChairPrompt    TurnKind = "chair-prompt"
	TurnContribution   TurnKind = "expert-contribution"
	TurnChairSynthesis TurnKind = "chair-synthesis"
)

// A TurnProposal is a corpus-reasoning-turn-proposal.v1: a turn's text, inert
// until its host admits it. The room session vouches for its sender.
type TurnProposal struct {
	Version     int                 `json:"schema/v" enum:"1"`
	ID          TurnID              `json:"turn/id"`
	Query       QueryID             `json:"query/id" pattern:"^query:\\S+$"`
	Room        attestation.RoomID  `json:"room/id" pattern:"^room:\\S+$"`
	Participant attestation.Subject `json:"participant"`
	Assignment  AssignmentID        `json:"assignment/id"`
	Turn        int                 `json:"turn/no" minimum:"1" maximum:"4294967295"`
	Kind        TurnKind            `json:"kind" enum:"chair-prompt,expert-contribution,chair-synthesis"`
	Type        string              `json:"content/type" enum:"text/plain"`
	Content     string              `json:"content" minLength:"1" maxLength:"16384"`
	Digest      attestation.Digest  `json:"content/digest" pattern:"^sha256:[A-Za-z0-9_-]{43}$"`
	Class       Class               `json:"class/key"`
	Proposed    time.Time           `json:"proposed-at"`
	Expires     time.Time           `json:"expires-at"`
	Key         string              `json:"idempotency/key" minLength:"1" maxLength:"256"`
}

// DeriveDigest returns the digest of the turn's text.
func (t TurnProposal) DeriveDigest() attestation.Digest { return attestation.DigestOf(t.Content) }

// DeriveID returns the turn's id. Fill in everything else first.
func (t TurnProposal) DeriveID() (TurnID, error) { return deriveID[TurnID](turnPrefix, t, "turn/id") }

// Verify checks the turn's digest and id against its content.
func (t TurnProposal) Verify() error {
	switch id, err := t.DeriveID(); {
	case err != nil:
		return err
	case t.Digest != t.DeriveDigest():
		return ErrInconsistent.Because("the turn's digest does not match its text")
	case t.ID != id:
		return ErrInconsistent.Because("the turn's id does not match its content")
	}
	return nil
}

// A TurnDigest is a moot-turn-digest.v1: what stays of a turn once its text is
// gone. The speaker's node signs it, so the requester can neither move the turn
// to another question or panel, nor hide what its speaker was replying to.
type TurnDigest struct {
	Version     int                         `json:"schema/v" enum:"1"`
	Query       QueryID                     `json:"query/id"`
	Question    attestation.Digest          `json:"question/digest"` // of the question's text
	Room        attestation.RoomID          `json:"room/id"`
	Panel       []attestation.ParticipantID `json:"panel" minItems:"1" maxItems:"16" uniqueItems:"true"`
	Participant attestation.ParticipantID   `json:"participant"`
	Turn        int                         `json:"turn/no" minimum:"1" maximum:"256"`
	Content     attestation.Digest          `json:"content/digest"`
	// Saw holds the digests of the inputs and turns that the speaker was given.
	Saw       []attestation.Digest  `json:"saw" maxItems:"1024"`
	Ballot    *Ballot               `json:"ballot,omitzero"` // in a vote
	Signed    time.Time             `json:"signed-at"`
	Signer    attestation.NodeID    `json:"signer/ref"`
	Signature attestation.Signature `json:"signature"`
}

// Signing implements attestation.Record.
func (t TurnDigest) Signing() attestation.Signing {
	return attestation.Signing{Schema: "moot-turn-digest.v1", Signer: string(t.Signer)}
}
